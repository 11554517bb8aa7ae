"""dbt Cloud's Administrative and Discovery APIs, and small artifacts to serve from them."""

import json
import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from tests.standins.server import Reply, StandIn

ACCOUNT = 42
TOKEN = "dbt-token-stand-in"
SUCCESS, ERROR, CANCELLED = 10, 20, 30

_SETUP = [
    "Clone git repository",
    "Create profile from connection DuckDB",
    "Invoke dbt with `dbt deps`",
]


def build(statuses, *, finished=None, listed=(), nodes=None):
    """The files of a `dbt build` whose nodes, such as `model.shop.orders`, ended so.

    `listed` are in the manifest without having run, and `nodes` adds fields to any of them.
    """
    metadata = {
        "invocation_id": str(uuid4()),
        "generated_at": (finished or datetime.now(UTC)).isoformat(),
        "project_name": "shop",
    }
    manifest = {
        id: {"resource_type": id.split(".")[0], "name": id.split(".")[2], "schema": "main"}
        | (nodes or {}).get(id, {})
        for id in [*statuses, *listed]
    }
    results = [
        {"unique_id": id, "status": status, "execution_time": 0.5, "message": f"dbt says {status}"}
        for id, status in statuses.items()
    ]
    return {
        "manifest.json": {"metadata": metadata, "nodes": manifest},
        "run_results.json": {"metadata": metadata, "results": results, "args": {"which": "build"}},
    }


@dataclass
class Step:
    command: str
    files: dict = field(default_factory=dict)
    """By name: bytes, JSON, or a `Reply`."""
    status: int = SUCCESS


