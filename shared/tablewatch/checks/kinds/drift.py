from math import exp, log
from typing import Literal

from msgspec import Struct

from tablewatch.checks.engine.check import Verdict, passed
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.concentration import Fault, OddStatistic, add_concentration
from tablewatch.checks.engine.levels import WIDTHS
from tablewatch.checks.engine.scans import Steps, Values
from tablewatch.checks.engine.statements import from_clause
from tablewatch.checks.engine.target import Target
from tablewatch.checks.learning import minutes
from tablewatch.checks.learning.ranges import Reading, Usual
from tablewatch.checks.loads import profile
from tablewatch.checks.loads.batches import MIN_ROWS, Batch, Batches, BatchState
from tablewatch.checks.loads.load_check import LATER_LOAD, LoadCheck, learning
from tablewatch.checks.loads.profile import MAX_COLUMNS, Statistic, named
from tablewatch.checks.rows.row_rule import Names
from tablewatch.checks.time.column import DAY, Interval
from tablewatch.config.fields import fits, listed
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Ending, Status
from tablewatch.model.words import about, count, figure, some
from tablewatch.warehouses.catalog import Column, Kind

_TO_RECOVER = 0.6
"""A failing statistic must come this much closer than it had to go, so that it does not flap."""
_GROSS_CHANGE = log(100)
"""As when cents are taken for dollars."""
_NEARLY_ALL = 0.9


class Judged(Struct, array_like=True):
    rows: float
    interval: Interval | None
    is_whole_table: bool
    faults: dict[str, str]
    """What is wrong in words, by statistic and column."""
    too_varied: list[str] = []
    """In words, the statistics whose ranges are so wide that even a gross fault would pass."""


class DriftState(BatchState):
    latest: Judged | None = None


