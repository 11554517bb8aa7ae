"""Which suites and watches cover each table that a connection can see. It reads no rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from msgspec import Struct

from tablewatch.checks.suites.selection import Selection
from tablewatch.checks.suites.suite import Suite
from tablewatch.model.errors import Failure
from tablewatch.model.log import UnitId
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.catalog import Table, by_name
from tablewatch.warehouses.connections import Connection
from tablewatch.watches.watch import Watch
from tablewatch.watches.watch_file import table_name


class Covered(Struct):
    connection: str
    catalog: str | None
    table: str
    monitored: bool
    suites: dict[str, list[str]]
    """The kinds of check that each runs on it."""
    watches: list[str]


def coverage(
    connection: Connection,
    units: Sequence[Suite | Watch],
    catalog: str | None,
) -> list[Covered]:
    """`units` use this connection. Without `catalog`, it lists the catalogs that they name."""
    suites, watches = (
        defaultdict[str, dict[str, list[str]]](dict),
        defaultdict[str, list[str]](list),
    )
    with connection.open(UnitId("checks", "coverage"), "coverage") as warehouse:

        def known_as(name: str | None) -> str | None:
            return name if warehouse.has_catalogs else None

        tables_in = cache(lambda name: warehouse.describe(name, None))
        names_in = cache(lambda name: by_name(tables_in(name)))
        listed = (
            {known_as(catalog)} if catalog or not units else {known_as(u.catalog) for u in units}
        )
        for unit in units:
            home = known_as(unit.catalog)
            if home and catalog and home.lower() != catalog.lower():
                continue
            if isinstance(unit, Suite):
                for table, kinds in _checked(unit, tables_in(home), warehouse):
                    suites[table.sql][unit.id.name] = kinds
            else:
                name = table_name(unit.table_name)
                with suppress(Failure):  # a name that fits two tables watches neither
                    if watched := names_in(home).get(f"{name.schema}.{name.name}"):
                        watches[watched.sql].append(unit.id.name)
        # The default catalog may be one that is also named, and then goes by that name.
        found = {t.sql: (name, t) for name in sorted(listed, key=bool) for t in tables_in(name)}
        return [
            Covered(
                connection.name,
                name,
                f"{table.schema}.{table.name}",
                bool(suites[sql] or watches[sql]),
                suites[sql],
                watches[sql],
            )
            for sql, (name, table) in found.items()
            if not warehouse.is_internal(table.name)
        ]


def _checked(
    suite: Suite, tables: list[Table], warehouse: Warehouse[Any]
) -> Iterator[tuple[Table, list[str]]]:
    for selected in Selection(suite.rules, {"*": tables}, {}, warehouse.is_internal):
        checks = selected.checks(selected.settings(suite.rules.defaults, suite.owner))
        if checks and isinstance(selected.table, Table):
            yield selected.table, sorted({check.check_type for check in checks})
