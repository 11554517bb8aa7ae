"""Judges the rows added since a rule's last verdict, and follows the bad ones until they are gone.

A small table is tried whole, in one scan, which finds every late or changed row. On a larger one
the rule is tried on the new rows, on its open bad rows, and on the days whose counts have changed.
"""

from collections import Counter
from datetime import timedelta
from typing import TYPE_CHECKING

from msgspec import field

from tablewatch.checks.engine.check import Verdict, Verdicts, no_rows
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.scans import (
    ROWS,
    GroupKey,
    Question,
    Steps,
    all_of,
    ask,
    count_if,
    together,
)
from tablewatch.checks.engine.segments import by_segment, require_few, with_whole
from tablewatch.checks.engine.target import LARGE_TABLE, SMALL_TABLE
from tablewatch.checks.rows.arrivals import Arrivals, ArrivalsState, begin
from tablewatch.checks.rows.bad_rows import MAX_CELLS, BadRows, Found, Place
from tablewatch.checks.rows.counting import despite_missing_columns
from tablewatch.checks.rows.day_counts import Change, time_checksum
from tablewatch.checks.rows.verdicts import Counts, close_if_no_longer_checked, verdict_on
from tablewatch.checks.time.column import (
    MINUTE,
    Interval,
    Period,
    TimeColumn,
    merged,
)
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Status
from tablewatch.warehouses.errors import TimedOut

if TYPE_CHECKING:
    from tablewatch.checks.rows.row_rule import RowRule

_MAX_INTERVALS = 8
"""In one condition. More would make the SQL long, and save little reading."""


class RuleState(ArrivalsState):
    bad: BadRows = field(default_factory=BadRows)
    has_baseline: bool = False
    """Whether the bad rows up to `start` have been counted, so that any more there are new."""
    bad_times: float | None = None
    """A checksum of the bad rows' times. With their number, it shows that they are the same."""
    is_empty: bool = False


