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
from tablewatch.dbt.failed_rows import Sampler
from tablewatch.dbt.failures import job_failure, node_failures
from tablewatch.dbt.runs import DbtRun, RunStatus, passed
from tablewatch.dbt.settings import Handling
from tablewatch.dbt.summary import RunSummary, summarize
from tablewatch.dbt.verdicts import Environment, Verdicts
from tablewatch.deployment import Deployment
from tablewatch.model.errors import BadInput, Failure
from tablewatch.model.findings import Finding, Owner
from tablewatch.model.lineage import Lineage
from tablewatch.model.log import UnitId, Usage
from tablewatch.model.units import Export, Observation, Run, Unit
from tablewatch.store.formats import pack
from tablewatch.warehouses.connections import Connection

_EVENTS = "dbt-events"


@dataclass(frozen=True)
class Digest:
    """All that is needed of a run, and far smaller than its manifest."""

    finished: datetime
    summary: RunSummary
    verdicts: Verdicts | None
    lineage: Lineage | None
    usage: Usage | None
    attachment: bytes | None
    events: RunEvents | None


class Services(NamedTuple):
    connection: Connection | Failure
    new_relic: Account | None

    @classmethod
    def named_in(cls, handling: Handling, deployment: Deployment) -> Self:
        """Raises `BadInput` for a name that the settings do not declare."""
        name = handling.events_to
        account = account_named(name, deployment.settings, deployment.secrets) if name else None
        return cls(_connection(handling.connection, deployment), account)


class Collector(Unit):
    ordered_by_time = False
    on_events: Callable[[RunEvents], None] | None = None
    """Given each run's events. With neither this nor New Relic, none are made."""

    def __init__(self, name: str, handling: Handling, deployment: Deployment) -> None:
        self.id = UnitId("dbt", name)
        self.owner = Owner(handling.default_team, handling.runbook)
        self.handling = handling
        self._warehouse, self._new_relic = Services.named_in(handling, deployment)
        self.connection = None if isinstance(self._warehouse, Failure) else self._warehouse
        self.events_to = str(handling.events_to.value) if handling.events_to else None

    def exports(self) -> list[Export]:
        if not self._new_relic:
            return []
        return [Export("newrelic", _EVENTS, partial(upload, self._new_relic), delivery=True)]

    def sampler(self, run: Run) -> Sampler:
        return Sampler(self._warehouse, self.id, run)

    def digest(self, run: DbtRun, sampler: Sampler) -> Digest:
        """The slow part, which depends on no other run and may be done on any thread."""
        team = self.handling.team(run.attributes)
        run.attributes = {"run_team": team} | run.attributes
        wanted = bool(self._new_relic or self.on_events)
        samples, usage = sampler.samples(run) if wanted or run.opens else ({}, None)
        events = events_of(run, samples) if wanted else None
        failures = node_failures(run, samples, self.handling.runbook) if run.opens else {}
        return Digest(
            finished=run.finished,
            summary=summarize(run),
            verdicts=self._verdicts(run, failures) if run.counts else None,
            lineage=run.project.lineage(run.scope) if run.counts and run.project.nodes else None,
            usage=usage,
            attachment=pack(events) if self._new_relic else None,
            events=events if self.on_events else None,
        )

    def observation(
        self, digest: Digest, environments: dict[str, Environment], run: Run
    ) -> Observation:
        """Updates `environments`, which the caller is to remember in the same commit."""
        observation = Observation(
            facts=digest.summary.facts(), usage=digest.usage, time=digest.finished
        )
        if verdicts := digest.verdicts:
            environment = environments.setdefault(verdicts.scope, Environment())
            observation.findings, observation.removed = environment.judge(verdicts, run.incidents)
            if environment.listed_at == verdicts.listed_at:
                observation.lineage = digest.lineage
        if digest.attachment:
            observation.attachments[_EVENTS] = run.write(_EVENTS, digest.attachment)
        if self.on_events and digest.events:
            self.on_events(digest.events.for_account(self._new_relic))
        return observation

    def _verdicts(self, run: DbtRun, failures: dict[str, Finding]) -> Verdicts:
        finished = run.finished.timestamp()
        times = {id: finished for id, r in run.results.items() if id in failures or passed(r)}
        times |= {id: time.timestamp() for id, time in run.earlier.items() if id in times}
        if run.status is RunStatus.SUCCESS:
            times[run.job] = finished
        elif run.opens and run.status is not RunStatus.UNKNOWN:
            times[run.job] = finished
            failures = failures | {run.job: job_failure(run, self.handling.runbook)}
        return Verdicts(
            scope=run.scope,
            run=run.id,
            times=times,
            failures=failures,
            explained=run.job if run.breakdown is None else None,
            listed=run.project.ids if run.project.nodes else [],
            listed_at=run.parsed.timestamp(),
        )


def _connection(name: Node | None, deployment: Deployment) -> Connection | Failure:
    """Most projects ask for no failed rows, so the lack of a connection is no mistake."""
    if name:
        return deployment.connections.find(decode(name, str, "`connection`"), name)
    try:
        return deployment.connections.find(None, Node(None, "settings.yml", 1))
    except BadInput:
        return Failure("no warehouse is chosen; set `connection` under `dbt` in the settings")
