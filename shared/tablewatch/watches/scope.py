"""What a watch reads on today's table. A snapshot keeps its own, which is how edits are seen."""

from typing import Any

from msgspec import Struct

from tablewatch.config.fields import listed
from tablewatch.model.errors import Failure, nearest
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.catalog import Column, Kind, Table, Wanted, by_name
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

    With `filtering` it stands for all rows with its key and filter columns, and ends in a count.
    """

    table: str
    filtering: bool
    fields: list[Field]
    key_size: int
    filters: list[Filter]
    where: str | None = None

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
            return scope.table.lower(), sorted(map(str.lower, scope.key))

        return identity(self) == identity(earlier)


class Subject(Struct, frozen=True):
    """A watch's settings, with their names found in the catalog."""

    table: Table
    scope: Scope
    columns: list[Column]
    labels: list[str]
    """Each column's name as the watch spells it."""
    compared: list[int]
    reported: list[int]


def find_table(warehouse: Warehouse[Any], name: TableName) -> Table:
    tables = warehouse.describe(name.catalog, name.schema, Wanted([(name.schema, name.name)]))
    if table := by_name(tables).get(f"{name.schema}.{name.name}"):
        if table.unreadable:
            raise table.unreadable
        return table
    # On some engines each table takes a request, so only those that start alike are looked at.
    alike = warehouse.describe(
        name.catalog, name.schema, Wanted([(name.schema, f"{name.name[0]}*")])
    )
    hint = nearest(name.name, (table.name for table in alike))
    raise Failure(f"table `{name}` does not exist, or may not be read{hint}")


def subject_of(file: WatchFile, name: TableName, table: Table, where: str | None = None) -> Subject:
    """`where` is the watch's SQL condition, once it has been vetted."""
    labels: dict[Column, str] = {}

    def positions(names: list[str]) -> list[int]:
        for label in names:
            labels.setdefault(table.column(label), label)
        order = {column: position for position, column in enumerate(labels)}
        return list(dict.fromkeys(order[table.column(label)] for label in names))

    key, shown = positions(listed(file.key)), listed(file.show)
    compared = listed(file.key if file.filtering else file.columns)
    if file.columns is None and not file.filtering:
        left_out = {*labels, *map(table.column, shown)}
        compared = [column.name for column in table.columns if column not in left_out]
    reported = positions(compared + shown)
    filters = []
    for column, contains, values in file.column_filters():
        positions([column])
        filters.append(Filter(table.column(column).name, contains, tuple(dict.fromkeys(values))))
    scope = Scope(
        table=str(name),
        filtering=file.filtering,
        fields=[Field(column.name, column.kind, column.native) for column in labels],
        key_size=len(key),
        filters=filters,
        where=where,
    )
    return Subject(table, scope, list(labels), list(labels.values()), positions(compared), reported)