class Tracking:
    """One run of one rule on one table."""

    def __init__(self, rule: "RowRule", run: CheckRun, time: TimeColumn) -> None:
        self._rule = rule
        self._run = run
        self._target = run.target
        self._time = time
        self._violation = rule.violation_where(run.target)
        self._tolerated = int(rule.tolerated.amount)
        self._is_restarted = False
        self._state = state = self._prepared_state()
        self._arrivals = Arrivals(run, time, state)
        self._new: list[tuple[Place, Found]] = []

    def verdicts(self) -> Steps[Verdicts]:
        run, bad = self._run, self._state.bad
        accepted = {s: bad.stop_counting(s) for s in run.incidents if run.is_accepted(s)}
        if not run.unchanged:
            yield from self._read()
        self._arrivals.report_trouble()
        added = bad.add(self._new, self._tolerated) if self._new else Counter()
        still_open = bad.open_rows()
        segments: list[str | None] = [None]
        if self._rule.by:
            named = {*self._arrivals.new_rows, *added, *still_open, *run.incidents} - {None}
            require_few(run, still_open)
            segments = [*sorted(segment or "" for segment in named)] or segments
        verdicts = {}
        for segment in segments:
            counts = Counts(still_open[segment], added[segment], accepted.get(segment, 0))
            verdicts[segment] = self._verdict(segment, counts)
        if still_open:
            yield from together(*(self._explain(s, v, added[s]) for s, v in verdicts.items()))
        return despite_missing_columns(run, self._violation.missing, with_whole(run, verdicts))

    def _prepared_state(self) -> RuleState:
        run, time = self._run, self._time
        state, timeline = run.state(RuleState), f"{self._target.timeline} {self._rule.by}"
        if state.timeline != timeline:
            # Stored positions mean nothing now, so the open bad rows are looked for afresh.
            starts = [cell.start for cell in state.bad.cells if cell.open and cell.start]
            since = time.instant(min(starts)) - timedelta(days=1) if starts else None
            self._is_restarted, state = bool(state.timeline), run.restart(RuleState)
            state.timeline = timeline
            begin(run, time, state, since)
        elif run.is_edited:  # rows that were judged by the old rule are not the new one's business
            state.start, state.has_baseline, state.bad_times = state.cursor, False, None
            state.days = state.looked_at = None
        if state.through and state.through > run.now:  # a wrong clock, or a run for an earlier time
            now = time.position(run.now)
            state.through, state.cursor = run.now, min(state.cursor, now)
            state.start, state.total, state.days = min(state.start, now), None, None
            state.bad.cells = [cell for cell in state.bad.cells if (cell.start or 0) <= now]
        if not state.bad.cells:
            state.bad.width = 1
        return state

    def _read(self) -> Steps[None]:
        rule, arrivals, context = self._rule, self._arrivals, self._target.context
        if context.replay:
            yield from self._replay()
            return
        size = yield from self._target.size()
        look = arrivals.is_look_due(size)
        at_once = rule.compares_rows or (size <= SMALL_TABLE and rule.is_stable(self._target))
        # Only the whole table shows whether a repeated key is fixed, and someone may be waiting.
        if rule.compares_rows and self._run.incidents and not context.if_changed:
            look = True
        if at_once and look:
            try:
                yield from self._read_whole_table()
                arrivals.looked(None)
                return
            except Failure as failure:
                if arrivals.catch_up.pieces:
                    raise
                arrivals.looked(failure)
                if isinstance(failure, TimedOut):  # a second wait is left to the next run
                    self._run.save(self._state)
                    raise
        yield from self._read_in_parts(look and not at_once, size)

    def _read_whole_table(self) -> Steps[None]:
        rule, state, arrivals = self._rule, self._state, self._arrivals
        aggregates = rule.bad_row_aggregates(self._target, self._violation)
        if state.bad_times is not None:
            dated_and_bad = (
                f"{self._time.condition(arrivals.dated)} AND ({self._violation.condition})"
            )
            aggregates["times"] = time_checksum(self._time, dated_and_bad)
        answer = yield from arrivals.read_all(Question(self._target.all_rows, aggregates))
        values = answer[()]
        # A table that is being reloaded has not been fixed.
        state.is_empty = arrivals.is_empty
        if state.is_empty:
            return
        bad = rule.bad(values)
        if bad == state.bad.total and (not bad or (values.get("times") or 0) == state.bad_times):
            state.has_baseline = True
            return
        period = arrivals.up_to(state.cursor)
        earlier, times = (yield from self._count_by_cell(period, whole=True)) if bad else ({}, 0)
        self._recount(earlier, period, [])
        state.has_baseline = True
        state.bad_times = times if bad and not rule.compares_rows else None

    def _read_in_parts(self, look: bool, size: int) -> Steps[None]:
        rule, state, arrivals = self._rule, self._state, self._arrivals
        needs_baseline = look and not state.days and size <= LARGE_TABLE
        counting = arrivals.read_new(lambda period: [self._count(period)], look)
        answers, recent = yield from all_of(counting, self._turned_bad())
        state.is_empty, state.bad_times = False, None
        found_new = any(rule.bad(values) for groups in answers for values in groups.values())
        # Repeats within each piece do not show those between pieces.
        lists_new = found_new or (rule.compares_rows and len(answers) > 1)
        if lists_new:
            yield from self._count_by_cell(self._time.period(arrivals.new), whole=False)
        if rule.compares_rows:
            return
        changes = [*arrivals.take_changes(), *recent]
        before = state.bad.width, state.bad.cells
        needs_baseline = needs_baseline and not state.trouble
        try:
            yield from self._judge_again(changes, needs_baseline)
            if self._would_recover and (changes := (yield from arrivals.look_before_recovering())):
                yield from self._judge_again(changes, False)
        except Failure as failure:
            arrivals.looked(failure)
            state.changes[:0] = changes
            state.days = None if needs_baseline else state.days
            self._run.is_behind = arrivals.catch_up.is_behind
        if arrivals.is_empty:  # a table that is being reloaded has not been fixed
            state.is_empty, (state.bad.width, state.bad.cells) = True, before

    def _turned_bad(self) -> Steps[list[Change]]:
        """A row that is still in the window counts as new if a change to another table broke it."""
        after = max(self._target.window(self._time).after or 0, self._state.start)
        if after >= self._arrivals.after or not self._rule.other_tables(self._target):
            return []
        recent = Interval(after, self._arrivals.after)
        (groups,) = yield from ask(self._count(self._time.period(recent)))
        return [Change(recent, True)] * any(map(self._rule.bad, groups.values()))

    def _judge_again(self, changes: list[Change], everything: bool) -> Steps[None]:
        arrivals, bad = self._arrivals, self._state.bad
        while period := arrivals.up_to(arrivals.after) if everything else self._changed(changes):
            width = bad.width
            earlier, _ = yield from self._count_by_cell(period, whole=False)
            if everything or bad.width == width:  # else the period no longer fits the cells
                self._recount(earlier, period, changes)
                self._state.has_baseline |= everything
                return

    def _replay(self) -> Steps[None]:
        """In a backtest no row is late or fixed, so the times of the bad ones do not matter."""
        rule = self._rule
        answers = yield from self._arrivals.read_new(lambda p: [self._count(p)], look=False)
        for keys, values in (group for groups in answers for group in groups.items()):
            if bad := rule.bad(values):
                parts = tuple(name for name in self._violation.parts if values[f"part {name}"])
                place = keys[0] if keys else None, self._arrivals.after + 1
                self._new.append((place, Found(bad, parts)))

    def _count(self, period: Period) -> Question:
        scan, aggregates = self._rule.count_new(self._target, self._violation, period)
        return Question(by_segment(self._run, self._target, scan), aggregates)

    def _changed(self, changes: list[Change]) -> Period | None:
        """The open and the changed cells. They are read whole, since each has only one count."""
        bad, arrivals = self._state.bad, self._arrivals
        starts = [cell.start for cell in bad.cells if cell.open]
        intervals = [bad.interval(start) for start in starts if start is not None]
        intervals += [change.interval for change in changes if change.interval]
        aligned = [
            Interval(
                ((after or 0) + 1) // bad.width * bad.width - 1,
                min(((through or 0) // bad.width + 1) * bad.width - 1, arrivals.after),
            )
            for after, through in intervals
        ]
        undated = None in starts or any(change.interval is None for change in changes)
        every = [*merged(aligned, _MAX_INTERVALS), *(arrivals.undated.intervals * undated)]
        return Period(self._time, merged(every), undated) if every else None

    def _count_by_cell(
        self, period: Period, whole: bool
    ) -> Steps[tuple[dict[Place, Found], float]]:
        """Counts the period's bad rows by cell. Keeps the new ones, and returns the others."""
        rule, bad, arrivals = self._rule, self._state.bad, self._arrivals
        scan = rule.bad_rows(self._target, self._violation, period, whole)
        assert scan.period
        time = scan.period.time
        dated = time.condition(arrivals.dated)
        aggregates = {
            "rows": ROWS,
            "new": count_if(time.condition(arrivals.new)),
            "times": time_checksum(time, dated),
            **{f"part {name}": count_if(part) for name, part in self._violation.parts.items()},
        }
        segment = [self._target.segment_key(rule.by)] if rule.by else []
        most = MAX_CELLS + rule.max_segments * len(segment)
        while True:
            cell = f"FLOOR(ROUND({time.seconds()} * 1000000) / {bad.width})"
            keys = *segment, GroupKey(f"CASE WHEN {dated} THEN {cell} END")
            (groups,) = yield from ask(Question(scan.grouped(*keys, limit=most + 1), aggregates))
            if len(groups) <= most:
                break
            if not bad.widen():
                require_few(self._run, groups)
        earlier = {}
        for (*segments, number), values in groups.items():
            start = None if number is None else int(number) * bad.width
            place = (segments[0] if segments else None), start
            parts = tuple(name for name in self._violation.parts if values[f"part {name}"])
            if values["new"]:
                self._new.append((place, Found(values["new"], parts)))
            if values["rows"] > values["new"]:
                earlier[place] = Found(values["rows"] - values["new"], parts)
        return earlier, sum(values["times"] or 0 for values in groups.values())

    def _recount(self, found: dict[Place, Found], period: Period, changes: list[Change]) -> None:
        state, bad = self._state, self._state.bad
        gained = [change.interval for change in changes if change.has_gained]
        keeps_verdict = not self._rule.why_always_read(self._target.warehouse.dialect)

        def is_new(start: int | None) -> bool:
            """False for rows that were bad before the check began, or turned bad with time."""
            if start is None:
                return None in gained or (keeps_verdict and state.has_baseline)
            if any(each and each.overlaps(bad.interval(start)) for each in gained):
                return True
            return keeps_verdict and (state.has_baseline or start > state.start)

        self._new += list(bad.recount(found, period.holds, is_new))

    @property
    def _would_recover(self) -> bool:
        bad = {*self._state.bad.open_rows(), *(segment for (segment, _), _ in self._new)}
        return bool(self._run.incidents.keys() - bad)

    def _verdict(self, segment: str | None, counts: Counts) -> Verdict:
        run, rule, bad = self._run, self._rule, self._state.bad
        if self._state.is_empty and not run.is_accepted(segment):
            return no_rows("in the table", self._tolerated)
        verdict = verdict_on(
            run, self._arrivals, segment, counts, rule.complaint(), self._tolerated
        )
        if verdict.status is not Status.FAILED:
            if counts.open:
                bad.stop_counting(segment)
            close_if_no_longer_checked(run, segment, verdict, self._is_restarted)
            return verdict
        failing = {part for cell in bad.open_cells(segment) for part in cell.parts}
        rule.name_parts(verdict, [name for name in self._violation.parts if name in failing])
        return verdict

    def _explain(self, segment: str | None, verdict: Verdict, added: int) -> Steps[None]:
        if verdict.status is Status.FAILED:
            period = self._open_period(segment)
            rows = self._rule.failing_rows(self._target, self._violation, period, True)
            yield from self._rule.explain(self._run, segment, verdict, rows, is_new=bool(added))

    def _open_period(self, segment: str | None) -> Period:
        """Where the open bad rows are, in round minutes where that takes in no others."""
        bad, intervals = self._state.bad, list[Interval]()
        if self._target.context.replay:  # it knows only which run first met them
            first = min(cell.start or 0 for cell in bad.open_cells(segment))
            return self._time.period(Interval(first - 1, self._state.cursor))
        cells = [cell for cell in bad.cells if cell.segment == segment]
        dated = sorted((c.start, c.open) for c in cells if c.start is not None)
        for place, (start, is_open) in enumerate(dated):
            if not is_open:
                continue
            after, through = start - 1, start + bad.width - 1
            low, high = after // MINUTE * MINUTE, -(-through // MINUTE) * MINUTE
            if place and dated[place - 1][1]:
                low = intervals.pop().after or low
            elif place:
                low = max(low, dated[place - 1][0] + bad.width - 1)
            if place + 1 < len(dated):
                high = min(high, dated[place + 1][0] - 1)
            intervals.append(Interval(low, high))
        undated = any(cell.start is None and cell.open for cell in cells)
        every = [*merged(intervals, _MAX_INTERVALS), *(self._arrivals.undated.intervals * undated)]
        return Period(self._time, merged(every), undated)
