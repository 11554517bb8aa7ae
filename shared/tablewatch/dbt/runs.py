"""One finished run, the same whether it came from dbt Cloud or from a target folder."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from tablewatch.dbt.artifacts import Result
from tablewatch.dbt.commands import Command
from tablewatch.dbt.judging.jobs import JobVerdict
from tablewatch.dbt.project import Project
from tablewatch.model.findings import Severity

if TYPE_CHECKING:  # `report` reads runs without loading pydantic
    from tablewatch.clients.newrelic import Event

_PASSING = frozenset({"pass", "success"})
_WRITING = frozenset({"success", "partial success"})
_BUILT_KINDS = ("model.", "seed.", "snapshot.")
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


class Step(NamedTuple):
    """One of a run's dbt commands."""

    command: Command
    results: list[Result]
    finished: datetime


class JobError(NamedTuple):
    """Why a run failed, where no node's failure explains it."""

    note: str | None
    """Such as the step or the exit status. It quotes no row."""
    error_class: str | None
    error_text: str | None = None


@dataclass(kw_only=True)
class DbtRun:
    id: str
    scope: str
    """The dbt environment. Verdicts of one scope replace each other."""
    job: str
    """The id of the job's incident within the scope."""
    jobs: list[JobVerdict]
    status: RunStatus
    started: datetime
    """Its manifest describes the project as it was then."""
    finished: datetime
    attributes: "Event"
    """Those of its `dbt_job_run` event."""
    project: Project
    steps: list[Step]
    job_error: JobError | None = None
    has_own_manifest: bool = True
    """False if the manifest may describe another environment, so that it removes no node."""
    other_schema: str | None = None
    """The schema that it built in, if that is not its environment's."""
    opens_incidents: bool = True
    affects_incidents: bool = True
    """False for a run that says nothing of its environment's health."""

    @cached_property
    def results(self) -> dict[str, Result]:
        """The latest of each node. Being skipped in a later step does not undo a verdict."""
        found: dict[str, Result] = {}
        for result in (result for step in self.steps for result in step.results):
            id = result.unique_id or ""
            if id not in found or passed(result) or severity(result):
                found[id] = result
        return found

    @cached_property
    def failures(self) -> dict[str, Result]:
        """The latest failure or warning of each node, even if a later step passed."""
        results = (result for step in self.steps for result in step.results)
        return {result.unique_id or "": result for result in results if severity(result)}

    def built(self) -> list[str]:
        """The tables that it wrote in its environment, as `lineage.relation` spells them."""
        if self.other_schema or not self.affects_incidents:
            return []
        ids = (
            result.unique_id or ""
            for step in self.steps
            if not step.command.only_compiles
            for result in step.results
            if result.status in _WRITING
        )
        tables = (self.project.relation(id) for id in ids if id.startswith(_BUILT_KINDS))
        return sorted(set(filter(None, tables)))

    def text(self, attribute: str) -> str:
        return str(self.attributes.get(attribute, ""))

    @property
    def link(self) -> str | None:
        return href if (href := self.text("run_href")).startswith(("https://", "http://")) else None


def passed(result: Result) -> bool:
    return result.status in _PASSING


def severity(result: Result) -> Severity | None:
    """None for a pass, and for a status that is no verdict or that is not known."""
    return _SEVERITIES.get(result.status)


def any_critical(results: Iterable[Result]) -> bool:
    return any(severity(result) is Severity.CRITICAL for result in results)


def error_text(result: Result) -> str | None:
    """What dbt said of a failure. It can quote rows."""
    said = result.error or result.message
    return str(said) if said and severity(result) else None


def ran_nodes(results: Iterable[Result]) -> bool:
    """Hooks run even if nothing is selected."""
    nodes = (result for result in results if not str(result.unique_id).startswith("operation."))
    return any(passed(result) or severity(result) for result in nodes)
