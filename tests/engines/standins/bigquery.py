"""local-bigquery, behind OAuth, billing and Google's own SQL analyser, all of which it lacks."""

import json
import re
import secrets
import threading
import time
from contextlib import contextmanager
from urllib.parse import unquote

import requests
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery

from tests.engines.standins.engine import CloudEngine
from tests.engines.standins.process import Rejected, answering, serving
from tests.engines.standins.service import Service, new_key, pem, signed

PROJECT = "/bigquery/v2/projects/[^/]+"
MINIMUM_BILLED = 10 * 2**20


def failure(status, reason, message):
    errors = [{"reason": reason, "message": message}]
    return status, {"error": {"code": status, "message": message, "errors": errors}}


class BigQueryService(Service):
    routes = {
        "POST /token": "token",
        "POST /exchange": "exchange",
        f"POST {PROJECT}/(queries|jobs)": "query",
        f"GET {PROJECT}/(?:queries|jobs)/([^/]+)": "job",
        f"POST {PROJECT}/jobs/([^/]+)/cancel": "cancel",
        f"GET {PROJECT}/datasets/([^/]+)/tables/([^/]+)": "table",
        f"GET {PROJECT}/datasets.*": "forward",
    }

    def __init__(self, emulator, zetasql):
        self.emulator = emulator
        self.zetasql = zetasql
        self.billing = threading.Lock()
        super().__init__()

    def reset(self):
        super().reset()
        self.table_bytes = 1000  # what reading any one table scans
        self.bytes_billed = 0
        self.look_ups = []  # when each call of tables.get came
        self.most_look_ups = 100  # in a second
        self.buffers = {}  # by `dataset.table`: how many of its rows are in the streaming buffer
        self.resources = {}
        self.dry_runs = []
        self.sheets = []  # names of the tables that are backed by Google Sheets
        self.busy_source = None  # jobs with this text fail, since what they read is throttled
        self.hanging = {}
        self.job_ids = set()
        self.fields = {}
        self.region = None  # where jobs run, if not in a multi-region

    def rotate(self):
        self.key = new_key()
        self.tokens = {}  # each with its scopes

    @property
    def secret(self):
        return {
            "type": "service_account",
            "project_id": "lake",
            "client_email": "tablewatch@lake.iam.gserviceaccount.com",
            "private_key_id": "1",
            "private_key": pem(self.key),
            "token_uri": f"{self.url}/token",
        }

    def answer(self, request):
        if request.target.startswith("/bigquery/") and request.bearer not in self.tokens:
            return failure(401, "authError", "Request had invalid authentication credentials.")
        return super().answer(request)

    def refusal(self, status):
        return failure(status, "rateLimitExceeded" if status < 500 else "backendError", "Busy.")

    def token(self, request):
        if not (claims := signed(self.key.public_key(), request.form["assertion"])):
            return 400, {"error": "invalid_grant", "error_description": "Invalid JWT Signature."}
        return self.grant(claims["scope"])

    def exchange(self, request):
        """Workload identity: a request signed with an AWS role's keys stands for the role."""
        if "AWS4-HMAC-SHA256" not in request.form["subject_token"]:
            return 400, {"error": "invalid_grant"}
        return self.grant(request.form["scope"])

    def grant(self, scopes):
        self.logins += 1
        self.tokens[token := secrets.token_hex()] = scopes.split()
        return 200, {"access_token": token, "expires_in": 3600}

    def table(self, request, dataset, table):
        """The emulator's times do not follow writes, and its counts do not follow deletes."""
        self.look_ups.append(now := time.monotonic())
        if sum(now - then < 1 for then in self.look_ups[-1000:]) > self.most_look_ups:
            return self.refusal(403)
        name, changes = unquote(f"{dataset}.{table}"), self.changes
        writes, resource = self.resources.get(name, (None, None))
        if not resource or (writes != changes.writes and not changes.is_lagging):
            status, resource = self.forward(request)
            if status != 200:
                return status, resource
            history = changes.of(name.lower())
            times = {"creationTime": history.created, "lastModifiedTime": history.changed}
            resource |= {key: str(1_700_000_000_000 + value) for key, value in times.items()}
            if not {"CREATE", "INSERT"}.issuperset(history.verbs):
                query = {"query": f"SELECT COUNT(*) FROM `{name}`", "useLegacySql": False}
                reply = requests.post(
                    f"{self.emulator}/bigquery/v2/projects/lake/queries", json=query
                )
                resource["numRows"] = reply.json()["rows"][0]["f"][0]["v"]
            self.resources[name] = changes.writes, resource
        if rows := self.buffers.get(name):
            return 200, resource | {"streamingBuffer": {"estimatedRows": str(rows)}}
        return 200, resource

    def query(self, request, endpoint):
        self.last_job = request.json
        job = request.json["configuration"] if endpoint == "jobs" else request.json
        query = job["query"] if endpoint == "jobs" else job
        if job.get("dryRun"):
            self.dry_runs.append(query["query"])
            return self.run(request, job, query)
        key = request.json.get("jobReference", {}).get("jobId")
        if key and key in self.job_ids:
            taken = f"Already Exists: Job lake:{self.region or 'US'}.{key}"
            return failure(409, "duplicate", taken)
        return self.submit(query["query"], job.get("labels"), lambda: self.run(request, job, query))

    def run(self, request, job, query):
        sql = query["query"]
        try:
            if query.get("useLegacySql", True):
                raise Rejected("Legacy SQL is the default.")
            for label in (part for pair in job.get("labels", {}).items() for part in pair):
                if not re.fullmatch("[a-z0-9_-]{0,63}", label):
                    raise Rejected(f"Label {label!r} has invalid characters.")
            tables = self.analyse(sql)
        except Rejected as error:
            return failure(400, "invalidQuery", str(error))
        has_drive = any("/auth/drive" in scope for scope in self.tokens[request.bearer])
        if any(f"`{name}`" in sql for name in self.sheets) and not has_drive:
            return failure(
                403, "accessDenied", "Permission denied while getting Drive credentials."
            )
        each = MINIMUM_BILLED if "INFORMATION_SCHEMA" in sql else self.table_bytes
        billed = tables * max(each, MINIMUM_BILLED)
        limit = int(query.get("maximumBytesBilled", billed))
        if billed > limit and not job.get("dryRun"):
            message = (
                f"Query exceeded limit for bytes billed: {limit}. {billed} or higher required."
            )
            return failure(400, "bytesBilledLimitExceeded", message)
        if self.hangs(sql):
            key = request.json.get("jobReference", {}).get("jobId") or secrets.token_hex()
            self.hanging[key] = sql
            return self.job(request, key)
        if self.busy_source and self.busy_source in sql:
            error = {"reason": "rateLimitExceeded", "message": "Exceeded rate limits: Sheets."}
            return 200, request.json | {"status": {"state": "DONE", "errorResult": error}}
        status, reply = self.forward(request)
        self.job_ids.add(request.json.get("jobReference", {}).get("jobId"))
        cost = {"totalBytesProcessed": tables * each, "totalBytesBilled": billed}
        if job.get("dryRun") and status == 200:
            table = {"projectId": "lake", "datasetId": "any", "tableId": "any"}
            reply["statistics"]["query"]["referencedTables"] = [table] * tables
        reply.get("statistics", {}).get("query", reply).update({k: str(v) for k, v in cost.items()})
        if status == 200 and not job.get("dryRun"):
            with self.billing:
                self.bytes_billed += billed
            self.changes.note(sql)
        if not sql.lstrip("(").startswith(("SELECT", "WITH")):
            self.fields.clear()
        return status, reply

    def analyse(self, sql):
        """Raise what BigQuery would for invalid SQL, else count the tables that it reads."""
        if len(sql.encode()) > 2**20:
            raise Rejected("The query is too large.")
        paths = self.zetasql(sql=sql)["tables"]
        if len(paths) > 1000:
            raise Rejected("Too many tables, views and user-defined functions for query.")
        self.zetasql(sql=sql, tables=[(path, self.fields_of(".".join(path))) for path in paths])
        return len(paths)

    def fields_of(self, name):
        if name not in self.fields:
            query = {"query": f"SELECT * FROM `{name}` LIMIT 0", "useLegacySql": False}
            base = f"{self.emulator}/bigquery/v2/projects"
            *project, dataset, table = name.split(".")
            if dataset.upper() == "INFORMATION_SCHEMA":
                reply = requests.post(f"{base}/lake/queries", json=query).json()
            else:
                project = ".".join(project) or "lake"
                reply = requests.get(f"{base}/{project}/datasets/{dataset}/tables/{table}").json()
            if "error" in reply:
                raise Rejected(reply["error"]["message"])
            self.fields[name] = reply["schema"]["fields"]
            if "field" not in reply.get("timePartitioning", {"field": None}):
                arrival = {"name": "_PARTITIONTIME", "type": "TIMESTAMP", "pseudo": True}
                self.fields[name].append(arrival)
        return self.fields[name]

    def job(self, request, key):
        if self.region and request.query.get("location") != self.region:
            return failure(404, "notFound", f"Not found: Job lake:{key}")
        if key not in self.hanging:
            return self.forward(request)
        time.sleep(0.1)
        return 200, {
            "jobReference": {"projectId": "lake", "jobId": key, "location": "US"},
            "configuration": {"query": {"query": self.hanging[key]}},
            "status": {"state": "RUNNING"},
            "jobComplete": False,
        }

    def cancel(self, request, key):
        if key not in self.hanging:
            return self.forward(request)
        self.cancelled.append(self.hanging[key])
        return 200, {"job": self.job(request, key)[1]}

    def forward(self, request):
        request.target = request.target.replace(f"location={self.region}", "location=US")
        status, reply = request.forward(self.emulator)
        if self.region and "jobReference" in reply:
            reply["jobReference"]["location"] = self.region
        return status, reply


