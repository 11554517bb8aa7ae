"""What the data says about each table, from aggregates alone."""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from tablewatch.checks.engine.scans import (
    ROWS,
    Aggregate,
    Function,
    GroupKey,
    Question,
    Scan,
    Steps,
    ValueType,
    ask,
    count_distinct,
    count_if,
    newest,
    required,
)
from tablewatch.checks.engine.series import Series
from tablewatch.checks.engine.target import LARGE_TABLE, Target
from tablewatch.checks.engine.time_column import TimeColumn
from tablewatch.model.errors import Failure
from tablewatch.warehouses.catalog import NUMBERS, TIMES, Column, Kind

RECENT = timedelta(days=35)
STEP = timedelta(minutes=15)
MOST_VALUES = 20
_MOST_COLUMNS = 200
_MIN_LOADS = 4
# A column that says when a row arrived is better than one that says when something happened.
_TIME_NAMES = ("process|load|ingest|insert|sync|arriv|receiv", "creat|event", "updat|modif")


@dataclass
class Profile:
    columns: dict[str, str | None]
    """Each one's type."""
    rows: int = 0
    time_column: Column | None = None
    age: timedelta = timedelta()
    arrivals: list[float] = field(default_factory=list)
    """How many rows each recent `STEP` brought."""
    whole: bool = True
    """Whether the facts below are of all rows, or only of recent ones."""
    profiled_rows: int = 0
    nulls: dict[str, int] = field(default_factory=dict)
    distinct: dict[str, int] = field(default_factory=dict)
    least: dict[str, float | None] = field(default_factory=dict)
    values: dict[str, dict[str, int]] = field(default_factory=dict)
    trouble: Failure | None = None


def profile(target: Target) -> Steps[Profile]:
    found = Profile({c.name: None if c.has_no_type else c.native for c in target.table.columns})
    rows = target.all_rows
    try:
        yield from _time_column(target, found)
        if found.time_column:
            time, now = (yield from target.time_of(found.time_column.name)), target.context.now
            series = Series(now - RECENT + STEP, STEP, RECENT // STEP, STEP, time)
            question = Question(rows, {"rows": ROWS}, about_the_past=True)
            (answer,) = yield from ask(series.question(question))
            found.arrivals = [window[()]["rows"] for window in series.windows(question, answer)]
            says_so = re.search(_TIME_NAMES[0], found.time_column.name.lower())
            if len(answer) < (2 if says_so else _MIN_LOADS):
                found.time_column = None
            elif found.rows > LARGE_TABLE:
                found.whole, rows = (
                    False,
                    target.rows(time.period(time.interval(now - RECENT, now))),
                )
        yield from _columns(target, rows, found)
    except Failure as failure:
        found.trouble = failure
    return found


def _each(scan: Scan, aggregates: dict[Any, Aggregate]) -> Steps[dict[Any, Any]]:
    """The values that can be had. Only the count of rows must be among them."""
    count, *answers = yield [Question(scan, {"": a}) for a in (ROWS, *aggregates.values())]
    pairs = zip(aggregates, answers, strict=True)
    values = {name: answer[()][""] for name, answer in pairs if not isinstance(answer, Failure)}
    return values | {"rows": required(count)[()][""]}


def _time_column(target: Target, profile: Profile) -> Steps[None]:
    dialect, now = target.warehouse.dialect, target.context.now
    times = [TimeColumn(dialect, c) for c in target.table.columns if c.kind in TIMES]
    asked: dict[Any, Aggregate] = {}
    for time in times:
        past = time.condition(time.interval(None, now))
        asked["past", time] = count_if(past)
        asked["newest", time] = newest(time)._replace(condition=past)
    answers = yield from _each(target.all_rows, asked)
    profile.rows = answers["rows"]
    candidates = []
    for place, time in enumerate(times):
        column, position = time.value, answers.get(("newest", time))
        # Mostly null, or often in the future, as a due date is: not when rows arrive.
        if position is None or answers.get(("past", time), 0) < 0.9 * profile.rows:
            continue
        if (age := now - time.end(position, now)) < RECENT:
            named = [bool(re.search(words, column.name.lower())) for words in _TIME_NAMES]
            rank = column.kind is Kind.DATE, [*named, True].index(True), age, place
            candidates.append((rank, column, age))
    if candidates:
        _, profile.time_column, profile.age = min(candidates)


def _columns(target: Target, rows: Scan, profile: Profile) -> Steps[None]:
    columns, dialect = target.table.columns[:_MOST_COLUMNS], target.warehouse.dialect
    asked: dict[Any, Aggregate] = {}
    for column in columns:
        asked["nulls", column.name] = count_if(f"{column.sql} IS NULL")
        if column.kind in (Kind.TEXT, Kind.INTEGER) or _is_identifier(column):
            asked["distinct", column.name] = count_distinct([dialect.key(column)])
        if column.kind in NUMBERS:
            asked["least", column.name] = Aggregate(Function.MIN, ValueType.FLOAT, (column.sql,))
    answers = yield from _each(rows, asked)
    profile.profiled_rows = answers.pop("rows")
    for (fact, name), value in answers.items():
        getattr(profile, fact)[name] = value
    few = [
        column
        for column in columns
        if column.kind is Kind.TEXT and 0 < profile.distinct.get(column.name, 0) <= MOST_VALUES
    ]
    scans = (rows.grouped(GroupKey(dialect.text(c), True), limit=MOST_VALUES + 2) for c in few)
    counted = yield [Question(scan, {"rows": ROWS}) for scan in scans]
    for column, groups in zip(few, counted, strict=True):
        if not isinstance(groups, Failure):
            counts = {text: values["rows"] for (text,), values in groups.items()}
            profile.values[column.name] = {t: n for t, n in counts.items() if t is not None}


def _is_identifier(column: Column) -> bool:
    """A UUID, or a whole number on an engine that keeps those as decimals."""
    return column.native.lower() == "uuid" or bool(re.search(r", ?0\)", column.native))
