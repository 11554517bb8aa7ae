from collections.abc import Mapping
from math import ceil, floor
from typing import Literal

from tablewatch.checks.engine.check import Verdict, Verdicts, no_rows
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.history import AnomalyState, Histories, History
from tablewatch.checks.engine.limits import Bounds, read_tolerance
from tablewatch.checks.engine.scans import Aggregate, Steps
from tablewatch.checks.engine.statistic import Metric, Statistic
from tablewatch.checks.engine.target import Target
from tablewatch.checks.engine.window_check import Window, WindowCheck
from tablewatch.checks.learning.baseline import Expected
from tablewatch.config.fields import Name, Scalar
from tablewatch.model.findings import Finding, Status
from tablewatch.model.words import figure

_WIDTHS = {"low": 1.5, "medium": 1.0, "high": 0.7}
_COUNTS = ("row_count", "distinct_count")


class Anomaly(WindowCheck):
    """A statistic of the window, against the range that its own past suggests."""

    key = "anomaly"
    headline = "Anomalies"
    shorthand = "metric"
    state_type = AnomalyState

    tolerance: Scalar = Scalar("0")
    """A distance from the expected value that always passes, such as 20% or 100."""
    metric: Metric = "row_count"
    """What to follow."""
    column: Name | None = None
    """The column that the metric is of."""
    sensitivity: Literal["low", "medium", "high"] = "medium"
    """The range is 1.5, 1 or 0.7 times as wide."""
    direction: Literal["both", "up", "down"] = "both"
    """The side on which it fails."""

    def require_valid(self) -> None:
        read_tolerance(self.tolerance)
        self.statistic.require_column()

    @property
    def needs_state(self) -> bool:
        return True

    @property
    def measured(self) -> str:
        return self.metric

    @property
    def subject(self) -> str:
        return str(self.statistic)

    @property
    def statistic(self) -> Statistic:
        return Statistic(self.metric, self.column)

    def aggregates(self, target: Target) -> Mapping[str, Aggregate]:
        return self.statistic.aggregates(target)

    def judge_all(self, run: CheckRun, windows: list[Window]) -> Steps[Verdicts]:
        if self.by and windows[0].segment is None:
            return {None: no_rows(windows[0].scope, None)}
        histories = Histories(run, self.statistic, windows)
        yield from histories.read_missing()
        verdicts = {w.segment: self._judge(w, histories.of(w.segment), histories) for w in windows}
        histories.store()
        return verdicts

    def _judge(self, window: Window, history: History, histories: Histories) -> Verdict:
        statistic, run, rows = self.statistic, window.run, window.values["rows"]
        value = statistic.value(window.values)
        value = None if value is None else float(value)
        if histories.lacks_past(history):
            return Verdict(Status.SKIPPED, "its history is read in a later run", value)
        unit = 1 if self.metric in (*_COUNTS, "null_pct") else 0
        expected = history.baseline.expect(
            histories.middle(run.now), _WIDTHS[self.sensitivity], unit
        )
        histories.learn(history, run.now, rows, value)
        if value is None:
            return no_rows(window.scope, None)
        found = f"{statistic} is {figure(value)} {window.scope}"
        if expected is None:
            why = ", and the table's own past could not be read" if history.refused else ""
            if not histories.table_shows_its_past:
                why = ", and is learned from runs alone since the table has no timestamp"
            verdict = Verdict(Status.SKIPPED, f"{found}; the history is too short{why}", value)
            return statistic.without_row_values(verdict, f"has too short a history{why}")
        bounds = self._bounds(expected)
        details = {
            "expected": expected.value,
            "expected_min": bounds.low,
            "expected_max": bounds.high,
        }
        verdict = bounds.verdict(value, found, details)
        if (
            verdict.status is Status.PASSED
            and not rows
            and _fell_short(run.failure(window.segment))
        ):
            # An hour in which nothing was due does not show that a missed load has come.
            verdict.status = Status.SKIPPED
        side = "within" if bounds.holds(value) else "above" if value > expected.value else "below"
        return statistic.without_row_values(verdict, f"is {side} its expected range")

    def _bounds(self, expected: Expected) -> Bounds:
        tolerated = read_tolerance(self.tolerance).of(expected.value)
        low = min(expected.low, expected.value - tolerated)
        high = max(expected.high, expected.value + tolerated)
        if self.metric in _COUNTS:
            low, high = max(0, ceil(low)), floor(high)
        elif self.metric == "null_pct":
            low, high = min(max(0, low), 100), min(high, 100)
        return Bounds(
            None if self.direction == "up" else low, None if self.direction == "down" else high
        )


def _fell_short(failure: Finding | None) -> bool:
    return bool(failure and (failure.metric_value or 0) < (failure.details.get("expected") or 0))
