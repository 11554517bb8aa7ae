"""The store on a laptop: SQLite for records, files for blobs. The folder can be copied."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from hashlib import sha1
from pathlib import Path
from uuid import uuid4

from tablewatch.model.errors import Failure
from tablewatch.store.base import Conflict, Missing, Record, Store
from tablewatch.store.formats import DamagedState

_TABLE = """CREATE TABLE IF NOT EXISTS records
    (kind TEXT, name TEXT, value BLOB, version TEXT, PRIMARY KEY (kind, name))"""
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class LocalStore(Store):
    """Nothing is created until something is written."""

    longest_read = 250_000  # each piece then reuses the memory of the last

    def __init__(self, folder: Path, patience: float = 60) -> None:
        self._folder = folder
        self._database = folder / "records.sqlite"
        self._patience = patience

    def get(self, kind: str, name: str) -> Record | None:
        return self._select("kind = ? AND name = ?", kind, name).get(name)

    def scan(self, kind: str, prefix: str = "") -> dict[str, Record]:
        return self._select(
            "kind = ? AND name BETWEEN ? AND ?", kind, prefix, prefix + "\U0010ffff"
        )

    def scan_all(self) -> dict[tuple[str, str], Record]:
        if not self._database.exists():
            return {}
        with self._connected() as db:
            rows = db.execute("SELECT kind, name, value, version FROM records")
            return {(kind, name): Record(*record) for kind, name, *record in rows}

    def put(self, kind: str, name: str, record: Record, replaces: str | None) -> None:
        with self._connected() as db:
            db.execute("BEGIN IMMEDIATE")
            query = "SELECT max(version) FROM records WHERE kind = ? AND name = ?"
            if db.execute(query, (kind, name)).fetchone()[0] not in (replaces, record.version):
                raise Conflict(f"another run changed {kind} {name}")
            db.execute("REPLACE INTO records VALUES (?, ?, ?, ?)", (kind, name, *record))

    def delete(self, kind: str, name: str, version: str) -> None:
        with self._connected() as db:
            query = "DELETE FROM records WHERE kind = ? AND name = ? AND version = ?"
            db.execute(query, (kind, name, version))

    def write_blob(self, key: str, data: bytes) -> None:
        path = self._folder / key
        unfinished = path.with_name(f".{uuid4().hex}")
        with self._explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            with unfinished.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(path)

    def read_blob(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        try:
            with (self._folder / key).open("rb") as file:
                file.seek(start)
                return file.read(-1 if end is None else end - start)
        except FileNotFoundError:
            raise Missing(DamagedState(self.location(key)).cause) from None

    def location(self, key: str) -> str:
        return str(self._folder / key)

    def set_aside_damaged_records(self) -> str | None:
        if not self._database.exists():
            return None
        with suppress(DamagedState), self._connected() as db:
            if db.execute("PRAGMA quick_check").fetchone() == ("ok",):
                return None
        return str(self._database.replace(self._database.with_suffix(".damaged")))

    def list_blobs(self, folder: str) -> list[str]:
        files = (path for path in (self._folder / folder).rglob("[!.]*") if path.is_file())
        return sorted(path.relative_to(self._folder).as_posix() for path in files)

    def delete_blobs(self, keys: Sequence[str]) -> None:
        for key in keys:
            (self._folder / key).unlink(missing_ok=True)

    @contextmanager
    def lease(self, name: str, seconds: float) -> Iterator[None]:
        """A file lock, which ends with its process: after a kill, nobody waits for an expiry."""
        path = self._folder / "locks" / sha1(name.encode()).hexdigest()
        with self._explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = sqlite3.connect(path, timeout=self._patience)
        with closing(lock):
            try:
                lock.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:  # such as a full disk
                    raise Failure(f"cannot use the state in {self._folder}: {error}") from None
                raise Conflict(f"another run is at work on {name}") from None
            yield

    def _select(self, condition: str, *values: str) -> dict[str, Record]:
        if not self._database.exists():
            return {}
        with self._connected() as db:
            query = f"SELECT name, value, version FROM records WHERE {condition} ORDER BY name"
            return {name: Record(*record) for name, *record in db.execute(query, values)}

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with self._explained():
            self._folder.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._database, timeout=60)) as db, db:
                # As safe as making and deleting the journal for each write, and five times faster.
                db.execute("PRAGMA journal_mode = PERSIST")
                db.execute(_TABLE)
                yield db

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) in _DAMAGED:
                raise DamagedState(str(self._database)) from None
            raise Failure(f"cannot use the state in {self._folder}: {error}") from None
