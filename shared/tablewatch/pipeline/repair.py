"""Gets a unit going again after some of its stored state has been damaged or lost.

Whatever can still be read is kept.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from msgspec.structs import replace

from tablewatch.model.log import HISTORY, NOTIFIER, TOPIC, Commit, Entry, QueueItem
from tablewatch.model.units import RESULTS
from tablewatch.model.words import moment
from tablewatch.pipeline.attempt import DAMAGED_MEMORY, content_digest
from tablewatch.pipeline.exports import ENTRY
from tablewatch.store.base import Conflict, Missing
from tablewatch.store.documents import Stored, delete_damaged
from tablewatch.store.formats import DamagedState, check_integrity, pack
from tablewatch.store.history import Filed, day_of
from tablewatch.store.journal import BlobKey, Journal, slug

_LEASE_SECONDS = 300
_RECORDS_OF_A_UNIT = {
    "ledger": "what a destination was told, so it hears of the open incidents again",
    "monitors": "the edits to its monitors",
    "accepted": "what was accepted since its last run",
}


def repair_all(journal: Journal, monitor: str, environment: str) -> dict[str, list[str]]:
    """Repair the monitor's units, or all for "". Returns what was done to each, in words."""
    repaired = {}
    if file := journal.store.set_aside_damaged_records():
        lost = "the silences, the edits to monitors and what destinations were told"
        repaired["records"] = [f"could not be read, and are now in {file}; forgot {lost}"]
    for name in journal.slugs(monitor):
        try:
            with journal.store.lease(name, _LEASE_SECONDS):
                unit, done = _repair(journal, name, environment)
        except Conflict:
            unit, done = name, ["was not looked at, since it is running; try again afterwards"]
        if done:
            repaired[unit] = done
    return repaired


def _repair(journal: Journal, name: str, environment: str) -> tuple[str, list[str]]:
    """Gives the unit's name for people, and what was done."""
    done = [
        f"forgot {what}"
        for kind, what in _RECORDS_OF_A_UNIT.items()
        if delete_damaged(journal.store, kind, name)
    ]
    reached = max(journal.number_in_cursors(name), journal.number_in_blobs(name))
    try:
        head = journal.commits.get(name)
        journal.require_record(name, head, reached)
    except DamagedState:
        head = _rebuild(journal, name, reached)
        done.append("rebuilt its record from its files" if head else "forgot all its state")
    if not head:
        return name, done
    repairs = _Repairs(journal, head.value, environment)
    if done := done + list(repairs.run()):
        # It runs at the next tick, and destinations then hear how things stand, good or bad.
        again = repairs.commit.time + timedelta(seconds=1)
        journal.commit(replace(repairs.commit, retry_at=again, repaired=True), head)
    return str(head.value.unit), done


