from datetime import time, timedelta
from itertools import pairwise
from statistics import median
from typing import Annotated

from pydantic import Field

from tablewatch.checks.engine.check import Verdict, passed
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.scans import Steps
from tablewatch.checks.learning.habit import next_due
from tablewatch.checks.learning.minutes import DAY, HOUR, WEEK, instant_of, reading_of
from tablewatch.checks.loads.known_loads import Loads, ObservedState
from tablewatch.checks.loads.load_check import LoadCheck, date_of, learning
from tablewatch.checks.loads.observing import Observer
from tablewatch.model.findings import Severity, Status
from tablewatch.model.words import count, duration

_DAYS_TO_FIND_A_HABIT = 22
_UNKNOWN_DELAY = 2 * DAY
"""How long after their times rows may arrive, until a run has seen some do so."""


class CadenceState(ObservedState):
    habit: str | None = None
    due: int | None = None
    last_load: int | None = None
    """The one that `due` follows."""
    calendar: str = ""
    """The settings that `due` was worked out with, so that an edit has it worked out again."""


class Cadence(LoadCheck):
    """Fails when a load is overdue, by the table's own habit or by `due`."""

    key = "cadence"
    headline = "Late loads"
    metric_name = "age_minutes"
    usual_severity = Severity.CRITICAL
    shorthand = "due"
    state_type = CadenceState

    due: time | Annotated[list[time], Field(min_length=1)] | None = None
    """The time, or times, by which it must be loaded on each active day. Else they are learnt."""

    def why_not_acceptable(self) -> str | None:
        return "its `due` is declared; edit the suite" if self.due else None

    @property
    def _times(self) -> list[time]:
        return [self.due] if isinstance(self.due, time) else sorted({*(self.due or ())})

    def judge_loads(self, run: CheckRun) -> Steps[Verdict]:
        state = run.state(CadenceState)
        loads, before = Loads(run, state), state.last_load
        observer = Observer(run, loads, is_late=bool(run.failure(None)))
        if not (yield from observer.observe()):
            return learning("its past is read in a later run")
        verdict = self._judge(run, loads, state)
        if verdict.status is Status.FAILED and not run.failure(None) and observer.is_unconfirmed:
            yield from observer.confirm()
            verdict = self._judge(run, loads, state)
        if verdict.status is Status.FAILED:
            verdict.notes = (loads.rows_by_day_sql(),)
            if not self.due:
                state.level.depart(run.now, {"stopped": (0, 0)})
            if not self.due and state.level.conclude(run, None, verdict):
                loads.log.replace([])
                state.began, state.due, state.habit = loads.now, None, None
        elif run.failure(None) and before and state.last_load and state.last_load > before:
            verdict.status = Status.PASSED
            verdict.summary = _resumed(loads, before)
            verdict.details.pop("learning", None)
            state.level.come_back()
            if state.last_load - before > 3 * DAY + HOUR * 12 and not self.due:
                loads.exclude(before + 1, state.last_load - 1)
        return verdict

    def _judge(self, run: CheckRun, loads: Loads, state: CadenceState) -> Verdict:
        last = loads.log.times[-1] if loads.log.times else None
        calendar = "declared" if self.due else repr(run.timing)
        if not self.due and (
            loads.has_changed or (state.last_load, state.calendar) != (last, calendar)
        ):
            state.habit = loads.habit and str(loads.habit)
            state.due = _learnt_due(run, loads) if loads.habit else None
        state.last_load, state.calendar = last, calendar
        due = self._declared_due(run, loads, last) if self.due else state.due
        if due is None:
            return self._without_a_due_time(loads, last)
        zone = run.target.local_zone
        declared = " and ".join(f"{each:%H:%M}" for each in self._times)
        habit = f"by {declared}" if declared else state.habit
        details = {"habit": habit, "due": instant_of(due, zone)}
        is_late, ago = loads.now >= due, f"no load in {_span(loads.now - state.began)} of watching"
        if last is not None:
            details["last_load"] = instant_of(last, zone)
            ago = f"last loaded {_span(loads.now - last)} ago"
            if not state.shows_arrival:
                ago = f"its newest rows are dated {_span(loads.now - last)} ago"
        summary = f"{'due' if is_late else 'next due'} by {_clock(due, loads.now)}, {ago}"
        summary += f"; it is usually loaded {habit}" * (is_late and not self.due)
        age, limit = (None, None) if last is None else (loads.now - last, due - last)
        return Verdict(passed(not is_late), summary, age, limit, details)

    def _declared_due(self, run: CheckRun, loads: Loads, last: int | None) -> int | None:
        """The first due time that no load has met. A load meets one from that day or half a day."""
        state = loads.state
        if _has_unknown_delay(run, state):
            last = min((last or 0) + _UNKNOWN_DELAY, loads.now)
        known = state.began if last is None else last
        minutes = [each.hour * 60 + each.minute for each in self._times]
        days = range(known // DAY - 1, known // DAY + 400)
        dues = (day * DAY + minute for day in days for minute in minutes)
        before = next(dues)
        for due in dues:
            opens = max(min(due // DAY * DAY, due - DAY // 2), before)
            if opens >= known and (not run.timing or run.timing.is_active_on(date_of(due))):
                return due
            before = due
        return None

    def _without_a_due_time(self, loads: Loads, last: int | None) -> Verdict:
        if (
            loads.days_known < _DAYS_TO_FIND_A_HABIT and not loads.state.search.column
        ) or loads.days_known < 8:
            return learning(f"no habit shows in {count(loads.days_known, 'day')} of loads")
        ago = "" if last is None else f"; last loaded {_span(loads.now - last)} ago"
        age = None if last is None else loads.now - last
        return Verdict(Status.SKIPPED, f"its loads keep no habit, so none is ever late{ago}", age)


def _has_unknown_delay(run: CheckRun, state: ObservedState) -> bool:
    """A backtest sees each row arrive on its date, which says nothing of when it really came."""
    return not state.shows_arrival or (run.target.context.replay and state.has_only_dates)


def _learnt_due(run: CheckRun, loads: Loads) -> int | None:
    state, times = loads.state, loads.log.times
    after = times[-1]
    samples = 1 + (loads.now - state.moved_at) // DAY if state.moved_at else len(times)
    is_seen_daily = loads.has_times_of_runs and run.target.context.schedule.every.days > 0
    while due := next_due(times, after, loads.is_excluded, samples, is_seen_daily):
        earliest = due - (DAY - 1 if is_seen_daily else 1)
        if not run.timing or (
            run.timing.is_active_on(date_of(due)) and not loads.is_excluded(earliest, due)
        ):
            break
        after = max(due, due // DAY * DAY + DAY - 3 * HOUR)
    due = due and due + _UNKNOWN_DELAY * _has_unknown_delay(run, state)
    # A table that was given up long before it was first watched is no news.
    return None if due and due < state.began - WEEK else due


def _resumed(loads: Loads, before: int) -> str:
    """Compares the rows since the last load in time with those of a week before."""
    log, words = loads.log, f"loaded again after {_span(loads.log.times[-1] - before)}"
    gaps = [later - earlier for earlier, later in pairwise(log.times)]
    slack = int(median(gaps or [0]) // 4)
    usual = [rows for _, rows in log.between(before - WEEK + slack, log.times[-1] - WEEK + slack)]
    came = sum(rows for _, rows in log.between(before))
    is_whole_table = loads.state.total is not None and loads.state.total <= log.rows[-1]
    if len(usual) < 2 or min(usual) <= 0 or is_whole_table:  # a rebuild may hold what was missed
        return words
    is_made_up = came >= (sum(usual) + usual[-1]) / 2
    outcome = "was made up" if is_made_up else "has not been made up"
    return f"{words}; what was missed {outcome} ({count(came, 'row')}, of about {sum(usual):,.0f})"


def _clock(minute: int, now: int) -> str:
    day = "" if minute // DAY == now // DAY else f" on {reading_of(minute):%a %d %b}"
    return f"{reading_of(minute):%H:%M}{day}"


def _span(minutes: int) -> str:
    return duration(timedelta(minutes=minutes)) if minutes else "under a minute"
