"""Checks that judge the rows of a window together: counts, rates and comparisons."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import ClassVar, NamedTuple

from tablewatch.checks.engine.catch_up import CatchUp
from tablewatch.checks.engine.check import Check, Verdict, Verdicts
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.scans import (
    Aggregate,
    Answer,
    Groups,
    Question,
    Scan,
    Steps,
    Values,
    newest,
    oldest,
    required,
)
from tablewatch.checks.engine.segments import by_segment, update_seen, with_whole
from tablewatch.checks.engine.state import CheckState
from tablewatch.checks.engine.target import Target
from tablewatch.checks.time.column import Interval, Period, TimeColumn
from tablewatch.checks.windows.cache import NEWEST, OLDEST, LaterWindows, WindowCache
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Ending, Status
from tablewatch.model.words import moment


class Measurement(NamedTuple):
    """What a check asks of one table's window."""

    target: Target
    time: TimeColumn | None
    """None for all rows."""
    aggregates: Mapping[str, Aggregate]
    joins: tuple[str, ...] = ()
    scan: Scan | None = None
    """What to read in place of the whole table, where there is no `time`."""


class Window(NamedTuple):
    """What was measured, for one segment or for the table."""

    run: CheckRun
    segment: str | None
    values: Values
    """Those of all its measurements together."""
    period: Period | None
    scope: str
    """Where rows were looked for, in words that can follow "no rows"."""


class WindowState(CheckState):
    timeline: str = ""
    through: datetime | None = None
    """The end of the rows that the last verdict covered."""
    cursor: int | None = None
    """The position of the newest of them."""
    piece: timedelta | None = None
    accepted: int | None = None
    """The position up to which rows have been accepted, and no longer count."""
    accepted_rows: dict[str, int] = {}
    """For a rule on a whole table: how many bad rows have been accepted, by segment."""
    caches: list[WindowCache] = []
    segments: dict[str, datetime] = {}


class WindowCheck(Check):
    is_rate: ClassVar[bool] = False
    """Whether the window stretches back to the last verdict, so that no row goes unjudged."""
    state_type: ClassVar[type[WindowState]] = WindowState

    def uses_time(self) -> bool:
        return not self.whole_table

    def measurements(self, run: CheckRun, time: TimeColumn | None) -> Steps[list[Measurement]]:
        """The first is of the check's own table. Most kinds need only `aggregates`."""
        yield from ()
        return [Measurement(run.target, time, self.aggregates(run.target))]

    def aggregates(self, target: Target) -> Mapping[str, Aggregate]:
        raise NotImplementedError

    def judge(self, window: Window) -> Verdict:
        raise NotImplementedError

    def judge_all(self, run: CheckRun, windows: list[Window]) -> Steps[Verdicts]:
        """For a kind that needs to ask more before it can judge."""
        yield from ()
        return {window.segment: self.judge_levels(window) for window in windows}

    def judge_levels(self, window: Window) -> Verdict:
        return self.graded(lambda level: level.judge(window))

    def why_not_acceptable(self) -> str | None:
        return None if self.is_rate and not self.whole_table else super().why_not_acceptable()

    def evaluate(self, run: CheckRun) -> Steps[Verdicts]:
        target, state = run.target, run.state(self.state_type)
        time = (yield from target.time()) if self.uses_time() else None
        measurements = yield from self.measurements(run, time)
        if run.stored.by != self.by:
            state.segments, state.accepted_rows = {}, {}
        if state.timeline != target.timeline or (state.through or run.now) > run.now:
            state.timeline, state.cursor, state.accepted = target.timeline, None, None
            state.through = state.through and min(state.through, run.now)
        if time and self.is_rate:
            return (yield from self._since_last_verdict(run, measurements, time))
        start, end = yield from self.span(run, time)
        windows = yield from self._measure(run, measurements, start, end)
        verdicts = yield from self.judge_all(run, windows)
        return self._finished(run, verdicts, start if time else None, end)

    def span(self, run: CheckRun, time: TimeColumn | None) -> Steps[tuple[datetime, datetime]]:
        yield from ()
        return run.target.window_start, run.now

    def _since_last_verdict(
        self, run: CheckRun, measurements: list[Measurement], time: TimeColumn
    ) -> Steps[Verdicts]:
        """A long gap is judged in pieces. It stops at one that fails, so that it is reported."""
        target, state = run.target, run.state(self.state_type)
        if any(map(run.is_accepted, run.incidents)):
            state.accepted = state.cursor
        catch_up = CatchUp(target, state.through or run.stored.start, state.piece)
        judged: Verdicts = {}
        while True:
            end = run.now if run.unchanged else (yield from catch_up.next_end())
            start = min(target.window_start, catch_up.through)
            try:
                windows = yield from self._measure(run, measurements, start, end)
            except Failure as failure:
                if catch_up.shorten(end, failure):
                    continue
                state.piece = catch_up.piece
                if judged:
                    break
                run.save(state)
                raise
            verdicts = self._finished(run, (yield from self.judge_all(run, windows)), start, end)
            # A piece without rows does not take back what an earlier one showed.
            judged = verdicts | {s: v for s, v in judged.items() if not _has_verdict(verdicts, s)}
            goes_on = catch_up.succeeded(end)
            if not run.unchanged:
                positions = (w.values.get(NEWEST) for w in windows)
                known = [state.cursor or time.interval(start, end).after, *positions]
                state.cursor = max(position for position in known if position is not None)
                state.through, state.piece = end, catch_up.piece
            if not goes_on or any(v.status is Status.FAILED for v in verdicts.values()):
                break
        run.is_behind = catch_up.is_behind
        for segment, verdict in judged.items():
            verdict.summary += catch_up.progress
            if run.is_accepted(segment):
                _accept(verdict)
            elif verdict.status is Status.PASSED and run.failure(segment):
                verdict.summary = f"the latest rows are within the limit: {verdict.summary}"
        return judged

    def _measure(
        self, run: CheckRun, measurements: list[Measurement], start: datetime, end: datetime
    ) -> Steps[list[Window]]:
        state, target = run.state(self.state_type), run.target
        # Two tables are compared over the same times, so neither can follow its own newest row.
        cursor = state.cursor if self.is_rate and len(measurements) == 1 else None
        periods = [_period(m, start, end, cursor, state.accepted) for m in measurements]
        questions = [_question(run, *pair) for pair in zip(measurements, periods, strict=True)]
        answers = _remembered(state.caches, questions) if run.unchanged else None
        if answers is None:
            answers = yield from _read(run, measurements, questions, end, state)
        scope = "in the table"
        if periods and periods[0]:
            is_plain = start == target.window_start and end == run.now
            scope = target.in_the_window if is_plain else f"since {moment(start)}"
            if periods[0].time.is_date and not is_plain:
                days = (time.astimezone(periods[0].time.zone).date() for time in (start, end))
                scope = "dated " + " to ".join(dict.fromkeys(map(str, days)))
        nothing = {name: v for question in questions for name, v in question.of_no_rows.items()}
        segments: list[str | None] = [None]
        if self.by:
            present = {segment for groups in answers for (segment,) in groups}
            state.segments = update_seen(run, state.segments, present)
            segments = [*sorted(state.segments)] or segments
        windows = []
        for segment in segments:
            values = dict(nothing)
            for groups in reversed(answers):
                values |= groups.get((segment,) if self.by else (), {})
            windows.append(Window(run, segment, values, periods[0] if periods else None, scope))
        return windows

    def _finished(
        self, run: CheckRun, verdicts: Verdicts, start: datetime | None, end: datetime
    ) -> Verdicts:
        for verdict in verdicts.values():
            verdict.details |= rows_covered(start, end)
        if not self.by:
            return verdicts
        for segment in filter(run.is_accepted, run.incidents.keys() - verdicts.keys()):
            verdicts[segment] = Verdict(
                Status.PASSED, "no rows are expected", ending=Ending.ACCEPTED
            )
        return with_whole(run, verdicts)


