"""A store in memory, and the same behind the faults."""

from collections import defaultdict
from contextlib import contextmanager
from functools import partial

from greenlet import getcurrent

from tablewatch.store.base import Conflict, Missing, Store
from tablewatch.store.formats import DamagedState
from tests.faults.aws import aws_failure
from tests.faults.faults import faults
from tests.faults.scheduler import Lock, Progress, clock


class MemoryStore(Store):
    def __init__(self):
        self.records, self.blobs = {}, {}

    def get(self, kind, name):
        return self.records.get((kind, name))

    def scan(self, kind, prefix=""):
        names = sorted(n for k, n in self.records if k == kind and n.startswith(prefix))
        return {name: self.records[kind, name] for name in names}

    def scan_all(self):
        return dict(self.records)

    def put(self, kind, name, record, replaces):
        stored = self.get(kind, name)
        if (stored and stored.version) not in (replaces, record.version):
            raise Conflict(f"another run changed {kind} {name}")
        self.records[kind, name] = record

    def delete(self, kind, name, version):
        if (stored := self.get(kind, name)) and stored.version == version:
            del self.records[kind, name]

    def write_blob(self, key, data):
        self.blobs[key] = data

    def read_blob(self, key, start=0, end=None):
        if key not in self.blobs:
            raise Missing(DamagedState(key).cause)
        return self.blobs[key][start:end]

    def list_blobs(self, folder):
        return sorted(key for key in self.blobs if key.startswith(folder))

    def delete_blobs(self, keys):
        for key in keys:
            self.blobs.pop(key, None)


class FaultyStore(Store):
    """The recorder is told of each commit, lease and change that could break a reference."""

    clock = staticmethod(clock.shown)

    def reset(self, memory, recorder, on_laptop):
        self.memory, self._recorder = memory, recorder
        self._file_locks = defaultdict(Lock) if on_laptop else None

    @contextmanager
    def lease(self, name, seconds):
        """A laptop's lease is a file lock, which is waited for and ends with its process."""
        locks, thread = self._file_locks, getcurrent()
        with super().lease(name, seconds) if locks is None else locks[name]:
            if is_run := self._recorder.world_named(name) and "/" not in name:
                thread.progress = Progress()
            yield
            if is_run:
                self._recorder.run_ended(thread)

    def get(self, kind, name):
        return self._call(f"get {kind}", name, self._get, kind, name)

    def scan(self, kind, prefix=""):
        return self._call(f"scan {kind}", prefix, self.memory.scan, kind, prefix)

    def scan_all(self):
        return self._call("scan all", "", self.memory.scan_all)

    def put(self, kind, name, record, replaces):
        self._call(f"put {kind}", name, self._put, kind, name, record, replaces)

    def delete(self, kind, name, version):
        self._call(f"delete {kind}", name, self._delete, kind, name, version)

    def write_blob(self, key, data):
        self._call(f"write {key.partition('/')[0]}", key, self.memory.write_blob, key, data)

    def read_blob(self, key, start=0, end=None):
        return self._call("read blob", key, self._read, key, start, end)

    def list_blobs(self, folder):
        return self._call("list blobs", folder, self.memory.list_blobs, folder)

    def delete_blobs(self, keys):
        self._call("delete blobs", keys, self._delete_blobs, keys)

    def _get(self, kind, name):
        if damage := self._recorder.damage:
            damage.note_read((kind, name))
        return self.memory.get(kind, name)

    def _put(self, kind, name, record, replaces):
        thread = getcurrent()
        try:
            self.memory.put(kind, name, record, replaces)
        except Conflict:
            faults.note("  which someone else has changed")
            faults.reach("lost a race for", kind)
            thread.process.disturbed |= kind == "commit"
            raise
        for receipt in thread.unrecorded:
            receipt.recorded |= not (receipt.interrupted or thread.process.overdue)
        thread.unrecorded = []
        if kind == "lease":
            self._recorder.leased(thread.process, name, float(record.value))
        if kind == "commit":
            self._recorder.committed(thread, name)
            self._recorder.check_references()

    def _delete(self, kind, name, version):
        self.memory.delete(kind, name, version)
        if kind == "lease":
            getcurrent().process.leases.discard(name)

    def _read(self, key, start, end):
        if damage := self._recorder.damage:
            damage.note_read(key, start, end)
        if key not in self.memory.blobs:
            faults.note("  which is gone")
            faults.reach(getcurrent().process.function_name, "read a blob that was gone")
        return self.memory.read_blob(key, start, end)

    def _delete_blobs(self, keys):
        self.memory.delete_blobs(keys)
        self._recorder.check_references()

    def _call(self, point, about, effect, *arguments):
        return faults.call("store", point, about, partial(effect, *arguments), aws_failure)
