from datetime import UTC, datetime, timedelta

from tablewatch.checks.engine.check import Check, Verdict, Verdicts, passed
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.scans import Question, Steps, ask, newest
from tablewatch.checks.engine.segments import by_segment, require_few, with_whole
from tablewatch.checks.engine.state import CheckState
from tablewatch.checks.engine.target import Target
from tablewatch.checks.time.column import Interval, TimeColumn
from tablewatch.config.fields import Minutes, Name
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Ending, Severity, Status
from tablewatch.model.words import duration, minutes_in_words

_MINUTE = timedelta(minutes=1)
_FAR_FUTURE = datetime(2200, 1, 1, tzinfo=UTC)


class FreshnessState(CheckState):
    timeline: str = ""
    newest: list[tuple[str | None, int | None]] = []
    """The position of each segment's newest row, or of the table's."""
    retired: dict[str, int] = {}
    """Segments that were accepted as gone, each with its newest row at that time."""


class Freshness(Check):
    """The age of the newest row that is not after now. Only active days and hours count as age."""

    key = "freshness"
    headline = "Stale data"
    metric_name = "age_minutes"
    usual_severity = Severity.CRITICAL
    shorthand = "max_minutes"
    follows_holidays = True
    limits = ("max_minutes",)

    max_minutes: Minutes
    """The greatest age."""
    column: Name | None = None
    """The time to look at, where that is not the table's time column."""
    allow_future: bool = False
    """Whether a row that is dated after now counts as fresh. Otherwise it is ignored."""

    @property
    def subject(self) -> str:
        return self.column or ""

    def has_a_past(self, target: Target) -> bool:
        return bool(self.column) or super().has_a_past(target)

    def evaluate(self, run: CheckRun) -> Steps[Verdicts]:
        target = run.target
        time = yield from (target.time_of(self.column) if self.column else target.time())
        if not time:
            raise Failure("freshness needs a `column`, since the table has no time column")
        state, timeline = run.state(FreshnessState), f"{target.timeline} {self.column} {self.by}"
        timeline += " future" * self.allow_future
        if state.timeline != timeline:
            state = run.restart(FreshnessState)
            state.timeline = timeline
        if not run.unchanged:
            state.newest = yield from self._read(run, time, state)
        verdicts: Verdicts = {}
        recent = run.target.window(time).after or 0
        run.absent_segments = {s for s, last in state.newest if s and (last or 0) <= recent}
        for segment, position in state.newest:
            if segment is not None and run.is_accepted(segment):
                state.retired[segment] = position or 0
                ending = Ending.ACCEPTED
                verdicts[segment] = Verdict(Status.PASSED, "no rows are expected", ending=ending)
            elif segment is None or state.retired.get(segment) != (position or 0):
                verdicts[segment] = self._judge(run, time, position)
        return with_whole(run, verdicts or {None: self._judge(run, time, None)})

    def _read(
        self, run: CheckRun, time: TimeColumn, state: FreshnessState
    ) -> Steps[list[tuple[str | None, int | None]]]:
        """It looks at recent rows first, and at all of them only if there are none."""
        target, last = run.target, dict(state.newest).get(None)
        window = target.window(time)
        run.depends_on_time(target, time)
        through = time.position(_FAR_FUTURE) if self.allow_future else window.through
        if target.context.replay and last is not None:
            # In a backtest no row is deleted, and what follows a known row needs no new query.
            later = target.rows(time.period(Interval(last, through)))
            (groups,) = yield from ask(Question(later, {"newest": newest(time)}))
            return [(None, groups[()]["newest"] or last)]
        # A stale segment has no recent rows, and a small table's are not worth asking for apart.
        afters: list[int | None] = [None]
        if not self.by and (target.context.replay or not target.all_rows.source.small):
            afters.insert(0, window.after if last is None else min(last - 1, window.after or last))
        for after in afters:
            rows = by_segment(run, target, target.rows(time.period(Interval(after, through))))
            (groups,) = yield from ask(Question(rows, {"newest": newest(time)}))
            require_few(run, groups)
            found = {keys[0] if keys else None: values["newest"] for keys, values in groups.items()}
            if any(position is not None for position in found.values()):
                break
        vanished = (segment for segment in run.incidents if self.by and segment is not None)
        return list((dict.fromkeys(vanished) | found).items())

    def _judge(self, run: CheckRun, time: TimeColumn, position: int | None) -> Verdict:
        return self.graded(lambda level: level._judge_level(run, time, position))

    def _judge_level(self, run: CheckRun, time: TimeColumn, position: int | None) -> Verdict:
        limit = f"(limit {minutes_in_words(self.max_minutes)})"
        if position is None:
            return Verdict(Status.FAILED, f"no rows up to now {limit}", None, self.max_minutes)
        then = time.end(position, run.now)
        age = active = run.now - then
        if run.timing:
            active = run.timing.active_time(then, run.now, run.target.local_zone)
        minutes, words = active / _MINUTE, minutes_in_words(age / _MINUTE, self.max_minutes)
        counted = f", {duration(active)} of it in active hours" * (active != age)
        summary = f"the newest row is {words} old{counted} {limit}"
        return Verdict(passed(minutes <= self.max_minutes), summary, minutes, self.max_minutes)
