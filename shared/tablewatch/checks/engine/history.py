"""An anomaly check's past: kept between runs, and read from the table where it is missing."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.scans import Groups, Question, Steps, ask
from tablewatch.checks.engine.segments import by_segment
from tablewatch.checks.engine.series import Series
from tablewatch.checks.engine.statistic import Statistic
from tablewatch.checks.engine.target import Target
from tablewatch.checks.engine.window_check import Window, WindowState
from tablewatch.checks.learning.baseline import HISTORY_DAYS, Baseline
from tablewatch.model.errors import Failure
from tablewatch.warehouses.errors import OutOfTime

NEVER = datetime.min.replace(tzinfo=UTC)
ANY_MEANING = "any"
"""Marks histories that are known to measure what the check does, whatever that is."""

_DAY = timedelta(days=1)
_SHORT_DAYS = 8  # what to try when the warehouse refuses to read the whole history
_FINEST = timedelta(minutes=5)


class StoredHistory(Struct, array_like=True):
    segment: str | None
    baseline: bytes
    until: datetime
    started: bool
    refused: bool


class AnomalyState(WindowState):
    meaning: str = ""
    """What the points measure. When the config changes that, they are dropped."""
    histories: list[StoredHistory] = []


@dataclass
class History:
    baseline: Baseline
    until: datetime = NEVER
    """The end of the last window that it has accounted for."""
    started: bool = False
    """Windows before a table's first row are not zeros, and are not learned."""
    refused: bool = False
    """Whether the warehouse refused the last reading of the past."""


def meaning_of(target: Target, statistic: Statistic, by: str | None, is_whole: bool) -> str:
    window = None if is_whole else target.window_length
    return f"{statistic} {by} {target.timeline} {window} {step_of(target)} {target.local_zone}"


def step_of(target: Target) -> timedelta:
    return max(target.context.schedule.every, _FINEST)


class Histories:
    """One for each segment that is being judged, or one for the table."""

    def __init__(self, run: CheckRun, statistic: Statistic, windows: list[Window]) -> None:
        self._run = run
        self._target = target = run.target
        self._statistic = statistic
        self._time = windows[0].period.time if windows[0].period else None
        self._every = step_of(target)
        self._state = state = run.state(AnomalyState)
        meaning = meaning_of(target, statistic, run.check.by, not self._time)
        if state.meaning not in (meaning, ANY_MEANING):
            state.histories = []
        state.meaning = meaning
        stored = {each.segment: each for each in state.histories if each.until <= run.now}
        self._histories = {w.segment: self._loaded(stored.get(w.segment)) for w in windows}

    def of(self, segment: str | None) -> History:
        return self._histories[segment]

    def store(self) -> None:
        self._state.histories = [
            StoredHistory(segment, bytes(h.baseline), h.until, h.started, h.refused)
            for segment, h in self._histories.items()
        ]

    @property
    def table_shows_its_past(self) -> bool:
        """Dates do not say how much of a day had arrived by an hour, so only suit daily runs."""
        return self._time is not None and (not self._time.is_date or self._every >= _DAY)

    def lacks_past(self, history: History) -> bool:
        """A missed run or two is only a gap; a missed day is worth a query."""
        return self.table_shows_its_past and self._run.now - history.until > _DAY + self._every

    def middle(self, end: datetime) -> datetime:
        """The time that a window stands for. One that ends as Saturday begins is Friday's."""
        return end - self._target.window_length / 2 if self._time else end

    def learn(self, history: History, end: datetime, rows: int, value: float | None) -> None:
        history.until, history.started = end, history.started or rows > 0
        if history.started and value is not None:
            history.baseline.add(self.middle(end), value)

    def read_missing(self) -> Steps[None]:
        run, target, context = self._run, self._target, self._target.context
        lacking = {s: history for s, history in self._histories.items() if self.lacks_past(history)}
        if not (lacking and self._time):
            return
        if context.histories_left <= 0:
            run.read_again_by(run.now)
            return
        context.histories_left -= not run.unchanged
        question = Question(
            by_segment(run, target, target.all_rows), self._statistic.aggregates(target), True
        )
        gap = run.now - min(history.until for history in lacking.values()) - self._every / 2
        was_refused = all(history.refused for history in lacking.values())
        for days in (_SHORT_DAYS,) if was_refused else (HISTORY_DAYS, _SHORT_DAYS):
            count = max(1, min(days * _DAY, gap) // self._every)
            first = run.now - count * self._every
            series = Series(first, self._every, count, target.window_length, self._time)
            try:
                (answer,) = yield from ask(series.question(question))
                windows = series.windows(question, answer)
            except OutOfTime:
                return
            except Failure:
                continue
            for segment, history in lacking.items():
                self._learn_all(history, segment, series, question, windows)
            return
        for history in lacking.values():
            history.refused, history.until = True, run.now - self._every

    def _learn_all(
        self,
        history: History,
        segment: str | None,
        series: Series,
        question: Question,
        windows: list[Groups],
    ) -> None:
        key, nothing = (segment,) if self._run.check.by else (), question.of_no_rows
        points = [window.get(key, nothing) for window in windows]
        first, until = 0, history.until
        if not history.started and not points[0]["rows"]:
            # The table began meanwhile, so its first windows are only part full.
            began = next((i for i, values in enumerate(points) if values["rows"]), series.count)
            first = began + -(-series.length // series.every)
            history.started = began < series.count
        for index, values in enumerate(points[first:], first):
            if series.end(index) > until:
                value = self._statistic.value(values)
                value = None if value is None else float(value)
                self.learn(history, series.end(index), values["rows"], value)
        history.refused, history.until = False, series.end(series.count - 1)

    def _loaded(self, stored: StoredHistory | None) -> History:
        zone = self._target.local_zone
        if stored:
            baseline = Baseline.load(stored.baseline, zone)
            return History(baseline, stored.until, stored.started, stored.refused)
        volume = self._statistic.metric in ("row_count", "distinct_count", "sum")
        return History(Baseline(self._every, zone, volume=volume))
