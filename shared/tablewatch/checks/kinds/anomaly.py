from collections.abc import Mapping
from datetime import datetime, timedelta
from math import ceil, exp, floor, isfinite, log
from typing import Literal

from tablewatch.checks.engine.check import Verdict, Verdicts, no_rows
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.concentration import Fault, OddStatistic, add_concentration
from tablewatch.checks.engine.levels import WIDTHS
from tablewatch.checks.engine.scans import ROWS, Aggregate, Question, Steps, Values, ask
from tablewatch.checks.engine.target import Target
from tablewatch.checks.kinds.anomaly_history import AnomalyState, Histories, History, span_of
from tablewatch.checks.learning.baseline import Expected
from tablewatch.checks.options.limits import Bounds, read_tolerance
from tablewatch.checks.options.statistic import Metric, Statistic
from tablewatch.checks.time.column import DAY, Interval, TimeColumn
from tablewatch.checks.windows.window_check import Window, WindowCheck
from tablewatch.config.fields import Name, Scalar, listed
from tablewatch.model.findings import Ending, Finding, Status
from tablewatch.model.words import figure

_DAY = timedelta(days=1)
_MANY = 20
_TIMES_THE_HIGHEST, _FEW_PERCENT = 3, 5
_RATIO, _DIFFERENCE, _ZERO = "ratio", "difference", "zero"
_COUNTS = ("row_count", "distinct_count")


