"""The function behind each monitor. A tick invokes it again, once for each unit that is due."""

import os
from collections import Counter
from collections.abc import Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from time import monotonic

from aws_lambda_powertools.utilities.typing import LambdaContext
from msgspec import to_builtins

from tablewatch import wiring
from tablewatch.aws import client, explained
from tablewatch.config.events import IncomingEvent, Instant
from tablewatch.deployment import Deployment
from tablewatch.lambdas import concurrency
from tablewatch.lambdas.entry import Handler, Json, deadline, entry_point
from tablewatch.lambdas.host import Host
from tablewatch.lambdas.telemetry import chart, count, logger
from tablewatch.model.errors import BadInput, Failure, nearest
from tablewatch.model.findings import Status
from tablewatch.model.log import NOUNS, Entry, UnitId
from tablewatch.model.units import Listing
from tablewatch.pipeline.dispatch import agenda, describe_lost
from tablewatch.pipeline.renames import renames_of
from tablewatch.pipeline.repair import repair_all
from tablewatch.pipeline.running import Pipeline, Report, Topic
from tablewatch.pipeline.sns import SnsTopic
from tablewatch.stack import config_versions
from tablewatch.store.base import Conflict, Missing
from tablewatch.store.documents import delete_damaged
from tablewatch.store.formats import DamagedState
from tablewatch.store.journal import Journal

_SECONDS_TO_COMMIT = 60
_CLOCK_SKEW = timedelta(minutes=1)


class Request(IncomingEvent, extra="forbid"):
    """With a `unit`, one run of it. Without, a tick at each of `ticks`. Times default to now."""

    expected = "a tick or a run"

    unit: str | None = None
    time: Instant | None = None
    retire: bool = False
    due: Instant | None = None
    """The slot or the retry that the run is for, where that is before `time`."""
    if_changed: bool = False
    """Whether to leave unread the tables that have not changed, as scheduled runs do."""
    repair: bool = False
    names: bool = False
    """Only list the units in the live config."""
    preview: str | None = None
    """For `tablewatch push`: the digest of stored files to compare with the live ones."""
    ticks: list[Instant] = []
    then: list["Request"] = []
    """Runs to start after this one, one at a time."""


def handler_for(monitor: str) -> Handler:
    return entry_point(monitor, lambda host, event, ctx: Monitor(monitor, host, ctx).answer(event))


