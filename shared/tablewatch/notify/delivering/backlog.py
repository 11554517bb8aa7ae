"""The part of a unit's log that has yet to be delivered, read and routed once for everyone."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from threading import Lock
from typing import NamedTuple

from msgspec import Struct

from tablewatch.model.incidents import Closure, Incident
from tablewatch.model.log import Entry, QueueItem
from tablewatch.notify.routes import Router, Routing
from tablewatch.oncall.subjects import subject_of
from tablewatch.store.base import Store

LONG_BACKLOG = 10
"""More entries than this are merged into one, with the last's open incidents and all closures."""

_READERS = 8


class Routed(NamedTuple):
    entry: Entry
    routings: dict[str, Routing]
    """By incident, open or closed."""


class _Closures(Struct):
    closed: list[Closure] = []
    outages: dict[str, str] = {}


class Backlog:
    def __init__(self, store: Store, queue: list[QueueItem], router: Router) -> None:
        self.queue = queue
        self.router = router
        self._store = store
        self._lock = Lock()
        self._cached = lru_cache(2)(self._routed)

    def has_newer_verdicts(self, incidents: list[Incident]) -> bool:
        """Whether later entries have a newer verdict on every one of them."""
        standing = {(i.id, i.seen_in) for i in self.read(self.queue[-1]).entry.open}
        return standing.isdisjoint((i.id, i.seen_in) for i in incidents)

    def read(self, item: QueueItem) -> Routed:
        with self._lock:
            return self._cached(item.blob)

    def after(self, number: int) -> Iterator[Routed]:
        unread = [item for item in self.queue if item.number > number]
        if len(unread) <= LONG_BACKLOG:
            yield from map(self.read, unread)
            return
        with ThreadPoolExecutor(_READERS) as pool:
            earlier = list(pool.map(self._closures, unread))
        yield self._routed(unread[-1].blob, earlier)

    def _closures(self, item: QueueItem) -> _Closures:
        return self._store.read(item.blob, _Closures)

    def _routed(self, blob: str, merged: Sequence[_Closures] = ()) -> Routed:
        entry = self._store.read(blob, Entry)
        if merged:
            entry.closed = [closure for each in merged for closure in each.closed]
            entry.outages = {id: name for each in merged for id, name in each.outages.items()}
        incidents = [*entry.open, *(closure.incident for closure in entry.closed)]
        route = self.router.route
        return Routed(entry, {i.id: route(subject_of(entry, i.finding)) for i in incidents})
