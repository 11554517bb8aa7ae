"""Each unit's latest commit, and how far each consumer has followed its queue."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from hashlib import sha1
from typing import NamedTuple

from tablewatch.model.errors import Failure
from tablewatch.model.lineage import Lineage
from tablewatch.model.log import NOTIFIER, Commit, Cursor, Entry, QueueItem, UnitId
from tablewatch.store.base import Missing, Store
from tablewatch.store.documents import DamagedRecord, Documents, Stored, sweep_spills
from tablewatch.store.formats import DamagedState

Cursors = dict[str, Cursor]

_BLOB_KEY = re.compile(r"state/[^/]+/\d{10}-[^-/]+-.+")


class BlobKey(NamedTuple):
    """The parts of a key that `Journal.blob_key` made."""

    slug: str
    number: int
    attempt: str
    name: str

    @classmethod
    def parse(cls, key: str) -> "BlobKey":
        _, unit, file = key.split("/", 2)
        number, attempt, name = file.split("-", 2)
        return cls(unit, int(number), attempt, name)


@lru_cache(4096)
def slug(unit: UnitId) -> str:
    """The unit's name in keys and paths: readable, and distinct on any file system."""
    readable = re.sub(r"[^a-z0-9_]+", "-", unit.name.lower())[:60]
    return f"{unit.monitor}-{readable}-{sha1(unit.name.encode()).hexdigest()[:10]}"


def in_folder_of(unit: UnitId, blob: str) -> str:
    """Where the unit keeps a blob. Its memory may still have the key from before a rename."""
    return f"state/{slug(unit)}/{blob.rpartition('/')[2]}"


def pending(commit: Commit, cursors: Cursors, consumer: str) -> list[QueueItem]:
    done = cursors.get(consumer, Cursor()).number
    return [item for item in commit.queues.get(consumer, []) if item.number > done]


def undelivered(commit: Commit, cursors: Cursors, consumer: str) -> list[QueueItem]:
    """What is pending, less the messages of local runs that were not asked to send any."""
    items = pending(commit, cursors, consumer)
    return [item for item in items if item.delivers or consumer != NOTIFIER]


class Journal:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.commits = Documents(store, "commit", Commit)
        self._cursors = Documents(store, "cursor", Cursor, disposable=True)

    def head(self, unit: UnitId) -> Stored[Commit] | None:
        return self.commits.get(slug(unit))

    def heads(self, monitor: str = "") -> list[Commit]:
        return list(self.commits.scan(monitor).values())

    def damaged_commits(self) -> list[Failure]:
        """An error for each record that `heads` leaves out."""
        cursors, damaged = self.all_cursors(""), list[Failure]()
        names, heads = {*cursors, *self.store.scan("commit")}, self.commits.scan()
        # During a rename, the new name has cursors before it has a record.
        arriving = {slug(c.renamed_to) for c in heads.values() if c.renamed_to and not c.retired}
        for name in sorted(names - heads.keys() - arriving):
            try:
                self.require_record(name, self.commits.get(name), self.number_in_cursors(name))
            except DamagedState as damage:
                damaged.append(damage)
        return damaged

    def slugs(self, monitor: str) -> list[str]:
        """Of every unit that has left a trace, even if its record is gone."""
        in_blobs = {blob.split("/")[1] for blob in self.store.list_blobs("state/")}
        names = {*self.store.scan("commit", monitor), *self.all_cursors(monitor), *in_blobs}
        return sorted(name for name in names if name.startswith(monitor))

    def blobs(self, name: str) -> list[str]:
        """By the unit's slug. Files that others have put in the folder are left out."""
        return list(filter(_BLOB_KEY.fullmatch, self.store.list_blobs(f"state/{name}/")))

    def number_in_cursors(self, name: str) -> int:
        """The last commit that a consumer has finished with."""
        return max((c.number for c in self.all_cursors(f"{name}/")[name].values()), default=0)

    def number_in_blobs(self, name: str) -> int:
        """The last commit that its blobs prove. The newest may be of an attempt that died."""
        return max((BlobKey.parse(blob).number - 1 for blob in self.blobs(name)), default=0)

    def require_record(self, name: str, head: Stored[Commit] | None, reached: int) -> None:
        """Raises `DamagedRecord` if the record is gone, or older than commit number `reached`.

        Going on would use the numbers again, and consumers would skip those commits as done.
        """

        def is_older(record: Stored[Commit] | None) -> bool:
            return (record.value.number if record else 0) < reached

        if is_older(head) and is_older(self.commits.get(name)):  # another run may have committed
            raise DamagedRecord(self.commits.location(name))

    def commit(self, commit: Commit, previous: Stored[Commit] | None) -> Stored[Commit]:
        return self.commits.put(slug(commit.unit), commit, previous)

    def entry(self, blob: str) -> Entry:
        return self.store.read(blob, Entry)

    def latest(self, commit: Commit) -> Entry:
        """The commit's entry, or its successor's if that has just replaced it."""
        with suppress(Missing):
            return self.entry(commit.entry)
        head = self.head(commit.unit)
        return self.entry((head.value if head else commit).entry)

    def latest_if_readable(self, commit: Commit) -> Entry | None:
        """For work across all units, which one unit's damaged entry must not stop."""
        with suppress(DamagedState, Missing):
            return self.latest(commit)
        return None

    def lineages(self, commits: Iterable[Commit]) -> Iterator[Lineage]:
        for commit in commits:
            for blob in commit.lineage.values():
                with suppress(DamagedState, Missing):  # a hint at a cause can do without it
                    yield self.store.read(blob, Lineage)

    def cursors(self, unit: UnitId) -> Cursors:
        return self.all_cursors(f"{slug(unit)}/")[slug(unit)]

    def all_cursors(self, prefix: str) -> defaultdict[str, Cursors]:
        """By slug. A monitor's name is a prefix of all its units' slugs."""
        found = defaultdict[str, Cursors](dict)
        for name, cursor in self._cursors.scan(prefix).items():
            unit, _, consumer = name.partition("/")
            found[unit][consumer] = cursor
        return found

    def advance(self, unit: UnitId, consumer: str, cursor: Cursor) -> None:
        self._cursors.update(f"{slug(unit)}/{consumer}", lambda old: max(old or cursor, cursor))

    def blob_key(self, unit: UnitId, number: int, attempt: str, name: str) -> str:
        return f"state/{slug(unit)}/{number:010}-{attempt}-{name}"

    def sweep(self, commit: Commit) -> None:
        """Delete the blobs that the commit has no use for, sparing any of a later attempt."""
        wanted = commit.blobs
        later = self.blob_key(commit.unit, commit.number + 1, "", "")
        keys = self.store.list_blobs(f"state/{slug(commit.unit)}/")
        if spent := [key for key in keys if key not in wanted and key < later]:
            self.store.delete_blobs(spent)
        sweep_spills(self.store, slug(commit.unit))
