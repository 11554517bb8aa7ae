"""Finds the rows that have been added to a table since a check's last verdict.

Most are after the newest row that the check has judged, its **cursor**. The others are late: they
are found by a look at the table's history, which a large table gets only once a day.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import cached_property

from tablewatch.checks.engine.catch_up import CatchUp
from tablewatch.checks.engine.check_run import OLDER_ROWS, CheckRun
from tablewatch.checks.engine.scans import (
    ROWS,
    Groups,
    Question,
    Steps,
    ask,
    newest,
    together,
)
from tablewatch.checks.engine.segments import by_segment, require_few
from tablewatch.checks.engine.state import CheckState
from tablewatch.checks.engine.target import LARGE_TABLE
from tablewatch.checks.rows.day_counts import Change, DayCounts, Recount, count_days, time_checksum
from tablewatch.checks.time.column import (
    EARLIEST,
    Interval,
    Period,
    TimeColumn,
    position_of,
)
from tablewatch.model.errors import Failure, TransientError
from tablewatch.warehouses.errors import OutOfTime, TimedOut

_CHANGES_IN_A_RUN = 32


class ArrivalsState(CheckState):
    timeline: str = ""
    through: datetime | None = None
    """The end of the rows that the last verdict covered."""
    cursor: int = EARLIEST
    start: int = EARLIEST
    """The position up to which rows were there before the check, or before its last edit."""
    piece: timedelta | None = None
    total: int | None = None
    """How many rows the table had, if the last run counted them all at once."""
    days: DayCounts | None = None
    changes: list[Change] = []
    """Parts of the history that have changed, and have yet to be judged again."""
    looked_at: datetime | None = None
    trouble: tuple[str, str] | None = None
    """Why the last look at the history failed: a cause and its detail."""


class Arrivals:
    """Moves a check's cursor, and counts the rows that it passes."""

    def __init__(self, run: CheckRun, time: TimeColumn, state: ArrivalsState) -> None:
        assert state.through
        self.time = time
        self.since, self.after = state.through, state.cursor
        """Where this run started from, as an instant and as a position."""
        self.new_rows: Counter[str | None] = Counter()
        self.late_rows = 0
        self.is_empty = False
        """Whether this run has found the table empty. It may be about to be reloaded."""
        self.catch_up = CatchUp(run.target, state.through, state.piece)
        self._newest_day: list[Change] = []
        self._run = run
        self._state = state

    @cached_property
    def undated(self) -> Period:
        """Rows whose time is null or absurd are judged at once, since it would never come."""
        return self.time.period(Interval(None, EARLIEST), Interval(self._far, None), nulls=True)

    @property
    def dated(self) -> Interval:
        return Interval(EARLIEST, self._far)

    def up_to(self, position: int) -> Period:
        """The rows up to a position, and the undated ones."""
        return self.time.period(Interval(None, position), Interval(self._far, None), nulls=True)

    @property
    def new(self) -> Interval:
        return Interval(self.after, self._state.cursor)

    def is_look_due(self, size: int) -> bool:
        state, run = self._state, self._run
        if state.looked_at is None or not (size > LARGE_TABLE or state.trouble):
            return True
        run.read_again_by(due := run.target.daily_read_due(state.looked_at))
        return not state.looked_at <= run.now < due

    def looked(self, failure: Failure | None) -> None:
        """Records how a look at the history went. An outage is raised as the check's error."""
        if isinstance(failure, OutOfTime) or (
            isinstance(failure, TransientError) and not isinstance(failure, TimedOut)
        ):
            raise failure
        self._state.looked_at = self._run.now
        self._state.trouble = (failure.cause, failure.detail) if failure else None

    def report_trouble(self) -> None:
        if trouble := self._state.trouble:
            cause = f"new rows are judged, but older ones cannot be looked at: {trouble[0]}"
            self._run.side_errors[OLDER_ROWS] = Failure(cause, trouble[1]), True

    def read_all(self, also: Question) -> Steps[Groups]:
        """Counts the whole table in one go. Returns the answer to `also`."""
        run, state, time = self._run, self._state, self.time
        target = run.target
        now = target.window(time).through
        assert now is not None
        run.depends_on_time(target, time)
        new = by_segment(run, target, target.rows(time.period(Interval(self.after, now))))
        everything, added, answer = yield from ask(
            Question(target.rows(self.up_to(now)), {"rows": ROWS}),
            Question(new, {"rows": ROWS, "newest": newest(time)}),
            also,
        )
        self._move_cursor(added)
        total = everything[()]["rows"]
        if state.total is not None:
            self.late_rows = max(total - self.new_rows.total() - state.total, 0)
        self.catch_up.succeeded(run.now)
        self.is_empty = not total
        state.total, state.days, state.changes = total or state.total or 0, None, []
        state.through, state.piece = run.now, None
        return answer

    def read_new(
        self, also: Callable[[Period], Sequence[Question]], look: bool
    ) -> Steps[list[Groups]]:
        """Counts the new rows and, with `look`, each earlier day's. Returns `also`'s answers."""
        state, target = self._state, self._run.target
        looks = [count_days(target, self.undated, state.cursor, state.days)] if look else []
        pieces, *recounts = yield from together(self._read_pieces(also), *looks)
        if isinstance(pieces, Failure):
            raise pieces
        for recount in recounts:
            self._record_look(recount)
        if self.time.is_date and (state.trouble or not look):  # its newest day is still filling up
            self._newest_day = [Change(Interval(self.after - 1, self.after), True)]
        answers, times = pieces
        if state.days:
            state.days.add(self.new_rows.total(), times)
        state.total = None
        return list(answers)

    def look_before_recovering(self) -> Steps[list[Change]]:
        """An incident must not end while late bad rows wait for the daily look to find them."""
        run, state = self._run, self._state
        if state.looked_at == run.now or state.trouble or not any(map(run.failure, run.incidents)):
            return []
        (recount,) = yield from together(
            count_days(run.target, self.undated, state.cursor, state.days)
        )
        self._record_look(recount)
        self._newest_day = []
        return self.take_changes()

    def _record_look(self, recount: Recount | Failure) -> None:
        self.looked(recount if isinstance(recount, Failure) else None)
        if isinstance(recount, Failure):
            return
        state, counts = self._state, recount.counts
        has_rows = counts.days or counts.undated or self.new_rows
        self.is_empty = not (has_rows or self.catch_up.is_behind)
        # The counts from before it was emptied are kept, to compare with once it is reloaded.
        if not (self.is_empty and state.days):
            state.days, self.late_rows = counts, recount.late_rows
            state.changes = list(dict.fromkeys([*recount.changes, *state.changes]))

    def take_changes(self) -> list[Change]:
        """The changes to judge in this run. After a failure, the rest wait for the next look."""
        state = self._state
        if state.trouble and state.looked_at != self._run.now:
            return self._newest_day
        changes, state.changes = (
            state.changes[:_CHANGES_IN_A_RUN],
            state.changes[_CHANGES_IN_A_RUN:],
        )
        self._run.is_behind |= bool(state.changes)
        return list(dict.fromkeys([*changes, *self._newest_day]))

    def _read_pieces(
        self, also: Callable[[Period], Sequence[Question]]
    ) -> Steps[tuple[list[Groups], float]]:
        run, state, time, catch_up = self._run, self._state, self.time, self.catch_up
        target, answers, times = run.target, list[Groups](), 0.0
        run.depends_on_time(target, time)
        aggregates = {"rows": ROWS, "newest": newest(time), "times": time_checksum(time)}
        while True:
            end = yield from catch_up.next_end()
            period = time.period(Interval(state.cursor, time.interval(None, end).through))
            counts = Question(by_segment(run, target, target.rows(period)), aggregates)
            try:
                added, *others = yield from ask(counts, *also(period))
            except Failure as failure:
                if catch_up.shorten(end, failure):
                    continue
                is_shorter, state.piece = catch_up.piece != state.piece, catch_up.piece
                if catch_up.pieces:
                    break
                if is_shorter:
                    run.save(state)
                raise
            self._move_cursor(added)
            answers += others
            times += sum(values["times"] or 0 for values in added.values())
            goes_on = catch_up.succeeded(end)
            state.through, state.piece = end, catch_up.piece
            if not goes_on:
                break
        run.is_behind |= catch_up.is_behind
        return answers, times

    def _move_cursor(self, added: Groups) -> None:
        require_few(self._run, added)
        for keys, values in added.items():
            if values["rows"]:
                self.new_rows[keys[0] if keys else None] += values["rows"]
                self._state.cursor = max(self._state.cursor, values["newest"])

    @cached_property
    def _far(self) -> int:
        """Later times are absurd. It moves once a year, so the same rows stay undated."""
        return position_of(datetime(self._run.now.year + 2, 1, 1))  # noqa: DTZ001


def begin(run: CheckRun, time: TimeColumn, state: ArrivalsState, since: datetime | None) -> None:
    """Sets a fresh state's cursor to the start of its window, or to `since` if that is earlier.

    An incident that is already open is about rows of the window in which it opened, or later ones.
    """
    target = run.target
    starts = [run.stored.start, target.window_start, *([since] if since else [])]
    for incident in (i for segment, i in run.incidents.items() if run.failure(segment)):
        starts.append(target.settings.window_start(target.context.schedule, incident.opened_at))
    state.through = min(starts)
    state.cursor = state.start = time.interval(state.through, run.now).after or EARLIEST