class Anomaly(WindowCheck):
    """A statistic of the window, against the range that its own past suggests."""

    key = "anomaly"
    headline = "Anomalies"
    shorthand = "metric"
    state_type = AnomalyState
    follows_holidays = True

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

    def why_not_acceptable(self) -> str | None:
        return None

    def span(self, run: CheckRun, time: TimeColumn | None) -> Steps[tuple[datetime, datetime]]:
        target, state = run.target, run.state(AnomalyState)
        if not (time and time.is_date and target.context.schedule.every >= _DAY):
            state.days_behind = None
        elif state.days_behind is None:
            days = (
                time.interval(day, day) for day in (run.now, run.now - _DAY, run.now - 7 * _DAY)
            )
            answers = yield from ask(
                *(Question(target.rows(time.period(d)), {"n": ROWS}) for d in days)
            )
            today, *earlier = (answer[()]["n"] for answer in answers)
            state.days_behind = 0 if today and today >= 0.8 * min(earlier) else 1
        return span_of(target, state, run.now)

    def judge_all(self, run: CheckRun, windows: list[Window]) -> Steps[Verdicts]:
        if self.by and windows[0].segment is None:
            return {None: no_rows(windows[0].scope, None)}
        histories = Histories(run, self.statistic, windows)
        yield from histories.read_missing()
        verdicts = {w.segment: self._judge(w, histories.of(w.segment), histories) for w in windows}
        histories.store()
        if not self.by and verdicts[None].status is Status.FAILED:
            yield from add_concentration(run, None, verdicts[None], lambda: self._fault(windows[0]))
        return verdicts

    def _judge(self, window: Window, history: History, histories: Histories) -> Verdict:
        statistic, run, rows = self.statistic, window.run, window.values["rows"]
        value = statistic.value(window.values)
        value = None if value is None else float(value)
        if histories.lacks_past(history):
            return Verdict(Status.SKIPPED, "its history is read in a later run", value)
        if value is None:
            histories.learn(history, run.now, rows, value)
            if rows:
                return Verdict(Status.SKIPPED, f"`{self.column}` is always null {window.scope}")
            return no_rows(window.scope, None)
        found = f"{statistic} is {figure(value)} {window.scope}"
        if not (expected := self._expected(history, histories.middle(run.now), value)):
            histories.end_failure(history, has_lapsed=True)
            histories.learn(history, run.now, rows, value)
            return self._while_learning(window, history, histories, found, value)
        bounds = self._bounds(expected, history)
        details = {
            "expected": expected.value,
            "expected_min": bounds.low,
            "expected_max": bounds.high,
        }
        verdict = bounds.verdict(value, found, details)
        if verdict.status is Status.FAILED:
            histories.note_failure(history)
            history.level.depart(run.now, _offsets(value, expected))
        elif not rows and _fell_short(run.failure(window.segment)):
            # An hour in which nothing was due does not show that a missed load has come.
            verdict.status = Status.SKIPPED
        else:
            histories.end_failure(history)
            history.level.come_back()
            if self.metric in _COUNTS and bounds.low == 0 and expected.value >= _MANY:
                verdict.summary += "; that range is too wide to notice a missing load"
        histories.learn(history, run.now, rows, value)
        side = "within" if bounds.holds(value) else "above" if value > expected.value else "below"
        verdict = statistic.without_row_values(verdict, f"is {side} its expected range")
        if history.level.conclude(run, window.segment, verdict):
            has_lapsed = verdict.ending is Ending.LAPSED and _ZERO not in history.level.let_be
            if has_lapsed:  # the copy that went on learning has followed the new level
                history.level.let_be = {}
            history.failing_since = None
            histories.end_failure(history, has_lapsed)
        return verdict

    def _expected(self, history: History, time: datetime, value: float) -> Expected | None:
        """If an accepted level has come again, the history is moved to it first."""
        unit, level = 1 if self.metric in (*_COUNTS, "null_pct") else 0, history.level
        expected = history.baseline.expect(time, WIDTHS[self.sensitivity], unit)
        if not (expected and level.let_be):
            return expected
        for name, (offset, _) in _offsets(value, expected).items():
            if moved := level.lasting(name, offset):
                ratio = {_RATIO: exp(min(moved, 80)), _ZERO: 0}.get(name, 1)
                history.baseline.rescale(ratio, moved * (name == _DIFFERENCE))
        level.let_be = {}
        return history.baseline.expect(time, WIDTHS[self.sensitivity], unit)

    def _while_learning(
        self, window: Window, history: History, histories: Histories, found: str, value: float
    ) -> Verdict:
        why = ", and the table's own past could not be read" if history.refused else ""
        if not histories.table_shows_its_past:
            why = ", and is learned from runs alone since the table has no timestamp"
        summary = f"{found}; the history is too short{why}"
        verdict = Verdict(Status.SKIPPED, summary, value, details={"learning": True})
        if window.run.failure(window.segment):  # what it failed against is gone
            verdict.status, verdict.ending = Status.PASSED, Ending.REMOVED
        return self.statistic.without_row_values(verdict, f"has too short a history{why}")

    def _fault(self, window: Window) -> Fault | None:
        """The window's rows, beside those of a week before."""
        period, statistic, target = window.period, self.statistic, window.run.target
        if not period or self.metric in ("distinct_count", "min", "max"):
            return None
        earlier = (Interval(*((end or 0) - 7 * DAY for end in each)) for each in period.intervals)

        def amount(values: Values, usual: Values) -> float:
            now, then = (float(statistic.value(each) or 0) for each in (values, usual))
            is_mean = self.metric in ("avg", "null_pct")
            return (now - then) * (values["rows"] * bool(usual["rows"]) if is_mean else 1)

        rows, usual = target.rows(period), target.rows(period.time.period(*earlier))
        return OddStatistic(rows, usual, listed(self.column), statistic.aggregates(target), amount)

    def _bounds(self, expected: Expected, history: History) -> Bounds:
        tolerated = read_tolerance(self.tolerance).of(expected.value)
        low, high = min(expected.low, expected.value - tolerated), expected.high
        if self.metric == "null_pct":  # a restless rate's noise would allow almost anything
            high = min(high, _TIMES_THE_HIGHEST * history.baseline.highest() + _FEW_PERCENT)
        high = max(high, expected.value + tolerated)
        if self.metric in _COUNTS:
            low, high = max(0, ceil(low)), floor(high)
        elif self.metric == "null_pct":
            low, high = min(max(0, low), 100), min(high, 100)
        return Bounds(
            None if self.direction == "up" else low, None if self.direction == "down" else high
        )


def _fell_short(failure: Finding | None) -> bool:
    return bool(failure and (failure.metric_value or 0) < (failure.details.get("expected") or 0))


def _offsets(value: float, expected: Expected) -> dict[str, tuple[float, float]]:
    """How far off a value is, and how much that could vary for one and the same level."""
    usual, reach = expected.value, expected.high - expected.value
    if not isfinite(value):
        return {"not finite": (0, 0)}
    if value == 0 < usual:
        return {_ZERO: (1, 0)}
    if value * usual > 0:
        return {_RATIO: (log(value / usual), log(1 + reach / abs(usual)))}
    return {_DIFFERENCE: (value - usual, reach)}
