"""Sorts more rows than fit in memory into parts, of which each does."""

from collections.abc import Iterable
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any, Self

import msgspec

from tablewatch.model.errors import Failure

PARTS = 256
_BUFFER_BYTES = 8_000_000
_FIRST_BUFFER_ROWS = 2000

Row = tuple[Any, ...]
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[Row]).decode


class Spill:
    """A row's first value, divided by `width`, is the number of its part."""

    def __init__(self, width: int = 1) -> None:
        self._written = [0] * PARTS
        self._width = width
        self._file: IO[bytes] | None = None
        self._chunks: list[list[tuple[int, int]]] = [[] for _ in range(PARTS)]
        self._buffers: list[list[Any]] = [[] for _ in range(PARTS)]
        self._capacity = self._room = _FIRST_BUFFER_ROWS

    @property
    def sizes(self) -> list[int]:
        """How many rows each part has."""
        return [n + len(buffer) for n, buffer in zip(self._written, self._buffers, strict=True)]

    def extend(self, rows: Iterable[Any]) -> None:
        remaining, width, buffers = iter(rows), self._width, self._buffers
        while batch := list(islice(remaining, self._room)):
            for row in batch:
                buffers[row[0] // width].append(row)
            self._room -= len(batch)
            if not self._room:
                self._flush()

    def part(self, number: int) -> list[Row]:
        rows = []
        for offset, size in self._chunks[number]:
            assert self._file
            self._file.seek(offset)
            rows += _decode(self._file.read(size))
        return [*rows, *map(tuple, self._buffers[number])]

    def _flush(self) -> None:
        try:
            self._file = self._file or TemporaryFile()  # noqa: SIM115
            start = offset = self._file.seek(0, 2)
            self._written = self.sizes
            for chunks, buffer in zip(self._chunks, self._buffers, strict=True):
                if buffer:
                    chunks.append((offset, size := self._file.write(_encode(buffer))))
                    offset += size
                    buffer.clear()
        except OSError as error:
            raise Failure(f"cannot write the rows to a temporary file: {error.strerror}") from None
        fitting = _BUFFER_BYTES * self._capacity // (offset - start)
        self._capacity = self._room = max(1, min(fitting, 50_000))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._file:
            self._file.close()