class DbtCloud(StandIn):
    def __init__(self):
        super().__init__()
        self.token = TOKEN
        self.latency = 0
        self.projects = {1: "Shop"}
        self.environments = {1: {11: "Production", 12: "Staging"}}
        self.jobs = {101: {"name": "Nightly", "state": 1}, 102: {"name": "Hourly", "state": 1}}
        self.runs = {}
        self.steps = {}
        self.discoverable = {}
        """By run: the Discovery API's nodes, or a `Reply`."""
        self.page_limit = 100
        """Of each of a job's lists in the Discovery API, whatever is asked for."""

    @property
    def settings(self):
        """For `dbt: cloud:`. The secret `dbt` is to hold `TOKEN`."""
        return {"host": self.url, "account_id": ACCOUNT}

    def finish(self, finished, *steps, status=None, job=101, environment=11, **fields):
        """Adds a finished run, and gives its id. A step may be just a build's files."""
        id = 70_000_000_000_001 + len(self.runs)
        steps = [s if isinstance(s, Step) else _build_step(s) for s in steps]
        status = status or max([SUCCESS, *(step.status for step in steps)])
        self.steps[id] = [*map(Step, _SETUP), *steps]
        self.runs[id] = {
            "id": id,
            "account_id": ACCOUNT,
            "project_id": 1,
            "environment_id": environment,
            "job_definition_id": job,
            "job_id": job,
            "status": status,
            "status_humanized": {SUCCESS: "Success", ERROR: "Error", CANCELLED: "Cancelled"}.get(
                status
            ),
            "status_message": None,
            "is_success": status == SUCCESS,
            "git_branch": "main",
            "artifacts_saved": any(step.files for step in steps),
            "blocked_by": [],
            "created_at": str(finished - timedelta(seconds=40)),
            "started_at": str(finished - timedelta(seconds=30)),
            "finished_at": str(finished),
            "run_duration": "00:00:30",
            "run_duration_humanized": "30 seconds",
            "href": f"https://example.com/deploy/{ACCOUNT}/projects/1/runs/{id}/",
            "trigger": {"cause": "Scheduled", "github_pull_request_id": None},
        } | fields
        return id

    def answer(self, request):
        time.sleep(self.latency)
        if request.headers["Authorization"] != f"Token {self.token}":
            return _envelope(None, 401)
        if request.path == "/graphql":
            return self._discover(request.json)
        routes = {
            "2 runs/": self._list_runs,
            r"2 runs/(\d+)/": self._run,
            r"2 runs/(\d+)/artifacts/(.+)": self._artifact,
            r"2 jobs/(\d+)/": lambda _, id: _envelope(self._job(int(id))),
            "3 projects/": lambda query: _names(self.projects, query),
            r"3 projects/(\d+)/environments/": lambda q, id: _names(self.environments[int(id)], q),
        }
        path = re.sub(rf"^/api/v(\d)/accounts/{ACCOUNT}/", r"\1 ", request.path)
        for pattern, route in routes.items():
            if match := re.fullmatch(pattern, path):
                return route(request.query, *match.groups())
        return _envelope(None)

    def _list_runs(self, query):
        runs = list(self.runs.values())
        if "finished_at__range" in query:
            start, end = map(datetime.fromisoformat, json.loads(query["finished_at__range"]))
            runs = [run for run in runs if start <= _finish(run) <= end]
        if query.get("order_by") == "finished_at":
            runs.sort(key=_finish)
        return _page([run | {"trigger": None, "job": None, "run_steps": []} for run in runs], query)

    def _run(self, query, id):
        if not (run := self.runs.get(int(id))):
            return _envelope(None)
        steps = [
            {"index": index, "name": step.command, "status": step.status, "logs": "private log"}
            for index, step in enumerate(self.steps[int(id)], 1)
        ]
        related = {"run_steps": steps, "job": self._job(run["job_id"]), "trigger": run["trigger"]}
        asked = json.loads(query.get("include_related", "[]"))
        return _envelope(run | {name: v if name in asked else None for name, v in related.items()})

    def _job(self, id):
        return (
            {"id": id, "execute_steps": ["dbt build"]} | self.jobs[id] if id in self.jobs else None
        )

    def _artifact(self, query, id, name):
        """Without `step`, only the last step's files are served."""
        file = self.steps[int(id)][int(query.get("step", 0)) - 1].files.get(name)
        if file is None:
            return _envelope(None)
        return file if isinstance(file, Reply) else Reply(200, file)

    def _discover(self, body):
        variables, query = body["variables"], body["query"]
        nodes = self.discoverable.get(variables["run"])
        if isinstance(nodes, Reply):
            return nodes
        if nodes is None:
            return Reply(200, {"data": {"job": None}, "errors": [{"message": "No data for run"}]})
        job = {}
        for kind, given in re.findall(r"\b(model|seed|snapshot|test)s\b(\(.*?\))?", query):
            listed = (node for node in nodes if node["uniqueId"].startswith(f"{kind}."))
            numbered = [node | {"paginationCursor": str(n)} for n, node in enumerate(listed, 1)]
            start = int(variables.get("after") or 0) if "after:" in given else 0
            first = re.search(r"first: (\d+)", given)
            size = min(int(first[1]), self.page_limit) if first else self.page_limit
            job[f"{kind}s"] = numbered[start : start + size]
        return Reply(200, {"data": {"job": job}})


def _build_step(files):
    results = files["run_results.json"]
    results = json.loads(results) if isinstance(results, bytes) else results
    failed = any(result["status"] in ("error", "fail") for result in results["results"])
    return Step("Invoke dbt with `dbt build`", files, ERROR if failed else SUCCESS)


def _finish(run):
    return datetime.fromisoformat(run["finished_at"])


def _envelope(data, code=None, **extra):
    code = code or (404 if data is None else 200)
    return Reply(code, {"status": {"code": code, "is_success": code == 200}, "data": data} | extra)


def _page(items, query):
    limit, offset = int(query.get("limit", 100)), int(query.get("offset", 0))
    if limit > 100:
        return _envelope(None, 400)
    page = items[offset : offset + limit]
    return _envelope(page, extra={"pagination": {"count": len(page), "total_count": len(items)}})


def _names(names, query):
    secret = {"connection": {"private_key_id": "never-to-be-kept"}}
    return _page([{"id": id, "name": name} | secret for id, name in names.items()], query)
