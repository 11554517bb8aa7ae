"""Typed records of any size, each changed only by someone who has seen its latest value."""

from collections.abc import Callable
from contextlib import suppress
from hashlib import sha1
from typing import Generic, NamedTuple, TypeVar
from uuid import uuid4

from msgspec import Struct

from tablewatch.model.errors import Failure
from tablewatch.store.base import Conflict, Missing, Record, Store
from tablewatch.store.formats import DamagedState, pack, unpack

T = TypeVar("T")

_MAX_INLINE_BYTES = 32_000
_SPILLED = "spilled/"
_TRIES = 8


class DamagedRecord(DamagedState):
    """The damage is in a record, rather than in a file that a commit refers to."""


class Stored(NamedTuple, Generic[T]):
    value: T
    version: str


class Documents(Struct, Generic[T], frozen=True):
    """A large value goes into a blob, whose key is then the record's version."""

    store: Store
    kind: str
    shape: type[T]
    disposable: bool = False
    """Whether a damaged record may simply be deleted, since nothing is lost without it."""

    def get(self, name: str) -> Stored[T] | None:
        record = self.store.get(self.kind, name)
        while record:
            try:
                return Stored(self._decode(record), record.version)
            except Missing:
                # Unless it was replaced between reading the record and reading its blob.
                if (latest := self.store.get(self.kind, name)) != record:
                    record = latest
                    continue
                location: str | None = self.store.location(record.version)
            except DamagedState as damage:
                location = damage.location
            if not self.disposable:
                raise DamagedRecord(location or self.location(name))
            self.store.delete(self.kind, name, record.version)
            break
        return None

    def value(self, name: str) -> T | None:
        stored = self.get(name)
        return stored.value if stored else None

    def scan(self, prefix: str = "") -> dict[str, T]:
        """Leaves out damaged records, so that one cannot stop the work on all the others."""
        values = {}
        for name, record in self.store.scan(self.kind, prefix).items():
            with suppress(DamagedState):
                value = unpack(record.value, self.shape) if record.value else self.value(name)
                if value is not None:
                    values[name] = value
        return values

    def put(self, name: str, value: T, replaces: Stored[T] | None) -> Stored[T]:
        record, old = Record(pack(value), uuid4().hex), replaces.version if replaces else None
        if len(record.value) > _MAX_INLINE_BYTES:
            parts = (self.kind, _digest(name), _digest(old), record.version)
            self.store.write_blob(key := _folder(name) + ".".join(parts), record.value)
            record = Record(b"", key)
        self.store.put(self.kind, name, record, old)
        self._discard(replaces)
        return Stored(value, record.version)

    def update(self, name: str, change: Callable[[T | None], T]) -> T:
        """Apply `change` to the latest value, whatever others do meanwhile."""
        for _ in range(_TRIES):
            stored = self.get(name)
            value = change(stored.value if stored else None)
            if stored and value == stored.value:
                return value
            with suppress(Conflict):
                return self.put(name, value, stored).value
        raise Conflict(f"other runs keep changing {self.kind} {name}")

    def delete(self, name: str, stored: Stored[T] | None = None) -> None:
        """With `stored`, only if that is still the latest value."""
        if stored := stored or self.get(name):
            self.store.delete(self.kind, name, stored.version)
            self._discard(stored)

    def location(self, name: str) -> str:
        return f"the `{self.kind}` record of {name}"

    def _decode(self, record: Record) -> T:
        if is_spilled(record):
            return self.store.read(record.version, self.shape)
        return unpack(record.value, self.shape)

    def _discard(self, old: Stored[T] | None) -> None:
        if old and old.version.startswith(_SPILLED):
            with suppress(Failure):  # the write stands, and `sweep_spills` takes what is left
                self.store.delete_blobs([old.version])


def is_spilled(record: Record) -> bool:
    """Whether its value is in a blob, whose key is its version."""
    return record.version.startswith(_SPILLED)


def delete_damaged(store: Store, kind: str, prefix: str = "") -> bool:
    """Delete the records that cannot be read. Returns whether there were any."""
    records, readable = store.scan(kind, prefix), Documents(store, kind, object).scan(prefix)
    for name in sorted(records.keys() - readable.keys()):
        store.delete(kind, name, records[name].version)
    return bool(records.keys() - readable.keys())


def sweep_spills(store: Store, owner: str) -> None:
    """Delete what failed writes have left of the documents named `owner` or `owner/...`.

    A blob's key says which version it was to replace. Once that is gone, its write cannot succeed.
    """
    keys = {key: key.rpartition("/")[2].split(".") for key in store.list_blobs(_folder(owner))}
    versions = {
        (kind, _digest(name)): record.version
        for kind in sorted({parts[0] for parts in keys.values()})
        for name, record in store.scan(kind, owner).items()
    }
    if spent := [
        key
        for key, (kind, name, replaces, _) in keys.items()
        if (version := versions.get((kind, name))) != key and _digest(version) != replaces
    ]:
        store.delete_blobs(spent)


def _folder(name: str) -> str:
    return f"{_SPILLED}{_digest(name.partition('/')[0])}/"


def _digest(text: str | None) -> str:
    return sha1((text or "").encode()).hexdigest()[:16]
