"""What the history keeps of each dbt run."""

from collections import Counter
from collections.abc import Mapping
from heapq import nlargest
from typing import Any

import msgspec
from msgspec import Struct

from tablewatch.dbt.project import label
from tablewatch.dbt.runs import DbtRun, severity

_FACT = "dbt_run"
_MAX_FAILED = 50
_SLOWEST = 10


class RunSummary(Struct, kw_only=True):
    """In `Entry.facts`, for each commit that records a run. It holds no error text."""

    id: str
    project: str
    environment: str
    job: str
    team: str
    status: str
    """`success`, `error`, `cancelled` or `unknown`."""
    link: str | None
    seconds: float | None
    counts: dict[str, int]
    """How many nodes ended with each of dbt's statuses."""
    failed: list[tuple[str, str]]
    """The name and status of up to 50 nodes that failed or warned, failures first."""
    slowest: list[tuple[str, float]]
    """The name and seconds of the ten slowest models."""
    cause: str | None = None
    """The class of the error that stopped it, where no node's failure explains that."""

    def facts(self) -> dict[str, Any]:
        return {_FACT: msgspec.to_builtins(self)}


def summary_in(facts: Mapping[str, Any]) -> RunSummary | None:
    return msgspec.convert(facts[_FACT], RunSummary) if _FACT in facts else None


def summarize(run: DbtRun) -> RunSummary:
    results, seconds = run.results.items(), run.attributes.get("run_total_seconds")
    failed = sorted((level, id) for id in run.failures if (level := severity(run.results[id])))
    timed = [(r.execution_time, id) for id, r in results if r.execution_time and id[:6] == "model."]
    return RunSummary(
        id=run.id,
        project=run.text("project_name"),
        environment=run.text("environment_name"),
        job=run.text("job_name"),
        team=run.text("run_team"),
        status=run.status.name.lower(),
        link=run.link,
        seconds=None if seconds is None else float(seconds),
        counts=dict(Counter(result.status or "none" for _, result in results)),
        failed=[(label(id), run.results[id].status) for _, id in failed[:_MAX_FAILED]],
        slowest=[(label(id), round(time, 2)) for time, id in nlargest(_SLOWEST, timed)],
        cause=run.job_error.error_class if run.job_error else None,
    )
