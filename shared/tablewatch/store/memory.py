"""The store of a run with no state, which needs no disk."""

from collections.abc import Sequence
from threading import Lock

from tablewatch.store.base import Conflict, Missing, Record, Store
from tablewatch.store.formats import DamagedState


class MemoryStore(Store):
    is_kept = False

    def __init__(self) -> None:
        self._records: dict[tuple[str, str], Record] = {}
        self._blobs: dict[str, bytes] = {}
        self._writing = Lock()

    def get(self, kind: str, name: str) -> Record | None:
        return self._records.get((kind, name))

    def scan(self, kind: str, prefix: str = "") -> dict[str, Record]:
        records = sorted(self._records.copy().items())
        return {name: r for (k, name), r in records if k == kind and name.startswith(prefix)}

    def scan_all(self) -> dict[tuple[str, str], Record]:
        return self._records.copy()

    def put(self, kind: str, name: str, record: Record, replaces: str | None) -> None:
        with self._writing:
            stored = self.get(kind, name)
            if (stored and stored.version) not in (replaces, record.version):
                raise Conflict(f"another run changed {kind} {name}")
            self._records[kind, name] = record

    def delete(self, kind: str, name: str, version: str) -> None:
        with self._writing:
            if (stored := self.get(kind, name)) and stored.version == version:
                del self._records[kind, name]

    def write_blob(self, key: str, data: bytes) -> None:
        self._blobs[key] = data

    def read_blob(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        if (data := self._blobs.get(key)) is None:
            raise Missing(DamagedState(key).cause)
        return data[start:end]

    def list_blobs(self, folder: str) -> list[str]:
        return sorted(key for key in self._blobs.copy() if key.startswith(folder))

    def delete_blobs(self, keys: Sequence[str]) -> None:
        for key in keys:
            self._blobs.pop(key, None)
