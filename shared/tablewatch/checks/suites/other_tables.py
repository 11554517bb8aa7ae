"""Finds the other tables that checks name, in the suite's warehouse or another."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from msgspec import Struct, field

from tablewatch.checks.engine.target import RunContext, TableSettings, Target
from tablewatch.checks.suites.selection import Selection
from tablewatch.config.fields import in_environment
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Owner
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.catalog import Names, Table, Version, Wanted, by_name
from tablewatch.warehouses.connections import Connection

_Schema = tuple[Warehouse[Any], str | None, str]

_FEW_TABLES = 4


class OtherTables(Struct):
    """A run's `TableFinder`. A schema is looked up only if a check names it."""

    context: RunContext
    warehouse: Warehouse[Any]
    catalog: str | None
    selection: Selection
    connections: dict[str, Connection]
    connect: Callable[[Connection], Warehouse[Any]]
    versions: dict[str, Version]
    """Those of the suite's own tables, by their SQL names."""
    _warehouses: dict[str, Warehouse[Any]] = {}
    _found: dict[tuple[_Schema, str], Names[Table] | Failure] = {}
    _look_ups: Counter[_Schema] = field(default_factory=Counter)
    _versions: dict[tuple[Warehouse[Any], str], Version] = {}

    def find(self, name: str, connection: str | None, catalog: str | None) -> Target:
        environment = self.context.environment
        name = in_environment(name, environment)
        warehouse, (schema, _, plain) = self._warehouse(connection), name.partition(".")
        catalog = catalog and in_environment(catalog, environment)
        if warehouse is self.warehouse:
            catalog = catalog or self.catalog
        is_own = connection is None and catalog == self.catalog
        table = self.selection.table(name) if is_own else None
        if not (table := table or self._tables((warehouse, catalog, schema), plain).get(name)):
            raise Failure(f"table `{name}` does not exist")
        if table.unreadable:
            raise table.unreadable
        settings = TableSettings(f"{schema}_processed_timestamp", Owner())
        if is_own:
            settings = self.selection.settings_of(table)
        return Target(table, settings, warehouse, self.context, self._version(warehouse, table))

    def _version(self, warehouse: Warehouse[Any], table: Table) -> Version:
        if warehouse is self.warehouse and table.sql in self.versions:
            return self.versions[table.sql]
        if (warehouse, table.sql) not in self._versions:
            self._versions[warehouse, table.sql] = warehouse.versions([table])[table.sql]
        return self._versions[warehouse, table.sql]

    def _warehouse(self, name: str | None) -> Warehouse[Any]:
        if name is None or (connection := self.connections[name]).name == self.warehouse.name:
            return self.warehouse
        if name not in self._warehouses:
            self._warehouses[name] = self.connect(connection)
        return self._warehouses[name]

    def _tables(self, schema: _Schema, name: str) -> Names[Table]:
        """The first few tables of a schema are looked up one by one, and then all at once."""
        if (schema, name) not in self._found:
            self._look_ups[schema] += 1
            name = name if self._look_ups[schema] <= _FEW_TABLES else "*"
        if (schema, name) not in self._found:
            self._found[schema, name] = self._look_up(schema, name)
        if isinstance(tables := self._found[schema, name], Failure):
            raise tables
        return tables

    def _look_up(self, schema: _Schema, name: str) -> Names[Table] | Failure:
        warehouse, catalog, schema_name = schema
        try:
            tables = warehouse.describe(catalog, schema_name, Wanted([(schema_name, name)]))
            for sql, version in warehouse.versions(tables).items():
                self._versions.setdefault((warehouse, sql), version)
        except Failure as failure:
            return failure
        return by_name(tables)
