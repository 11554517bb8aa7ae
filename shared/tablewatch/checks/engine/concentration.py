"""Looks for a column in one of whose values a fault is concentrated."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from tablewatch.checks.engine.check import Verdict
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.column_names import is_calendar, words_of
from tablewatch.checks.engine.scans import ROWS, Aggregate, Groups, Question, Scan, Steps, Values
from tablewatch.checks.engine.target import Target
from tablewatch.model.errors import Failure
from tablewatch.warehouses.catalog import Column, Kind

_MAX_COLUMNS = 8
_MAX_VALUES = 60
_ROWS_FOR_A_VALUE = 3
_MAX_ROWS_OF_A_WHOLE_TABLE = 250_000
"""The search reads its rows twice for each column, which takes far longer than the check did."""
_FEW_ROWS = 5
"""So few often share a value by chance, and can be read at a glance, so no query is spent."""
_DETAIL = "concentrated_in"
_LIKELY = re.compile(
    "region|country|state|city|market|source|origin|channel|platform|device|app|version|type|kind"
    "|category|status|store|site|tenant|vendor|supplier|partner|provider|currency|segment|system"
)
_UNLIKELY = re.compile("id|key|name|path")
_NEVER = re.compile(
    "uuid|guid|hash|e?mail|url|description|comments?|notes?|text|raw|json|payload|body|record"
)


class Fault(NamedTuple):
    """Two sets of rows to compare, value by value."""

    rows: Scan
    usual: Scan
    """Rows that show how common each value is."""
    amount: Callable[[Values, Values], float]
    """How much of the fault one value has, from its aggregates in each."""
    aggregates: Mapping[str, Aggregate] = {}
    columns: Collection[str] = ()
    """Those that the fault is in, which explain nothing."""
    is_bad_rows: bool = False


def add_concentration(
    run: CheckRun, segment: str | None, verdict: Verdict, fault: Callable[[], Fault | None]
) -> Steps[None]:
    """It asks only when the failure is new. Later verdicts repeat the answer."""
    target = run.target
    if earlier := run.failure(segment):
        column = earlier.details.get(_DETAIL)
        lines = [line for line in earlier.private if line.startswith(f"{column} = ")]
        if column and earlier.metric_value == verdict.value:
            _note(verdict, column, earlier.details["concentration"], *lines[:1])
        return
    if segment is not None or target.context.replay or not (given := fault()):
        return
    if given.is_bad_rows and (verdict.value or 0) <= _FEW_ROWS:
        return
    if not given.usual.period and (yield from target.size()) > _MAX_ROWS_OF_A_WHOLE_TABLE:
        return
    columns, aggregates = _candidates(target, given.columns), {"rows": ROWS, **given.aggregates}
    questions = [
        Question(scan.grouped(target.segment_key(column.name), limit=_MAX_VALUES + 1), aggregates)
        for column in columns
        for scan in (given.rows, given.usual)
    ]
    answers = (yield questions) if questions else []
    found = [
        (*each, column.name)
        for column, rows, usual in zip(columns, answers[::2], answers[1::2], strict=True)
        if not isinstance(rows, Failure) and not isinstance(usual, Failure)
        if (each := _concentrated(given, rows, usual, questions[0].of_no_rows))
    ]
    if found:
        _, amount, total, value, name = min(found)
        words = "nearly all of the difference is in one"
        if given.is_bad_rows and total == verdict.value:
            words = f"{'all' if amount == total else f'{amount:,.0f} of'} {total:,.0f} share one"
        elif given.is_bad_rows:  # they include others than the new ones, such as a key's first row
            words = f"{'all' if amount == total else 'nearly all'} of them share one"
        _note(verdict, name, f"{words} `{name}`", f"{name} = {value}")


def _note(verdict: Verdict, column: str, words: str, *private: str) -> None:
    verdict.summary += f"; {words}"
    verdict.details |= {_DETAIL: column, "concentration": words}
    verdict.private += tuple(line for line in private if line not in verdict.private)


def _concentrated(
    fault: Fault, rows: Groups, usual: Groups, nothing: Values
) -> tuple[float, float, float, str] | None:
    """The share of rows that the value usually has, its amount, the whole amount, and the value."""
    keys, everything = {*rows, *usual}, sum(values["rows"] for values in usual.values())
    amounts = {key: fault.amount(rows.get(key, nothing), usual.get(key, nothing)) for key in keys}
    total = sum(amounts.values())
    # Among a few rows, even a column of ids has few values.
    if len(keys) > min(_MAX_VALUES, everything / _ROWS_FOR_A_VALUE) or not total:
        return None
    top = max(keys, key=lambda key: (amounts[key] / total, key))
    share = usual.get(top, nothing)["rows"] / everything
    # Bad rows may all have a common value by chance.
    by_chance = fault.is_bad_rows and max(share, 1 / len(keys)) ** (amounts[top] - 1) > 0.001
    # Wrong values that are spread over all rows are mostly in whatever value most rows have.
    share_now = rows.get(top, nothing)["rows"] / max(sum(v["rows"] for v in rows.values()), 1)
    is_all = not fault.is_bad_rows and share_now >= (0.8 if fault.aggregates else 1)
    if by_chance or is_all or share > 0.7 or not 0.9 <= amounts[top] / total <= 1.25:
        return None
    return share, amounts[top], total, top[0]


def _candidates(target: Target, at_fault: Collection[str]) -> list[Column]:
    """Names are all that there is to go by, before a column has been read."""
    left_out, ranked = {name.lower() for name in at_fault}, []
    for place, column in enumerate(target.table.columns):
        words = words_of(column.name)
        is_likely = any(map(_LIKELY.fullmatch, words))
        fits = column.kind in (Kind.TEXT, Kind.BOOLEAN) or (
            is_likely and column.kind in (Kind.INTEGER, Kind.OTHER)
        )
        fits &= is_likely or not any(map(_NEVER.fullmatch, words))
        if fits and column.name.lower() not in left_out and not is_calendar(column.name):
            ranked.append((not is_likely, any(map(_UNLIKELY.fullmatch, words)), place, column))
    return [column for *_, column in sorted(ranked)[:_MAX_COLUMNS]]
