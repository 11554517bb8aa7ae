"""The rows as last seen, in buckets that are compressed, read and replaced one by one.

A run appends the buckets that changed to a new blob, and writes a new index that says where each
bucket is. A blob that is less than half in use is emptied into the new one, which bounds both the
space and the number of blobs.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import msgspec
from isal import isal_zlib as zlib
from msgspec import Struct

from tablewatch.model.units import Run
from tablewatch.store.formats import UNREADABLE, DamagedState
from tablewatch.watches.spill import PARTS
from tablewatch.watches.values import Cells

ROWS_PER_BUCKET = 16
MAX_BUCKETS = 2**18
BLOB_BYTES = 16_000_000
_READ_AHEAD_BYTES = 48_000_000
_GAP_BYTES = 2_000_000
"""Reading through a gap of this size takes about as long as one more request to S3."""

_decode = msgspec.json.Decoder(list[Cells]).decode
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Manifest(Struct):
    index: str
    """Four runs of 64-bit integers: each bucket's checksum, blob, offset and size."""
    blobs: dict[int, str]
    index_crc: int | None = None
    """The index has no checksum of its own, unlike the compressed buckets."""

    @property
    def keys(self) -> list[str]:
        return [self.index, *self.blobs.values()]


def buckets_for(rows: int) -> int:
    return min(max(PARTS, 1 << (rows // ROWS_PER_BUCKET).bit_length()), MAX_BUCKETS)


class Snapshot:
    def __init__(self, run: Run, index: bytes, blobs: dict[int, str]) -> None:
        numbers = array("q", index)
        self.buckets = size = len(numbers) // 4
        self.checksums, self._homes, self._offsets, self._sizes = (
            numbers[start : start + size] for start in range(0, len(numbers), size)
        )
        self._run = run
        self._blobs = dict(blobs)
        self._first_new = self._open = max(blobs, default=0) + 1
        self._unwritten = bytearray()

    @classmethod
    def load(cls, run: Run, manifest: Manifest) -> "Snapshot":
        index = run.read(manifest.index)
        if index and len(index) % (32 * PARTS) == 0:
            snapshot = cls(run, index, manifest.blobs)
            whole = manifest.index_crc == zlib.crc32(index)
            if whole or (manifest.index_crc is None and {*snapshot._homes} <= {0, *manifest.blobs}):
                return snapshot
        raise DamagedState(run.location(manifest.index))

    @classmethod
    def empty(cls, run: Run, buckets: int) -> "Snapshot":
        return cls(run, bytes(32 * buckets), {})

    def parts(self, buckets: Iterable[int]) -> Iterator[list[bytes]]:
        """These ascending buckets' rows as JSON, a part at a time. A part may then be replaced."""
        wanted = [bucket for bucket in buckets if self._sizes[bucket]]
        width = self.buckets // PARTS
        stored = zip([self._homes[bucket] for bucket in wanted], self._read(wanted), strict=True)
        counts = Counter(bucket // width for bucket in wanted)
        for part in range(PARTS):
            yield [row for d in islice(stored, counts[part]) for row in self._rows(*d)]

    def replace(self, bucket: int, checksum: int, rows: Sequence[bytes]) -> None:
        """Each row is a JSON array."""
        self.checksums[bucket] = checksum
        self._append(bucket, zlib.compress(_document(rows), 1) if rows else b"")

    def save(self) -> Manifest:
        used = defaultdict[int, int](int)
        for home, size in zip(self._homes, self._sizes, strict=True):
            used[home] += size
        sparse = {n for n in self._blobs if n < self._first_new and used[n] < BLOB_BYTES // 2}
        moving = [b for b, home in enumerate(self._homes) if home in sparse] if sparse else []
        for bucket, data in zip(moving, self._read(moving), strict=True):
            self._append(bucket, data)
        self._flush()
        index = b"".join((self.checksums, self._homes, self._offsets, self._sizes))
        blobs = {number: key for number, key in self._blobs.items() if number not in sparse}
        return Manifest(self._run.write("index", index), blobs, zlib.crc32(index))

    def _rows(self, home: int, data: bytes) -> Iterator[bytes]:
        try:
            return map(bytes, _split(zlib.decompress(data)))
        except UNREADABLE:
            raise DamagedState(self._run.location(self._blobs[home])) from None

    def _append(self, bucket: int, data: bytes) -> None:
        self._homes[bucket] = self._open if data else 0
        self._offsets[bucket], self._sizes[bucket] = len(self._unwritten), len(data)
        self._unwritten += data
        if len(self._unwritten) >= BLOB_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self._unwritten:
            self._blobs[self._open] = self._run.write(f"rows-{self._open}", bytes(self._unwritten))
            self._open += 1
            self._unwritten.clear()

    def _read(self, buckets: Sequence[int]) -> Iterator[bytes]:
        start = size = 0
        for end, bucket in enumerate(buckets, 1):
            size += self._sizes[bucket]
            if size >= _READ_AHEAD_BYTES or end == len(buckets):
                found = self._read_together(buckets[start:end])
                yield from map(found.pop, buckets[start:end])
                start, size = end, 0

    def _read_together(self, buckets: Sequence[int]) -> dict[int, bytes]:
        homes, offsets, sizes = self._homes, self._offsets, self._sizes
        spans: list[list[int]] = []
        home = start = end = 0
        for bucket in sorted(buckets, key=lambda b: (homes[b], offsets[b])):
            is_far = offsets[bucket] - end > _GAP_BYTES or end - start > self._run.longest_read
            if homes[bucket] != home or is_far:
                spans.append([])
                start = offsets[bucket]
            spans[-1].append(bucket)
            home, end = homes[bucket], offsets[bucket] + sizes[bucket]
        found: dict[int, bytes] = {}
        for span in spans:
            start, end = offsets[span[0]], offsets[span[-1]] + sizes[span[-1]]
            data = self._run.read(self._blobs[homes[span[0]]], start, end)
            if len(data) < end - start:
                raise DamagedState(self._run.location(self._blobs[homes[span[0]]]))
            found |= {b: data[offsets[b] - start : offsets[b] - start + sizes[b]] for b in span}
        return found


def decoded(rows: Iterable[bytes]) -> list[Cells]:
    return _decode(_document(rows))


def _document(rows: Iterable[bytes]) -> bytes:
    return b"[%b]" % b",".join(rows)
