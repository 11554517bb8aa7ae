"""Finds out whether a large load was written twice.

In a small table whose loads vary a lot, twice the rows can still be a passing size.
"""

from datetime import timedelta

from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.column_names import is_identifier, says_when_loaded
from tablewatch.checks.engine.scans import (
    ROWS,
    Question,
    Steps,
    Values,
    count_distinct,
    count_if,
    required,
)
from tablewatch.checks.engine.target import SMALL_TABLE, Target
from tablewatch.checks.loads.known_loads import Loads
from tablewatch.checks.loads.volume_judge import VolumeJudge
from tablewatch.checks.loads.volume_state import Comparison, Duplicates, Unit, VolumeState
from tablewatch.model.errors import Failure
from tablewatch.warehouses.catalog import TIMES, Column

_WELL_ABOVE = 1.5
"""A load this many times its expected size is read."""
_EARLIER = timedelta(days=14)
_FEWEST_ROWS = 10
"""Fewer can be alike by chance."""
_MOST_SINGLE_IF_WRITTEN_TWICE = 0.1
_FEWEST_SINGLE_IN_EARLIER_LOADS = 0.5
"""Both are shares of single rows, which have no copy. Some tables repeat rows by design."""


def look_for_duplicates(
    run: CheckRun, loads: Loads, state: VolumeState, judge: VolumeJudge
) -> Steps[None]:
    """Reads a suspiciously large load of a small table, and sets `state.duplicates`."""
    if not loads.time or run.target.context.replay or state.level.let_be:
        return
    if not loads.has_changed and state.latest and state.latest.time in loads.log.times[-1:]:
        return  # the last load has had its verdict
    is_failing = bool(state.latest and state.latest.copies)
    is_small = state.total is not None and state.total <= SMALL_TABLE
    if not (is_small or is_failing) or not (load := judge.unjudged_load()):
        return
    known = state.duplicates if state.duplicates and state.duplicates.start == load.start else None
    # Once it fails, only reading the rows again can show that it is over.
    is_due = (loads.has_changed or not known) if is_failing else _is_suspicious(load, known)
    if not (is_due and (columns := _compared_columns(run.target, state))):
        return
    of_load, of_earlier = _questions(run.target, loads, load, columns)
    answers = yield [of_load] if is_failing else [of_load, of_earlier]
    if not is_failing and any(isinstance(answer, Failure) for answer in answers):
        state.duplicates = Duplicates(load.start, load.rows, 0, 0)  # its size still gets a verdict
        return
    now, *earlier = (required(answer)[()] for answer in answers)
    is_twice = _nearly_all_have_a_copy(now) and all(map(_most_are_single, earlier))
    if known and known.logged == load.rows and now["rows"] < known.counted:
        loads.log.correct_last(now["rows"] - known.counted)  # copies have been deleted
    state.duplicates = Duplicates(load.start, load.rows, now["rows"], _copies(now) * is_twice)


def _is_suspicious(load: Comparison, known: Duplicates | None) -> bool:
    if known:
        return load.rows >= _WELL_ABOVE * known.logged
    # A feed's quiet hours are often well above their usual size by chance.
    usual = load.size.high if load.unit is Unit.HOUR else load.size.most
    return load.rows > max(usual, _WELL_ABOVE * load.size.expected)


def _compared_columns(target: Target, state: VolumeState) -> list[Column]:
    """Leaves out the load's own time and id, which differ in a second write."""

    def is_about_the_load(column: Column) -> bool:
        if column.name == state.search.column:
            return state.has_batch_times
        is_time_or_id = column.kind in TIMES or is_identifier(column.name)
        return is_time_or_id and says_when_loaded(column.name)

    return [column for column in target.table.columns if not is_about_the_load(column)]


def _questions(
    target: Target, loads: Loads, load: Comparison, columns: list[Column]
) -> list[Question]:
    """About the load's rows, and about those of the days before it."""
    time = loads.time
    assert time
    first, last = loads.times_of_rows(load.start, load.length)
    spans = (first, last), (first - _EARLIER, last - timedelta(days=1))
    row = target.warehouse.dialect.hash(columns)
    hashes = f"{row} AS tablewatch_row, COUNT(*) OVER (PARTITION BY {row}) AS tablewatch_alike"
    counts = {
        "rows": ROWS,
        "distinct": count_distinct(["tablewatch_row"]),
        "single": count_if("tablewatch_alike = 1"),
    }
    scans = (target.rows(time.period(time.interval(*span))) for span in spans)
    return [Question(target.subquery(hashes, scan), counts) for scan in scans]


def _copies(counts: Values) -> int:
    return int(counts["rows"] - counts["distinct"])


def _nearly_all_have_a_copy(counts: Values) -> bool:
    rows: int = counts["rows"]
    return rows >= _FEWEST_ROWS and counts["single"] <= _MOST_SINGLE_IF_WRITTEN_TWICE * rows


def _most_are_single(counts: Values) -> bool:
    rows: int = counts["rows"]
    return rows >= _FEWEST_ROWS and counts["single"] >= _FEWEST_SINGLE_IN_EARLIER_LOADS * rows
