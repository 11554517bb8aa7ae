"""fakesnow, behind the key-pair login, cancellation, metadata and billing that it lacks."""

import json
import re
import threading
from contextlib import contextmanager

import requests
import snowflake.connector

from tests.engines.standins.engine import CloudEngine
from tests.engines.standins.process import serving
from tests.engines.standins.service import Service, new_key, pem, signed
from tests.engines.standins.snowflake_metadata import Metadata, Refused

FREE = r"SHOW |COMMIT$|ROLLBACK$"  # like the metadata, these need no warehouse


def failure(code, message, state=None):
    data = {"errorCode": code, "sqlState": state}
    return 200, {"success": False, "code": code, "message": message, "data": data}


class SnowflakeService(Service):
    routes = {
        "POST /session/v1/login-request": "login",
        "POST /queries/v1/query-request": "query",
        "POST /queries/v1/abort-request": "ignore",
        "POST /telemetry/send": "ignore",
        "(?:GET|POST) /(?:session|monitoring).*": "forward",
    }
    least_seconds = 60

    def __init__(self, fakesnow):
        self.fakesnow = fakesnow
        self.turn = threading.Lock()
        self.sessions = {}
        self.sessions_by_id = {}
        super().__init__()

    def reset(self):
        super().reset()
        self.login_refusal = None  # the code and message that every login gets
        self.collated = False  # as with DEFAULT_DDL_COLLATION
        self.account_parameters = {}
        self.metadata = Metadata(self.catalog, self.changes, self.meter)

    def catalog(self):
        with self.turn:
            return requests.get(f"{self.fakesnow}/catalog").json()

    def rotate(self):
        self.key = new_key()
        self.secret = {"user": "tablewatch", "private_key": pem(self.key)}

    def login(self, request):
        login = request.json["data"]
        if login["LOGIN_NAME"] != "admin":
            if self.login_refusal:
                return failure(*self.login_refusal)
            if not signed(self.key.public_key(), login.get("TOKEN", "")):
                return failure("390144", "JWT token is invalid.")
            self.logins += 1
            self.last_login = request.query | login["SESSION_PARAMETERS"]
        if "databaseName" not in request.query:  # fakesnow keeps its functions in a database
            request.target += "&databaseName=lake"
        return self.open_session(self.forward(request)[1]["data"], login)

    def open_session(self, data, login):
        data |= {"masterToken": data["token"], "sessionId": len(self.sessions) + 1}
        data["parameters"].append({"name": "CLIENT_TELEMETRY_ENABLED", "value": False})
        login |= {"cancel": threading.Event(), "key": self.key}
        self.sessions_by_id[data["sessionId"]] = login
        self.sessions[f'Snowflake Token="{data["token"]}"'] = login
        return 200, {"success": True, "data": data}

    def query(self, request):
        login = self.sessions[request.headers["Authorization"]]
        sql = request.json["sqlText"]
        if login["LOGIN_NAME"] != "admin" and login["key"] is not self.key:
            return failure("390114", "Authentication token has expired.", "08001")
        if "SYSTEM$CANCEL_ALL_QUERIES" in sql:
            self.sessions_by_id[int(re.search(r"\d+", sql)[0])]["cancel"].set()
            request.body = json.dumps(request.json | {"sqlText": "SELECT 'cancelled'"}).encode()
            return self.forward(request)
        if login["LOGIN_NAME"] == "admin" or sql in ("COMMIT", "ROLLBACK"):
            return self.run(request, login)
        parameters = login["SESSION_PARAMETERS"] | (request.json.get("parameters") or {})
        return self.submit(sql, parameters.get("QUERY_TAG"), lambda: self.run(request, login))

    def run(self, request, login):
        sql = request.json["sqlText"]
        try:
            if data := self.metadata.answer(sql):
                return 200, {"success": True, "data": data}
        except Refused as refused:
            return failure(*refused.args)
        if login["LOGIN_NAME"] != "admin" and not re.match(FREE, sql):
            self.meter.use()
        if self.hangs(sql):
            parameters = login["SESSION_PARAMETERS"] | (request.json.get("parameters") or {})
            limit = int(parameters.get("STATEMENT_TIMEOUT_IN_SECONDS", 60))
            asked = login["cancel"].wait(limit)
            self.cancelled.append(sql)
            if asked:
                return failure("000604", "SQL execution canceled", "57014")
            return failure("000630", "Statement reached its statement timeout.", "57014")
        if refusal := self.refusal_of(sql, self.account_parameters | login["SESSION_PARAMETERS"]):
            return failure("100035", refusal, "22007")
        if re.search(r"REGEXP_\w+\(.*'[^']*(?<![\\\[])(\(\?|[*+]\?)[^']*'", sql):
            said = "Invalid regular expression: no argument for repetition operator: ?"
            return failure("100048", said, "2201B")
        plain = re.sub(r"COLLATE\((.*?), ''\)", r"\1", sql)  # DuckDB has no empty collation
        request.body = json.dumps(request.json | {"sqlText": plain}).encode()
        status, reply = self.forward(request)
        if reply.get("success"):
            self.changes.note(sql)
        # fakesnow answers 500 to some bad SQL, which the client would retry.
        return failure("001003", reply["message"], "42000") if status == 500 else (status, reply)

    def refusal_of(self, sql, parameters):
        """What Snowflake refuses and fakesnow would run."""
        if self.collated and re.search(r"REGEXP_\w+\((?!COLLATE\()", sql):
            return "Function REGEXP_INSTR does not support collation."
        for kind in re.findall(r"CAST\('[^']*' AS (DATE|TIMESTAMP)", sql):
            if parameters.get(f"{kind}_INPUT_FORMAT", "AUTO") != "AUTO":
                return f"{kind} is not recognized"
        return None

    def ignore(self, request):
        return 200, {"success": True}

    def forward(self, request):
        with self.turn:  # fakesnow mixes up the results of one session's concurrent queries
            return request.forward(self.fakesnow)


