"""Follows a learnt metric that has left its range: whether it lingers, and how that ends."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from msgspec import Struct

from tablewatch.checks.engine.check import Verdict
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.model.findings import Ending, Status
from tablewatch.model.incidents import LAPSES_AFTER

LINGERS_AFTER = timedelta(days=3) - timedelta(hours=1)
"""A little under three days, so that a daily run that is a little early still counts."""

WIDTHS = {"low": 1.5, "medium": 1.0, "high": 0.7}
"""What each `sensitivity` multiplies a learnt range by."""


class Level(Struct, array_like=True):
    offsets: dict[str, float] = {}
    """How far each failing statistic is from its usual value."""
    since: datetime | None = None
    """When they settled there."""
    let_be: dict[str, float] = {}
    """Offsets that have been accepted or have lapsed, until it is seen whether they last."""

    def depart(self, now: datetime, offsets: Mapping[str, tuple[float, float]]) -> None:
        """Notes a failure. Each offset comes with how much it can vary and still be one level."""
        known = self.offsets
        if not all(
            name in known and abs(offset - known[name]) <= max(width, abs(known[name]) / 2)
            for name, (offset, width) in offsets.items()
        ):
            self.since, known = now, {}
        self.offsets = known | {n: (o + 3 * known.get(n, o)) / 4 for n, (o, _) in offsets.items()}

    def come_back(self) -> None:
        self.offsets, self.since = {}, None

    def lasting(self, name: str, offset: float) -> float:
        """How far to move the baseline before judging a new point, which has that offset from it.

        What was accepted may have been a single odd load, so it counts only if it comes again.
        """
        level = self.let_be.pop(name, 0)
        return level if abs(offset - level) < abs(offset) else 0

    def conclude(self, run: CheckRun, segment: str | None, verdict: Verdict) -> bool:
        """Makes a failure linger, or ends it as lapsed or accepted. Returns whether it ended."""
        incident = run.incidents.get(segment)
        if not incident or verdict.status is not Status.FAILED:
            return False
        is_steady = self.since is not None and run.now - self.since >= LINGERS_AFTER
        if run.is_accepted(segment):
            verdict.ending, why = Ending.ACCEPTED, "this now counts as normal"
        elif is_steady and run.now - (incident.lingering_since or run.now) >= LAPSES_AFTER:
            verdict.ending, why = Ending.LAPSED, "it has lasted, and now counts as normal"
        else:
            verdict.lingering = is_steady
            return False
        verdict.status, verdict.summary = Status.PASSED, f"{verdict.summary}; {why}"
        self.let_be = self.offsets
        self.come_back()
        return True
