"""What records refer to, and copying many blobs at once."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from tablewatch.backup.archive import Records
from tablewatch.model.log import HISTORY, Commit
from tablewatch.store.base import Missing, Record
from tablewatch.store.documents import is_spilled
from tablewatch.store.formats import DamagedState, unpack
from tablewatch.store.history import Filed

T = TypeVar("T")

TRANSIENT_KINDS = ("lease", "report", "alarm")
"""They describe one store's running functions, its copy of the report and its alarms."""

_AT_ONCE = 16


def commits_in(records: Records, read_blob: Callable[[str], bytes]) -> dict[str, Commit | None]:
    """By slug. None for one that cannot be read."""

    def decoded(record: Record) -> Commit | None:
        with suppress(DamagedState, Missing):
            return unpack(read_blob(record.version) if is_spilled(record) else record.value, Commit)
        return None

    return {name: decoded(record) for (kind, name), record in records.items() if kind == "commit"}


def is_history(key: str) -> bool:
    return key.partition("/")[0] in HISTORY


def is_after(key: str, commits: dict[str, Commit | None]) -> bool:
    """Whether a file of the history is from a run that these commits know nothing of."""
    if not (filed := Filed.parse(key)):
        return False
    commit = commits.get(filed.slug)
    return filed.number > commit.number if commit else filed.slug not in commits


def in_parallel(work: Callable[[str], T], keys: Sequence[str]) -> Iterator[tuple[str, T]]:
    """A few at a time, so that large snapshots do not pile up in memory."""
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for start in range(0, len(keys), 4 * _AT_ONCE):
            batch = keys[start : start + 4 * _AT_ONCE]
            yield from zip(batch, pool.map(work, batch), strict=True)
