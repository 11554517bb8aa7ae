"""How values are written down: gzipped JSON that states its format."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

import msgspec
from isal import igzip as gzip  # the same format, several times faster
from isal import isal_zlib

from tablewatch.model.errors import Failure

T = TypeVar("T")

FORMAT = 2

UNREADABLE: tuple[Any, ...] = (msgspec.DecodeError, EOFError, gzip.BadGzipFile, isal_zlib.error)


class DamagedState(Failure):
    """Something stored cannot be read, as after a copy or a write that was cut short."""

    def __init__(self, location: str | None = None) -> None:
        cure = "put it back from a backup, or run `tablewatch repair` to go on without it"
        super().__init__(f"{location or 'the stored state'} is damaged or missing; {cure}")
        self.location = location


@contextmanager
def reading(location: str | None) -> Iterator[None]:
    """Turns a failure to decode into an error that says where the damage is."""
    try:
        yield
    except UNREADABLE:
        raise DamagedState(location) from None
    except DamagedState as damage:
        raise DamagedState(damage.location or location) from None


class _Envelope(msgspec.Struct):
    format: int
    data: msgspec.Raw


def pack(value: object) -> bytes:
    text = msgspec.json.encode({"format": FORMAT, "data": value})
    return gzip.compress(text, compresslevel=1, mtime=0)


def unpack(data: bytes, kind: type[T], location: str | None = None) -> T:
    """Raises `DamagedState`."""
    with reading(location):
        envelope = msgspec.json.decode(gzip.decompress(data), type=_Envelope)
        if envelope.format > FORMAT:
            cause = f"the state is in format {envelope.format}; upgrade tablewatch to read it"
            raise Failure(cause)
        return msgspec.json.decode(envelope.data, type=kind)


def check_integrity(data: bytes) -> None:
    """Raises `DamagedState` unless these are whole gzipped bytes, whatever they hold."""
    if not data:
        raise DamagedState
    with reading(None), gzip.open(io.BytesIO(data)) as file:
        while file.read(1 << 20):
            pass


def pack_lines(values: Iterable[object]) -> bytes:
    """Gzipped JSON lines, which Athena and DuckDB read as they are."""
    encoder, remaining, buffer = msgspec.json.Encoder(), iter(values), io.BytesIO()
    with gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=1, mtime=0) as file:
        while batch := list(islice(remaining, 1000)):
            file.write(encoder.encode_lines(batch))
    return buffer.getvalue()


def unpack_lines(data: bytes, kind: type[T], location: str | None = None) -> Iterator[T]:
    """Raises `DamagedState`."""
    if not data:
        raise DamagedState(location)
    decoder = msgspec.json.Decoder(kind)
    with reading(location), gzip.open(io.BytesIO(data)) as file:
        while lines := file.readlines(1 << 20):
            yield from decoder.decode_lines(b"".join(lines))