class Snowflake(CloudEngine):
    name = "snowflake"
    backslash_escapes = True
    types = {
        "decimal": "NUMBER(18, 2)",
        "bool": "BOOLEAN",
        "timestamp": "TIMESTAMP_NTZ",
        "timestamptz": "TIMESTAMP_TZ",
        "bytes": "BINARY",
        "json": "VARIANT",
    }

    def __init__(self, service, admin):
        super().__init__(service)
        self.admin = admin
        self.connection = {
            "type": "snowflake",
            "account": "example-test",
            "host": service.url,
            "warehouse": "checks",
            "role": "monitor",
        }
        self.sql("CREATE DATABASE IF NOT EXISTS lake")

    def sql(self, statement):
        return self.admin.cursor().execute(statement).fetchall()

    def quote(self, name):
        """People create plain names unquoted, and Snowflake stores those in upper case."""
        return super().quote(name.upper() if re.fullmatch("[a-z_][a-z0-9_]*", name) else name)

    def numbers(self, count):
        return f"TABLE(GENERATOR(ROWCOUNT => {count}))"

    def type(self, kind):
        return super().type(kind) if isinstance(kind, str) else "VARIANT"

    def binary(self, digits):
        return f"TO_BINARY('{digits}', 'HEX')"

    def nested(self, value, kind):
        return f"PARSE_JSON({self.text(json.dumps(value))})"


@contextmanager
def start(folder):
    with (
        serving("fakesnow", folder) as fakesnow,
        SnowflakeService(fakesnow).listening() as service,
        snowflake.connector.connect(
            account="example-test",
            user="admin",
            password="admin",
            protocol="http",
            enable_server_session_keep_alive_auto_detection=False,
            host="127.0.0.1",
            port=int(service.url.rpartition(":")[2]),
        ) as admin,
    ):
        yield Snowflake(service, admin)
