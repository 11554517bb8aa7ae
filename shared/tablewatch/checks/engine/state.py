"""What a suite remembers from one run to the next."""

from datetime import datetime, timedelta
from typing import ClassVar, TypeVar

import msgspec
from isal import igzip as gzip
from msgspec import Raw, Struct

from tablewatch.model.findings import Key
from tablewatch.store.formats import DamagedState, reading

_SIZE_LASTS = timedelta(days=1)
_encode = msgspec.msgpack.Encoder().encode


class CheckState(Struct, omit_defaults=True, gc=False):
    """What one kind of check remembers. Raise `version` when old values would be misread."""

    version: ClassVar[int] = 1


State = TypeVar("State", bound=CheckState)


class LastRead(Struct, array_like=True, gc=False):
    """Says for how long the check's state can stand in for its table."""

    fingerprint: str
    """Of the check, and of the versions of the tables that it reads."""
    proof: str | None
    valid_until: datetime


class StoredCheck(Struct, array_like=True, gc=False):
    key: Key
    label: str
    options: str
    """A digest of the check's options, to tell it from a twin."""
    rule: str
    """A digest of only those options that decide what is measured."""
    start: datetime
    """When it last judged the table, or at first the start of its window."""
    by: str | None = None
    last_read: LastRead | None = None
    shape: str = ""
    data: Raw = Raw(b"\xc0")

    def state(self, kind: type[State]) -> State | None:
        """None if what is stored has another shape, so that the check starts afresh."""
        if self.shape != shape_of(kind):
            return None
        try:
            return msgspec.msgpack.decode(self.data, type=kind)
        except msgspec.ValidationError:
            return None

    def hold(self, state: CheckState) -> None:
        self.shape, self.data = shape_of(type(state)), Raw(_encode(state))


def shape_of(kind: type[CheckState]) -> str:
    return f"{kind.__name__} {kind.version}"


class TableFacts(Struct):
    """What took a query to find out about tables, and seldom changes."""

    time_formats: dict[str, str] = {}
    sizes: dict[str, tuple[int, datetime]] = {}
    columns: dict[str, str] = {}
    """The warehouse's `known_columns`."""

    def time_format(self, column: str) -> str | None:
        return self.time_formats.get(column)

    def record_time_format(self, column: str, time_format: str) -> None:
        self.time_formats[column] = time_format

    def size(self, table: str, now: datetime) -> int | None:
        rows, counted = self.sizes.get(table, (None, now))
        return rows if abs(now - counted) < _SIZE_LASTS else None

    def record_size(self, table: str, rows: int, now: datetime) -> None:
        self.sizes[table] = rows, now


class SuiteState(Struct):
    checks: list[StoredCheck] = []
    facts: TableFacts = msgspec.field(default_factory=TableFacts)

    def dump(self) -> bytes:
        return gzip.compress(_encode(self), compresslevel=1, mtime=0)

    @classmethod
    def load(cls, data: bytes, location: str) -> "SuiteState":
        if not data:
            raise DamagedState(location)
        with reading(location):
            return msgspec.msgpack.decode(gzip.decompress(data), type=cls)
