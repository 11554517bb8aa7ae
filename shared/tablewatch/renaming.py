"""Moves a unit's state, incidents, undelivered messages and silences to its new name.

The old record is marked first, which stops its runs and deliveries. Every later step can be
repeated, so whichever run next meets the mark finishes the move.
"""

import glob
from datetime import datetime
from functools import partial
from uuid import uuid4

from msgspec.structs import replace

from tablewatch.config.fields import fits, listed
from tablewatch.deployment import Deployment
from tablewatch.model.incidents import Incident
from tablewatch.model.log import HISTORY, NOTIFIER, TOPIC, Commit, Entry, UnitId
from tablewatch.model.units import WHOLE_UNIT
from tablewatch.notify.delivering.state import DeliveryState, delivery_states
from tablewatch.notify.destinations import BUILT_IN_NAMES
from tablewatch.oncall.silences import Silence, stored_silences
from tablewatch.pipeline.exports import ENTRY
from tablewatch.store.documents import Documents, Stored
from tablewatch.store.formats import pack
from tablewatch.store.journal import Journal, in_folder_of, slug

_LEASE_SECONDS = 900
_SECONDS_FOR_A_DESTINATION = 60
_NOT_COPIED = {"commit", "lease", "ledger", "digest"}
"""Of the kinds of record that are named after a unit. A digest sums up the old name's history."""


def rename(deployment: Deployment, old: UnitId, new: UnitId, now: datetime) -> None:
    """Raises `Conflict` while either name is being run or delivered."""
    journal, store = deployment.journal, deployment.journal.store
    with store.lease(slug(old), _LEASE_SECONDS), store.lease(slug(new), _LEASE_SECONDS):
        source, target = journal.head(old), journal.head(new)
        has_moved = bool(target and not target.value.retired)
        if not source or (source.value.renamed_to and source.value.retired):
            return
        if not source.value.renamed_to:
            if has_moved:
                return
            journal.entry(source.value.entry)  # damage must be repaired under the old name
            marked = replace(source.value, renamed_to=new, retired=False)
            source = journal.commit(marked, source)
        records = [(k, n) for k, n in store.scan_all() if k not in _NOT_COPIED]
        if not has_moved:
            if target:
                target = _empty(journal, target, deployment.environment, target.value.time)
            _move_deliveries(deployment, source.value, new)
            _copy_records(journal, records, old, new)
            _extend_silences(journal, old, new)
            journal.commit(_copy_commit(journal, source.value, new, target), target)
        for kind, name in _of_unit(records, old):
            Documents(store, kind, object, disposable=True).delete(name)
        # With this time, a run that was started under the old name comes too late to count.
        _empty(journal, source, deployment.environment, max(now, source.value.time), new)


def _move_deliveries(deployment: Deployment, source: Commit, new: UnitId) -> None:
    """A notifier that read the old record before it was marked must find nothing left to send."""
    store, old = deployment.journal.store, source.unit
    states, finished = delivery_states(store), DeliveryState(through=source.number + 1)
    known = [*store.scan("ledger", f"{slug(old)}/"), *store.scan("ledger", f"{slug(new)}/")]
    names = {*deployment.settings.destinations, *BUILT_IN_NAMES}
    for destination in sorted(names.union(name.partition("/")[2] for name in known)):
        before, after = (f"{slug(unit)}/{destination}" for unit in (old, new))
        with store.lease(before, _SECONDS_FOR_A_DESTINATION):
            stored = states.get(before)
            if stored and stored.value == finished:
                continue
            if stored:
                stored.value.keep_alert_keys(old.name)
                states.put(after, stored.value, states.get(after))
            else:
                states.delete(after)
            states.put(before, finished, stored)


