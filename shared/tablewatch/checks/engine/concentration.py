"""Looks for a column in one of whose values a fault is concentrated."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Fault(ABC):
    """Two sets of rows to compare, value by value. Each kind of fault is a subclass."""

    rows: Scan
    usual: Scan
    """Rows that show how common each value is."""
    columns: Collection[str]
    """Those that the fault is in, which explain nothing."""

    @property
    def aggregates(self) -> Mapping[str, Aggregate]:
        return {"rows": ROWS}

    @abstractmethod
    def amount(self, values: Values, usual: Values) -> float:
        """How much of the fault one value has, from its aggregates in each set of rows."""

    @abstractmethod
    def may_be_coincidence(self, top: "TopValue") -> bool: ...

    def is_worth_a_query(self, verdict: Verdict) -> bool:
        return True

    def wording(self, top: "TopValue", verdict: Verdict) -> str:
        """The column's name follows it."""
        return "nearly all of the difference is in one"


class BadRows(Fault):
    """`rows` are those that break a rule."""

    def amount(self, values: Values, usual: Values) -> float:
        return float(values["rows"])

    def may_be_coincidence(self, top: "TopValue") -> bool:
        """Bad rows may all have a common value by chance."""
        return bool(max(top.usual_share, 1 / top.values) ** (top.amount - 1) > 0.001)

    def is_worth_a_query(self, verdict: Verdict) -> bool:
        return (verdict.value or 0) > _FEW_ROWS

    def wording(self, top: "TopValue", verdict: Verdict) -> str:
        is_all = top.amount == top.total
        if top.total != verdict.value:  # they include older rows, such as a key's first
            return f"{'all' if is_all else 'nearly all'} of them share one"
        return f"{'all' if is_all else f'{top.amount:,.0f} of'} {top.total:,.0f} share one"


class OddRowCount(Fault):
    """There are more or fewer `rows` than `usual` ones."""

    def amount(self, values: Values, usual: Values) -> float:
        return float(values["rows"] - usual["rows"])

    def may_be_coincidence(self, top: "TopValue") -> bool:
        return top.share_now >= 1


@dataclass(frozen=True)
class OddStatistic(Fault):
    """A statistic, such as a mean, differs between the two."""

    parts: Mapping[str, Aggregate]
    difference: Callable[[Values, Values], float]
    """Gives `amount` from the parts."""

    @property
    def aggregates(self) -> Mapping[str, Aggregate]:
        return {"rows": ROWS, **self.parts}

    def amount(self, values: Values, usual: Values) -> float:
        return self.difference(values, usual)

    def may_be_coincidence(self, top: "TopValue") -> bool:
        """A fault that is spread over all rows is mostly in the value that most rows have."""
        return top.share_now >= 0.8


class TopValue(NamedTuple):
    """The value of a column that has the most of a fault. The most telling sorts first."""

    usual_share: float
    amount: float
    total: float
    """The amount in all values."""
    value: str
    column: str
    share_now: float
    values: int
    """How many the column has."""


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
    if not given.is_worth_a_query(verdict):
        return
    if not given.usual.period and (yield from target.size()) > _MAX_ROWS_OF_A_WHOLE_TABLE:
        return
    columns, aggregates = _candidates(target, given.columns), given.aggregates
    questions = [
        Question(scan.grouped(target.segment_key(column.name), limit=_MAX_VALUES + 1), aggregates)
        for column in columns
        for scan in (given.rows, given.usual)
    ]
    answers = (yield questions) if questions else []
    found = [
        top
        for column, rows, usual in zip(columns, answers[::2], answers[1::2], strict=True)
        if not isinstance(rows, Failure) and not isinstance(usual, Failure)
        if (top := _concentrated(given, column.name, rows, usual, questions[0].of_no_rows))
    ]
    if found:
        best = min(found)
        words = f"{given.wording(best, verdict)} `{best.column}`"
        _note(verdict, best.column, words, f"{best.column} = {best.value}")


def _note(verdict: Verdict, column: str, words: str, *private: str) -> None:
    verdict.summary += f"; {words}"
    verdict.details |= {_DETAIL: column, "concentration": words}
    verdict.private += tuple(line for line in private if line not in verdict.private)


def _concentrated(
    fault: Fault, column: str, rows: Groups, usual: Groups, nothing: Values
) -> TopValue | None:
    keys, everything = {*rows, *usual}, sum(values["rows"] for values in usual.values())
    amounts = {key: fault.amount(rows.get(key, nothing), usual.get(key, nothing)) for key in keys}
    total = sum(amounts.values())
    # Among a few rows, even a column of ids has few values.
    if len(keys) > min(_MAX_VALUES, everything / _ROWS_FOR_A_VALUE) or not total:
        return None
    key = max(keys, key=lambda key: (amounts[key] / total, key))
    usual_share = usual.get(key, nothing)["rows"] / everything
    share_now = rows.get(key, nothing)["rows"] / max(sum(v["rows"] for v in rows.values()), 1)
    top = TopValue(usual_share, amounts[key], total, key[0], column, share_now, len(keys))
    if fault.may_be_coincidence(top) or usual_share > 0.7 or not 0.9 <= top.amount / total <= 1.25:
        return None
    return top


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
