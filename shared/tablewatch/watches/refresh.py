"""One run of a watch: brings the snapshot up to date, and gathers what changed on the way."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import datetime
from itertools import chain, repeat
from time import monotonic
from typing import Any

from msgspec import Struct, field

from tablewatch.model.changes import ChangeSet
from tablewatch.model.errors import Failure, TransientError
from tablewatch.model.findings import Owner
from tablewatch.model.units import Observation, Run
from tablewatch.store.formats import pack, pack_lines, unpack
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.errors import OutOfTime
from tablewatch.watches.change_list import ChangeList
from tablewatch.watches.comparison import Comparison, Difference, without_unchanged
from tablewatch.watches.edits import Edit
from tablewatch.watches.key_tracking import KeyStatus, KeyTracker
from tablewatch.watches.queries import Queries
from tablewatch.watches.reading import Reader, Reading, Size
from tablewatch.watches.scope import Scope, Subject
from tablewatch.watches.snapshot import Manifest, Snapshot, decoded
from tablewatch.watches.spill import PARTS, Spill
from tablewatch.watches.values import Cell, Cells
from tablewatch.watches.watch_file import WatchFile


class LastRead(Struct):
    """Says for how long the snapshot can stand in for the table."""

    fingerprint: str
    """Of the watch's settings, and of the table's version."""
    time: datetime
    valid_until: datetime
    rows: int = 0


class WatchState(Struct):
    scope: Scope
    snapshot: Manifest
    keys: KeyStatus = field(name="roll")  # its name in stored state
    size: Size | None = None
    """As of the last run that found a change."""
    last_read: LastRead | None = None


def keys_not_found(memory: bytes) -> dict[str, list[Cell]]:
    """By key column: the values that a watch lists, and has yet to see."""
    return unpack(memory, WatchState).keys.not_found


def unchanged(run: Run, subject: Subject, fingerprint: str) -> Observation | None:
    """What a run that need not read the table observes. None if it has to."""
    if not (run.if_changed and run.memory):
        return None
    state = unpack(run.memory, WatchState)
    if not ((last := state.last_read) and last.fingerprint == fingerprint):
        return None
    if state.scope != subject.scope or not last.time <= run.time < last.valid_until:
        return None
    return Observation(facts=_facts(False, last.rows, 0, state.keys))


def _facts(is_first: bool, rows: int, fetched: int, keys: KeyStatus) -> dict[str, Any]:
    return {
        "first_snapshot": is_first,
        "rows": rows,
        "rows_fetched": fetched,
        "keys_not_found": sum(map(len, keys.not_found.values())),
        "keys_removed": sum(map(len, keys.removed.values())),
    }


class Refresh:
    def __init__(
        self, file: WatchFile, subject: Subject, warehouse: Warehouse[Any], run: Run
    ) -> None:
        self._file = file
        self._subject = subject
        self._warehouse = warehouse
        self._run = run
        self._queries = Queries(subject, warehouse.dialect)
        scope = subject.scope
        memory = unpack(run.memory, WatchState) if run.memory else None
        self._memory = memory = memory if memory and scope.continues(memory.scope) else None
        self._stored = Snapshot.load(run, memory.snapshot) if memory else None
        self._unedited = memory is not None and memory.scope == scope
        self._edit = Edit(memory.scope if memory else scope, scope)
        self._tracker = KeyTracker(
            memory.keys if memory else KeyStatus(), file, self._edit, self._unedited
        )

    def observation(self, owner: Owner, monitors: list[str], read: LastRead | None) -> Observation:
        """`read` is remembered, so that later runs can skip the table."""
        subject, stored, memory = self._subject, self._stored, self._memory
        listing = ChangeList(subject, self._edit, self._queries, self._warehouse)
        with ExitStack() as resources:
            reading, size = Reader(self._warehouse, self._queries, resources).settled(
                stored if self._unedited else None,
                before=self._size_before(),
                wait=self._wait(),
                deadline=self._run.deadline,
            )
            if memory and reading.stale == []:
                manifest, listed = memory.snapshot, b""
            else:
                whole = reading.stale is None
                snapshot = stored if stored and not whole else None
                snapshot = snapshot or Snapshot.empty(self._run, reading.buckets)
                differences = self._advance(snapshot, reading, resources.enter_context(Spill()))
                listed = pack_lines(listing.changes(self._tracker.reportable(differences)))
                manifest = snapshot.save()
        keys = self._tracker.status()
        if read:
            read.rows = reading.rows
        changes = None
        if listing.counts:
            changes = ChangeSet(
                title=self._file.title or f"Changes in {subject.scope.table}",
                description=self._file.description or "",
                table=subject.scope.table,
                key_columns=subject.labels[: subject.scope.key_size],
                columns=listing.columns,
                filter_columns=listing.filter_columns,
                counts=dict(sorted(listing.counts.items())),
                unlisted=listing.counts.total() - listing.listed,
                monitors=monitors,
                owner=owner,
                blob=self._run.write("changes", listed),
            )
        return Observation(
            changes=changes,
            memory=pack(WatchState(subject.scope, manifest, keys, size, read)),
            keeps=manifest.keys,
            facts=_facts(memory is None, reading.rows, sum(reading.fetched.sizes), keys),
        )

    def _size_before(self) -> Size | None:
        if not (self._memory and self._stored):
            return None
        size = self._memory.size
        if not size:  # the state is from a version that did not record it
            rows = sum(map(len, self._stored.parts(range(self._stored.buckets))))
            size = Size(rows, rows)
        # After an edit of the filters, only the table's own size says anything.
        return size if self._unedited else Size(0, size.table)

    def _advance(
        self, snapshot: Snapshot, reading: Reading, unpaired: Spill
    ) -> Iterator[Difference]:
        """Puts the fetched rows in the snapshot, in place of those that they are compared with."""
        stored, width = self._stored, reading.buckets // PARTS
        comparison = Comparison(self._edit, self._subject.compared, unpaired)
        old: Iterator[list[bytes]] = repeat([])
        if stored:
            old = stored.parts(reading.stale or range(stored.buckets))
        stale = defaultdict(list)
        for bucket in reading.stale or ():
            stale[bucket // width].append(bucket)
        for part, before in zip(range(PARTS), old, strict=False):
            if self._run.deadline and monotonic() > self._run.deadline:
                raise OutOfTime
            buckets = defaultdict[int, list[bytes]](list, {b: [] for b in stale[part]})
            checksums = defaultdict[int, int](int)
            for bucket, weight, row in reading.fetched.part(part):
                buckets[bucket].append(row.encode())
                checksums[bucket] += int(weight)
            for bucket in sorted(buckets):
                snapshot.replace(bucket, checksums[bucket], buckets[bucket])
            if stored or self._tracker.seeking:
                after = list(chain.from_iterable(buckets.values()))
                if self._unedited and self._edit.has_plain_key and not self._tracker.seeking:
                    before, after = without_unchanged(before, after)
                self._tracker.see(fetched := decoded(after))
                yield from comparison.pair(decoded(before), fetched) if stored else ()
            self._run.progress(part + 1, PARTS)
        if stored:
            yield from comparison.rest(self._under_old_filters())

    def _under_old_filters(self) -> Iterable[Cells] | None:
        if not self._edit.needs_old_filters:
            return None
        try:
            sql = self._queries.selected_by(self._edit.old)
            if self._edit.old.where:
                self._warehouse.query(f"{sql} LIMIT 0")
        except TransientError:
            raise
        except Failure:  # their column is gone or has another type, which is why they were edited
            return None
        return map(tuple, self._warehouse.stream(sql))

    def _wait(self) -> float:
        """A load keeps a DuckDB file to itself until it ends, so there a short wait is enough."""
        usual = 2 if self._warehouse.dialect.name == "duckdb" else 60
        wait = self._file.wait_if_empty.total_seconds() if self._file.wait_if_empty else usual
        deadline = self._run.deadline
        return min(wait, max(deadline - monotonic(), 0) / 2) if deadline else wait
