"""Works out a commit's queues: what each consumer has yet to deal with."""

from datetime import datetime, timedelta

from tablewatch.model.log import NOTIFIER, TOPIC, Commit, Cursor, Entry, QueueItem
from tablewatch.model.units import Export
from tablewatch.pipeline.exports import ENTRY
from tablewatch.store.journal import BlobKey, Cursors, pending

_EXPORTS_HELD_FOR = timedelta(days=1)
_MESSAGES_HELD_FOR = timedelta(days=30)
_ALWAYS_HELD = 100
"""How many items wait for `--send` whatever their age, in case a wrong clock ages them all."""


def next_queues(
    commit: Commit,
    previous: Commit | None,
    cursors: Cursors,
    entry: Entry,
    blobs: dict[str, str],
    exports: list[Export],
    delivers: bool,
) -> dict[str, list[QueueItem]]:
    """What is left of the previous commit's queues, followed by this commit's `blobs`."""
    news = blobs[ENTRY] if entry.has_news else None
    may_end_some = entry.outages or (previous and previous.repaired)
    added = {TOPIC: news, NOTIFIER: blobs[ENTRY] if may_end_some else news}
    added |= {export.name: blobs.get(export.attachment) for export in exports}
    if previous and commit.retired and not previous.retired:
        added = dict.fromkeys(previous.queues) | added  # its own exports go on if it comes back
    queues = {name: pending(previous, cursors, name) if previous else [] for name in added}
    if previous and previous.repaired:
        for export in (export for export in exports if export.name not in previous.queues):
            done = cursors.get(export.name, Cursor()).number
            queues[export.name] = _unexported(previous, export.attachment, done)
    for name in (export.name for export in exports if export.delivery and not delivers):
        queues[name] = _still_held(queues[name], commit.time - _EXPORTS_HELD_FOR)
    queues[NOTIFIER] = _still_held(queues[NOTIFIER], commit.time - _MESSAGES_HELD_FOR)
    for name, blob in added.items():
        if blob:
            rows = [entry.changes.blob] if entry.changes and name == NOTIFIER else []
            queues[name].append(QueueItem(commit.number, commit.time, blob, rows, delivers))
    return {name: queue for name, queue in queues.items() if queue}


def _still_held(queue: list[QueueItem], since: datetime) -> list[QueueItem]:
    """Drops old items of runs without `--send`, since a laptop may never send them."""
    older, recent = queue[:-_ALWAYS_HELD], queue[-_ALWAYS_HELD:]
    return [item for item in older if item.delivers or item.time > since] + recent


def _unexported(rebuilt: Commit, attachment: str, done: int) -> list[QueueItem]:
    """`repair` does not know a unit's own exports, so it leaves their blobs in `keeps`."""
    keys = {blob: BlobKey.parse(blob) for blob in rebuilt.keeps}
    return [
        QueueItem(key.number, rebuilt.time, blob)
        for blob, key in keys.items()
        if key.name == attachment and key.number > done
    ]
