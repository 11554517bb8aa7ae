"""Answers many questions with few scans, and many scans with few statements."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tablewatch.checks.engine.scans import Aggregate, Answer, Groups, Question, Scan
from tablewatch.checks.engine.statements import Query, read_row, statement
from tablewatch.checks.engine.unions import side_by_side
from tablewatch.checks.time.column import Period, merged
from tablewatch.model.errors import Failure
from tablewatch.model.units import Progress, no_progress
from tablewatch.warehouses import batching
from tablewatch.warehouses.base import Warehouse

_Results = dict[Aggregate, dict[tuple[Any, ...], Any] | Failure]
"""Each aggregate's value for each group of a scan."""


class Planner(Struct):
    """A `Measure` that asks the warehouses."""

    warehouse: Warehouse[Any]
    """The suite's own. If its connection fails, the run does."""
    deadline: float | None = None
    progress: Progress = no_progress
    _has_asked: bool = False

    def __call__(self, questions: Sequence[Question]) -> list[Answer]:
        results = defaultdict[Scan, _Results](dict)
        distinct = list(dict.fromkeys(questions))
        for warehouse, queries in plan(distinct).items():
            for query, rows in self._run(warehouse, queries):
                _record(query, rows, results)
        self._has_asked = True
        answers = {question: _answer(question, results[question.scan]) for question in distinct}
        return [answers[question] for question in questions]

    def _run(
        self, warehouse: Warehouse[Any], queries: list[Query]
    ) -> Sequence[tuple[Query, list[Any] | Failure]]:
        render = partial(statement, dialect=warehouse.dialect)
        try:
            return batching.run(
                queries, render, warehouse, self.deadline, self.progress, self._has_asked
            )
        except Failure as failure:
            if warehouse is self.warehouse:
                raise
            return [(query, failure) for query in queries]


def plan(questions: Sequence[Question]) -> dict[Warehouse[Any], list[Query]]:
    """Equal questions are asked once, and those about the same rows share a scan."""
    asked = defaultdict[Scan, dict[Aggregate, None]](dict)
    for question in questions:
        asked[question.scan].update(dict.fromkeys(question.aggregates.values()))
    alone = {question.scan for question in questions if question.about_the_past}
    by_table = defaultdict[Scan, dict[Period | None, dict[Aggregate, None]]](dict)
    for scan, wanted in asked.items():
        by_table[replace(scan, period=None)][scan.period] = wanted
    queries = defaultdict[Warehouse[Any], list[Query]](list)
    for table, by_period in by_table.items():
        for periods in _sharing_a_scan(table, list(by_period)):
            # If the query fails, its first period is tried alone, so that should be the cheapest.
            scan = replace(table, period=min(periods, key=_reads_history))
            items = tuple((period, a) for period in periods for a in by_period[period])
            is_alone = table.source.foreign or scan in alone
            is_tiny = bool(table.source.columns) and not table.joins
            queries[table.source.warehouse].append(Query(scan, items, is_alone, is_tiny))
    return {warehouse: side_by_side(some) for warehouse, some in queries.items()}


def statements(warehouse: Warehouse[Any], queries: list[Query]) -> list[str]:
    """The SQL that the queries start as."""
    render = partial(statement, dialect=warehouse.dialect)
    return [sql for _, sql in batching.pack(queries, render, warehouse)]


def _sharing_a_scan(table: Scan, periods: list[Period | None]) -> Iterator[Sequence[Period | None]]:
    """Reads of the whole history share one scan, and reads of recent rows another.

    Joining those two would read the recent rows' columns for all of history. That is worth it only
    for a small table, on an engine that reads whole rows anyway.
    """
    if table.keys or len(periods) == 1:
        yield from ([period] for period in periods)
        return
    whole = [period for period in periods if _reads_history(period)]
    if whole and table.source.small and table.source.warehouse.dialect.reads_whole_rows:
        yield periods
        return
    recent = [period for period in periods if period and not _reads_history(period)]
    if whole:  # rows dated in the future are few, and cost a scan of history nothing more
        future = [period for period in recent if period.intervals[0].through is None]
        recent = [period for period in recent if period not in future]
        yield [*whole, *future]
    overlapping: list[list[Period]] = []
    for period in sorted(recent, key=lambda period: period.intervals[0].after or 0):
        group = next((group for group in overlapping if _touches(period, group)), None)
        group.append(period) if group else overlapping.append([period])
    yield from overlapping


def _reads_history(period: Period | None) -> bool:
    return period is None or not period.intervals or period.intervals[0].after is None


def _touches(period: Period, group: list[Period]) -> bool:
    theirs = merged(interval for other in group for interval in other.intervals)
    apart = len(theirs) + len(period.intervals)
    return period.time == group[0].time and len(merged([*theirs, *period.intervals])) < apart


def _record(query: Query, rows: list[Any] | Failure, results: dict[Scan, _Results]) -> None:
    read = [] if isinstance(rows, Failure) else [read_row(query, row) for row in rows]
    if not (read or query.source.keys):  # a union has no group for a table with no such rows
        read = [((), [aggregate.of_no_rows for _, aggregate in query.items])]
    of_scan: _Results = {}
    for place, (period, aggregate) in enumerate(query.items):
        if not place or period is not query.items[place - 1][0]:
            of_scan = results[replace(query.source, period=period)]
        by_group = {keys: values[place] for keys, values in read}
        of_scan[aggregate] = rows if isinstance(rows, Failure) else by_group


def _answer(question: Question, results: _Results) -> Answer:
    groups: Groups = {}
    for name, aggregate in question.aggregates.items():
        if isinstance(by_group := results[aggregate], Failure):
            return by_group
        for keys, value in by_group.items():
            if keys not in groups:
                # Aggregates that had to be asked one by one may have met different groups.
                groups[keys] = question.of_no_rows if keys else {}
            groups[keys][name] = value
    return groups