def rows_covered(start: datetime | None, end: datetime) -> dict[str, datetime | None]:
    """For a verdict's `details`. A start of None stands for all rows."""
    return {"rows_from": start, "rows_to": end}


def _has_verdict(verdicts: Verdicts, segment: str | None) -> bool:
    return segment in verdicts and verdicts[segment].status is not Status.SKIPPED


def _accept(verdict: Verdict) -> None:
    verdict.ending = Ending.ACCEPTED
    if verdict.status is not Status.FAILED:
        verdict.status, verdict.summary = Status.PASSED, "the earlier rows no longer count"


def _period(
    measurement: Measurement,
    start: datetime,
    end: datetime,
    cursor: int | None,
    accepted: int | None,
) -> Period | None:
    target, time, *_ = measurement
    if not time:
        return None
    is_plain = start == target.window_start and end == target.context.now
    after, through = target.window(time) if is_plain else time.interval(start, end)
    assert after is not None
    # Rows after the newest one judged are new, even if they were stamped before the window.
    after = after if cursor is None else min(after, cursor)
    return time.period(Interval(after if accepted is None else max(after, accepted), through))


def _question(run: CheckRun, measurement: Measurement, period: Period | None) -> Question:
    target, time, aggregates, joins, scan = measurement
    scan = scan or target.rows(period)
    scan = by_segment(run, target, scan.joined(*joins) if joins else scan)
    if time:
        aggregates = {**aggregates, OLDEST: oldest(time), NEWEST: newest(time)}
    return Question(scan, aggregates)


def _remembered(caches: list[WindowCache], questions: list[Question]) -> list[Groups] | None:
    answers = [cache.answer(question) for cache, question in zip(caches, questions, strict=False)]
    known = [answer for answer in answers if answer is not None]
    return known if len(known) == len(questions) else None


def _read(
    run: CheckRun,
    measurements: list[Measurement],
    questions: list[Question],
    end: datetime,
    state: WindowState,
) -> Steps[list[Groups]]:
    context = run.target.context
    may_skip = bool(run.target.fingerprint) and not context.replay and end == run.now
    later: list[LaterWindows | None] = []
    for (target, time, *_), question in zip(measurements, questions, strict=True):
        if time:
            run.depends_on_time(target, time)
        looks_ahead = time and may_skip and context.if_changed
        later.append(LaterWindows(question, target, time) if time and looks_ahead else None)
    extra = [question for windows in later if windows for question in windows.questions]
    answered: list[Answer] = (yield [*questions, *extra]) if questions else []
    answers, rest = list(map(required, answered[: len(questions)])), answered[len(questions) :]
    state.caches = []
    for question, groups, windows in (
        zip(questions, answers, later, strict=True) if may_skip else ()
    ):
        state.caches.append(cache := WindowCache())
        period = question.scan.period
        cache.add(period.intervals[0].after if period else None, groups)
        if windows:
            size = len(windows.questions)
            windows.add_to(cache, rest[:size])
            rest = rest[size:]
    return answers
