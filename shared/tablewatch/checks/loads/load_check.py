"""What `cadence`, `volume` and `drift` share: they judge each load, rather than a window."""

from datetime import date, timedelta
from typing import ClassVar

from msgspec import field

from tablewatch.checks.engine.check import Check, Verdict, Verdicts
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.levels import Level
from tablewatch.checks.engine.scans import Steps
from tablewatch.checks.engine.state import CheckState
from tablewatch.checks.engine.target import Target
from tablewatch.checks.learning.minutes import minute_of, reading_of
from tablewatch.checks.loads.time_search import TimeSearch, candidates
from tablewatch.model.findings import Ending, Status

LATER_LOAD = "; this is a later load, and the one that failed may still be wrong"
"""Added to a recovery, which would otherwise read as if the data had been repaired."""


class LoadCheckState(CheckState):
    timeline: str = ""
    search: TimeSearch = field(default_factory=TimeSearch)
    level: Level = field(default_factory=Level)


class LoadCheck(Check):
    state_type: ClassVar[type[LoadCheckState]]
    has_segments = False
    follows_holidays = True
    observes_when_inactive = True

    @classmethod
    def refused_options(cls) -> dict[str, str]:
        return super().refused_options() | {"whole_table": "; set `time_column: null`"}

    @property
    def needs_state(self) -> bool:
        return True

    def has_a_past(self, target: Target) -> bool:
        return bool(candidates(target))

    def why_not_acceptable(self) -> str | None:
        return None

    def judge_loads(self, run: CheckRun) -> Steps[Verdict]:
        raise NotImplementedError

    def evaluate(self, run: CheckRun) -> Steps[Verdicts]:
        """It starts afresh when the suite changes which rows it sees, or on which clock."""
        timeline = f"{run.target.timeline} {run.target.local_zone}"
        if is_restarted := run.state(self.state_type).timeline != timeline:
            run.restart(self.state_type).timeline = timeline
        verdict = yield from self.judge_loads(run)
        has_lost_its_past = is_restarted or verdict.details.get("learning")
        if run.failure(None) and has_lost_its_past and verdict.status is not Status.FAILED:
            # What it failed against is gone, so nothing shows that the table has recovered.
            verdict.status, verdict.ending = Status.PASSED, Ending.REMOVED
        return {None: verdict}


def may_read_past(run: CheckRun) -> bool:
    """A large suite's tables take turns, so that its first runs fit their time."""
    if not (allowed := run.target.context.may_read_past(run.target)):
        run.is_behind = True
    return allowed


def learning(why: str) -> Verdict:
    return Verdict(Status.SKIPPED, f"still learning: {why}", details={"learning": True})


def minute_now(run: CheckRun) -> int:
    """A run that starts a little late counts as on time, so that its rows stay in their hour."""
    schedule = run.target.context.schedule
    slot = schedule.slot(run.now)
    is_close = run.now - slot < min(schedule.every / 3, timedelta(minutes=10))
    return minute_of(slot if is_close else run.now, run.target.local_zone)


def date_of(minute: int) -> date:
    return reading_of(minute).date()
