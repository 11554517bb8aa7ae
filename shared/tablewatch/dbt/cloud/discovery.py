"""A run's results from the Discovery API, for when dbt Cloud kept no `run_results.json`."""

from collections.abc import Iterator

from tablewatch.dbt.artifacts import Result, Timing
from tablewatch.dbt.cloud.api import CloudApi, Record
from tablewatch.model.errors import Failure

_PAGE = 100
"""The most that a job's lists give at once."""
_COMMON = "uniqueId status executionTime error executeStartedAt executeCompletedAt paginationCursor"
_FIELDS = {
    "models": _COMMON,
    "seeds": _COMMON,
    "snapshots": _COMMON,
    "tests": f"{_COMMON} state compiledCode",
}


def discovered(api: CloudApi, job: str, run: str) -> list[Result]:
    ids = {"job": int(job), "run": int(run)}
    nodes = (node for kind in _FIELDS for node in _nodes(api, kind, ids))
    # Nodes that did not run are listed too, without a status.
    if results := [_result(node) for node in nodes if node.get("status")]:
        return results
    raise Failure("it has no run_results.json, and the Discovery API knows no results of it")


def _nodes(api: CloudApi, kind: str, ids: Record) -> Iterator[Record]:
    """Reads on until a page is empty, since a short page may only mean a lower limit."""
    query = f"""query($job: BigInt!, $run: BigInt, $after: String) {{
      job(id: $job, runId: $run) {{ {kind}(first: {_PAGE}, after: $after) {{ {_FIELDS[kind]} }} }}
    }}"""
    after = None
    while page := (api.discover(query, ids | {"after": after}).get("job") or {}).get(kind):
        yield from page
        previous, after = after, page[-1]["paginationCursor"]
        if after in (None, previous):
            return


def _result(node: Record) -> Result:
    return Result(
        unique_id=node["uniqueId"],
        # A test's `status` can be its number of failures; its `state` is always a word.
        status=node.get("state") or node["status"],
        execution_time=node.get("executionTime"),
        error=node.get("error"),
        timing=[Timing("execute", node.get("executeStartedAt"), node.get("executeCompletedAt"))],
        compiled_code=node.get("compiledCode"),
    )
