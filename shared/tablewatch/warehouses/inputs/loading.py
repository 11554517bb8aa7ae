"""Makes a table of some files or of a data frame, with DuckDB's own readers.

Parquet and frames are read where they are. Text is slow to parse, so it is copied in once.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection as Connection

from tablewatch.model.errors import Failure
from tablewatch.warehouses.inputs.files import Files, Format
from tablewatch.warehouses.inputs.parquet import ParquetShortcuts, shortcuts_for
from tablewatch.warehouses.inputs.sql import SQL, first_row, reader_call
from tablewatch.warehouses.inputs.text import copy_csv, copy_json

COPIES = "tablewatch_copies"
"""The schema that holds what was copied in. Users' tables are views of it."""


@dataclass(frozen=True)
class Loaded:
    rows: int
    types_are_inferred: bool = False
    shortcuts: ParquetShortcuts | None = None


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
    if not any(Path(path).stat().st_size for path in paths if Path(path).exists()):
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
        copy = SQL.path(COPIES, table)
        if files.format is Format.JSON:
            query = copy_json(database, copy, paths, options)
        else:
            query = copy_csv(database, copy, paths, {**options, **csv_options})
        database.execute(f"CREATE VIEW {table} AS {query}")
        return Loaded(_count(database, table), types_are_inferred=True)
    except duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        raise _unreadable(files, error) from None


def load_frame(database: Connection, schema: str, name: str, frame: Any) -> Loaded:
    """Frames are told apart by their module, so that none of their libraries is imported."""
    table, library = SQL.path(schema, name), _library_of(frame)
    try:
        if library == "pandas":
            # DuckDB ignores the index, which is often the key.
            in_index = [n for n in frame.index.names if n is not None and n not in frame.columns]
            relation = database.from_df(frame.reset_index(in_index) if in_index else frame)
        else:
            relation = database.from_arrow(_Stream(frame) if library != "pyarrow" else frame)
        view = f"frame_{table.encode().hex()}"
        database.execute(f"USE {COPIES}")
        relation.create_view(view)
        # Anything but a table in memory may give its rows only once, or only slowly.
        kind = "VIEW" if hasattr(frame, "nbytes") or library in ("pandas", "polars") else "TABLE"
        database.execute(f"CREATE {kind} {table} AS FROM {SQL.path(COPIES, view)}")
        return Loaded(_count(database, table))
    except duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        raise Failure(f"the frame `{name}` cannot be read", str(error)) from None
    finally:
        database.execute("USE main")


def is_frame(value: object) -> bool:
    is_table = hasattr(value, "__arrow_c_stream__") or _library_of(value) == "pandas"
    return is_table and not type(value).__name__.endswith(("Series", "Array"))


class _Stream:
    """Shows DuckDB only the Arrow interface, or it would want pyarrow to convert a Polars frame."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__(requested_schema)


def _library_of(frame: object) -> str | None:
    modules = (kind.__module__.partition(".")[0] for kind in type(frame).__mro__)
    return next((name for name in modules if name in ("pandas", "polars", "pyarrow")), None)


def _unreadable(files: Files, error: duckdb.Error) -> Failure:
    cause, detail = f"`{files.given}` cannot be read as {files.format}", str(error)
    if "Error when sniffing" in detail:
        cause += "; its quotes do not pair up, or it mixes two kinds of line ending"
    # The rest suggests ignoring errors, and lists every option.
    return Failure(cause, re.split(r"\n\n|\nPossible|\nThe search space|Try `", detail)[0])


def _count(database: Connection, table: str) -> int:
    return int(first_row(database, f"SELECT COUNT(*) FROM {table}")[0])
