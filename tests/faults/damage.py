"""Cuts short, empties or deletes one of a unit's stored files or records, and can put it back."""

import re

from greenlet import getcurrent

from tests.faults.faults import faults

WAYS = CUT_SHORT, EMPTIED, DELETED = "cut short", "emptied", "deleted"
_KIND = re.compile(r"/\d+-\w+-(.+?)(-[0-9a-f]+)?$")
_RECORDS = ("commit", "ledger", "cursor", "roster")
_WEIGHTS = {"commit": 2, "ledger": 3, "changes": 6}
_NEED_NO_CURE = ("cursor", "roster", "lineage")


class Damage:
    def __init__(self, memory, world, kind, place):
        """`place` is a blob's key, or a record's kind and name."""
        self.world, self.kind, self.place = world, kind, place
        self.way = faults.random.choice(WAYS)
        self.was_read = False
        self.repaired = False
        """Whether `repair` is the cure, rather than a backup."""
        self._is_blob = isinstance(place, str)
        self._memory, self._holder = memory, memory.blobs if self._is_blob else memory.records
        self._original = original = self._holder.pop(place)
        if self.way != DELETED:
            data = original if self._is_blob else original.value
            data = data[: len(data) // 2 if self.way == CUT_SHORT else 0]
            self._holder[place] = data if self._is_blob else original._replace(value=data)
        self._damaged = self._holder.get(place)
        faults.inject("a", kind, "is", self.way)
        faults.note("  namely", place)
        faults.reach(kind, self.way)

    @classmethod
    def somewhere(cls, memory, world, referenced):
        """None if the unit has yet to finish a run, without which a loss cannot be noticed."""
        prefix, places = f"{world.monitor}-{world.unit}-", {}
        for (kind, name), record in memory.records.items():
            if kind in _RECORDS and name.startswith(prefix):
                places.setdefault(kind, []).append((kind, name) if record.value else record.version)
        for key in sorted(referenced):
            if key.startswith(f"state/{prefix}"):
                places.setdefault(_KIND.search(key)[1], []).append(key)
        if "cursor" not in places:
            return None
        kinds = sorted(places)
        (kind,) = faults.random.choices(kinds, [_WEIGHTS.get(kind, 1) for kind in kinds])
        return cls(memory, world, kind, faults.random.choice(places[kind]))

    @property
    def is_deleted_ledger(self):
        """That looks like a destination that has been told nothing, so no error can name it."""
        return self.kind == "ledger" and self.way == DELETED and not self._is_blob

    @property
    def name(self):
        """What an error must say. None where the product can go on by itself."""
        if self.kind in _NEED_NO_CURE or self.is_deleted_ledger:
            return None
        return self.place if self._is_blob else "`{}` record of {}".format(*self.place)

    def note_read(self, place, start=0, end=None):
        thread = getcurrent()
        if place != self.place or self._holder.get(place) is not self._damaged:
            return
        if (
            self._is_blob
            and self._damaged
            and self._damaged[start:end] == self._original[start:end]
        ):
            return
        thread.progress.met_damage = True
        self.was_read |= not thread.process.name.startswith("repair")

    def restore(self, referenced):
        """Unless the product has replaced it, or has no more use for it."""
        untouched = self._holder.get(self.place) is self._damaged
        if untouched and (self.place in referenced if self._is_blob else self.name):
            self._holder[self.place] = self._original
        faults.inject("the backup is put back")
        faults.reach(self.kind, "restored")

    def is_in_history(self):
        """Whether it is an entry of which the history has a copy."""
        return self.kind == "entry" and any(
            key.startswith("runs/") and data == self._original
            for key, data in self._memory.blobs.items()
        )
