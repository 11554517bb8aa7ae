"""Finds the other tables that checks name, in the suite's warehouse or another."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from tablewatch.checks.engine.target import RunContext, TableSettings, Target
from tablewatch.checks.suites.selection import Selection
from tablewatch.config.fields import in_environment
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Owner
from tablewatch.model.log import UnitId
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.catalog import Names, Table, Version, by_name
from tablewatch.warehouses.connections import Connection

_Schema = tuple[Warehouse[Any], str | None, str]


@dataclass
class OtherTables:
    """A run's `TableFinder`. Each schema is looked up once, and only if a check names it."""

    unit: UnitId
    context: RunContext
    warehouse: Warehouse[Any]
    catalog: str | None
    selection: Selection
    connections: dict[str, Connection]
    resources: ExitStack
    versions: dict[str, Version]
    """Those of the suite's own tables, by their SQL names."""
    _warehouses: dict[str, Warehouse[Any]] = field(default_factory=dict)
    _schemas: dict[_Schema, Names[Table] | Failure] = field(default_factory=dict)
    _versions: dict[tuple[Warehouse[Any], str], Version] = field(default_factory=dict)

    def find(self, name: str, connection: str | None, catalog: str | None) -> Target:
        environment = self.context.environment
        name = in_environment(name, environment)
        warehouse, schema = self._warehouse(connection), name.partition(".")[0]
        catalog = catalog and in_environment(catalog, environment)
        if warehouse is self.warehouse:
            catalog = catalog or self.catalog
        is_own = connection is None and catalog == self.catalog
        table = self.selection.table(name) if is_own else None
        if not (table := table or self._tables((warehouse, catalog, schema)).get(name)):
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
            opened = connection.open(self.unit, self.warehouse.tags["run"])
            self._warehouses[name] = self.resources.enter_context(opened)
        return self._warehouses[name]

    def _tables(self, schema: _Schema) -> Names[Table]:
        if schema not in self._schemas:
            try:
                self._schemas[schema] = by_name(schema[0].describe(*schema[1:]))
            except Failure as failure:
                self._schemas[schema] = failure
        if isinstance(tables := self._schemas[schema], Failure):
            raise tables
        return tables