class Drift(LoadCheck):
    """Fails when the new rows' nulls, zeros, magnitudes or mix of values are far from usual."""

    key = "drift"
    headline = "Drift in the data"
    metric_name = "drifted_columns"
    shorthand = "columns"
    state_type = DriftState

    columns: Names | None = None
    """Names or globs of the columns to follow. By default they are the first 200."""
    exclude: Names | None = None
    """Names or globs of columns to leave out."""
    sensitivity: Literal["low", "medium", "high"] = "medium"
    """The range is 1.5, 1 or 0.7 times as wide."""

    def judge_loads(self, run: CheckRun) -> Steps[Verdict]:
        state, columns = run.state(DriftState), self._columns(run.target)
        gone = _forget_faults_outside(state, columns)
        batches = Batches(run, state, columns)
        if (read := (yield from batches.read())) is None:
            return learning("its past is read in a later run")
        is_removed = bool(gone and run.failure(None)) and not state.level.offsets
        newly_failed, ended_by_later_rows = None, False
        for batch in read:
            was_failing = bool(state.level.offsets)
            if not (newly_failed or batches.is_off(batch.minute)):
                self._judge(run, state, batch)
            if was_failing and not state.level.offsets:
                ended_by_later_rows = not (batch.is_repeat or batch.is_whole_table)
            if not state.level.offsets and not batch.is_repeat:
                yield from batches.adopt_new_values(batch)
            elif not was_failing and state.level.offsets:
                newly_failed = batch
        if not (latest := state.latest):
            return learning("it needs a week of loads")
        verdict = _verdict(latest, len(columns))
        if state.level.conclude(run, None, verdict):
            latest.faults = {}
        elif verdict.status is Status.FAILED:
            yield from _explain(run, state, batches, verdict)
        elif is_removed:
            verdict.ending = Ending.REMOVED
            verdict.summary = f"it no longer follows {some(gone)}"
        elif ended_by_later_rows:
            verdict.summary += LATER_LOAD
        return verdict

    def _columns(self, target: Target) -> list[Column]:
        wanted, unwanted = listed(self.columns), listed(self.exclude)
        names = [column.name for column in target.table.columns]
        if idle := next((glob for glob in wanted if not any(fits(n, [glob]) for n in names)), None):
            raise Failure(f"no column matches `{idle}`")
        chosen = (column for column in target.table.columns if fits(column.name, wanted))
        return [c for c in chosen if not (unwanted and fits(c.name, unwanted))][:MAX_COLUMNS]

    def _judge(self, run: CheckRun, state: DriftState, batch: Batch) -> None:
        level, latest = state.level, state.latest
        ranges = state.all_rows if batch.is_whole_table else state.new_rows
        if batch.sums["rows"] < MIN_ROWS:
            return
        # Only rows like those that failed can show that it is over.
        if level.offsets and latest and latest.is_whole_table != batch.is_whole_table:
            return
        ranges.turn_to(batch.minute // minutes.DAY)
        readings = profile.readings(batch.sums, state.categories)
        is_judged = level.offsets or not batch.is_repeat or (batch.is_whole_table and not latest)
        faults, offsets, too_varied, is_known = {}, {}, [], False
        for name, reading in readings.items() if is_judged else ():
            if not (usual := ranges.usual(name, reading)):
                continue
            if level.let_be and (lasting := level.lasting(name, reading.value - usual.middle)):
                if named(name)[0] is Statistic.NEW:  # its values are about to be adopted
                    readings[name] = reading._replace(value=0)
                    continue
                ranges.shift(name, lasting, reading.unit)
                usual = ranges.usual(name, reading) or usual
            is_known, margin = True, WIDTHS[self.sensitivity]
            if usual.least >= 1 and named(name)[0] in (Statistic.NULLS, Statistic.ZEROS):
                continue  # a column that was never used has come into use
            if words := _why_too_varied(name, usual, margin):
                too_varied.append(words)
            if name in level.offsets:
                holds = usual.holds(reading.value, margin * _TO_RECOVER)
            else:
                holds = usual.holds(reading.value, margin) or _may_be_natural(name, reading, usual)
            if not holds:
                faults[name] = _in_words(name, reading, usual, run.target)
                offsets[name] = reading.value - usual.middle, usual.margin
        if faults:
            level.depart(run.now, offsets)
        else:
            level.come_back()
            if batch.is_whole_table or not batch.is_repeat:
                ranges.add(readings)
        if is_known:
            rows = batch.sums["rows"]
            state.latest = Judged(rows, batch.rows, batch.is_whole_table, faults, too_varied)


def _forget_faults_outside(state: DriftState, columns: list[Column]) -> list[str]:
    """Returns the failing columns that have been dropped, renamed or excluded."""
    level, latest, names = state.level, state.latest, {column.name for column in columns}
    gone = [name for name in level.offsets if named(name)[1] not in names]
    if gone and latest:
        latest.faults = {name: words for name, words in latest.faults.items() if name not in gone}
        level.offsets = {name: offset for name, offset in level.offsets.items() if name not in gone}
        if not latest.faults:
            level.come_back()
    return sorted({f"`{named(name)[1]}`" for name in gone})


def _may_be_natural(name: str, reading: Reading, usual: Usual) -> bool:
    """One large customer can shift a restless column's mix, or fill one that is mostly empty.

    A fault, such as a default in place of the real values, affects nearly all rows.
    """
    statistic = named(name)[0]
    is_fuller = statistic in (Statistic.NULLS, Statistic.ZEROS) and reading.value < usual.least
    is_partial = 1 - _NEARLY_ALL < reading.value < _NEARLY_ALL
    return usual.is_restless and is_partial and (statistic is Statistic.MIX or is_fuller)


def _why_too_varied(name: str, usual: Usual, width: float) -> str | None:
    """Names the statistic if its range lets through the worst that could happen either way."""
    statistic, column = named(name)
    if statistic is Statistic.SIZE:
        words, worst = "the size of", (usual.middle - _GROSS_CHANGE, usual.middle + _GROSS_CHANGE)
    elif statistic in (Statistic.NULLS, Statistic.ZEROS):
        words, worst = f"the {statistic} in", (0, 1)
    else:
        return None
    return f"{words} `{column}`" if all(usual.holds(value, width) for value in worst) else None


def _worst_of_each_column(faults: dict[str, str]) -> dict[str, str]:
    """For each column, the name of the reading to mention."""
    order = list(Statistic)
    worst: dict[str, str] = {}
    for name in sorted(faults, key=lambda name: order.index(named(name)[0])):
        worst.setdefault(named(name)[1], name)
    return worst


def _verdict(latest: Judged, columns: int) -> Verdict:
    worst = _worst_of_each_column(latest.faults)
    rows = f"{'all' if latest.is_whole_table else 'the latest'} {count(latest.rows, 'row')}"
    summary = f"{count(columns, 'column')} as usual in {rows}"
    if worst:
        summary = f"in {rows}, {some([latest.faults[name] for name in worst.values()], 5, '; ')}"
    elif latest.too_varied:
        summary += f"; too varied for a fault to be noticed: {some(latest.too_varied, 3)}"
    details = {"columns": list(worst), "row_count": int(latest.rows)}
    return Verdict(passed(not worst), summary, len(worst), 0, details, tuple(worst))


def _in_words(name: str, reading: Reading, usual: Usual, target: Target) -> str:
    statistic, column = named(name)
    if statistic is Statistic.SIZE:
        factor = exp(min(abs(reading.value - usual.middle), 100))
        times = about(factor, 2 if factor < 20 else 1)
        if reading.value > usual.middle:
            return f"`{column}` is about {times} times its usual size"
        return f"`{column}` is about {times} times smaller than usual"
    if statistic is Statistic.SPREAD:
        if reading.value > usual.middle:
            return f"`{column}` mixes very different sizes, as if some rows had another unit"
        return f"`{column}` varies far less than usual"
    found, least, most = (f"{figure(round(100 * v, 1))}%" for v in (reading.value, *usual[:2]))
    usually = f"(usually {least if least == most else f'{least} to {most}'})"
    zero = "empty" if target.table.column(column).kind is Kind.TEXT else "zero"
    return {
        Statistic.NEW: f"`{column}` has a new value in {found}",
        Statistic.NULLS: f"`{column}` is null in {found} {usually}",
        Statistic.ZEROS: f"`{column}` is {zero} in {found} {usually}",
        Statistic.MIX: f"one value of `{column}` makes up {found} {usually}",
    }[statistic]


def _explain(run: CheckRun, state: DriftState, batches: Batches, verdict: Verdict) -> Steps[None]:
    """Adds SQL to look further, the new values, and where the first fault is concentrated."""
    assert state.latest
    target, latest = run.target, state.latest
    rows, worst = batches.scan(latest.interval), _worst_of_each_column(latest.faults)
    columns = {name: column for name in worst if (column := target.table.find(name))}
    if not columns:
        return
    listed_columns = ", ".join(column.sql for column in list(columns.values())[:5])
    places = ", ".join(str(place + 1) for place in range(min(len(columns), 5)))
    verdict.notes = (
        f"SELECT {listed_columns}, COUNT(*) AS row_count FROM {from_clause(rows)}"
        f" GROUP BY {places} ORDER BY row_count DESC",
    )
    if earlier := run.failure(None):
        verdict.private = tuple(line for line in earlier.private if line.startswith("new in "))
    elif not target.context.replay:
        with_new = [c for name, c in columns.items() if named(worst[name])[0] is Statistic.NEW]
        found = yield from batches.values_in(rows, with_new, new_only=True)
        verdict.private = tuple(f"new in {name}: {some(sorted(v))}" for name, v in found.items())
    name, column = next(iter(columns.items()))
    statistic = named(worst[name])[0]
    yield from add_concentration(
        run, None, verdict, lambda: _fault(target, state, batches, column, statistic)
    )


def _fault(
    target: Target, state: DriftState, batches: Batches, column: Column, statistic: Statistic
) -> Fault | None:
    """The batch's rows, beside those of the day before it."""
    assert state.latest
    if not (interval := state.latest.interval) or statistic is Statistic.MIX:
        return None
    name, after = column.name, interval.after or 0
    before = Interval(after - (7 if state.usual_rows < 10_000 else 1) * DAY, after)
    sums = profile.of_column(target, column, state.categories.get(name))
    aggregates = {key[0]: aggregate for key, aggregate in sums if not key[0].isdigit()}
    part, whole = {
        Statistic.NEW: ("n", "p"),
        Statistic.NULLS: ("p", "rows"),
        Statistic.ZEROS: ("z", "p"),
        Statistic.SIZE: ("l", "z"),
        Statistic.SPREAD: ("l", "z"),
    }[statistic]

    def amount(values: Values, usual: Values) -> float:
        if not usual[whole]:
            return 0
        return float((values[part] or 0) - values[whole] * (usual[part] or 0) / usual[whole])

    return OddStatistic(batches.scan(interval), batches.scan(before), [name], aggregates, amount)
