"""The backup file: a zip of blobs under their keys, and a manifest that holds the records."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import NamedTemporaryFile
from zipfile import BadZipFile, ZipFile

from msgspec import Struct

from tablewatch.model.errors import BadInput
from tablewatch.model.log import HISTORY
from tablewatch.store.base import Record
from tablewatch.store.formats import DamagedState, pack, unpack

Records = dict[tuple[str, str], Record]

_MANIFEST = "tablewatch-backup.json.gz"
_KEY = re.compile(rf"(state|spilled|config|{'|'.join(HISTORY)})(/[\w=-][\w.=-]*)+")


class Manifest(Struct):
    environment: str
    time: datetime
    records: list[tuple[str, str, Record]]
    blobs: list[str]
    """The zip may hold others, which a run replaced while they were being copied."""

    @property
    def records_by_key(self) -> Records:
        return {(kind, name): record for kind, name, record in self.records}


def is_key(key: str) -> bool:
    """Whether tablewatch could have written it. Others could lead out of a local store's folder."""
    return bool(_KEY.fullmatch(key))


@contextmanager
def writing(path: Path) -> Iterator[ZipFile]:
    """The file appears only once it is whole. Only its owner may read it, since it holds rows."""
    try:
        if path.exists() and path.stat().st_size and not _is_backup(path):
            raise BadInput(f"`{path}` exists, and is not a backup; give another name")
        path.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as file:
            try:
                with ZipFile(file, "w") as archive:  # blobs are compressed already
                    yield archive
                file.flush()
                os.fsync(file.fileno())
                file.close()
                Path(file.name).replace(path)
            finally:
                Path(file.name).unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(f"cannot write `{path}`: {error.strerror}") from None


def write_manifest(archive: ZipFile, manifest: Manifest) -> None:
    archive.writestr(_MANIFEST, pack(manifest))


@contextmanager
def opened(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Checks all of it first, so that a damaged file changes nothing."""
    damaged = BadInput(f"`{path}` is not a tablewatch backup, or is cut short or damaged")
    try:
        archive = ZipFile(path)
    except OSError as error:
        raise BadInput(f"cannot read `{path}`: {error.strerror}") from None
    except (BadZipFile, ValueError, NotImplementedError):
        raise damaged from None
    with archive:
        try:
            manifest = unpack(archive.read(_MANIFEST), Manifest)
            is_whole = not archive.testzip() and {*manifest.blobs} <= {*archive.namelist()}
        except (KeyError, BadZipFile, DamagedState, OSError, EOFError, RuntimeError, ValueError):
            raise damaged from None
        if not (is_whole and all(map(is_key, manifest.blobs))):
            raise damaged
        yield archive, manifest


def _is_backup(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return _MANIFEST in archive.namelist()
    except BadZipFile:
        return False
