"""What a store must do: small records with conditional writes, and blobs that never change."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple, TypeVar
from uuid import uuid4

from tablewatch.model.errors import Failure, TransientError
from tablewatch.store.formats import unpack

T = TypeVar("T")

_LONGEST_LEASE_SECONDS = 3600


class Record(NamedTuple):
    value: bytes
    version: str


class Conflict(TransientError):
    """Someone else got there first, or is at work. Try again later."""


class Missing(Failure):
    """There is no such blob. A later commit may just have replaced it."""


class Store(ABC):
    """Reads see every finished write. A record's value is at most 300 KB."""

    clock: Callable[[], float] = staticmethod(time.time)
    is_kept = True
    """False for a store that starts empty and is thrown away after the run."""
    longest_read = 64_000_000
    """Beyond this many bytes, a part of a blob is read faster in several pieces."""

    @abstractmethod
    def get(self, kind: str, name: str) -> Record | None: ...

    @abstractmethod
    def scan(self, kind: str, prefix: str = "") -> dict[str, Record]:
        """The records of a kind whose names start with `prefix`."""

    @abstractmethod
    def put(self, kind: str, name: str, record: Record, replaces: str | None) -> None:
        """Raises `Conflict` unless the stored version is `replaces`, or `record`'s own.

        None stands for no record. Allowing the record's own version makes a retry harmless.
        """

    @abstractmethod
    def delete(self, kind: str, name: str, version: str) -> None:
        """Does nothing unless that version is the stored one."""

    @abstractmethod
    def write_blob(self, key: str, data: bytes) -> None: ...

    @abstractmethod
    def read_blob(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        """The bytes from `start` up to, not including, `end`. Raises `Missing`."""

    @abstractmethod
    def list_blobs(self, folder: str) -> list[str]:
        """Every key under a prefix that ends with a slash, sorted."""

    @abstractmethod
    def delete_blobs(self, keys: Sequence[str]) -> None: ...

    @abstractmethod
    def scan_all(self) -> dict[tuple[str, str], Record]:
        """All of them, by kind and name. They are not all read at the same instant."""

    def leases(self, prefix: str) -> dict[str, bool]:
        """The leases that have not been released, each with whether it is still in force."""
        return {name: self._in_force(held) for name, held in self.scan("lease", prefix).items()}

    def _in_force(self, lease: Record) -> bool:
        """A lease that is damaged, or that a wrong clock wrote, would otherwise never end."""
        try:
            return 0 < float(lease.value) - self.clock() <= _LONGEST_LEASE_SECONDS
        except ValueError:
            return False

    def set_aside_damaged_records(self) -> str | None:
        """Where all records are in one file: if it is unreadable, move it and say where to."""
        return None

    def location(self, key: str) -> str:
        """Where a person would find the blob."""
        return key

    def read(self, key: str, kind: type[T]) -> T:
        """A blob that `pack` wrote. Raises `Missing` or `DamagedState`."""
        return unpack(self.read_blob(key), kind, self.location(key))

    @contextmanager
    def lease(self, name: str, seconds: float) -> Iterator[None]:
        """Keep others out, for no longer than `seconds` should this process die."""
        held = self.get("lease", name)
        if held and self._in_force(held):
            raise Conflict(f"another run is at work on {name}")
        mine = Record(str(self.clock() + seconds).encode(), uuid4().hex)
        self.put("lease", name, mine, held.version if held else None)
        try:
            yield
        finally:
            with suppress(Exception):  # it expires anyway
                self.delete("lease", name, mine.version)
