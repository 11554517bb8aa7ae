"""Finds the buckets that differ from the snapshot's, and fetches their rows."""

from collections.abc import Sequence
from contextlib import ExitStack
from itertools import compress
from operator import ne
from time import monotonic, sleep
from typing import Any

import msgspec
from msgspec import Struct

from tablewatch.model.errors import Failure, TransientError
from tablewatch.warehouses.base import Warehouse
from tablewatch.watches.queries import Queries
from tablewatch.watches.snapshot import Snapshot, buckets_for
from tablewatch.watches.spill import PARTS, Spill

MAX_ROWS = 20_000_000
MAX_ROWS_OF_A_PART = 250_000
_OUTGROWN = 4
"""How many times its buckets a table must deserve before it is divided anew."""
_MAX_READS = 6


class Size(Struct, frozen=True):
    selected: int
    table: int

    def is_far_below(self, before: "Size") -> bool:
        """Whether the table is newly empty, or has lost 100 rows, or a fifth and at least 10."""
        pairs = (self.selected, before.selected), (self.table, before.table)
        return (not self.table and before.table > 0) or any(
            old - new >= min(100, max(10, old / 5)) for new, old in pairs
        )

    def agrees_with(self, earlier: "Size", before: "Size") -> bool:
        """A busy table never stands still, so a hundredth of the loss may have come back."""
        return all(
            abs(now - then) <= abs(old - then) / 100
            for now, then, old in [
                (self.selected, earlier.selected, before.selected),
                (self.table, earlier.table, before.table),
            ]
            if then < old
        )


class Reading(Struct, frozen=True):
    rows: int
    """How many the watch selects."""
    buckets: int
    stale: Sequence[int] | None
    """The buckets that `fetched` replaces; None when it replaces the whole snapshot."""
    fetched: Spill
    interrupted: bool
    """Whether rows that the first statement found were all gone by the second."""


class Reader(Struct, frozen=True):
    warehouse: Warehouse[Any]
    queries: Queries
    resources: ExitStack

    def settled(
        self, snapshot: Snapshot | None, before: Size | None, wait: float, deadline: float | None
    ) -> tuple[Reading, Size | None]:
        """A table that is being reloaded looks like one that has lost rows.

        So a large loss counts only once two reads, `wait` seconds apart, agree on it.
        """
        earlier = None
        for _ in range(_MAX_READS):
            reading = self._read(snapshot)
            if reading.stale == []:
                return reading, before
            size = self._size(reading)
            doubtful = before is not None and size.is_far_below(before)
            if not reading.interrupted and (
                not doubtful or (before and earlier and size.agrees_with(earlier, before))
            ):
                return reading, size
            if deadline and monotonic() + wait > deadline:
                break
            earlier = None if reading.interrupted else size
            reading.fetched.close()
            sleep(wait)
        raise TransientError("the table lost many rows and is still changing, as during a reload")

    def _size(self, reading: Reading) -> Size:
        sql = self.queries.count_whole_table()
        return Size(reading.rows, int(self.warehouse.query(sql)[0][0]) if sql else reading.rows)

    def _read(self, snapshot: Snapshot | None) -> Reading:
        if not snapshot:
            return self._fetch(int(self.warehouse.query(self.queries.count())[0][0]))
        rows, buckets = 0, snapshot.buckets
        checksums = [0] * buckets
        for count, pairs in self.warehouse.stream(self.queries.checksums(buckets)):
            rows += int(count)
            numbers = iter(msgspec.json.decode(f"[{pairs}]", type=list[int], strict=False))
            for bucket, checksum in zip(numbers, numbers, strict=True):
                checksums[bucket] = checksum
        stale = list(compress(range(buckets), map(ne, checksums, snapshot.checksums)))
        occupied = [bucket for bucket in stale if checksums[bucket]]
        sql = self.queries.rows(buckets, occupied) if occupied else None
        if (
            len(occupied) > buckets // 2
            or buckets_for(rows) >= buckets * _OUTGROWN
            or (sql and not self._fits(sql))
        ):
            return self._fetch(rows)
        return self._gather(rows, buckets, stale, sql)

    def _fetch(self, rows: int) -> Reading:
        buckets = buckets_for(rows)
        return self._gather(rows, buckets, None, self.queries.rows(buckets) if rows else None)

    def _gather(self, rows: int, buckets: int, stale: list[int] | None, sql: str | None) -> Reading:
        if rows > MAX_ROWS:
            cause = f"the watch selects {rows:,} rows, and the limit is {MAX_ROWS:,}"
            raise Failure(f"{cause}; narrow it with `where`, or watch a view")
        fetched = self.resources.enter_context(Spill(buckets // PARTS))
        if sql:
            fetched.extend(self.warehouse.stream(sql))
        if max(fetched.sizes) > MAX_ROWS_OF_A_PART:
            cause = f"too many rows share one key: the limit is about {MAX_ROWS_OF_A_PART:,}"
            raise Failure(f"{cause}; add a column to `key`, so that it tells rows apart")
        return Reading(rows, buckets, stale, fetched, bool(sql) and not any(fetched.sizes))

    def _fits(self, sql: str) -> bool:
        return len(sql.encode()) <= self.warehouse.max_statement_bytes
