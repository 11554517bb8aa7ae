"""The warehouse whose tables are files and frames."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

from tablewatch.credentials import Secrets
from tablewatch.model.errors import Failure
from tablewatch.model.log import UnitId
from tablewatch.model.words import some
from tablewatch.warehouses.base import Row, Warehouse
from tablewatch.warehouses.catalog import EVERYTHING, NO_TYPE, Column, Kind, Table, Version, Wanted
from tablewatch.warehouses.connections import Connection
from tablewatch.warehouses.duckdb.engine import DuckDB, DuckDBOptions
from tablewatch.warehouses.duckdb.file import File
from tablewatch.warehouses.inputs.database import InputDatabase, Name
from tablewatch.warehouses.inputs.files import Format
from tablewatch.warehouses.inputs.loading import AS_WRITTEN, COPIES, Loaded

_COLUMNS_NAMED = 12
_WHY_TEXT = {
    Format.CSV: "a file's column is text unless all its values are numbers such as 1234.5, or ISO"
    " dates or times. CSV options such as `nullstr`, `decimal_separator` and `dateformat` allow"
    " other forms",
    Format.JSON: "a key is text unless all its values are numbers without quotes or, outside a"
    " nested object, ISO dates or times. An `expression` can cast it",
}
_WHY_NO_COLUMN = "if a CSV's first line is not its header, set the option `skip` or `names`"


class InputTables(DuckDB):
    can_write = False
    database: InputDatabase

    def describe(
        self, catalog: str | None, schema: str | None, wanted: Wanted = EVERYTHING
    ) -> list[Table]:
        described = super().describe(catalog, schema, wanted)
        tables = {(t.schema.lower(), t.name.lower()): t for t in described if t.schema != COPIES}
        for name, loaded in self.database.loaded.items():
            if schema and schema.lower() != name[0].lower():
                continue
            key, sql = (name[0].lower(), name[1].lower()), self.dialect.path(*name)
            if isinstance(loaded, Failure):
                tables[key] = Table(*name, sql, (), unreadable=loaded)
            else:
                table = replace(tables[key], sql=sql)
                tables[key] = self._with_facts(table, name, loaded)
        return list(tables.values())

    def write(self, sql: str) -> list[Row]:
        raise Failure("files and frames are never written to")

    def cancel(self) -> None:
        super().cancel()
        self.database.stop_filling()

    def _with_facts(self, table: Table, name: Name, loaded: Loaded) -> Table:
        token = self.database.tokens.get(name)
        version = Version(token, "it is a data frame", token, loaded.rows, rows_are_exact=True)
        table = replace(table, version=version, shortcuts=loaded.shortcuts, is_input=True)
        if not loaded.types_are_inferred:
            return table
        table = replace(table, columns=tuple(c for c in table.columns if c.name != AS_WRITTEN))
        return replace(
            table,
            types_are_inferred=True,
            explain=partial(self._explain, table, self.database.sources[name].format),
            as_written=partial(self._as_written, name, loaded),
        )

    def _as_written(self, name: Name, loaded: Loaded, column: Column) -> Column:
        if column.name not in loaded.converted:
            return column
        if name not in self.database.as_written:
            self.query(loaded.add_as_written)
            self.database.as_written.add(name)
        return Column(column.name, Kind.TEXT, "VARCHAR", f"{AS_WRITTEN}.{column.sql}")

    def _explain(self, table: Table, file_format: Format, failure: Failure) -> Failure:
        """Adds how the file was read, which is the most common reason for an error on one."""
        cause, detail = failure.cause, failure.detail
        if "VARCHAR" in cause + detail:
            named = (c for c in table.columns if c.kind is Kind.TEXT and f"`{c.name}`" in cause)
            if column := next(named, None):
                with suppress(Failure):
                    detail = f"it holds `{self._least_typed_value(table, column)}`"
            return Failure(f"{cause}; {_WHY_TEXT[file_format]}", detail)
        if f" is {NO_TYPE}, " in cause:
            return Failure(f"{cause.partition(f' is {NO_TYPE}, ')[0]} has no values", detail)
        if cause.startswith("column `") and cause.endswith("does not exist"):
            # With a title above the header, or no header, these names are values from the file.
            names = some([f"`{column.name[:40]}`" for column in table.columns], _COLUMNS_NAMED)
            cause += f"; {_WHY_NO_COLUMN}" * (file_format is Format.CSV)
            return Failure(cause, f"the file's columns are {names}")
        return failure

    def _least_typed_value(self, table: Table, column: Column) -> str:
        """One that is neither a number nor a time, if there is any."""
        is_typed = " OR ".join(
            f"TRY_CAST({column.sql} AS {native}) IS NOT NULL" for native in ("DOUBLE", "TIMESTAMP")
        )
        values = f"SELECT {column.sql} FROM {table.sql} ORDER BY {column.sql} IS NULL, {is_typed}"
        return str(self.query(f"{values} LIMIT 1")[0][0])[:80]

    def _shared_file(self) -> File:
        return self.database

    def _file_version(self) -> str | None:
        return None


@dataclass(frozen=True)
class InputConnection(Connection):
    database: InputDatabase

    def open(self, unit: UnitId, run_id: str, time: datetime | None = None) -> Warehouse[Any]:
        warehouse = super().open(unit, run_id, time)
        assert isinstance(warehouse, InputTables)
        warehouse.database = self.database
        return warehouse


def connection_to(database: InputDatabase, secrets: Secrets) -> Connection:
    return InputConnection(
        "files", InputTables, DuckDBOptions(path="its tables"), secrets, database
    )
