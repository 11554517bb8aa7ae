from datetime import timedelta
from math import inf, isfinite
from typing import Literal

from tablewatch.checks.engine.check import Verdict, passed
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.concentration import Fault, OddRowCount, add_concentration
from tablewatch.checks.engine.levels import WIDTHS
from tablewatch.checks.engine.scans import Steps
from tablewatch.checks.learning.minutes import DAY, WEEKDAYS, instant_of, reading_of, weekday
from tablewatch.checks.loads.duplicates import look_for_duplicates
from tablewatch.checks.loads.known_loads import Loads
from tablewatch.checks.loads.load_check import LATER_LOAD, LoadCheck, learning
from tablewatch.checks.loads.observing import Observer
from tablewatch.checks.loads.volume_judge import VolumeJudge
from tablewatch.checks.loads.volume_state import Comparison, Unit, VolumeState
from tablewatch.model.findings import Status
from tablewatch.model.words import about, count


class Volume(LoadCheck):
    """Fails when a load, an hour of a feed or the size of a rebuilt table is far from usual."""

    key = "volume"
    headline = "Unusual volume"
    metric_name = "row_count"
    shorthand = "sensitivity"
    state_type = VolumeState

    sensitivity: Literal["low", "medium", "high"] = "medium"
    """The range is 1.5, 1 or 0.7 times as wide."""

    def judge_loads(self, run: CheckRun) -> Steps[Verdict]:
        state = run.state(VolumeState)
        loads = Loads(run, state)
        observer = Observer(run, loads, judges_size=True)
        if not (yield from observer.observe()):
            return learning("its past is read in a later run")
        judge = VolumeJudge(run, loads, state, WIDTHS[self.sensitivity])
        if observer.is_unconfirmed and judge.would_fail():
            yield from observer.confirm()
        yield from look_for_duplicates(run, loads, state, judge)
        before = state.latest
        judge.judge_new_loads()
        if not (latest := state.latest):
            return _without_a_comparison(loads)
        verdict = _verdict(run, latest)
        if verdict.status is Status.FAILED:
            if state.level.conclude(run, None, verdict):
                judge.accept_latest()
                return verdict
            verdict.is_critical = latest.unit is Unit.TABLE and not latest.rows
            backdated = _backdated_rows(state, latest)
            verdict.notes = (loads.rows_by_day_sql(all_days=bool(backdated)),)
            if backdated:
                column = state.search.column
                verdict.summary += f"; {backdated:,} have an old `{column}`, as in a backfill"
            elif not latest.copies:
                yield from add_concentration(run, None, verdict, lambda: _fault(run, loads, latest))
        elif before and not before.holds and Unit.TABLE not in (before.unit, latest.unit):
            verdict.summary += LATER_LOAD * (latest.start > before.start and not latest.makes_up)
        return verdict


def _backdated_rows(state: VolumeState, latest: Comparison) -> int:
    """The load's rows that carry old times, if they are most of its surplus. Otherwise 0."""
    found_at, rows = state.backdated
    is_of_this_load = latest.unit is not Unit.TABLE and found_at > latest.start
    surplus = latest.rows - latest.size.expected
    return rows if is_of_this_load and 0 < surplus / 2 < rows <= latest.rows else 0


def _without_a_comparison(loads: Loads) -> Verdict:
    total = loads.state.total
    if not loads.state.shows_arrival:
        return learning("it has yet to see a load arrive")
    if loads.days_known < 8:
        return learning(f"it knows {count(loads.days_known, 'day')} of loads, and needs a week")
    if total is None:
        return Verdict(Status.SKIPPED, "its loads keep no habit, so none has a usual size")
    summary = f"{count(total, 'row')}; its loads have no usual size, so only a loss of rows fails"
    return Verdict(Status.PASSED, summary, total)


def _verdict(run: CheckRun, latest: Comparison) -> Verdict:
    rows, size, unit = latest.rows, latest.size, latest.unit
    least, most = about(size.least), about(size.most)
    usual = f"about {least}" if least == most else f"{least} to {most}"
    day = latest.start // DAY if unit is Unit.HOUR else latest.day
    found, days = count(rows, "row"), f"{WEEKDAYS[weekday(day)]}s"
    hour = f"{reading_of(latest.start):%H:%M}"
    summary = {
        Unit.LOAD: f"{found}; {days} bring {usual}",
        Unit.HOUR: f"{found} from {hour}; that hour of {days} brings {usual}",
        Unit.TABLE: f"the table has {found}; it usually has {usual}",
    }[unit]
    if latest.copies:
        summary += (
            f"; it seems to have been written twice, as {latest.copies:,} rows repeat another"
        )
    if latest.holds and rows > size.most * 1.5 and unit is not Unit.TABLE and latest.makes_up:
        summary += ", and it makes up for rows that were missing"
    if latest.holds and size.low < size.expected / 4:
        summary += "; it varies too much for a short load to be noticed"
    elif latest.holds and rows < size.least * 0.95:
        summary += f", and under {about(size.low)} would fail"
    elif latest.holds and rows > size.most * 1.05 and isfinite(size.high) and not latest.makes_up:
        summary += f", and over {about(size.high)} would fail"
    details = {
        "load": instant_of(latest.time, run.target.local_zone),
        "expected": round(size.expected),
        "expected_min": round(size.low),
        **({"expected_max": round(size.high)} if isfinite(size.high) else {}),
    }
    limit = size.high if rows > size.expected and size.high < inf else size.low
    return Verdict(passed(latest.holds), summary, rows, round(limit), details)


def _fault(run: CheckRun, loads: Loads, latest: Comparison) -> Fault | None:
    """The load's rows, beside those of a week before."""
    target, time = run.target, loads.time
    if not time or latest.unit is Unit.TABLE:
        return None
    start, end = loads.times_of_rows(latest.start, latest.length)
    now, before = (
        target.rows(time.period(time.interval(start - back, end - back)))
        for back in (timedelta(), timedelta(days=7))
    )
    return OddRowCount(now, before, ())