def _copy_records(
    journal: Journal, records: list[tuple[str, str]], old: UnitId, new: UnitId
) -> None:
    """Cursors, edits to a watch's monitors, and whatever else is kept under a unit's name."""
    for kind, name in _of_unit(records, new):
        if kind in ("cursor", "roster"):  # they count the commits of an earlier unit
            Documents(journal.store, kind, object, disposable=True).delete(name)
    for kind, name in _of_unit(records, old):
        documents = Documents(journal.store, kind, object, disposable=True)
        if stored := documents.get(name):
            renamed = slug(new) + name.removeprefix(slug(old))
            documents.put(renamed, stored.value, documents.get(renamed))


def _of_unit(records: list[tuple[str, str]], unit: UnitId) -> list[tuple[str, str]]:
    return [(kind, name) for kind, name in records if name.partition("/")[0] == slug(unit)]


def _extend_silences(journal: Journal, old: UnitId, new: UnitId) -> None:
    def extended(latest: Silence | None, silence: Silence) -> Silence:
        units = [*listed(silence.match.unit), glob.escape(new.name)]
        return replace(latest or silence, match=replace(silence.match, unit=units))

    silences = stored_silences(journal.store)
    for silence in silences.scan().values():
        units, monitors = listed(silence.match.unit), listed(silence.match.monitor)
        if fits(old.monitor, monitors) and fits(old.name, units) and not fits(new.name, units):
            silences.update(silence.id, partial(extended, silence=silence))


def _copy_commit(
    journal: Journal, source: Commit, new: UnitId, target: Stored[Commit] | None
) -> Commit:
    """Copies its blobs, and gives the record that points at the copies."""
    store, moved = journal.store, partial(in_folder_of, new)
    logs = (source.queues.get(consumer, ()) for consumer in (TOPIC, NOTIFIER, HISTORY[1]))
    entries = {item.blob for queue in logs for item in queue}
    for blob in sorted(source.blobs):
        is_entry = blob in entries
        data = pack(_renamed(journal.entry(blob), new)) if is_entry else store.read_blob(blob)
        store.write_blob(moved(blob), data)
    # Neither name's numbers may be used twice, since the history is filed by them.
    number = max(source.number, target.value.number if target else 0) + 1
    latest = _renamed(journal.entry(source.entry), new)
    return replace(
        source,
        unit=new,
        number=number,
        entry=_write_entry(journal, replace(latest, number=number, closed=[], changes=None)),
        memory=source.memory and moved(source.memory),
        keeps=list(map(moved, source.keeps)),
        lineage={scope: moved(blob) for scope, blob in source.lineage.items()},
        queues={
            consumer: [
                replace(item, blob=moved(item.blob), refers_to=list(map(moved, item.refers_to)))
                for item in queue
            ]
            for consumer, queue in source.queues.items()
        },
        renamed_to=None,
        definition="",  # unlike any file's, so that it runs at once
    )


def _renamed(entry: Entry, new: UnitId) -> Entry:
    def rekeyed(incident: Incident) -> Incident:
        key = incident.finding.key
        if (key.table, key.check) == (entry.unit.name, WHOLE_UNIT):
            incident.finding.key = key._replace(table=new.name)
        return incident

    changes = entry.changes and replace(entry.changes, blob=in_folder_of(new, entry.changes.blob))
    return replace(entry, unit=new, open=list(map(rekeyed, entry.open)), changes=changes)


def _empty(
    journal: Journal,
    head: Stored[Commit],
    environment: str,
    time: datetime,
    renamed_to: UnitId | None = None,
) -> Stored[Commit]:
    """Leaves a retired unit that remembers nothing. Its history stays under its name."""
    unit, number = head.value.unit, head.value.number + 1
    entry = Entry(unit=unit, number=number, time=time, run_id="", environment=environment)
    blob = _write_entry(journal, entry)
    commit = Commit(
        unit=unit, number=number, time=time, entry=blob, retired=True, renamed_to=renamed_to
    )
    stored = journal.commit(commit, head)
    journal.sweep(commit)
    return stored


def _write_entry(journal: Journal, entry: Entry) -> str:
    key = journal.blob_key(entry.unit, entry.number, uuid4().hex[:12], ENTRY)
    journal.store.write_blob(key, pack(entry))
    return key
