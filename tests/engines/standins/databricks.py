"""The Statement Execution and Unity Catalog APIs, over pysail's Spark SQL and Delta."""

import base64
import json
import re
import secrets
from contextlib import contextmanager
from dataclasses import dataclass

from tests.engines.standins.changes import key as table_key
from tests.engines.standins.engine import CloudEngine
from tests.engines.standins.hive import hive_answer
from tests.engines.standins.process import Rejected, answering
from tests.engines.standins.service import Service

STATEMENTS = "/api/2.0/sql/statements"
OPERATIONS = {"CREATE": "CREATE TABLE", "INSERT": "WRITE", "VACUUM": "VACUUM END"}


@dataclass
class Statement:
    id: str
    request: dict
    polls_until_start: int
    state: str = "PENDING"
    result: dict | None = None
    error: str = ""
    error_code: str = "BAD_REQUEST"

    @property
    def inline(self):
        return self.request.get("disposition", "INLINE") == "INLINE"


def scope_refusal(request, scopes):
    """A token cannot have a scope that its secret lacks."""
    asked = request.form["scope"]
    if "all-apis" in scopes or set(asked.split()) <= set(scopes):
        return None
    said = f"Scopes '{asked}' are not assigned to the client tablewatch"
    return 403, {"error": "access_denied", "error_description": said}