@dataclass
class Monitor:
    name: str
    host: Host
    context: LambdaContext

    @cached_property
    def _deployment(self) -> Deployment:
        return self.host.live_deployment()

    def answer(self, event: Json) -> Json:
        request = Request.parse(event)
        now = datetime.now(UTC)
        if max([request.time or now, *request.ticks]) > now + _CLOCK_SKEW:
            raise BadInput("the event's time is in the future, and would hold up later runs")
        if request.repair:
            return {"repaired": self._repair()}
        if request.names:
            return {"names": [unit.id.name for unit in self._listing(now).units]}
        if request.preview is not None:
            from tablewatch.lambdas.preview import preview

            return dict(to_builtins(preview(self.host, self.name, request.preview, now)))
        if request.unit is not None:
            unit = UnitId(self.name, request.unit)
            try:
                return self._run(unit, request.time or now, request)
            finally:
                if request.then and concurrency.has_room(self.host.store, self.name):
                    self._start(request.then)
        if self.name == "checks":  # one function will do, and every stack has this one
            self.host.alarms.clear_quiet()
        ticks = request.ticks or [request.time or now]
        return {"started": [unit for time in ticks for unit in self._tick(time)]}

    def _repair(self) -> dict[str, list[str]]:
        repaired = repair_all(Journal(self.host.store), self.name, self.host.environment)
        if delete_damaged(self.host.store, config_versions.KIND):
            repaired["config"] = ["forgot what was pushed, so the deployed config is live"]
        return repaired

    def _tick(self, now: datetime) -> list[str]:
        listing = self._listing(now)
        due = agenda(self._deployment.journal, self.name, listing, now)
        runs = {
            unit: Request(unit=unit.name, time=slot.time, due=slot.due, if_changed=True)
            for unit, slot in due.start.items()
        }
        if not due.lost or self._warn_of(due.lost):
            runs |= {unit: Request(unit=unit.name, time=now, retire=True) for unit in due.retire}
        chains = self._chains(runs.keys(), listing, now)
        with ThreadPoolExecutor(1 if self.host.local else 16) as pool:
            starts = [pool.submit(self._start, [runs[unit] for unit in chain]) for chain in chains]
        for problem in listing.problems:
            self.host.alarms.sound(f"a {NOUNS[self.name]} cannot be read", str(problem))
        for start in starts:
            start.result()
        count("Ticks")
        if listing.units or due.open_incidents:
            chart("OpenIncidents", due.open_incidents)
        return [unit.name for chain in chains for unit in chain]

    def _warn_of(self, lost: list[UnitId]) -> bool:
        """Returns whether the alarm went out. Until it has, no unit is retired."""
        try:
            title = f"the {self.name} function has lost units"
            self.host.alarms.ensure(title, describe_lost(lost))
        except Failure as failure:
            logger.error("cannot raise an alarm", cause=failure.cause)
            return False
        return True

    def _chains(self, due: Set[UnitId], listing: Listing, now: datetime) -> list[list[UnitId]]:
        if self.host.local:
            return [[unit] for unit in due]
        units = {unit.id: unit for unit in listing.units}
        chains = concurrency.chains(self.host.store, due, len(due | units.keys()), now)
        left_out = [units[unit] for unit in units.keys() & set(due).difference(*chains)]
        if late := concurrency.overdue(self._deployment.journal, left_out, now):
            self.host.alarms.sound(f"{self.name} runs are waiting", concurrency.ADVICE, min(late))
        return chains

    def _start(self, chain: list[Request]) -> None:
        run = chain[0].model_copy(update={"then": chain[1:]})
        if self.host.local:
            self.answer(run.model_dump())
            return
        with explained(f"start {self.name}/{run.unit}"):
            client("lambda").invoke(
                FunctionName=self.context.function_name,
                InvocationType="Event",
                Payload=run.model_dump_json(exclude_defaults=True).encode(),
            )

    def _run(self, unit: UnitId, time: datetime, request: Request) -> Json:
        entries, started = list[Entry](), monotonic()
        pipeline = Pipeline(
            self._deployment.journal,
            self._topic(time),
            self.host.environment,
            deadline=deadline(self.context, _SECONDS_TO_COMMIT),
            on_outcome=lambda outcome, run: entries.append(outcome.entry),
            delivers=not self.host.local,
            if_changed=request.if_changed,
        )
        try:
            report, busy = self._follow(pipeline, unit, time, request), False
        except Conflict:
            report, busy = Report(), True
        except (DamagedState, Missing) as damage:
            self.host.alarms.sound("the stored state is damaged", damage.cause, unit)
            raise
        for trouble in report.troubles:
            self.host.alarms.sound(f"the {self.name} function is behind", trouble.cause, unit)
        statuses = sum((Counter(entry.statuses) for entry in entries), Counter[str]())
        summary = {
            "unit": str(unit),
            "busy": busy,
            "commits": report.commits,
            "statuses": dict(statuses),
            "changes": sum(sum(e.changes.counts.values()) for e in entries if e.changes),
            "troubles": [trouble.cause for trouble in report.troubles],
        }
        if waiting := next((entry.waiting for entry in entries if entry.waiting), None):
            summary["waiting"] = waiting
        logger.info("ran", extra=summary)
        count("Commits", report.commits)
        if entries and not request.retire:
            _chart_run(entries, monotonic() - started)
        return summary

    def _follow(self, pipeline: Pipeline, unit: UnitId, time: datetime, request: Request) -> Report:
        listing = self._listing(time)
        units = {listed.id.name: listed for listed in listing.units}
        for old, new in renames_of(self._deployment.journal, listing, unit).items():
            from tablewatch.renaming import rename

            rename(self._deployment, old, new, time)
        if request.retire:
            # A deploy since the tick may have brought the unit back.
            gone = unit.name not in units and not listing.problems
            return pipeline.retire(unit, time) if gone else Report()
        if unit.name not in units:
            where = f"in {self.host.environment}{nearest(unit.name, units)}"
            raise BadInput(f"there is no {NOUNS[self.name]} `{unit.name}` {where}")
        return pipeline.run(units[unit.name], time, request.due)

    def _listing(self, time: datetime) -> Listing:
        listing = wiring.units(self._deployment, self.name)
        if self.host.local and self.name == "dbt" and not listing.units:
            from tablewatch.lambdas.sam_local import failed_dbt_build

            listing.units.append(failed_dbt_build(self._deployment, time))
        return listing

    def _topic(self, time: datetime) -> Topic:
        if self.host.local:
            from tablewatch.lambdas.sam_local import printer

            return printer(self._deployment, time)
        events, mail = os.environ["TABLEWATCH_EVENTS_TOPIC"], os.environ["TABLEWATCH_MAIL_TOPIC"]
        return SnsTopic(events, mail, os.environ["TABLEWATCH_QUEUE"], self.host.store)


def _chart_run(entries: list[Entry], seconds: float) -> None:
    chart("RunTime", seconds, "Seconds")
    chart("QueryErrors", sum(entry.statuses.get(Status.ERROR, 0) for entry in entries))
    for usage in (entry.usage for entry in entries if entry.usage):
        if usage.tables_read or usage.tables_skipped:
            chart("TablesRead", usage.tables_read)
            chart("TablesSkipped", usage.tables_skipped)
