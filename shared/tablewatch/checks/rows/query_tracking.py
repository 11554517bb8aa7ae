"""Follows the violations of a user's query over `{rows}`.

What such a query returns has no time. So the check remembers the spans of rows that gave
violations, and runs the query over each of them again until it gives none.
"""

from typing import TYPE_CHECKING

from msgspec import Struct

from tablewatch.checks.engine.check import Verdicts, no_rows
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.scans import ROWS, Question, Steps, ask
from tablewatch.checks.rows.arrivals import Arrivals, ArrivalsState, begin
from tablewatch.checks.rows.day_counts import Change
from tablewatch.checks.rows.verdicts import Counts, close_if_no_longer_checked, verdict_on
from tablewatch.checks.time.column import Interval, Period, TimeColumn, merged
from tablewatch.model.findings import Status

if TYPE_CHECKING:
    from tablewatch.checks.kinds.sql import Query

_MAX_OPEN_SPANS = 8
_MAX_SPANS = 200


class Span(Struct, array_like=True):
    interval: Interval | None
    """None for the rows without a usable time."""
    open: int = 0
    known: int = 0


class QueryState(ArrivalsState):
    spans: list[Span] = []


class QueryTracking:
    def __init__(self, query: "Query", run: CheckRun, time: TimeColumn) -> None:
        self._query = query
        self._run = run
        self._tolerated = int(query.tolerated.amount)
        state, timeline = run.state(QueryState), run.target.timeline
        self._is_restarted = state.timeline not in ("", timeline)
        if state.timeline != timeline or (state.through or run.now) > run.now:
            starts = [s.interval.after for s in state.spans if s.open and s.interval]
            since = time.instant(min(filter(None, starts))) if starts else None
            state = run.restart(QueryState)
            state.timeline = timeline
            begin(run, time, state, since)
        self._state = state
        self._arrivals = Arrivals(run, time, state)

    def verdicts(self) -> Steps[Verdicts]:
        run, query, state = self._run, self._query, self._state
        accepted = self._stop_counting() if run.is_accepted(None) else 0
        added = 0 if run.unchanged else (yield from self._read())
        self._arrivals.report_trouble()
        if self._arrivals.is_empty and run.failure(None) and not run.is_accepted(None):
            run.read_again_by(run.now)  # the state does not record that the table is empty
            return {None: no_rows("in the table", self._tolerated)}
        counts = Counts(sum(span.open for span in state.spans), added, accepted)
        verdict = verdict_on(run, self._arrivals, None, counts, query.complaint(), self._tolerated)
        if verdict.status is Status.FAILED:
            rows = query.violations(run.target, self._period([s for s in state.spans if s.open]))
            yield from query.explain(run, None, verdict, rows, is_new=bool(added))
        else:
            self._stop_counting()
            close_if_no_longer_checked(run, None, verdict, self._is_restarted)
        return {None: verdict}

    def _read(self) -> Steps[int]:
        """Returns how many violations are new."""
        arrivals, state = self._arrivals, self._state
        size, before = (yield from self._run.target.size()), state.spans
        yield from arrivals.read_new(lambda period: [], arrivals.is_look_due(size))
        new = [(Span(arrivals.new), True)] if arrivals.new_rows else []
        added = yield from self._judge([*self._to_judge_again(arrivals.take_changes()), *new])
        if not any(span.open for span in state.spans):
            changes = yield from arrivals.look_before_recovering()
            added += yield from self._judge(self._to_judge_again(changes))
        if arrivals.is_empty:  # a table that is being reloaded has not been fixed
            state.spans = before
        return added

    def _judge(self, spans: list[tuple[Span, bool]]) -> Steps[int]:
        state, target = self._state, self._run.target
        if not spans:
            return 0
        scans = (self._query.violations(target, self._period([span])) for span, _ in spans)
        answers = yield from ask(*(Question(scan, {"bad": ROWS}) for scan in scans))
        gains = []
        for (span, has_gained), answer in zip(spans, answers, strict=True):
            more = answer[()]["bad"] - span.open - span.known
            if more > 0 and has_gained:
                gains.append((span, more))
            elif more > 0 and not span.open:
                span.known += more
            else:
                span.open = max(span.open + more, 0)
                span.known = answer[()]["bad"] - span.open
        added = sum(more for _, more in gains)
        for span, more in gains:
            span.open += more * (added > self._tolerated)
            span.known += more * (added <= self._tolerated)
        kept = [*state.spans, *(span for span, _ in spans if span.open or span.known)]
        state.spans = sorted(kept, key=lambda span: bool(span.open))[-_MAX_SPANS:]
        return added

    def _to_judge_again(self, changes: list[Change]) -> list[tuple[Span, bool]]:
        """Takes spans out of the state, joined where they meet, and says which gained rows."""
        state = self._state
        intervals = [change.interval for change in changes if change.interval]
        open_spans = (span.interval for span in state.spans if span.open and span.interval)
        intervals += merged(open_spans, _MAX_OPEN_SPANS)
        intervals += [
            s.interval for s in state.spans if s.interval and _meets(s.interval, intervals)
        ]
        regions: list[Interval | None] = [*_overlapping_joined(intervals)]
        if any(c.interval is None for c in changes) or any(
            span.open and span.interval is None for span in state.spans
        ):
            regions.append(None)
        again = []
        for region in regions:
            within = [span for span in state.spans if _is_in(span.interval, region)]
            state.spans = [span for span in state.spans if span not in within]
            span = Span(region, sum(s.open for s in within), sum(s.known for s in within))
            again.append((span, any(c.has_gained and _is_in(c.interval, region) for c in changes)))
        return again

    def _period(self, spans: list[Span]) -> Period:
        undated = self._arrivals.undated
        has_undated = any(span.interval is None for span in spans)
        dated = [span.interval for span in spans if span.interval]
        return Period(undated.time, merged([*dated, *undated.intervals * has_undated]), has_undated)

    def _stop_counting(self) -> int:
        rows = sum(span.open for span in self._state.spans)
        for span in self._state.spans:
            span.open, span.known = 0, span.known + span.open
        return rows


def _meets(interval: Interval, others: list[Interval]) -> bool:
    return any(interval.overlaps(other) for other in others)


def _is_in(interval: Interval | None, region: Interval | None) -> bool:
    return interval.overlaps(region) if interval and region else interval is region


def _overlapping_joined(intervals: list[Interval]) -> list[Interval]:
    """Spans that only touch stay apart, since a query may give other rows for the two together."""
    joined: list[Interval] = []
    for interval in sorted(intervals):
        if joined and interval.overlaps(joined[-1]):
            (joined[-1],) = merged([joined[-1], interval])
        else:
            joined.append(interval)
    return joined