class DatabricksService(Service):
    routes = {
        "POST /oidc/v1/token": "token",
        "GET /api/2.0/sql/warehouses/(.+)": "warehouse",
        "GET /api/2.1/unity-catalog/(schemas|tables)": "listing",
        r"GET /storage/(\w+)/(\d+)": "download",
        f"POST {STATEMENTS}/?": "execute",
        rf"GET {STATEMENTS}/(\w+)": "poll",
        rf"GET {STATEMENTS}/(\w+)/result/chunks/(\d+)": "chunk",
        rf"POST {STATEMENTS}/(\w+)/cancel": "cancel",
    }
    personal_token = "dapi-personal-token"

    def __init__(self, spark):
        self.spark = spark
        super().__init__()

    def reset(self):
        super().reset()
        self.known = {}
        self.starting = 0  # polls for which the next statement waits for the warehouse
        self.scopes = ["all-apis"]  # of the secret
        self.error_codes = []  # with which the next statements fail
        self.page_size = 50
        self.hidden_schemas = set()  # those on which the principal has no USE SCHEMA
        self.formats = {}  # by `schema.table`, for those that are not Delta tables
        self.lost = set()  # `schema.table`s in the Hive metastore whose files are gone
        self.listed_at = None
        self.chunk_rows = 1000
        self.inline_bytes = 25 * 2**20

    def rotate(self):
        self.secret = {"client_id": "tablewatch", "client_secret": secrets.token_hex()}
        self.tokens = {self.personal_token}

    def answer(self, request):
        if request.target.startswith("/api/") and request.bearer not in self.tokens:
            return 403, {"error_code": 403, "message": "Invalid access token."}
        return super().answer(request)

    def token(self, request):
        pair = base64.b64encode("{client_id}:{client_secret}".format(**self.secret).encode())
        if request.headers["Authorization"] != f"Basic {pair.decode()}":
            return 401, {
                "error": "invalid_client",
                "error_description": "Client authentication failed",
            }
        if request.form.get("grant_type") != "client_credentials":
            return 400, {"error": "invalid_request"}
        if refusal := scope_refusal(request, self.scopes):
            return refusal
        self.logins += 1
        self.tokens.add(token := secrets.token_hex())
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": 3600}

    def warehouse(self, request, key):
        if key != "abc123":
            return 404, {"error_code": "NOT_FOUND", "message": "The warehouse was not found."}
        state = "STARTING" if self.starting else "RUNNING" if self.meter.is_running else "STOPPED"
        return 200, {"id": key, "state": state, "auto_stop_mins": self.meter.stops_after // 60}

    def listing(self, request, what):
        """It needs no warehouse. Its first page is empty, as any page may be."""
        query = request.query
        if not {"all-apis", "unity-catalog"} & set(self.scopes):
            said = "Provided OAuth token does not have required scopes: unity-catalog"
            return 403, {"error_code": 403, "message": said}
        if query["catalog_name"] != "lake":
            return 404, {"error_code": "CATALOG_DOES_NOT_EXIST", "message": "No such catalog."}
        if query.get("schema_name") in self.hidden_schemas:
            return 403, {"error_code": "PERMISSION_DENIED", "message": "No USE SCHEMA."}
        if "page_token" not in query:
            return 200, {"next_page_token": "0"}
        tables = self.tables()
        items = [{"name": name} for name in sorted({schema for schema, _ in tables})]
        if what == "tables":
            items = [self.info(*n, tables[n]) for n in tables if n[0] == query["schema_name"]]
        start = int(query["page_token"])
        end = start + self.page_size
        more = {"next_page_token": str(end)} if end < len(items) else {}
        return 200, {what: items[start:end], **more}

    def tables(self):
        if self.listed_at != self.changes.writes:
            names = "table_schema, table_name, column_name, full_data_type, ordinal_position"
            tables = {}
            found = self.spark(sql=f"SELECT {names} FROM lake.information_schema.columns")
            for schema, table, name, kind, position in found["rows"]:
                column = {"name": name, "type_text": kind, "position": int(position)}
                tables.setdefault((schema, table), []).append(column)
            self.listed, self.listed_at = tables, self.changes.writes
        return self.listed

    def info(self, schema, table, columns):
        """`updated_at` is not promised to follow writes, and here it does not."""
        history = self.changes.of(name := f"{schema}.{table}")
        kind = {"table_type": "MANAGED", "data_source_format": self.formats.get(name, "DELTA")}
        return {
            "catalog_name": "lake",
            "schema_name": schema,
            "name": table,
            "columns": columns,
            "table_id": f"id-{history.created}",
            "updated_at": history.created,
            **({"table_type": "VIEW"} if history.is_view else kind),
        }

    def history(self, described):
        """Sail has no DESCRIBE HISTORY, so its rows are written into the query."""
        history = self.changes.of(name := table_key(described[1]))
        if history.is_view or name in self.formats:
            raise Rejected("[DELTA_ONLY_OPERATION] DESCRIBE HISTORY is only for Delta tables.")
        commits = list(enumerate(history.verbs))[-int(described[2]) :]
        rows = ", ".join(f"({n}L, '{OPERATIONS.get(verb, verb)}')" for n, verb in commits)
        return f"(SELECT * FROM VALUES {rows} AS history (version, operation))"

    def run(self, sql):
        if answer := hive_answer(self, sql):
            return answer
        sql = sql.replace("`hive_metastore`.", "`lake`.")
        is_maintenance = sql.startswith(("OPTIMIZE", "VACUUM"))  # which Sail lacks too
        plain = re.sub(r"\(DESCRIBE HISTORY (.+?) LIMIT (\d+)\)", self.history, sql)
        result = self.spark(sql="SELECT 1" if is_maintenance else plain)
        self.changes.note(sql)
        return result

    def execute(self, request):
        body = request.json
        wait = int(body.get("wait_timeout", "10s").removesuffix("s"))
        if body["warehouse_id"] != "abc123":
            return self.warehouse(request, body["warehouse_id"])
        if not (wait == 0 or 5 <= wait <= 50) or len(body["statement"].encode()) > 16 * 2**20:
            return 400, {"error_code": "INVALID_PARAMETER_VALUE", "message": "Out of range."}

        def run():
            statement = Statement(secrets.token_hex(), body, self.starting + (wait == 0))
            self.known[statement.id] = statement
            self.starting = 0
            return self.poll(request, statement.id)

        tag = {tag["key"]: tag["value"] for tag in body.get("query_tags", [])}
        return self.submit(body["statement"], tag, run)

    def poll(self, request, key):
        statement = self.known[key]
        if statement.polls_until_start:
            statement.polls_until_start -= 1
        elif statement.state == "PENDING":
            self.start(statement)
        reply = {"statement_id": key, "status": {"state": statement.state}}
        if statement.state == "FAILED":
            reply["status"]["error"] = {
                "error_code": statement.error_code,
                "message": statement.error,
            }
        if statement.state == "SUCCEEDED":
            reply["manifest"] = {
                "format": "JSON_ARRAY",
                "schema": {"columns": statement.result["columns"]},
                "total_row_count": len(statement.result["rows"]),
                "truncated": False,
            }
            reply["result"] = self.chunk(request, key, 0)[1]
        return 200, reply

    def start(self, statement):
        statement.state = "RUNNING"
        self.meter.use()
        if self.hangs(statement.request["statement"]):
            return
        if self.error_codes:
            statement.state, statement.error_code = "FAILED", self.error_codes.pop(0)
            return
        try:
            statement.result = self.run(statement.request["statement"])
            if statement.inline and len(json.dumps(statement.result["rows"])) > self.inline_bytes:
                raise Rejected("Inline byte limit exceeded.")
            statement.state = "SUCCEEDED"
        except Rejected as error:
            statement.state, statement.error = "FAILED", str(error)

    def chunk(self, request, key, index):
        rows = self.known[key].result["rows"]
        start = int(index) * self.chunk_rows
        part = rows[start : start + self.chunk_rows]
        reply = {"chunk_index": int(index), "row_offset": start, "row_count": len(part)}
        if start + len(part) < len(rows):
            reply["next_chunk_index"] = int(index) + 1
        if not self.known[key].inline:
            link = reply | {"external_link": f"{self.url}/storage/{key}/{index}?signature=1"}
            return 200, {"external_links": [link | {"http_headers": {"x-decryption-key": key}}]}
        return 200, (reply | {"data_array": part} if part else {})

    def download(self, request, key, index):
        if "Authorization" in request.headers:
            return 400, {"message": "Only one auth mechanism allowed."}
        if request.headers["x-decryption-key"] != key:
            return 400, {"message": "The object is encrypted."}
        start = int(index) * self.chunk_rows
        return 200, self.known[key].result["rows"][start : start + self.chunk_rows]

    def cancel(self, request, key):
        statement = self.known[key]
        if statement.state in ("PENDING", "RUNNING"):
            statement.state = "CANCELED"
            self.cancelled.append(statement.request["statement"])
        return 200, {}


class Databricks(CloudEngine):
    name = "databricks"
    quote_mark = "`"
    backslash_escapes = True
    types = {
        "text": "STRING",
        "int": "BIGINT",
        "float": "DOUBLE",
        "decimal": "DECIMAL(18, 2)",
        "bool": "BOOLEAN",
        "timestamp": "TIMESTAMP_NTZ",
        "timestamptz": "TIMESTAMP",
        "bytes": "BINARY",
        "json": "VARIANT",
    }

    def __init__(self, service):
        super().__init__(service)
        self.connection = {"type": "databricks", "host": service.url, "warehouse_id": "abc123"}

    def sql(self, statement):
        """As in the API, every value is text or None."""
        return [tuple(row) for row in self.service.run(statement)["rows"]]

    def replace(self, table, definition):
        self.drop(table)
        self.sql(f"CREATE TABLE {self.path(table)} {definition}")

    def path(self, name):
        return super().path(name.lower())  # as Unity Catalog stores it

    def numbers(self, count):
        return f"range({count})"

    def nested(self, value, kind):
        match kind:
            case [element]:
                items = ", ".join(self.literal(item, element) for item in value)
                return f"CAST(ARRAY({items}) AS {self.type(kind)})"
            case dict():
                fields = (f"'{n}', {self.literal(value.get(n), k)}" for n, k in kind.items())
                return f"NAMED_STRUCT({', '.join(fields)})"
        return f"PARSE_JSON({self.text(json.dumps(value))})"


@contextmanager
def start(folder):
    with answering("pysail", folder) as spark, DatabricksService(spark).listening() as service:
        yield Databricks(service)
