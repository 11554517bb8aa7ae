"""Likely causes and effects, for a failure's message. Failing to find them stops no alert."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from threading import Lock

from tablewatch.incidents.causes import Causes
from tablewatch.model.incidents import Incident
from tablewatch.model.lineage import Lineage, split_relation
from tablewatch.model.log import MONITORS, Commit, Entry, UnitId
from tablewatch.store.journal import Journal

_READERS = 8


class Hints:
    """One serves all the units of a command or an invocation, so that each is read only once.

    Nothing is read until a message needs it. The indexes are by `schema.table`, and only narrow
    down which units `Causes` is shown, so it does no harm that they are never pruned.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._lock = Lock()
        self._has_read = False
        self._outdated: set[UnitId] = set()
        self._causes: dict[tuple[UnitId, int], Causes] = {}
        self._entries: dict[UnitId, Entry] = {}
        self._lineages: dict[UnitId, list[Lineage]] = {}
        self._parents = defaultdict[str, set[str]](set)
        self._children = defaultdict[str, set[str]](set)
        self._knows_parents_of = defaultdict[str, set[UnitId]](set)
        self._knows_readers_of = defaultdict[str, set[UnitId]](set)
        self._failing_in = defaultdict[str, set[UnitId]](set)
        self._failing_to_build = defaultdict[str, set[UnitId]](set)

    def note_commit(self, unit: UnitId) -> None:
        self._outdated.add(unit)

    def about(self, entry: Entry, incident: Incident) -> tuple[str, ...]:
        if not incident.finding.relation:
            return ()
        with self._lock:
            try:
                if (key := (entry.unit, entry.number)) not in self._causes:
                    self._causes[key] = Causes((), ())  # so that a failure is not retried
                    self._read()
                    self._causes[key] = self._causes_around(entry)
                return tuple(self._causes[key].notes(entry.unit, incident))
            except Exception:
                return ()

    def _causes_around(self, entry: Entry) -> Causes:
        own = _failing_tables(entry)
        above = _reachable(own, self._parents)
        below = own | _reachable(own, self._children)
        mapping = _units(own | above, self._knows_parents_of) | _units(
            below, self._knows_readers_of
        )
        failing = _units(above, self._failing_in) | _units(own, self._failing_to_build)
        others = [
            self._entries[unit] for unit in sorted(failing - {entry.unit}) if unit in self._entries
        ]
        lineages = [lineage for unit in sorted(mapping) for lineage in self._lineages[unit]]
        return Causes([*others, entry], lineages)

    def _read(self) -> None:
        outdated = [self._outdated.pop() for _ in range(len(self._outdated))]
        if self._has_read:
            heads = [head.value for head in map(self._journal.head, outdated) if head]
        else:
            heads = self._journal.heads()
        with ThreadPoolExecutor(_READERS) as pool:
            for head, (entry, lineages) in zip(heads, pool.map(self._state_of, heads), strict=True):
                self._index(head.unit, entry, lineages)
        self._has_read = True

    def _state_of(self, head: Commit) -> tuple[Entry | None, list[Lineage]]:
        # Version 0.1.0 stored neither the count nor a definition.
        may_be_failing = head.open_incidents or head.definition is None
        entry = self._journal.latest_if_readable(head) if may_be_failing else None
        return entry, list(self._journal.lineages([head]))

    def _index(self, unit: UnitId, entry: Entry | None, lineages: list[Lineage]) -> None:
        self._lineages[unit] = lineages
        self._entries.pop(unit, None)
        if entry:
            self._entries[unit] = entry
            for table in _failing_tables(entry):
                self._failing_in[table].add(unit)
                if MONITORS[unit.monitor].builder:
                    self._failing_to_build[table].add(unit)
        for lineage in lineages:
            for relation, parents in lineage.parents.items():
                self._knows_parents_of[child := _table(relation)].add(unit)
                for parent in map(_table, parents):
                    self._parents[child].add(parent)
                    self._children[parent].add(child)
                    self._knows_readers_of[parent].add(unit)
            for relations in lineage.exposures.values():
                for table in map(_table, relations):
                    self._knows_readers_of[table].add(unit)


def _table(relation: str) -> str:
    return split_relation(relation)[1]


def _failing_tables(entry: Entry) -> set[str]:
    return {_table(i.finding.relation) for i in entry.open if i.finding.relation}


def _reachable(tables: set[str], links: Mapping[str, set[str]]) -> set[str]:
    found, latest = set[str](), tables
    while latest := {end for table in latest for end in links.get(table, ())} - found:
        found |= latest
    return found


def _units(tables: Iterable[str], index: Mapping[str, set[UnitId]]) -> set[UnitId]:
    return {unit for table in tables for unit in index.get(table, ())}