class BigQuery(CloudEngine):
    name = "bigquery"
    quote_mark = "`"
    backslash_escapes = True
    types = {
        "text": "STRING",
        "int": "INT64",
        "float": "FLOAT64",
        "decimal": "NUMERIC",
        "timestamp": "DATETIME",
        "timestamptz": "TIMESTAMP",
    }

    def __init__(self, service):
        super().__init__(service)
        self.connection = {"type": "bigquery", "project": "lake", "endpoint": service.url}
        self.admin = bigquery.Client(
            "lake", AnonymousCredentials(), client_options={"api_endpoint": service.emulator}
        )

    def sql(self, statement):
        self.service.fields.clear()
        rows = self.admin.query_and_wait(statement, retry=None, job_retry=None)
        self.service.changes.note(statement)
        return [row.values() for row in rows]

    def create_many(self, tables, columns):
        self.create(tables[0], columns)
        original, *names = (f"lake.{table}" for table in tables)
        url = f"{self.service.emulator}/copies"
        requests.post(url, params={"original": original}, json=names).raise_for_status()
        for table in tables[1:]:
            self.service.changes.note(f"CREATE TABLE {self.path(table)}")

    def numbers(self, count):
        return f"UNNEST(GENERATE_ARRAY(1, {count}))"

    def binary(self, digits):
        return f"FROM_HEX('{digits}')"

    def nested(self, value, kind):
        match kind:
            case [element]:
                return f"{self.type(kind)}[{', '.join(self.literal(v, element) for v in value)}]"
            case dict():
                fields = (f"{self.literal(value.get(n), k)} AS `{n}`" for n, k in kind.items())
                return f"STRUCT({', '.join(fields)})"
        return f"PARSE_JSON({self.text(json.dumps(value))})"


@contextmanager
def start(folder):
    with (
        answering("zetasql", folder) as zetasql,
        serving("local-bigquery", folder) as emulator,
        BigQueryService(emulator, zetasql).listening() as service,
    ):
        yield BigQuery(service)
