from math import ceil, floor
from typing import Literal, Self

from pydantic import model_validator

from tablewatch.checks.anomalies.baseline import Expected
from tablewatch.checks.anomalies.history import PAST, History, middle, shows_its_past
from tablewatch.checks.bounds import Bounds
from tablewatch.checks.check import Metrics, Values, Verdict, no_rows
from tablewatch.checks.counting import Tolerant
from tablewatch.checks.memory import Memo
from tablewatch.checks.statistic import Measure, Statistic
from tablewatch.checks.target import Target
from tablewatch.config.fields import Name
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Status
from tablewatch.model.words import figure

_WIDTHS = {"low": 1.5, "medium": 1.0, "high": 0.7}
_COUNTS = ("row_count", "distinct_count")


class Anomaly(Tolerant):
    """A statistic of the window, against the range that its own past suggests."""

    key = "anomaly"
    headline = "Anomalies"
    shorthand = "metric"
    optional = PAST
    remembers = True

    metric: Measure = "row_count"
    column: Name | None = None
    sensitivity: Literal["low", "medium", "high"] = "medium"
    direction: Literal["both", "up", "down"] = "both"

    @model_validator(mode="after")
    def _check_column(self) -> Self:
        self._statistic.require_column()
        return self

    @property
    def measured(self) -> str:
        return self.metric

    @property
    def subject(self) -> str:
        return str(self._statistic)

    @property
    def _statistic(self) -> Statistic:
        return Statistic(self.metric, self.column)

    def metrics(self, target: Target) -> Metrics:
        return self._statistic.metrics(target)

    def judge(self, target: Target, values: Values) -> Verdict | Metrics:
        assert target.memo
        history, value = History.of(target, self._statistic), self._statistic.value(values)
        if history.lacks_past(target):
            if "past rows" in values or target.memo.recall.may_read_history(target.memo.key):
                try:
                    if wanted := history.catch_up(target, self._statistic, values):
                        return wanted
                except Failure:
                    history.refused, history.until = True, target.now
            if history.lacks_past(target):
                return Verdict(Status.SKIPPED, "its history is read in a later run", value)
        unit = 1 if self.metric in (*_COUNTS, "null_pct") else 0
        time = middle(target, target.now)
        expected = history.baseline.expect(time, _WIDTHS[self.sensitivity], unit)
        history.learn(target, target.now, values["rows"], value)
        if value is None:
            return no_rows(target, None)
        found = f"{self._statistic} is {figure(value)} {target.scope}"
        if expected is None:
            why = ", and the table's own past could not be read" if history.refused else ""
            if not shows_its_past(target):
                why = ", and is learned from runs alone since the table has no timestamp"
            verdict = Verdict(Status.SKIPPED, f"{found}; the history is too short{why}", value)
            return self._statistic.discreet(verdict, f"has too short a history{why}")
        bounds = self._bounds(expected)
        details = {
            "expected": expected.value,
            "expected_min": bounds.low,
            "expected_max": bounds.high,
        }
        verdict = bounds.verdict(value, found, details)
        if verdict.status is Status.PASSED and not values["rows"] and _fell_short(target.memo):
            # An hour in which nothing was due does not show that a missed load has come.
            verdict.status = Status.SKIPPED
        side = "within" if bounds.holds(value) else "above" if value > expected.value else "below"
        return self._statistic.discreet(verdict, f"is {side} its expected range")

    def _bounds(self, expected: Expected) -> Bounds:
        tolerated = self.tolerated.of(expected.value)
        low = min(expected.low, expected.value - tolerated)
        high = max(expected.high, expected.value + tolerated)
        if self.metric in _COUNTS:
            low, high = max(0, ceil(low)), floor(high)
        elif self.metric == "null_pct":
            low, high = min(max(0, low), 100), min(high, 100)
        return Bounds(
            None if self.direction == "up" else low, None if self.direction == "down" else high
        )


def _fell_short(memo: Memo) -> bool:
    """Whether the check has an open failure for a value below the expected one."""
    incident = memo.recall.incidents.get(memo.key)
    failure = incident and (incident.beneath or incident.finding)
    return bool(failure and (failure.metric_value or 0) < (failure.details.get("expected") or 0))
