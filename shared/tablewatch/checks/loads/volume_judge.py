"""Follows `volume`'s comparisons into and out of a failure."""

from math import exp, inf, log

from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.learning.minutes import DAY, WEEK
from tablewatch.checks.loads.comparisons import Comparisons
from tablewatch.checks.loads.known_loads import Loads
from tablewatch.checks.loads.volume_state import SIZES_KEPT, Comparison, Unit, VolumeState

_SHORT_INCIDENT = 2 * DAY
"""Once it is over, it is learnt from like any odd day, so that what recurs becomes usual."""
_FAR_TOO_SHORT = 1 / 4
"""Learning from a few loads below this share of the usual size would let any short load pass."""


class VolumeJudge:
    def __init__(self, run: CheckRun, loads: Loads, state: VolumeState, width: float) -> None:
        self._run, self._loads, self._state = run, loads, state
        self._comparisons = Comparisons(run, loads, state, width)

    def would_fail(self) -> bool:
        is_new = self._state.failing_since is None
        return is_new and not all(each.holds for each in self._comparisons.due(is_final=False))

    def unjudged_load(self) -> Comparison | None:
        """The latest load or hour, if it is about to be judged."""
        last = [None, *self._comparisons.due(is_final=False)][-1]
        return last if last and last.unit is not Unit.TABLE else None

    def judge_new_loads(self) -> None:
        """Updates `state.latest`. It stops at a new failure, which a later load would hide."""
        state, loads = self._state, self._loads
        for comparison in self._comparisons.due(is_final=True):
            was_failing = state.failing_since is not None
            self._record(comparison)
            if not (was_failing or comparison.holds):
                break
        total = loads.rough_total
        if total is None or state.failing_since is not None or not loads.has_settled_size:
            return
        if not state.totals or total != state.totals[max(state.totals)]:
            days = state.totals | {loads.now // DAY: total}
            state.totals = dict(sorted(days.items())[-SIZES_KEPT:])

    def accept_latest(self) -> None:
        """Ends a failure that was accepted or has lapsed."""
        state = self._state
        assert state.latest
        self._loads.exclude(state.failing_since or state.latest.start, self._loads.now)
        if state.latest.unit is Unit.TABLE:
            state.totals, state.level.let_be = {}, {}
        size = state.latest.size
        state.latest.size = size._replace(low=min(size.low, state.latest.rows), high=inf)
        state.latest.copies = 0
        state.failing_since, state.usual, state.duplicates = None, None, None
        state.judged = max(
            self._loads.now, state.latest.start + DAY * (state.latest.unit is Unit.LOAD)
        )

    def _record(self, comparison: Comparison) -> None:
        state, size = self._state, comparison.size
        if not comparison.holds:
            width = max(log(size.expected / max(size.low, 0.5)), 0.1) if size.expected else 1
            state.level.depart(self._run.now, {comparison.unit.name: (comparison.offset, width)})
            state.failing_since = state.failing_since or comparison.start
            state.was_usual = False
        elif state.failing_since is not None:
            if comparison.unit is Unit.HOUR and not self._ends_failure(comparison):
                return
            last = state.latest
            if comparison.start - state.failing_since > _SHORT_INCIDENT:
                self._loads.exclude(state.failing_since, comparison.start)
            elif last and last.start < comparison.start and self._is_far_too_short(last):
                self._loads.exclude(last.start, last.start + DAY)
            state.failing_since, state.usual = None, None
            state.level.come_back()
        if comparison.makes_up:
            self._loads.exclude(comparison.start, comparison.time)
        state.latest = comparison

    def _is_far_too_short(self, load: Comparison) -> bool:
        """False if the load of a week earlier was as short, since that may be a new habit."""
        least, before = load.size.expected * _FAR_TOO_SHORT, load.start - WEEK
        earlier = sum(rows for _, rows in self._loads.log.between(before, before + DAY))
        return load.unit is Unit.LOAD and load.rows < least <= earlier

    def _ends_failure(self, hour: Comparison) -> bool:
        """It takes two usual hours, whose ranges are narrow enough to have shown the fault."""
        state = self._state
        at_fault = hour.size.expected * exp(state.level.offsets.get(Unit.HOUR.name, inf))
        is_clear = abs(hour.offset) < abs(log(max(hour.rows, 0.5) / max(at_fault, 0.5)))
        ends, state.was_usual = state.was_usual and is_clear, is_clear
        return ends
