"""What both kinds of dbt unit do with a run, once they have it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import NamedTuple, Self

from tablewatch.clients.newrelic import Account, account_named
from tablewatch.config.decoding import decode
from tablewatch.config.nodes import Node
from tablewatch.dbt.events import RunEvents, events_of, upload
from tablewatch.dbt.failed_rows import FailedRowReader
from tablewatch.dbt.judging.failures import job_failure, node_failures
from tablewatch.dbt.judging.incident_changes import IncidentChanges
from tablewatch.dbt.judging.verdicts import Verdicts, verdicts_of
from tablewatch.dbt.runs import DbtRun
from tablewatch.dbt.settings import RunSettings
from tablewatch.dbt.state import Present, UnitState
from tablewatch.dbt.summary import RunSummary, summarize
from tablewatch.deployment import Deployment
from tablewatch.model.errors import BadInput, Failure
from tablewatch.model.findings import Owner
from tablewatch.model.lineage import Lineage
from tablewatch.model.log import UnitId, Usage
from tablewatch.model.units import Export, Observation, Run, Unit
from tablewatch.store.formats import pack
from tablewatch.warehouses.connections import Connection

_EVENTS = "dbt-events"


@dataclass(frozen=True)
class ProcessedRun:
    """All that is needed of a run, and far smaller than its manifest."""

    finished: datetime
    summary: RunSummary
    verdicts: Verdicts | None
    lineage: Lineage | None
    usage: Usage | None
    attachment: bytes | None
    events: RunEvents | None
    built: list[str]


class Services(NamedTuple):
    connection: Connection | Failure
    new_relic: Account | None

    @classmethod
    def named_in(cls, run_settings: RunSettings, deployment: Deployment) -> Self:
        """Raises `BadInput` for a name that the settings do not declare."""
        name = run_settings.events_to
        account = account_named(name, deployment.settings, deployment.secrets) if name else None
        return cls(_connection(run_settings.connection, deployment), account)


class Collector(Unit):
    ordered_by_time = False
    on_events: Callable[[RunEvents], None] | None = None
    """Given each run's events. With neither this nor New Relic, none are made."""

    def __init__(self, name: str, run_settings: RunSettings, deployment: Deployment) -> None:
        self.id = UnitId("dbt", name)
        self.owner = Owner(run_settings.default_team, run_settings.runbook)
        self.run_settings = run_settings
        self._journal = deployment.journal
        self._warehouse, self._new_relic = Services.named_in(run_settings, deployment)
        self.connection = None if isinstance(self._warehouse, Failure) else self._warehouse
        self.events_to = str(run_settings.events_to.value) if run_settings.events_to else None

    def exports(self) -> list[Export]:
        if not self._new_relic:
            return []
        return [Export("newrelic", _EVENTS, partial(upload, self._new_relic), delivery=True)]

    def present(self, run: Run) -> Present:
        return Present(run.time, self._journal.store.clock)

    def failed_row_reader(self, run: Run) -> FailedRowReader:
        return FailedRowReader(self._warehouse, self.id, run)

    def process(self, run: DbtRun, rows: FailedRowReader) -> ProcessedRun:
        """The slow part, which depends on no other run and may be done on any thread."""
        team, runbook = self.run_settings.team(run.attributes), self.run_settings.runbook
        run.attributes = {"run_team": team} | run.attributes
        wanted = bool(self._new_relic or self.on_events)
        samples, usage = rows.samples(run) if wanted or run.opens_incidents else ({}, None)
        events = events_of(run, samples) if wanted else None
        verdicts = None
        if run.affects_incidents:
            failures = node_failures(run, samples, runbook) if run.opens_incidents else {}
            verdicts = verdicts_of(run, failures, job_failure(run, runbook))
        return ProcessedRun(
            finished=run.finished,
            summary=summarize(run),
            verdicts=verdicts,
            lineage=run.project.lineage(run.scope, team) if verdicts and verdicts.listed else None,
            usage=usage,
            attachment=pack(events) if self._new_relic else None,
            events=events if self.on_events else None,
            built=run.built(),
        )

    def observation(self, processed: ProcessedRun, state: UnitState, run: Run) -> Observation:
        """Updates `state`, which the caller must store in the same commit."""
        present = self.present(run)
        time = None if present.is_future(processed.finished.timestamp()) else processed.finished
        observation = Observation(facts=processed.summary.facts(), usage=processed.usage, time=time)
        observation.built = processed.built
        if processed.verdicts:
            changes = IncidentChanges(state, processed.verdicts, run.incidents, present)
            observation.findings, observation.removed = changes.findings, changes.removed
            if changes.has_latest_manifest:
                observation.lineage = processed.lineage
        if processed.attachment:
            observation.attachments[_EVENTS] = run.write(_EVENTS, processed.attachment)
        if self.on_events and processed.events:
            self.on_events(processed.events.for_account(self._new_relic))
        return observation


def _connection(name: Node | None, deployment: Deployment) -> Connection | Failure:
    """Most projects ask for no failed rows, so a missing connection fails only when it is used."""
    if name:
        return deployment.connections.find(decode(name, str, "`connection`"), name)
    try:
        return deployment.connections.find(None, Node(None, "settings.yml", 1))
    except BadInput:
        return Failure("no warehouse is chosen; set `connection` under `dbt` in the settings")