class _Repairs:
    def __init__(self, journal: Journal, commit: Commit, environment: str) -> None:
        self.commit = commit
        self._journal = journal
        self._environment = environment

    def run(self) -> Iterator[str]:
        yield from self._entries()
        if self._memory_is_damaged():
            self.commit = replace(self.commit, memory=None, keeps=[])
            yield "forgot what it remembered, such as a snapshot, so its next run starts afresh"
        yield from self._queues()

    def _entries(self) -> Iterator[str]:
        commit = self.commit
        queued = (item for name in (TOPIC, NOTIFIER) for item in commit.queues.get(name, ()))
        entries = {item.blob: (item.number, item.time) for item in queued}
        entries[commit.entry] = commit.number, commit.time
        for blob, (number, time) in entries.items():
            if self._readable(blob):
                continue
            if self._restore(blob, number, time):
                yield f"restored its run of {moment(time)} from the history"
            elif blob == commit.entry:
                self._journal.store.write_blob(blob, pack(self._empty_entry()))
                # Sent on, the empty entry would announce that every incident had ended.
                self._keep_in_queues(
                    {name: [i for i in q if i.blob != blob] for name, q in commit.queues.items()}
                )
                yield "forgot its open incidents; those that still fail will be announced again"

    def _restore(self, blob: str, number: int, time: datetime) -> bool:
        """The history holds a copy of each entry."""
        store = self._journal.store
        copy = Filed(day_of(time), slug(self.commit.unit), number).key("runs")
        if found := self._readable(copy):
            store.write_blob(blob, store.read_blob(copy))
        return found

    def _empty_entry(self) -> Entry:
        unit, number, time = self.commit.unit, self.commit.number, self.commit.time
        return Entry(unit=unit, number=number, time=time, run_id="", environment=self._environment)

    def _memory_is_damaged(self) -> bool:
        commit, store = self.commit, self._journal.store
        if not commit.memory:
            return False
        if {commit.memory, *commit.keeps}.difference(self._journal.blobs(slug(commit.unit))):
            return True
        # Only the unit can tell whether a file's contents are whole, and its last run says so.
        # A file that has changed since that run has been put back from a backup.
        findings = (incident.finding for incident in self._journal.entry(commit.entry).open)
        reported = filter(None, (finding.details.get(DAMAGED_MEMORY) for finding in findings))
        return not store.read_blob(commit.memory, 0, 1) or any(
            blob in (commit.memory, *commit.keeps) and content_digest(store, blob) == digest
            for blob, digest in reported
        )

    def _queues(self) -> Iterator[str]:
        commit, readable = self.commit, self._readable
        queues: dict[str, list[QueueItem]] = {name: [] for name in commit.queues}
        for name, queue in commit.queues.items():
            for item in queue:
                if not readable(item.blob):
                    yield f"dropped its run of {moment(item.time)} from what waits for `{name}`"
                elif all(map(readable, item.refers_to)):
                    queues[name].append(item)
                else:
                    queues[name].append(replace(item, refers_to=[]))
                    yield f"dropped the changes that its run of {moment(item.time)} found"
        self._keep_in_queues(queues)
        lineage = {scope: blob for scope, blob in commit.lineage.items() if readable(blob)}
        if lineage != commit.lineage:
            self.commit = replace(self.commit, lineage=lineage)
            yield "forgot its lineage, until a run reads it again"

    def _keep_in_queues(self, queues: dict[str, list[QueueItem]]) -> None:
        self.commit = replace(self.commit, queues={n: q for n, q in queues.items() if q})

    def _readable(self, blob: str) -> bool:
        try:
            check_integrity(self._journal.store.read_blob(blob))
        except (DamagedState, Missing):
            return False
        return True


def _rebuild(journal: Journal, name: str, reached: int) -> Stored[Commit] | None:
    """Work out the unit's record from its blobs. `reached` is the least that its number can be."""
    store, keys = journal.store, {blob: BlobKey.parse(blob) for blob in journal.blobs(name)}
    if not (entries := _readable_entries(journal, keys)):
        # Numbering starts again at 1, so everything that counts commits must go too.
        store.delete_blobs(list(keys))
        for kind in ("cursor", "ledger", "roster", "digest", "commit"):
            for other, record in store.scan(kind, name).items():
                store.delete(kind, other, record.version)
        return None
    latest = entries[max(entries)]
    number = max(latest.number, reached)
    # An attempt that died before its commit may have left blobs too. It writes its entry last.
    attempts = {entry.number: keys[blob].attempt for blob, entry in entries.items()}
    kept = {
        blob: key
        for blob, key in keys.items()
        if key.number <= number and attempts.get(key.number, key.attempt) == key.attempt
    }
    runs = [QueueItem(entry.number, entry.time, blob) for blob, entry in entries.items()]
    results = {key.number: blob for blob, key in kept.items() if key.name == RESULTS}
    news = [
        replace(item, refers_to=[entry.changes.blob] if entry.changes else [])
        for item, entry in zip(runs, entries.values(), strict=True)
        if entry.has_news
    ]
    history = [replace(i, blob=results[i.number]) for i in runs if i.number in results], runs
    damaged = journal.blob_key(latest.unit, number, "lost", ENTRY)  # `_Repairs` replaces it
    commit = Commit(
        unit=latest.unit,
        number=number,
        time=latest.time,
        entry=max(entries) if number == latest.number else damaged,
        memory=max((blob for blob, key in kept.items() if key.name == "memory"), default=None),
        keeps=[blob for blob, key in kept.items() if key.name != ENTRY],
        queues={TOPIC: news, NOTIFIER: news, **dict(zip(HISTORY, history, strict=True))},
        scheduled=False,  # until its next run shows otherwise, so that it is not retired in error
        repaired=True,
        open_incidents=len(latest.open),
        outages=latest.stopped_by,
    )
    old = store.get("commit", name)
    return journal.commit(commit, Stored(commit, old.version) if old else None)


def _readable_entries(journal: Journal, keys: dict[str, BlobKey]) -> dict[str, Entry]:
    """By blob, in order. Of several attempts at one commit, only the last can have made it."""
    found = []
    for blob in (blob for blob, key in keys.items() if key.name == ENTRY):
        with suppress(DamagedState):
            found.append((blob, journal.entry(blob)))
    return dict({entry.number: (blob, entry) for blob, entry in found}.values())
