"""A unit's run from lease to export. The command line and the functions both come through here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from time import monotonic
from typing import Protocol

from msgspec import Struct

from tablewatch.model.clock import latest_plausible
from tablewatch.model.errors import Failure, TransientError, as_failure
from tablewatch.model.findings import Severity, recovery, unknown
from tablewatch.model.log import NOTIFIER, NOUNS, TOPIC, Commit, Cursor, Entry, UnitId
from tablewatch.model.units import Observation, Progress, Retry, Run, Unit, no_progress
from tablewatch.pipeline.attempt import Attempt, Outcome
from tablewatch.pipeline.dispatch import has_expired
from tablewatch.pipeline.exports import export_item, exports_of
from tablewatch.store.builds import record_build
from tablewatch.store.documents import DamagedRecord
from tablewatch.store.formats import DamagedState
from tablewatch.store.journal import Cursors, Journal, pending, slug

_LEASE_MARGIN_SECONDS = 60
_LONGEST_RUN_SECONDS = 900

OnOutcome = Callable[[Outcome, Run], None]


class Topic(Protocol):
    def publish(self, entry: Entry) -> None:
        """Tell subscribers of a commit. The notifier is one of them."""

    def wake(self, unit: UnitId) -> None:
        """Tell the notifier alone that it has work left."""


class Report(Struct):
    commits: int = 0
    superseded: bool = False
    too_early: bool = False
    """Whether its time is so far in the future that nothing was done."""
    troubles: list[Failure] = []
    """What failed after the commit. It stays queued, and the next run or tick tries again."""

    @contextmanager
    def tolerating(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            failure = as_failure(error)
            self.troubles.append(Failure(f"{what}: {failure.cause}", failure.detail))


class Pipeline(Struct, frozen=True):
    journal: Journal
    topic: Topic
    environment: str
    deadline: float | None = None
    progress: Progress = no_progress
    on_outcome: OnOutcome = lambda outcome, run: None
    """Called with each outcome as soon as it is committed."""
    delivers: bool = True
    if_changed: bool = False
    """Whether units may leave unread the tables that have not changed."""

    def run(self, unit: Unit, time: datetime, due: datetime | None = None) -> Report:
        """Observe the unit at `time`, unless a run at or after `due` is already committed.

        Raises `Conflict` while another run of the unit is at work.
        """
        if time > latest_plausible(self.journal.store.clock):
            return Report(too_early=True)
        left = _LONGEST_RUN_SECONDS if self.deadline is None else self.deadline - monotonic()
        with self.journal.store.lease(slug(unit.id), left + _LEASE_MARGIN_SECONDS):
            attempt = self._attempt(unit, time)
            report = Report(superseded=attempt.is_superseded(due or time))
            if not report.superseded:
                for observation in _observations(unit, attempt):
                    outcome = attempt.record(observation, retired=isinstance(unit, Retiring))
                    report.commits += 1
                    if observation.built:
                        with report.tolerating("starting the units that cover its tables"):
                            finished = min(outcome.entry.time, time)
                            record_build(
                                self.journal.store, unit.id, observation.built, finished, time
                            )
                    with report.tolerating("showing the results"):
                        self.on_outcome(outcome, attempt)
            if attempt.head:
                self._follow_up(unit, attempt.head.value, report)
            return report

    def dry_run(self, unit: Unit, time: datetime) -> None:
        """Observe against the stored state, and change nothing."""
        attempt = self._attempt(unit, time, dry_run=True)
        for observation in _observations(unit, attempt):
            self.on_outcome(attempt.record(observation), attempt)

    def retire(self, unit: UnitId, time: datetime) -> Report:
        """Close the incidents of a unit that has left the config. Weeks later, drop its memory.

        In between, and for a unit that was never in the config, only finish what was left over.
        """
        return self.run(Retiring(unit), time)

    def _attempt(self, unit: Unit, time: datetime, dry_run: bool = False) -> Attempt:
        return Attempt(
            unit,
            self.journal,
            environment=self.environment,
            time=time,
            deadline=self.deadline,
            progress=self.progress,
            delivers=self.delivers,
            if_changed=self.if_changed,
            dry_run=dry_run,
        )

    def _follow_up(self, unit: Unit, commit: Commit, report: Report) -> None:
        cursors = self.journal.cursors(unit.id)
        with report.tolerating("publishing"):
            self._publish(commit, cursors)
        if report.commits or commit.retired:
            with report.tolerating("tidying the state"):
                self.journal.sweep(commit)
        if commit.retired and report.troubles:
            # It will have no later commit. Leaving its history unexported makes a tick try again.
            return
        for export in exports_of(unit, self.journal.store):
            if export.name in commit.held or (export.delivery and not self.delivers):
                continue
            with report.tolerating(f"the {export.name} export"):
                cursor = cursors.get(export.name, Cursor())
                for item in pending(commit, cursors, export.name):
                    if self.deadline and monotonic() > self.deadline + _LEASE_MARGIN_SECONDS / 4:
                        break
                    cursor = export_item(self.journal, unit.id, export, item, cursor)

    def _publish(self, commit: Commit, cursors: Cursors) -> None:
        unpublished = pending(commit, cursors, TOPIC)
        for item in unpublished:
            self.topic.publish(self.journal.entry(item.blob))
            self.journal.advance(commit.unit, TOPIC, Cursor(item.number))
        if not unpublished and pending(commit, cursors, NOTIFIER):
            self.topic.wake(commit.unit)


class Retiring(Unit):
    """Stands in for a unit that is gone."""

    ordered_by_time = False

    def __init__(self, unit: UnitId) -> None:
        self.id = unit

    def observe(self, run: Run) -> Iterator[Observation]:
        assert isinstance(run, Attempt)
        commit = run.head and run.head.value
        if commit and commit.scheduled and not commit.retired:
            yield Observation(removed=list(run.incidents))
        elif commit and has_expired(commit, run.time):
            yield Observation(memory=b"")


def _observations(unit: Unit, run: Attempt) -> Iterator[Observation]:
    """The unit's observations, with the opening and closing of an error about all of it."""
    key = unit.whole
    try:
        for observation in unit.observe(run):
            if observation.final and key in run.incidents and key not in observation.removed:
                observation.findings.append(recovery(key, "runs again"))
            yield observation
    except Exception as error:
        failure, details = as_failure(error), dict[str, list[str]]()
        if isinstance(failure, DamagedState) and not isinstance(failure, DamagedRecord):
            failure, details = run.explain(failure)
        finding = unknown(key, failure, Severity.CRITICAL, unit.owner)
        finding.noun, finding.relation = NOUNS[unit.id.monitor], unit.relation
        finding.details = details
        retry = Retry.SOON if isinstance(failure, TransientError) else Retry.LESS_AND_LESS_OFTEN
        yield Observation(findings=[finding], retry=retry)
