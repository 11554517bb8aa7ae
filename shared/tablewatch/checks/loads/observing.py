"""Brings a table's `Loads` up to date by the cheapest means: its row count or its time column."""

from datetime import timedelta

from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.scans import ROWS, Question, Steps, ask, float_sum
from tablewatch.checks.engine.target import LARGE_TABLE, SMALL_TABLE
from tablewatch.checks.learning.minutes import DAY, HOUR
from tablewatch.checks.loads.known_loads import Loads
from tablewatch.checks.loads.load_check import may_read_past
from tablewatch.checks.loads.time_column_reader import TimeColumnReader
from tablewatch.checks.time.column import TimeColumn

_PRIME = 1_000_003


class Observer:
    def __init__(
        self, run: CheckRun, loads: Loads, *, is_late: bool = False, judges_size: bool = False
    ) -> None:
        self._run, self._target, self._is_late = run, run.target, is_late
        self._loads, self._state = loads, loads.state
        self._reader = TimeColumnReader(run, loads, judges_size)
        self._every = run.target.context.schedule.every // timedelta(minutes=1)
        self._only_counted = self._has_read_past = False
        usual_interval = max(self._every, loads.state.long_interval, HOUR)
        self._follows_a_gap = loads.now - loads.previous > 2 * usual_interval

    def observe(self) -> Steps[bool]:
        """Returns False if the table has to wait for its turn."""
        run, state, target, loads = self._run, self._state, self._target, self._loads
        if not run.unchanged and state.search.is_due(target):
            if not may_read_past(run):
                return False
            if found := (yield from state.search.search(target)):
                self._reader.start_from(found)
                self._has_read_past = True
        if state.search.column:
            loads.time = yield from target.time_of(state.search.column)
        if not run.unchanged:
            yield from self._read()
        if loads.now > loads.previous:
            interval = loads.now - loads.previous
            state.long_interval = max(interval, state.long_interval - interval // 8)
        state.checked = loads.now
        return True

    @property
    def is_unconfirmed(self) -> bool:
        """Whether the log rests on row counts, from which deleted rows would have been taken."""
        return bool(self._loads.time and self._only_counted)

    def confirm(self) -> Steps[None]:
        """Reads the time column, before a failure that rests on row counts is reported."""
        assert self._loads.time
        yield from self._read_time_column(self._loads.time)
        self._loads.forget_habit()

    def _read(self) -> Steps[None]:
        state, exact = self._state, self._exact_rows
        if not self._loads.time:
            yield from self._count()
        elif exact is None or (not self._has_read_past and not self._count_suffices(exact)):
            yield from self._read_time_column(self._loads.time)
        else:
            if state.total is not None and exact > state.total:
                state.rows_since_read += exact - state.total
                self._loads.add([(self._loads.now, exact - state.total)])
            state.total, self._only_counted = exact, not self._has_read_past
        self._only_counted |= bool(state.rows_since_read)

    def _count_suffices(self, rows: int) -> bool:
        """Whether the engine's exact count says all that reading the time column would."""
        state = self._state
        if not state.counts_suffice:
            is_same = rows == state.total and self._own_version == state.content
            return bool(self._own_version and is_same)
        return rows >= (state.total or 0) and not self._follows_a_gap

    def _count(self) -> Steps[None]:
        """For a table without a time column: a change in its count or checksum is a load."""
        state, target, loads = self._state, self._target, self._loads
        total, content = self._exact_rows, self._own_version
        if target.context.replay:
            return
        size = yield from target.size()
        if (
            total is None
            and size > LARGE_TABLE
            and loads.now - state.counted_at < DAY - self._every
        ):
            total = state.total  # counting a large table on every change would cost too much
            self._run.read_again_by(
                self._run.now + timedelta(minutes=state.counted_at + DAY - loads.now)
            )
        needs_checksum = not content and size <= SMALL_TABLE and target.table.columns
        if total is None or needs_checksum:
            aggregates = {"rows": ROWS}
            if needs_checksum:
                row = target.warehouse.dialect.hash(target.table.columns)
                aggregates["checksum"] = float_sum(f"MOD({row}, {_PRIME})")
            (answer,) = yield from ask(Question(target.all_rows, aggregates))
            total, content = answer[()]["rows"], content or str(answer[()].get("checksum"))
            state.counted_at = loads.now
        assert total is not None
        if state.total is not None and (total, content) != (state.total, state.content):
            self._log_change(total, total - state.total)
        state.total, state.content = total, content

    def _log_change(self, total: int, added: int) -> None:
        loads = self._loads
        is_like_a_load = added > 0 or (total and loads.is_rebuilt)
        if self._is_late and not is_like_a_load:
            return
        loads.add([(loads.now, added)])
        if self._follows_a_gap:
            loads.exclude(loads.previous, loads.now + 1)

    def _read_time_column(self, time: TimeColumn) -> Steps[None]:
        yield from self._reader.read(time, self._exact_rows)
        self._state.content, self._only_counted = self._own_version, False

    @property
    def _exact_rows(self) -> int | None:
        version = self._target.version
        return version.rows if version.rows_are_exact and self._sees_whole_table else None

    @property
    def _own_version(self) -> str | None:
        version = self._target.version
        if version.is_shared or not self._sees_whole_table:
            return None
        return version.token_across_restarts or version.token

    @property
    def _sees_whole_table(self) -> bool:
        return not (self._target.settings.where or self._target.context.replay)
