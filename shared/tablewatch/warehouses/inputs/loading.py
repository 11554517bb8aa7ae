"""Makes a table of some files or of a data frame, with DuckDB's own readers.

Parquet and frames are read where they are. Text is slow to parse, so it is copied in once.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection as Connection

from tablewatch.model.errors import Failure
from tablewatch.warehouses.inputs.files import Files, Format
from tablewatch.warehouses.inputs.frames import relation_of
from tablewatch.warehouses.inputs.parquet import ParquetShortcuts, shortcuts_for
from tablewatch.warehouses.inputs.sql import SQL, first_row, reader_call
from tablewatch.warehouses.inputs.text import Copy, copy_csv, copy_json

COPIES = "tablewatch_copies"
"""The schema that holds what was copied in. Users' tables are views of it."""
AS_WRITTEN = "tablewatch_as_written"
"""A struct that `Loaded.add_as_written` adds to a table, with a text for each converted column."""


@dataclass(frozen=True)
class Loaded:
    rows: int
    types_are_inferred: bool = False
    shortcuts: ParquetShortcuts | None = None
    converted: Collection[str] = ()
    """The columns whose values may no longer be spelt as they are in the file."""
    add_as_written: str = ""
    """SQL that reads the files again, so it is run only for a rule that needs their text."""


def load_files(
    database: Connection,
    table: str,
    files: Files,
    paths: list[str],
    csv_options: Mapping[str, object],
) -> Loaded:
    """`table` is the SQL name to give them. Raises `Failure`."""
    if not paths:
        raise Failure(files.absence)
    with_content = [path for path in paths if Path(path).exists() and Path(path).stat().st_size]
    if not with_content:
        raise Failure(f"`{files.given}` is empty")
    # A single file is read as it is, even if it lies in a folder such as day=2026-01-15.
    options: dict[str, object] = {"hive_partitioning": False} if files.is_one_file else {}
    try:
        if files.format is Format.PARQUET:
            # Most writers leave NaN out of a block's least and greatest value.
            options |= {"union_by_name": len(paths) > 1, "can_have_nan": True}
            database.execute(
                f"CREATE VIEW {table} AS FROM {reader_call('read_parquet', paths, options)}"
            )
            rows = _count(database, table)
            return Loaded(rows, shortcuts=shortcuts_for(database, table, paths, rows))
        name = SQL.path(COPIES, table)
        if files.format is Format.JSON:
            copy = copy_json(database, name, with_content, options)
        else:
            copy = copy_csv(database, name, with_content, {**options, **csv_options})
        database.execute(
            f"CREATE VIEW {table} AS SELECT {copy.columns} FROM {name} WHERE {copy.condition}"
        )
        return Loaded(
            _count(database, table),
            types_are_inferred=True,
            converted=copy.converted,
            add_as_written=_adding_as_written(table, copy),
        )
    except duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        raise _unreadable(files, error) from None


def _adding_as_written(table: str, copy: Copy) -> str:
    typed, texts = SQL.path(COPIES, table), SQL.path(COPIES, f"{table} as written")
    fields = ", ".join(f"{name} := {name}::VARCHAR" for name in map(SQL.quote, copy.converted))
    return f"""
        DROP TABLE IF EXISTS temp.reject_errors; DROP TABLE IF EXISTS temp.reject_scans;
        CREATE OR REPLACE TABLE {texts} AS
        SELECT struct_pack({fields}) AS {AS_WRITTEN} FROM {copy.as_text};
        CREATE OR REPLACE VIEW {table} AS
        SELECT {copy.columns}, {AS_WRITTEN} FROM {typed} POSITIONAL JOIN {texts}
        WHERE {copy.condition}
    """


def load_frame(database: Connection, schema: str, name: str, frame: Any) -> Loaded:
    table, view = SQL.path(schema, name), f"frame_{SQL.path(schema, name).encode().hex()}"
    try:
        relation, must_be_copied = relation_of(database, frame)
        database.execute(f"USE {COPIES}")
        relation.create_view(view)
        kind = "TABLE" if must_be_copied else "VIEW"
        database.execute(f"CREATE {kind} {table} AS FROM {SQL.path(COPIES, view)}")
        return Loaded(_count(database, table))
    except duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        raise Failure(f"the frame `{name}` cannot be read", str(error)) from None
    finally:
        database.execute("USE main; RESET GLOBAL pandas_analyze_sample")


def _unreadable(files: Files, error: duckdb.Error) -> Failure:
    cause, detail = f"`{files.given}` cannot be read as {files.format}", str(error)
    if "Error when sniffing" in detail:
        cause += "; its quotes do not pair up, or it mixes two kinds of line ending"
    if "schema mismatch in glob" in detail and files.format is Format.CSV:
        cause += "; to read files that differ in their columns, set the option `union_by_name`"
    # The rest suggests ignoring errors, and lists every option.
    return Failure(cause, re.split(r"\n\n|\nPossible|\nThe search space|Try `|\nIf you", detail)[0])


def _count(database: Connection, table: str) -> int:
    return int(first_row(database, f"SELECT COUNT(*) FROM {table}")[0])
