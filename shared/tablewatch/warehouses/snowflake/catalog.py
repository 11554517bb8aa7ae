"""Snowflake's catalog from SHOW commands, which need no running warehouse as a query would."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec

from tablewatch.model.errors import TransientError
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.catalog import Table, Version, Wanted
from tablewatch.warehouses.errors import Cancelled, QueryFailed
from tablewatch.warehouses.parallel import each

MAX_ROWS = 10_000
"""The most that a SHOW command gives. Beyond that, its answer is cut or refused."""
_FEW_TABLES = 20

_WHY_UNKNOWN = {
    "is_external": "it is an external table, whose files are written elsewhere",
    "is_iceberg": "it is an Iceberg table, whose files may be written elsewhere",
    "is_hybrid": "it is a hybrid table, for which Snowflake documents no sign of change",
    "is_event": "it is an event table, for which Snowflake documents no sign of change",
}

Show = Callable[[str], list[dict[str, Any]]]
"""Runs `SHOW <what>`, and gives each row by its columns' names."""
_Name = tuple[str, str]
_Columns = list[tuple[str, str]]


class Listed(NamedTuple):
    kind: str
    """TABLE or VIEW."""
    stamp: str
    """It changes when the object is replaced, and with nearly any change to its rows."""
    version: Version


def list_objects(
    show: Show, scope: str, literal: Callable[[str], str]
) -> dict[_Name, Listed] | None:
    """The tables and views `IN <scope>`. None for a database with too many to list at once."""
    found: dict[_Name, Listed] = {}
    for command, read in (("TABLES", _table), ("TERSE VIEWS", _view)):
        after = ""
        while True:
            rows = show(f"{command} IN {scope} LIMIT {MAX_ROWS}{after}")
            found |= {(row["schema_name"], row["name"]): read(row) for row in rows}
            if len(rows) < MAX_ROWS:
                break
            if scope.startswith("DATABASE"):  # paging goes by name, so it needs a single schema
                return None
            after = f" FROM {literal(rows[-1]['name'])}"
    return found


class ColumnReader:
    """Asks about a database, then about its schemas, and then about the tables still missing."""

    def __init__(self, warehouse: Warehouse[Any], show: Show, database: str) -> None:
        self._warehouse = warehouse
        self._show = show
        self._database = database
        self._columns: dict[_Name, _Columns] = {}

    def tables(self, objects: dict[_Name, Listed], wanted: Wanted) -> list[Table]:
        objects = {name: listed for name, listed in objects.items() if wanted.table(*name)}

        def missing() -> list[_Name]:
            return [name for name in objects if name not in self._columns]

        if len({schema for schema, _ in objects}) > 1:
            self._read([f"DATABASE {self._database}"])
        if len(objects) > 1:
            self._read(
                f"SCHEMA {self._path(schema)}" for schema in sorted({s for s, _ in missing()})
            )
        self._read_each({name: objects[name] for name in missing()})
        dialect, column = self._warehouse.dialect, cache(self._warehouse.dialect.column)
        return [
            Table(
                *name,
                sql=self._path(*name),
                columns=tuple(column(*pair) for pair in self._columns[name]),
                version=listed.version,
                descend=dialect.field,
            )
            for name, listed in sorted(objects.items())
            if name in self._columns
        ]

    def _read_each(self, objects: dict[_Name, Listed]) -> None:
        """A statement for each of many tables, in every run, would be slow and would be billed.

        So their columns are remembered until the table changes, or the day ends.
        """
        known, time = self._warehouse.known_columns, self._warehouse.run_time
        stamps = {}
        if time and len(objects) > _FEW_TABLES:
            stamps = {name: f"{time:%F} {listed.stamp}\n" for name, listed in objects.items()}
        for name, stamp in stamps.items():
            if (text := known.earlier.get(self._path(*name), "")).startswith(stamp):
                self._columns[name] = msgspec.json.decode(text[len(stamp) :], type=_Columns)
        unknown = (name for name in objects if name not in self._columns)
        self._read(f"{objects[name].kind} {self._path(*name)}" for name in unknown)
        for name in stamps.keys() & self._columns.keys():
            text = msgspec.json.encode(self._columns[name]).decode()
            known.latest[self._path(*name)] = stamps[name] + text

    def _read(self, scopes: Iterable[str]) -> None:
        for answer in each(self._warehouse, self._columns_in, scopes):
            if isinstance(answer, TransientError | Cancelled):
                raise answer
            # Any other failure is of an answer that is too long, or of an object that is gone.
            if not isinstance(answer, QueryFailed):
                self._columns |= answer

    def _columns_in(self, scope: str) -> dict[_Name, _Columns]:
        """Of the tables whose columns are all in the answer."""
        rows = self._show(f"COLUMNS IN {scope}")
        runs = [
            (name, [(row["column_name"], _type_name(row["data_type"])) for row in some])
            for name, some in groupby(rows, itemgetter("schema_name", "table_name"))
        ]
        columns: dict[_Name, _Columns] = {}
        for name, some in runs:
            columns.setdefault(name, []).extend(some)
        if len(rows) < MAX_ROWS:
            return columns
        # If the tables came one after another, only the last can have been cut.
        return dict(runs[:-1]) if len(runs) == len(columns) else {}

    def _path(self, *names: str) -> str:
        return f"{self._database}.{self._warehouse.dialect.path(*names)}"


def _table(row: dict[str, Any]) -> Listed:
    rows = None if row["rows"] is None else int(row["rows"])
    stamp = f"{row['created_on']:%y%m%d%H%M%S%f} {rows} {row['bytes']}"
    why = next((why for flag, why in _WHY_UNKNOWN.items() if row.get(flag) == "Y"), None)
    if why:
        return Listed("TABLE", stamp, Version(why_unknown=why, rows=rows))
    return Listed("TABLE", stamp, Version(stamp, rows=rows, rows_are_exact=rows is not None))


def _view(row: dict[str, Any]) -> Listed:
    return Listed("VIEW", str(row["created_on"]), Version(why_unknown="it is a view"))


@cache
def _type_name(described: str) -> str:
    """As INFORMATION_SCHEMA spells it, which is what schema checks and snapshots have stored."""
    kind = msgspec.json.decode(described)
    if kind["type"] == "FIXED":
        return f"NUMBER({kind['precision']},{kind['scale']})"
    return "FLOAT" if kind["type"] == "REAL" else str(kind["type"])
