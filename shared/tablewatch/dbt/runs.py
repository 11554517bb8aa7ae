"""One finished run, the same whether it came from dbt Cloud or from a target folder."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum

from tablewatch.clients.newrelic import Event
from tablewatch.dbt.artifacts import Result
from tablewatch.dbt.project import Project
from tablewatch.model.findings import Severity

_PASSING = frozenset({"pass", "success"})
_SEVERITIES = {
    "error": Severity.CRITICAL,
    "fail": Severity.CRITICAL,
    "partial success": Severity.CRITICAL,
    "runtime error": Severity.CRITICAL,
    "warn": Severity.WARNING,
}


class RunStatus(IntEnum):
    """dbt Cloud's codes."""

    SUCCESS = 10
    ERROR = 20
    CANCELLED = 30
    UNKNOWN = 0

    @classmethod
    def _missing_(cls, value: object) -> "RunStatus":
        return cls.UNKNOWN


@dataclass(kw_only=True)
class DbtRun:
    id: str
    scope: str
    """The dbt environment. Verdicts of one scope replace each other."""
    job: str
    """The job's identity within the scope."""
    status: RunStatus
    finished: datetime
    parsed: datetime
    """When the manifest was true of the project."""
    attributes: Event
    """Those of its `dbt_job_run` event."""
    project: Project
    results: dict[str, Result]
    earlier: dict[str, datetime] = field(default_factory=dict)
    """When a node had its result, where that was not in this run's own command."""
    breakdown: str | None = None
    """Where the run failed, if no node's failure explains it. It quotes no row."""
    opens: bool = True
    """Whether its failures open incidents."""
    counts: bool = True
    """Whether it says anything of its environment's health."""

    def text(self, attribute: str) -> str:
        return str(self.attributes.get(attribute, ""))

    @property
    def link(self) -> str | None:
        return href if (href := self.text("run_href")).startswith(("https://", "http://")) else None


def word(result: Result) -> str:
    return str(result.status).lower()


def passed(result: Result) -> bool:
    return word(result) in _PASSING


def severity(result: Result) -> Severity | None:
    """None for a pass, and for a status that is no verdict or that is not known."""
    return _SEVERITIES.get(word(result))


def any_critical(results: Iterable[Result]) -> bool:
    return any(severity(result) is Severity.CRITICAL for result in results)


def error_text(result: Result) -> str | None:
    """What dbt said of a failure. It can quote rows."""
    said = severity(result) and (result.error or result.message)
    return str(said) if said else None


def latest(results: Iterable[Result]) -> dict[str, Result]:
    """By node, from steps in order. Being skipped later does not undo a verdict."""
    found: dict[str, Result] = {}
    for result in results:
        id = result.unique_id or ""
        if id not in found or passed(result) or severity(result):
            found[id] = result
    return found
