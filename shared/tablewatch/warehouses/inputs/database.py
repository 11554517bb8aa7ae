"""The database in memory that holds a command's files and frames."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from os import PathLike, fspath
from pathlib import Path
from tempfile import gettempdir
from typing import Any
from uuid import uuid4
from zlib import crc32

import duckdb
from duckdb import DuckDBPyConnection as Connection

from tablewatch.model.errors import BadInput, Failure
from tablewatch.warehouses.duckdb.file import File
from tablewatch.warehouses.duckdb.opening import file_version, give_up_lock
from tablewatch.warehouses.duckdb.signals import heeding_signals
from tablewatch.warehouses.inputs.files import Files
from tablewatch.warehouses.inputs.frames import is_frame
from tablewatch.warehouses.inputs.loading import COPIES, Loaded, load_files, load_frame
from tablewatch.warehouses.inputs.sql import SQL

Name = tuple[str, str]
"""A schema and a table."""


class InputDatabase(File):
    """It is filled when first used, and again whenever one of its files has changed.

    It stays filled for as long as it is `in_use`, so that suites and watches share one reading.
    """

    poll_seconds = 0.2  # a glob may match thousands of files

    def __init__(
        self,
        inputs: Iterable[tuple[str | None, object]],
        csv_options: Mapping[str, object],
        beside: Path | None,
    ) -> None:
        """Each input is a path or a frame, with any name that it was given.

        `beside` is a DuckDB file whose tables are there too, unless an input has their name.
        """
        super().__init__(":memory:")
        self.sources: dict[Name, Any] = {}
        self.loaded: dict[Name, Loaded | Failure] = {}
        self.tokens: dict[Name, str] = {}
        """For each table of files: differs when they do."""
        self.as_written: set[Name] = set()
        """The tables for which a rule has needed `Loaded.add_as_written`."""
        self._csv_options = {name.lower(): value for name, value in csv_options.items()}
        self._beside = beside and str(beside)
        self._filling: Connection | None = None
        taken = set[str]()
        for given_name, value in inputs:
            name, source = _named(given_name, value)
            if (folded := ".".join(name).lower()) in taken:
                cure = "use a glob to read them together, or give each a name"
                raise BadInput(f"two inputs would both be the table `{'.'.join(name)}`; {cure}")
            taken.add(folded)
            self.sources[name] = source

    def require_files(self) -> None:
        files = (source for source in self.sources.values() if isinstance(source, Files))
        if absent := [source.absence for source in files if not source.paths()]:
            raise BadInput("\n".join(absent))

    def stop_filling(self) -> None:
        if database := self._filling:
            with suppress(duckdb.Error):
                database.interrupt()

    def _connect(self) -> Connection:
        # DuckDB makes this folder only if it runs out of memory, and removes it on closing.
        spill = str(Path(gettempdir(), f"tablewatch-{uuid4().hex}"))
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "TimeZone": "UTC",
            "temp_directory": spill,
            "enable_external_file_cache": False,
        }
        database = self._resources.enter_context(duckdb.connect(config=settings))
        self._has_memory_limit, self._filling = False, database
        try:
            heeding_signals(database, lambda: self._fill(database))
        finally:
            self._filling = None
        return database

    def _fill(self, database: Connection) -> None:
        self._version = _, versions = self._current_version()
        database.execute(
            "SET enable_progress_bar = false; SET GLOBAL parquet_metadata_cache = true;"
            f" CREATE SCHEMA {COPIES}"
        )
        for name, source in self.sources.items():
            database.execute(f"CREATE SCHEMA IF NOT EXISTS {SQL.quote(name[0])}")
            try:
                if isinstance(source, Files):
                    read = repr((versions[name], self._csv_options)).encode(errors="replace")
                    self.tokens[name] = f"{crc32(read):x}"
                    table, paths = SQL.path(*name), list(versions[name])
                    loaded = load_files(database, table, source, paths, self._csv_options)
                    if name in self.as_written and loaded.converted:
                        database.execute(loaded.add_as_written)
                else:
                    loaded = load_frame(database, *name, source)
                self.loaded[name] = loaded
            except Failure as failure:
                self.loaded[name] = failure
        if self._beside:
            self._attach(database, self._beside)

    def _attach(self, database: Connection, path: str) -> None:
        try:
            database.execute(f"ATTACH {SQL.literal(path)} (READ_ONLY)")
        except duckdb.Error as error:
            if "file handle conflict" not in str(error):
                raise
            cure = "close that connection, or give its tables as frames"
            raise Failure(f"this program has `{path}` open for writing; {cure}") from None
        give_up_lock(path)
        tables = database.execute(
            "SELECT table_catalog, table_schema, table_name FROM information_schema.tables"
            " WHERE table_catalog NOT IN (current_database(), 'temp')"
        ).fetchall()
        inputs = {SQL.path(*name).lower() for name in self.sources}
        for catalog, schema, name in tables:
            if (view := SQL.path(schema, name)).lower() not in inputs:
                with suppress(duckdb.BinderException, duckdb.CatalogException):  # a broken view
                    database.execute(
                        f"CREATE SCHEMA IF NOT EXISTS memory.{SQL.quote(schema)};"
                        f" CREATE VIEW memory.{view} AS FROM {SQL.quote(catalog)}.{view}"
                    )

    def _current_version(self) -> tuple[object, dict[Name, dict[str, object]]]:
        files = ((name, each) for name, each in self.sources.items() if isinstance(each, Files))
        versions: dict[Name, dict[str, object]] = {
            name: {path: file_version(path) for path in each.paths()} for name, each in files
        }
        return self._beside and file_version(self._beside), versions


def _named(name: str | None, value: Any) -> tuple[Name, Any]:
    if isinstance(value, str | PathLike):
        files = Files(fspath(value))
        return _split(name) if name else ("main", files.stem), files
    if type(value).__name__ == "LazyFrame":
        value = value.collect()
    if not is_frame(value):
        raise BadInput(f"a {type(value).__name__} is neither a file's path nor a data frame")
    if not name:
        raise BadInput('a data frame needs a name, as in frames={"orders": frame}')
    return _split(name), value


def _split(name: str) -> Name:
    schema, dot, table = name.partition(".")
    if not schema or (dot and not table):
        raise BadInput(f"`{name}` must be a table's name, or schema.table")
    return (schema, table) if dot else ("main", name)
