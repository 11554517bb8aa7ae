"""Gets a unit going again after some of its stored state has been damaged or lost.

Whatever can still be read is kept.
"""

from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from tablewatch.model.log import NOTIFIER, TOPIC, Commit, Entry, QueueItem
from tablewatch.pipeline.attempt import DAMAGED_MEMORY
from tablewatch.pipeline.exports import ENTRY
from tablewatch.store.base import Missing
from tablewatch.store.documents import Stored, delete_damaged
from tablewatch.store.formats import DamagedState, check_integrity, pack
from tablewatch.store.history import Filed, day_of
from tablewatch.store.journal import Journal, slug

_LEASE_SECONDS = 300
_RECORDS_OF_A_UNIT = {
    "ledger": "what a destination was told, so it hears of the open incidents again",
    "monitors": "the edits to its monitors",
    "accepted": "what was accepted since its last run",
}


def repair_all(journal: Journal, monitor: str, environment: str) -> dict[str, list[str]]:
    """Repair the monitor's units, or all for "". Returns what was done to each, in words."""
    repaired = {}
    for name, record in journal.store.scan("commit", monitor).items():
        with journal.store.lease(name, _LEASE_SECONDS):
            done = [
                f"forgot {what}"
                for kind, what in _RECORDS_OF_A_UNIT.items()
                if delete_damaged(journal.store, kind, name)
            ]
            try:
                head = journal.commits.get(name)
            except DamagedState:
                head = _rebuild(journal, name, record.version)
                done.append("rebuilt its record from its files" if head else "forgot all its state")
            if head:
                repairs = _Repairs(journal, head.value, environment)
                done += repairs.run()
                if repairs.commit != head.value:
                    journal.commit(repairs.commit, head)
        if done:
            repaired[str(head.value.unit) if head else name] = done
    return repaired


class _Repairs:
    def __init__(self, journal: Journal, commit: Commit, environment: str) -> None:
        self.commit = commit
        self._journal = journal
        self._environment = environment

    def run(self) -> Iterator[str]:
        commit, readable = self.commit, self._readable
        if not readable(commit.entry):
            yield self._replace_entry()
        entry = self._journal.entry(commit.entry)
        # Only the unit can tell whether its memory is whole, and its last run says so.
        reported = any(DAMAGED_MEMORY in incident.finding.details for incident in entry.open)
        if commit.memory and reported:
            self.commit = replace(self.commit, memory=None, keeps=[])
            yield "forgot what it remembered, such as a snapshot, so its next run starts afresh"
        queues = {
            consumer: [item for item in queue if all(map(readable, (item.blob, *item.refers_to)))]
            for consumer, queue in commit.queues.items()
        }
        lineage = {scope: blob for scope, blob in commit.lineage.items() if readable(blob)}
        if (queues, lineage) != (commit.queues, commit.lineage):
            self.commit = replace(self.commit, queues=queues, lineage=lineage)
            yield "dropped the unreadable files that were waiting to be sent or exported"

    def _replace_entry(self) -> str:
        """The history holds a copy of each entry."""
        commit, store = self.commit, self._journal.store
        copy = Filed(day_of(commit.time), slug(commit.unit), commit.number).key("runs")
        if self._readable(copy):
            store.write_blob(commit.entry, store.read_blob(copy))
            return "restored its incidents from the history"
        empty = Entry(
            unit=commit.unit,
            number=commit.number,
            time=commit.time,
            run_id="",
            environment=self._environment,
        )
        store.write_blob(commit.entry, pack(empty))
        return "forgot its open incidents; those that still fail will be announced again"

    def _readable(self, blob: str) -> bool:
        try:
            check_integrity(self._journal.store.read_blob(blob))
        except (DamagedState, Missing):
            return False
        return True


def _rebuild(journal: Journal, name: str, version: str) -> Stored[Commit] | None:
    """A blob's key starts with the number of its commit, and ends with what it holds."""
    store = journal.store
    blobs, entries = store.list_blobs(f"state/{name}/"), {}
    for blob in (blob for blob in blobs if blob.endswith(f"-{ENTRY}")):
        with suppress(DamagedState):
            entries[blob] = journal.entry(blob)
    if not entries:
        # Numbering starts again at 1, so the records that count commits must go too.
        for kind in ("cursor", "ledger", "roster", "digest", "commit"):
            for other, record in store.scan(kind, name).items():
                store.delete(kind, other, record.version)
        return None
    latest = entries[max(entries)]
    news = [
        QueueItem(entry.number, entry.time, blob, [entry.changes.blob] if entry.changes else [])
        for blob, entry in entries.items()
        if entry.has_news
    ]
    commit = Commit(
        unit=latest.unit,
        number=latest.number,
        time=latest.time,
        entry=max(entries),
        memory=max((blob for blob in blobs if blob.endswith("-memory")), default=None),
        keeps=blobs,
        queues={TOPIC: news, NOTIFIER: news},
        scheduled=False,  # until its next run shows otherwise, so that it is not retired in error
    )
    return journal.commit(commit, Stored(commit, version))
