"""Turns metrics into queries, one for each source, and their answers into measurements."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from tablewatch.checks.metrics import Grouping, Measurements, Metric
from tablewatch.model.errors import Failure
from tablewatch.model.units import Progress, no_progress
from tablewatch.warehouses import batching
from tablewatch.warehouses.base import Row, Warehouse
from tablewatch.warehouses.dialect import Dialect

Scan = batching.Query[tuple[str, Grouping], Metric]
Statement = Sequence[Scan]


def plan(metrics: Iterable[Metric], warehouse: Warehouse[Any]) -> Sequence[Statement]:
    return batching.pack(_scans(metrics), partial(render, dialect=warehouse.dialect), warehouse)


def render(statement: Statement, dialect: Dialect) -> str:
    """A row for each scan: its place in the statement, then its values, padded with nulls."""
    aggregates = [[m.aggregate for m in scan.items] or ["COUNT(*)"] for scan in statement]
    width = max(map(len, aggregates))
    selects = []
    for place, (scan, values) in enumerate(zip(statement, aggregates, strict=True)):
        source, grouping = scan.source
        keys = grouping.expressions
        padded = [*values, *["NULL"] * (width - len(values))]
        columns = [f"{place} AS place", *(f"{key} AS g{i}" for i, key in enumerate(keys))]
        columns += [f"{dialect.double(value)} AS m{i}" for i, value in enumerate(padded)]
        sql = "SELECT " + ",\n  ".join(columns) + f"\nFROM {source}"
        if keys:
            sql += f"\nGROUP BY {', '.join(str(i + 2) for i in range(len(keys)))}"
            sql += f"\nLIMIT {grouping.limit}" if grouping.limit else ""
        selects.append(sql)
    return "\nUNION ALL\n".join(selects)


def measure(
    metrics: Iterable[Metric],
    warehouse: Warehouse[Any],
    deadline: float | None = None,
    progress: Progress = no_progress,
) -> Measurements:
    """Every metric gets a value, or the failure that is its own."""
    by_warehouse: dict[Warehouse[Any] | None, list[Metric]] = {None: []}
    for metric in metrics:
        by_warehouse.setdefault(metric.warehouse, []).append(metric)
    measured = _measure(by_warehouse.pop(None), warehouse, deadline, progress)
    for other, wanted in by_warehouse.items():
        try:
            measured |= _measure(wanted, other or warehouse, deadline, progress)
        except Failure as failure:  # of another connection, so the suite's own checks stand
            measured |= dict.fromkeys(wanted, failure)
    return measured


def _scans(metrics: Iterable[Metric]) -> list[Scan]:
    by_source: dict[tuple[str, Grouping], list[Metric]] = {}
    for metric in dict.fromkeys(metrics):
        by_source.setdefault((metric.source, metric.grouping), []).append(metric)
    return [
        Scan(source, tuple(wanted), alone=bool(source[1].expressions) or wanted[0].foreign)
        for source, wanted in by_source.items()
    ]


def _measure(
    metrics: list[Metric], warehouse: Warehouse[Any], deadline: float | None, progress: Progress
) -> Measurements:
    measured: Measurements = {}
    to_sql = partial(render, dialect=warehouse.dialect)
    for scan, answer in batching.run(_scans(metrics), to_sql, warehouse, deadline, progress):
        if isinstance(answer, Failure):
            measured.update(dict.fromkeys(scan.items, answer))
        elif scan.source[1].expressions:
            measured.update(_groups(scan, answer))
        else:
            measured.update(zip(scan.items, answer[0], strict=False))
    return measured


def _groups(scan: Scan, rows: list[Row]) -> Iterator[tuple[Metric, Any]]:
    segment, keys, limit = grouping = scan.source[1]
    width = len(grouping.expressions)
    for place, metric in enumerate(scan.items, width):
        groups: Any = {}
        if not segment:
            groups = {tuple(row[:width]): row[place] for row in rows}
        elif not keys:
            groups = {row[0]: row[place] for row in rows}
        elif len(rows) == limit:
            groups = Failure(f"there are {limit:,} or more segments and windows")
        else:
            for row in rows:
                groups.setdefault(row[0], {})[tuple(row[1:width])] = row[place]
        yield metric, groups
