"""Takes a consistent backup of a store that is in use, without writing to it.

A unit's commit, cursors and delivery records must be from one instant, or a restored store would
lose or repeat messages. Every write gives a record a new version, so those that are the same in two
readings were all there together between them. Blobs never change, and only need to be copied
before a later commit deletes them. A unit for which either fails is read again.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic, sleep
from zipfile import ZipFile

from tablewatch.backup import archive as archives
from tablewatch.backup.archive import Manifest, Records, is_key
from tablewatch.backup.contents import TRANSIENT_KINDS, commits_in, in_parallel, is_after
from tablewatch.model.errors import BadInput, TransientError
from tablewatch.model.log import HISTORY, Commit
from tablewatch.model.units import Progress
from tablewatch.model.words import some
from tablewatch.store.base import Missing, Store
from tablewatch.store.documents import is_spilled

_MOST_TRIES = 80
_SECONDS_TO_WAIT_FOR_A_SEND = 20
_SECONDS_BETWEEN_READINGS = 0.5


@dataclass(frozen=True)
class Saved:
    manifest: Manifest
    missing: list[str]
    """What the state refers to and the store lacks. The backup is as damaged as the store."""


def save(store: Store, environment: str, path: Path, history: bool, progress: Progress) -> Saved:
    with archives.writing(path) as archive:
        copy = _Copy(store, archive)
        time, units = datetime.now(UTC), copy.units()
        records = {key: record for unit in units for key, record in unit.records.items()}
        if not records:
            raise BadInput(f"there is nothing to back up: nothing has run in {environment}")
        commits = {name: commit for unit in units for name, commit in unit.commits.items()}
        # These come after the records, so that they include all that a cursor says is filed.
        filed = [key for kind in HISTORY if history for key in store.list_blobs(f"{kind}/")]
        others = [*store.list_blobs("config/"), *(k for k in filed if not is_after(k, commits))]
        needed = {key for unit in units for key in unit.blobs}
        copy.blobs(list(filter(is_key, others)), progress)
        blobs = sorted(copy.copied & {*needed, *others})
        listed = [(*key, record) for key, record in sorted(records.items())]
        archives.write_manifest(archive, manifest := Manifest(environment, time, listed, blobs))
    return Saved(manifest, [store.location(key) for key in sorted(needed - copy.copied)])


@dataclass
class _Unit:
    """The records that are named after one unit. Any other record is alone in one of these."""

    records: Records = field(default_factory=dict)
    is_sending: bool = field(default=False, compare=False)
    commits: dict[str, Commit | None] = field(default_factory=dict, compare=False)
    blobs: set[str] = field(default_factory=set, compare=False)


class _Copy:
    def __init__(self, store: Store, archive: ZipFile) -> None:
        self.copied: set[str] = set()
        self._store = store
        self._archive = archive

    def units(self) -> list[_Unit]:
        done, earlier = dict[str, _Unit](), self._read()
        patient_until = monotonic() + _SECONDS_TO_WAIT_FOR_A_SEND
        for _ in range(_MOST_TRIES):
            later = self._read()
            if self._has_renamed(done, later):
                done.clear()  # the old and the new name must be from one instant too
            waiting = [name for name in earlier | later if name not in done]
            # A message that is on its way is not yet recorded, and would be sent again.
            steady = {
                name: later[name]
                for name in waiting
                if name in later and later[name] == earlier.get(name)
                if not later[name].is_sending or monotonic() > patient_until
            }
            for unit in steady.values():
                self._find_blobs(unit)
            self.blobs(sorted({key for unit in steady.values() for key in unit.blobs}))
            earlier = self._read()
            for name, unit in steady.items():
                is_whole = unit.blobs <= self.copied and all(unit.commits.values())
                # If the records still stand, a blob that is missing was lost and not replaced.
                if is_whole or unit == earlier.get(name):
                    done[name] = unit
            if not (waiting := [name for name in waiting if name in later and name not in done]):
                return list(done.values())
            sleep(_SECONDS_BETWEEN_READINGS)
        raise TransientError(f"the state of {some(waiting)} changes too fast to be copied")

    def blobs(self, keys: list[str], progress: Progress = lambda done, total: None) -> None:
        keys = [key for key in keys if key not in self.copied]
        for done, (key, data) in enumerate(in_parallel(self._blob, keys), 1):
            if data is not None:
                self._archive.writestr(key, data)
                self.copied.add(key)
            progress(done, len(keys))

    def _blob(self, key: str) -> bytes | None:
        try:
            return self._store.read_blob(key)
        except Missing:
            return None

    def _read(self) -> dict[str, _Unit]:
        units, records = defaultdict[str, _Unit](_Unit), self._store.scan_all()
        for (kind, name), record in records.items():
            if kind not in TRANSIENT_KINDS:
                units[name.partition("/")[0]].records[kind, name] = record
        for name, is_held in self._store.leases("").items():
            owner, _, destination = name.partition("/")
            if is_held and destination and owner in units:
                units[owner].is_sending = True
        return dict(units)

    def _find_blobs(self, unit: _Unit) -> None:
        unit.commits = commits_in(unit.records, self._store.read_blob)
        unit.blobs = {record.version for record in unit.records.values() if is_spilled(record)}
        for name, commit in unit.commits.items():
            # `repair` can rebuild a damaged record from the unit's files.
            files = commit.blobs if commit else self._store.list_blobs(f"state/{name}/")
            unit.blobs.update(filter(is_key, files))

    def _has_renamed(self, done: dict[str, _Unit], later: dict[str, _Unit]) -> bool:
        """Whether a unit that has been copied has since begun or finished a move."""
        for name, unit in done.items():
            if name in later and later[name] != unit:
                latest = commits_in(later[name].records, self._store.read_blob).get(name)
                if any(commit and commit.renamed_to for commit in (latest, unit.commits.get(name))):
                    return True
        return False
