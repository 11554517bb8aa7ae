"""Writes a backup into a store that nothing is running on. If cut short, it can be repeated."""

from zipfile import ZipFile

from tablewatch.backup.archive import Manifest, Records, is_key
from tablewatch.backup.contents import (
    TRANSIENT_KINDS,
    commits_in,
    in_parallel,
    is_after,
    is_history,
)
from tablewatch.model.errors import BadInput
from tablewatch.model.log import HISTORY
from tablewatch.model.units import Progress
from tablewatch.stack import config_versions
from tablewatch.store.base import Conflict, Store

_LEASE_SECONDS = 60


def restore(
    archive: ZipFile, manifest: Manifest, store: Store, replace: bool, progress: Progress
) -> None:
    """Without `replace`, raises `BadInput` if the store has state that would be lost."""
    wanted, present = manifest.records_by_key, store.scan_all()
    # A new stack has recorded its own deploy, and does so again.
    expendable = (*TRANSIENT_KINDS, config_versions.KIND)
    differs = any(k[0] not in expendable and wanted.get(k) != r for k, r in present.items())
    surplus = _surplus_blobs(archive, manifest, store)
    if (differs or surplus) and not replace:
        raise BadInput("the store already has state of its own; --replace discards it")
    _require_idle(store, present)
    # Commits go first and come back last. In between, no unit can run on a mixture of states.
    for (kind, name), record in sorted(present.items(), key=lambda item: item[0][0] != "commit"):
        if kind != "lease" and (kind != config_versions.KIND or (kind, name) in wanted):
            store.delete(kind, name, record.version)
    store.delete_blobs(surplus)
    written = in_parallel(lambda key: store.write_blob(key, archive.read(key)), manifest.blobs)
    for done, _ in enumerate(written, 1):
        progress(done, len(manifest.blobs))
    for (kind, name), record in sorted(wanted.items(), key=lambda item: item[0][0] == "commit"):
        store.put(kind, name, record, None)


def _surplus_blobs(archive: ZipFile, manifest: Manifest, store: Store) -> list[str]:
    """Older history stays. Later runs leave it, since their numbers will be used again."""
    commits, kept = commits_in(manifest.records_by_key, archive.read), {*manifest.blobs}
    folders = ("state", "spilled", *HISTORY)
    keys = (key for folder in folders for key in store.list_blobs(f"{folder}/") if key not in kept)
    return [key for key in keys if is_key(key) and (not is_history(key) or is_after(key, commits))]


def _require_idle(store: Store, present: Records) -> None:
    if any(store.leases("").values()):
        raise Conflict("runs or deliveries are still at work on the store; try again in a minute")
    for name in (name for kind, name in present if kind == "commit"):
        with store.lease(name, _LEASE_SECONDS):  # a laptop's leases are locks, and cannot be listed
            pass
