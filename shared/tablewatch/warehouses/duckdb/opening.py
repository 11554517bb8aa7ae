"""Opens a DuckDB file. This module imports the driver, so it is itself imported only to connect."""

import os
from contextlib import suppress
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection as Connection

# DuckDB keeps every block that it has read until it reaches its limit, so the limit starts low.
# The first statement that needs more lifts it.
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "TimeZone": "UTC",
    "memory_limit": "192MB",
    "temp_directory": "",
}


def connect(path: str, read_only: bool) -> tuple[Connection, bool]:
    """Also says whether the program that uses us as a library had the file open already.

    DuckDB then accepts only the settings that it was opened with, so the usual ones are tried.
    """
    try:
        return duckdb.connect(path, read_only=read_only, config=_SETTINGS), False
    except duckdb.ConnectionException as refusal:
        if "different configuration" in str(refusal):
            for mode in (False, True):
                with suppress(duckdb.ConnectionException):
                    return duckdb.connect(path, read_only=mode), True
        raise


def give_up_lock(path: str) -> None:
    """Closing any descriptor of a file drops all of the process's POSIX locks on it."""
    with suppress(OSError):
        os.close(os.open(path, os.O_RDONLY))


def file_version(path: str) -> tuple[int, int, int] | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
