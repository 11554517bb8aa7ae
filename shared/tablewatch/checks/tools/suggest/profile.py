"""What the data says about each table, from aggregates alone."""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, NamedTuple

from tablewatch.checks.engine.column_names import is_calendar, is_identifier, words_of
from tablewatch.checks.engine.scans import (
    ROWS,
    Aggregate,
    Function,
    GroupKey,
    Question,
    Scan,
    Steps,
    ValueType,
    count_distinct,
    count_present,
    float_sum,
    oldest,
    required,
)
from tablewatch.checks.engine.target import LARGE_TABLE, Target
from tablewatch.checks.loads.profile import MAX_COLUMNS
from tablewatch.checks.loads.time_search import Found, TimeSearch, shows_arrival
from tablewatch.checks.time.column import DAY, Interval, TimeColumn
from tablewatch.model.errors import Failure
from tablewatch.warehouses.catalog import NUMBERS, Column, Kind

MOST_VALUES = 20
_RECENT = timedelta(days=35)
_SAMPLED_ROWS = 200
_KEY_WORDS = ("uuid", "guid", "sku", "email")


class Value(NamedTuple):
    rows: int
    first: int | None
    """The position of its oldest row."""


class Numbers(NamedTuple):
    least: float
    mean: float
    most: float


@dataclass
class Profile:
    target: Target
    times: Found | None = None
    """The time column that `auto` will find, with its recent rows by the hour."""
    shows_arrival: bool = False
    rows: int = 0
    """How many the facts below are about."""
    is_too_large: bool = False
    present: dict[str, int] = field(default_factory=dict)
    distinct: dict[str, int] = field(default_factory=dict)
    """Only of the columns that may be keys."""
    numbers: dict[str, Numbers] = field(default_factory=dict)
    values: dict[str, dict[str, Value]] = field(default_factory=dict)
    """Only of the text columns that have few."""
    time_column: str | None = None
    trouble: Failure | None = None

    @property
    def days(self) -> float:
        """How far apart its oldest and newest recent rows are."""
        hours = self.times.hours if self.times else []
        return (hours[-1].newest - hours[0].newest) / DAY if hours else 0


def profile(target: Target) -> Steps[Profile]:
    found, search = Profile(target), TimeSearch()
    try:
        if times := (yield from search.search(target)):
            found.times, found.time_column = times, search.column
            found.shows_arrival = shows_arrival(target, search.column or "", times)
        rows = target.all_rows
        if not target.table.is_input and (yield from target.size()) > LARGE_TABLE:
            if not times:
                # A view that cannot be read also counts as large, and this shows which it is.
                yield from _each(target.first_rows("1 AS one", rows, 1), {})
                found.is_too_large = True
                return found
            start = times.time.position(target.context.now - _RECENT)
            rows = target.rows(times.time.period(Interval(start, None)))
        yield from _columns(rows, found)
    except Failure as failure:
        found.trouble = failure
    return found


def is_named_like_a_key(name: str) -> bool:
    return is_identifier(name) or words_of(name)[-1] in _KEY_WORDS


def _columns(rows: Scan, profile: Profile) -> Steps[None]:
    target = profile.target
    columns, dialect = target.table.columns[:MAX_COLUMNS], target.warehouse.dialect
    texts = [c for c in columns if c.kind is Kind.TEXT and not is_calendar(c.name)]
    keys = [c for c in columns if _may_be_key(c, is_first=c is columns[0])]
    # Distinct values are costly to count, and a few rows rule out most columns.
    counts = {c.name: count_distinct([dialect.key(c)]) for c in (*texts, *keys)}
    asked = {("distinct", name): aggregate for name, aggregate in counts.items()}
    asked |= {("present", c.name): count_present(c) for c in keys}
    names = ", ".join({column.sql: None for column in (*texts, *keys)})
    sample = (
        (yield from _each(target.first_rows(names, rows, _SAMPLED_ROWS), asked)) if names else {}
    )
    few = [c for c in texts if sample.get(("distinct", c.name), MOST_VALUES + 1) <= MOST_VALUES]

    asked = {("present", column.name): count_present(column) for column in columns}
    for name in (column.name for column in keys):
        if sample.get(("distinct", name), -1) == sample.get(("present", name)):
            asked["distinct", name] = counts[name]
    numbers = [c for c in columns if c.kind in NUMBERS and c not in keys]
    for column in numbers:
        asked["least", column.name] = Aggregate(Function.MIN, ValueType.FLOAT, (column.sql,))
        asked["most", column.name] = Aggregate(Function.MAX, ValueType.FLOAT, (column.sql,))
        asked["sum", column.name] = float_sum(dialect.double(column.sql))
    facts = yield from _each(rows, asked)
    profile.rows = facts.pop(("rows", ""))
    profile.present = {name: n for (fact, name), n in facts.items() if fact == "present"}
    profile.distinct = {name: n for (fact, name), n in facts.items() if fact == "distinct"}
    for name in (column.name for column in numbers):
        least, total, most = (facts.get((fact, name)) for fact in ("least", "sum", "most"))
        if least is not None and total is not None and most is not None:
            profile.numbers[name] = Numbers(least, total / profile.present.get(name, 1), most)
    yield from _values(rows, few, profile.times.time if profile.times else None, profile)


def _each(scan: Scan, aggregates: dict[tuple[str, str], Aggregate]) -> Steps[dict[Any, Any]]:
    """The values that can be had. Only the count of rows must be among them."""
    count, *answers = yield [Question(scan, {"": a}) for a in (ROWS, *aggregates.values())]
    pairs = zip(aggregates, answers, strict=True)
    values = {name: answer[()][""] for name, answer in pairs if not isinstance(answer, Failure)}
    return values | {("rows", ""): required(count)[()][""]}


def _values(
    rows: Scan, columns: list[Column], time: TimeColumn | None, profile: Profile
) -> Steps[None]:
    dialect = profile.target.warehouse.dialect
    aggregates = {"rows": ROWS, **({"first": oldest(time)} if time else {})}
    scans = (rows.grouped(GroupKey(dialect.text(c), True), limit=MOST_VALUES + 2) for c in columns)
    answers = (yield [Question(scan, aggregates) for scan in scans]) if columns else []
    for column, groups in zip(columns, answers, strict=True):
        if not isinstance(groups, Failure):
            values = {text: Value(v["rows"], v.get("first")) for (text,), v in groups.items()}
            values.pop(None, None)
            if 0 < len(values) <= MOST_VALUES:
                profile.values[column.name] = values


def _may_be_key(column: Column, is_first: bool) -> bool:
    """Some engines keep whole numbers as decimals."""
    is_uuid = column.native.lower() == "uuid"
    is_whole = column.kind is Kind.INTEGER or bool(re.search(r", ?0\)", column.native))
    is_plain = is_uuid or is_whole or column.kind is Kind.TEXT
    is_named = is_named_like_a_key(column.name) and not is_calendar(column.name)
    return is_plain and (is_uuid or is_named or (is_first and not is_calendar(column.name)))
