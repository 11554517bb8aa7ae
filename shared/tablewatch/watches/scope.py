"""What a watch reads on today's table. A snapshot keeps its own, which is how edits are seen."""

from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from tablewatch.model.errors import Failure, nearest
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.catalog import Column, Kind, Table, by_name
from tablewatch.watches.values import Cell
from tablewatch.watches.watch_file import TableName, WatchFile


class Field(Struct, frozen=True, array_like=True):
    name: str
    kind: Kind
    native: str


class Filter(Struct, frozen=True, array_like=True):
    column: str
    contains: bool
    values: tuple[Cell, ...]


class Scope(Struct, kw_only=True):
    """A row has one text for each field, the key's first.

    In filters mode it stands for all rows with its key and filter columns, and ends in their count.
    """

    table: str
    filtering: bool
    fields: list[Field]
    key_size: int
    filters: list[Filter]

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def key(self) -> list[str]:
        return self.names[: self.key_size]

    @property
    def identifying(self) -> list[str]:
        """The columns whose values hold for all the rows that a stored row stands for."""
        return list(dict.fromkeys([*self.key, *(each.column for each in self.filters)]))

    def continues(self, earlier: "Scope") -> bool:
        """Whether a key means what it meant, so that rows can be paired."""

        def identity(scope: Scope) -> object:
            return scope.table.lower(), scope.filtering, sorted(map(str.lower, scope.key))

        return identity(self) == identity(earlier)


@dataclass(frozen=True)
class Subject:
    """A watch's settings, with their names found in the catalog."""

    table: Table
    scope: Scope
    columns: list[Column]
    labels: list[str]
    """Each column's name as the watch spells it."""
    conditions: list[int]
    reported: list[int]


def find_table(warehouse: Warehouse[Any], name: TableName) -> Table:
    tables = warehouse.describe(name.catalog, name.schema)
    if table := by_name(tables).get(f"{name.schema}.{name.name}"):
        if table.unreadable:
            raise table.unreadable
        return table
    hint = nearest(name.name, (table.name for table in tables))
    raise Failure(f"table `{name}` does not exist, or may not be read{hint}")


def subject_of(file: WatchFile, name: TableName, table: Table) -> Subject:
    labels: dict[Column, str] = {}

    def positions(names: list[str]) -> list[int]:
        for label in names:
            labels.setdefault(table.column(label), label)
        order = {column: position for position, column in enumerate(labels)}
        return list(dict.fromkeys(order[table.column(label)] for label in names))

    controls = [control.control_name for control in file.controls]
    key = positions(file.conditions if file.filtering else controls)
    conditions = positions(file.conditions)
    reported = positions(file.conditions + file.other_reported_conditions)
    positions(controls)
    filters = [
        Filter(
            table.column(control.control_name).name,
            control.control_link == "contains",
            tuple(dict.fromkeys(control.control_values)),
        )
        for control in file.controls
        if control.control_values is not None
    ]
    scope = Scope(
        table=str(name),
        filtering=file.filtering,
        fields=[Field(column.name, column.kind, column.native) for column in labels],
        key_size=len(key),
        filters=filters,
    )
    return Subject(table, scope, list(labels), list(labels.values()), conditions, reported)
