"""An anomaly check's past: kept between runs, and read from the table where it is missing."""

import dataclasses
from datetime import UTC, datetime, timedelta

from msgspec import Struct, field

from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.levels import Level
from tablewatch.checks.engine.scans import Groups, Question, Steps, ask
from tablewatch.checks.engine.segments import by_segment
from tablewatch.checks.engine.target import Target
from tablewatch.checks.learning.baseline import HISTORY_DAYS, Baseline
from tablewatch.checks.options.statistic import Statistic
from tablewatch.checks.windows.series import Series
from tablewatch.checks.windows.window_check import Window, WindowState
from tablewatch.model.errors import Failure
from tablewatch.warehouses.errors import OutOfTime

NEVER = datetime.min.replace(tzinfo=UTC)
ANY_MEANING = "any"
"""Marks histories that are known to measure what the check does, whatever that is."""

_DAY = timedelta(days=1)
_SHORT_DAYS = 8  # what to try when the warehouse refuses to read the whole history
_SHORT_FAILURE = timedelta(days=2)
_FINEST = timedelta(minutes=5)


class StoredHistory(Struct, array_like=True):
    segment: str | None
    baseline: bytes
    until: datetime
    started: bool
    refused: bool
    level: Level = field(default_factory=Level)
    with_failure: bytes | None = None
    failing_since: datetime | None = None


class AnomalyState(WindowState):
    meaning: str = ""
    """What the points measure. When the config changes that, they are dropped."""
    histories: list[StoredHistory] = []
    days_behind: int | None = None
    """For a date column: 0 if a run finds today's rows complete, or 1 if it judges yesterday's."""


@dataclasses.dataclass
class History:
    baseline: Baseline
    until: datetime = NEVER
    """The end of the last window that it has accounted for."""
    started: bool = False
    """Windows before a table's first row are not zeros, and are not learned."""
    refused: bool = False
    """Whether the warehouse refused the last reading of the past."""
    level: Level = dataclasses.field(default_factory=Level)
    with_failure: Baseline | None = None
    """While it fails, `baseline` learns nothing, and this copy learns in its place."""
    failing_since: datetime | None = None


def meaning_of(target: Target, statistic: Statistic, by: str | None, is_whole: bool) -> str:
    window = None if is_whole else target.window_length
    return f"{statistic} {by} {target.timeline} {window} {step_of(target)} {target.local_zone}"


def span_of(target: Target, state: AnomalyState, now: datetime) -> tuple[datetime, datetime]:
    """The window. For a date column it takes only whole days, which is all that its past shows."""
    if state.days_behind is None:
        return target.settings.window_start(target.context.schedule, now), now
    end = now - state.days_behind * _DAY
    return end - max(target.window_length // _DAY - 1, 0) * _DAY, end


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
        meaning += f" {state.days_behind}" * (state.days_behind is not None)
        if state.meaning != meaning and (
            state.meaning != ANY_MEANING or state.days_behind is not None
        ):
            state.histories = []
        state.meaning = meaning
        stored = {each.segment: each for each in state.histories if each.until <= run.now}
        self._histories = {w.segment: self._loaded(stored.get(w.segment)) for w in windows}

    def of(self, segment: str | None) -> History:
        return self._histories[segment]

    def store(self) -> None:
        self._state.histories = [
            StoredHistory(
                segment,
                bytes(h.baseline),
                h.until,
                h.started,
                h.refused,
                h.level,
                bytes(h.with_failure) if h.with_failure else None,
                h.failing_since,
            )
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
        if self._state.days_behind is not None:
            return end - self._state.days_behind * _DAY
        return end - self._target.window_length / 2 if self._time else end

    def learn(self, history: History, end: datetime, rows: int, value: float | None) -> None:
        history.until, history.started = end, history.started or rows > 0
        timing, middle = self._run.timing, self.middle(end)
        is_holiday = timing and timing.is_holiday(middle.astimezone(self._target.local_zone).date())
        if history.started and value is not None and not is_holiday:
            (history.with_failure or history.baseline).add(middle, value)

    def note_failure(self, history: History) -> None:
        if not history.with_failure:
            history.with_failure = Baseline.load(bytes(history.baseline), self._target.local_zone)
            history.failing_since = self._run.now

    def end_failure(self, history: History, has_lapsed: bool = False) -> None:
        """A short failure is then learnt from like any odd hour, so that what recurs is usual."""
        is_short = self._run.now - (history.failing_since or NEVER) <= _SHORT_FAILURE
        if history.with_failure and (is_short or has_lapsed):
            history.baseline = history.with_failure
        history.with_failure = history.failing_since = None

    def read_missing(self) -> Steps[None]:
        run, target, context = self._run, self._target, self._target.context
        lacking = {s: history for s, history in self._histories.items() if self.lacks_past(history)}
        if not (lacking and self._time):
            return
        if not context.may_read_past(target):
            run.read_again_by(run.now)
            return
        question = Question(
            by_segment(run, target, target.all_rows), self._statistic.aggregates(target), True
        )
        gap = run.now - min(history.until for history in lacking.values()) - self._every / 2
        was_refused = all(history.refused for history in lacking.values())
        for days in (_SHORT_DAYS,) if was_refused else (HISTORY_DAYS, _SHORT_DAYS):
            count = max(1, min(days * _DAY, gap) // self._every)
            first = run.now - count * self._every
            start, end = span_of(target, self._state, first)
            length = target.window_length if self._state.days_behind is None else end - start
            series = Series(end, self._every, count, length, self._time)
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
        first, until, behind = 0, history.until, (self._state.days_behind or 0) * _DAY
        if not history.started and not points[0]["rows"]:
            # The table began meanwhile, so its first windows are only part full.
            began = next((i for i, values in enumerate(points) if values["rows"]), series.count)
            first = began + -(-series.length // series.every)
            history.started = began < series.count
        for index, values in enumerate(points[first:], first):
            if series.end(index) + behind > until:
                value = self._statistic.value(values)
                value = None if value is None else float(value)
                self.learn(history, series.end(index) + behind, values["rows"], value)
        history.refused, history.until = False, series.end(series.count - 1) + behind

    def _loaded(self, stored: StoredHistory | None) -> History:
        zone = self._target.local_zone
        if stored:
            baseline, other = stored.baseline, stored.with_failure
            return History(
                Baseline.load(baseline, zone),
                stored.until,
                stored.started,
                stored.refused,
                stored.level,
                Baseline.load(other, zone) if other else None,
                stored.failing_since,
            )
        volume = self._statistic.metric in ("row_count", "distinct_count", "sum")
        return History(Baseline(self._every, zone, volume=volume))
