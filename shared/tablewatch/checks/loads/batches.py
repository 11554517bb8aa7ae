"""Reads a table's new rows as sums, and gathers them into batches that are worth judging."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from functools import reduce
from statistics import median
from typing import NamedTuple

from msgspec import field
from msgspec.structs import replace

from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.scans import (
    ROWS,
    GroupKey,
    Question,
    Scan,
    Steps,
    Values,
    ask,
    oldest,
)
from tablewatch.checks.engine.target import LARGE_TABLE
from tablewatch.checks.learning import minutes
from tablewatch.checks.learning.ranges import DAYS_KEPT, Ranges
from tablewatch.checks.loads import profile
from tablewatch.checks.loads.known_loads import QUIET_MINUTES
from tablewatch.checks.loads.load_check import LoadCheckState, date_of, may_read_past, minute_now
from tablewatch.checks.loads.profile import MAX_VALUES, Categories, Sums, added, could_be_rows
from tablewatch.checks.loads.time_search import (
    Found,
    by_hour,
    hour_end,
    shows_arrival,
    start_of_past,
)
from tablewatch.checks.time.column import DAY, HOUR, Interval, TimeColumn
from tablewatch.model.errors import Failure
from tablewatch.warehouses.catalog import Column
from tablewatch.warehouses.errors import TimedOut, TooCostly

MIN_ROWS = 20
_NEARLY_WHOLE = 0.9
_SHORT_PAST = timedelta(days=9)
_ROWS_TO_TELL_A_CATEGORY = 100
_ROWS_FOR_EACH_VALUE = 10
_LONGEST_VALUE = 80


class BatchState(LoadCheckState):
    categories: dict[str, Categories] = {}
    cursor: int = 0
    """The position after which rows are read. The newest hour is read again."""
    totals: Sums = {}
    """Of that hour, or of all rows if there is no time column."""
    counted_at: int = 0
    pending: Sums = {}
    """Of the new rows that are too few to judge yet."""
    pending_after: int = 0
    pending_since: int = 0
    usual_rows: float = 0
    new_rows: Ranges = field(default_factory=Ranges)
    all_rows: Ranges = field(default_factory=Ranges)


class Batch(NamedTuple):
    sums: Sums
    minute: int
    rows: Interval | None
    """Where they are, if there is a time column."""
    is_whole_table: bool = False
    is_repeat: bool = False
    """Whether these rows were judged before, and have been changed since."""


class _Rows(NamedTuple):
    """Those of an hour, or of several."""

    after: int
    newest: int
    """The positions after which they start, and of the newest of them."""
    sums: Sums


class Batches:
    def __init__(self, run: CheckRun, state: BatchState, columns: list[Column]) -> None:
        self.time: TimeColumn | None = None
        self.now = minute_now(run)
        self._run, self._target, self._state, self._columns = run, run.target, state, columns

    def read(self) -> Steps[list[Batch] | None]:
        """None if the table has to wait for its turn."""
        run, state, target = self._run, self._state, self._target
        if not run.unchanged and state.search.is_due(target):
            if not may_read_past(run):
                return None
            if found := (yield from state.search.search(target)):
                self.time = found.time
                return (yield from self._read_past(found))
        if state.search.column:
            self.time = yield from target.time_of(state.search.column)
        if run.unchanged or (target.context.replay and not self.time):
            return []
        if not self.time:
            return (yield from self._read_totals())
        yield from self._learn_categories(timedelta(days=DAYS_KEPT))
        return (yield from self._read_hours(self.time))

    def scan(self, rows: Interval | None) -> Scan:
        return self._target.rows(self.time.period(rows) if self.time and rows else None)

    def is_off(self, minute: int) -> bool:
        timing = self._run.timing
        return bool(timing and not timing.is_active_on(date_of(minute)))

    def values_in(
        self, rows: Scan, columns: list[Column], new_only: bool
    ) -> Steps[dict[str, dict[str, Values]]]:
        """Each column's values. One that has too many, or cannot be read, is left out."""
        dialect, questions = self._target.warehouse.dialect, []
        aggregates = {"rows": ROWS, **({"first": oldest(self.time)} if self.time else {})}
        for column in columns:
            only = f"{column.sql} IS NOT NULL"
            if new_only:
                only = profile.is_new_value(
                    self._target, column, self._state.categories[column.name]
                )
            key = GroupKey(f"SUBSTR({dialect.text(column)}, 1, {_LONGEST_VALUE + 1})", True)
            # A backtest would otherwise fetch every value of an id column, to slice them by time.
            scan = rows.where(only).grouped(key, limit=MAX_VALUES + 1)
            questions.append(Question(scan, aggregates, about_the_past=self._target.context.replay))
        answers = (yield questions) if questions else []
        return {
            column.name: {value: values for (value,), values in answer.items()}
            for column, answer in zip(columns, answers, strict=True)
            if not isinstance(answer, Failure) and len(answer) <= MAX_VALUES
        }

    def adopt_new_values(self, batch: Batch) -> Steps[None]:
        state = self._state
        columns = [column for column in self._columns if batch.sums.get(f"n:{column.name}")]
        found = yield from self.values_in(self.scan(batch.rows), columns, new_only=True)
        for name in (column.name for column in columns):
            values = [*state.categories[name].values, *found.get(name, ())]
            fits = name in found and _fit_a_category(values)
            late = state.categories[name].late_values + 1
            state.categories[name] = Categories(values if fits else [], late)
            for sums in (state.totals, state.pending):
                if f"n:{name}" in sums:
                    sums[f"n:{name}"] = 0

    def _learn_categories(self, past: timedelta) -> Steps[None]:
        state, time = self._state, self.time
        unknown = [c for c in self._columns if c.name not in state.categories]
        if not (columns := list(filter(profile.may_be_category, unknown))):
            return
        start = start_of_past(self._target, time, past) if time else None
        rows = self.scan(Interval(start, self._target.window(time).through) if time else None)
        found = yield from self.values_in(rows, columns, new_only=False)
        for name in (column.name for column in columns):
            values = found.get(name)
            if values is None:
                state.categories[name] = Categories()
            elif (
                count := sum(each["rows"] for each in values.values())
            ) >= _ROWS_TO_TELL_A_CATEGORY:
                state.categories[name] = _categories(values, count)
            elif state.usual_rows >= _ROWS_TO_TELL_A_CATEGORY:  # it is nearly always null
                state.categories[name] = Categories()

    def _read_past(self, found: Found) -> Steps[list[Batch]]:
        """Learns from all but the last batch, and returns that."""
        state, target, time = self._state, self._target, found.time
        state.categories, state.new_rows, state.totals, state.pending = {}, Ranges(), {}, {}
        is_large = sum(hour.rows for hour in found.hours) > LARGE_TABLE
        for past in [timedelta(days=DAYS_KEPT + 1)] * (not is_large) + [_SHORT_PAST, timedelta(0)]:
            state.cursor = start_of_past(target, time, past)
            try:
                yield from self._learn_categories(past)
                hours = yield from self._hours(time, about_the_past=True)
                break
            except (TimedOut, TooCostly):
                if not past:
                    raise
        # Events that arrive a day at a time must be compared with days, and not with hours.
        length = HOUR if shows_arrival(target, state.search.column or "", found) else DAY
        periods = defaultdict[int, list[_Rows]](list)
        for hour in hours:
            periods[(hour.newest - (length == HOUR)) // length].append(hour)
        merged = [_joined(some) for some in periods.values()]
        state.usual_rows = median(each.sums["rows"] for each in merged) if merged else 0
        batches = [batch for each in merged for batch in self._gathered(*each)]
        if hours:
            state.cursor, state.totals = hours[-1].after, hours[-1].sums
        for batch in batches[:-1]:
            state.new_rows.turn_to(batch.minute // minutes.DAY)
            if not self.is_off(batch.minute):
                state.new_rows.add(profile.readings(batch.sums, state.categories))
        return batches[-1:]

    def _hours(self, time: TimeColumn, about_the_past: bool = False) -> Steps[list[_Rows]]:
        """Each hour after the cursor that has rows, in order."""
        target, state = self._target, self._state
        asked = profile.aggregates(target, self._columns, state.categories)
        question = by_hour(target, time, state.cursor, asked)
        self._run.depends_on_time(target, time)
        is_alone = about_the_past and not question.scan.source.small
        (groups,) = yield from ask(replace(question, about_the_past=is_alone))
        hours = [_Rows(hour_end(key) - HOUR, v["newest"], _sums(v)) for key, v in groups.items()]
        return sorted(hours, key=lambda hour: hour.after)

    def _read_hours(self, time: TimeColumn) -> Steps[list[Batch]]:
        state, batches = self._state, list[Batch]()
        hours, new = (yield from self._hours(time)), []
        for after, newest, sums in hours:
            more = added(sums, state.totals, -1) if after == state.cursor else sums
            if could_be_rows(more):
                if more["rows"]:
                    new.append(_Rows(after, newest, more))
                continue
            unjudged = 0.0
            if state.pending and state.pending_after >= after:  # they are among the changed rows
                unjudged, state.pending = state.pending["rows"], {}
            if 2 * unjudged > state.totals.get("rows", 0):  # most of the hour still needs a verdict
                new.append(_Rows(after, newest, sums))
            else:
                rows = Interval(after, newest)
                batches.append(Batch(sums, self._minute(newest), rows, is_repeat=True))
        if hours:
            state.cursor, state.totals = hours[-1].after, hours[-1].sums
        # What one run finds is one batch, unless it is several times the usual size.
        is_long = sum(each.sums["rows"] for each in new) > 3 * state.usual_rows > 0
        for each in [_joined(new)] if new and not is_long else new:
            batches += self._gathered(*each)
        if state.pending and hours and not new:  # they may have waited for the rest of a load
            batches += self._gathered(state.pending_after, hours[-1].newest, {})
        return batches

    def _read_totals(self) -> Steps[list[Batch]]:
        """Without a time column, new rows are the difference between two readings of all rows."""
        state, target = self._state, self._target
        due = state.counted_at + minutes.DAY - target.context.schedule.every // timedelta(minutes=1)
        if self.now < due and (yield from target.size()) > LARGE_TABLE:
            self._run.read_again_by(self._run.now + timedelta(minutes=due - self.now))
            return []
        yield from self._learn_categories(timedelta())
        asked = {"rows": ROWS} | profile.aggregates(target, self._columns, state.categories)
        (answer,) = yield from ask(Question(target.all_rows, asked))
        before, totals = state.totals, _sums(answer[()])
        if not totals["rows"]:  # it is being rebuilt
            return []
        state.totals, state.counted_at = totals, self.now
        more = added(totals, before, -1)
        is_rewritten = not (before and could_be_rows(more))
        whole = Batch(totals, self.now, None, is_whole_table=True, is_repeat=not is_rewritten)
        if is_rewritten or not more["rows"]:
            state.pending = {} if is_rewritten else state.pending
            return [whole]
        return [*self._gathered(0, 0, more), whole]

    def _gathered(self, after: int, newest: int, sums: Sums) -> list[Batch]:
        """A batch has at least a quarter of the usual rows, unless it has waited a day."""
        state, minute = self._state, self._minute(newest)
        if not state.pending:
            state.pending_after, state.pending_since = after, minute
        state.pending = added(state.pending, sums)
        rows, waited = state.pending["rows"], minute - state.pending_since
        if rows < MIN_ROWS or (rows < state.usual_rows / 4 and waited < 20 * minutes.HOUR):
            return []
        if self._is_under_way(minute):
            self._run.read_again_by(self._run.now)
            return []
        batch = Batch(
            state.pending, minute, Interval(state.pending_after, newest) if self.time else None
        )
        state.pending = {}
        state.usual_rows = state.usual_rows or (rows if self.time else 0)
        return [batch]

    def _is_under_way(self, newest: int) -> bool:
        """A scheduled run may meet a load's first part, which need not be like the whole."""
        state, context = self._state, self._target.context
        return (
            bool(self.time and context.if_changed)
            and context.schedule.every <= timedelta(hours=1)
            and state.pending["rows"] < _NEARLY_WHOLE * state.usual_rows
            and self.now - newest < QUIET_MINUTES
            and self.now - state.pending_since < minutes.HOUR
        )

    def _minute(self, position: int) -> int:
        if not self.time:
            return self.now
        return minutes.minute_of(self.time.instant(position), self._target.local_zone)


def _sums(values: Values) -> Sums:
    return {name: total or 0 for name, total in values.items() if name != "newest"}


def _joined(hours: list[_Rows]) -> _Rows:
    return _Rows(hours[0].after, hours[-1].newest, reduce(added, (hour.sums for hour in hours)))


def _fit_a_category(values: Iterable[str]) -> bool:
    lengths = list(map(len, values))
    return len(lengths) <= MAX_VALUES and max(lengths, default=0) <= _LONGEST_VALUE


def _categories(values: dict[str, Values], rows: int) -> Categories:
    """A column whose values keep changing, such as a batch's name, is no category."""
    firsts = [each["first"] for each in values.values() if each.get("first") is not None]
    late = sum(first > min(firsts) + 7 * DAY for first in firsts)
    if rows < _ROWS_FOR_EACH_VALUE * len(values) or 3 * late > len(values) > 3:
        return Categories()
    ranked = sorted(values, key=lambda value: (-values[value]["rows"], value))
    return Categories(ranked if _fit_a_category(ranked) else [], late_values=late)
