"""Which keys a watch has let go of, and which of its listed keys it has yet to see."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from tablewatch.watches.comparison import Difference
from tablewatch.watches.edits import Edit
from tablewatch.watches.values import Cell, Cells
from tablewatch.watches.watch_file import WatchFile


class KeyStatus(Struct, omit_defaults=True):
    removed: dict[str, list[Cells]] = {}
    """The keys that `stop_after` took off the watch, by the kind of change that did it."""
    not_found: dict[str, list[Cell]] = {}
    """Listed values, by key column."""


class KeyTracker:
    """Follows one run's rows and differences, and gives the status of the keys after it."""

    def __init__(self, before: KeyStatus, file: WatchFile, edit: Edit, unedited: bool) -> None:
        self._file = file
        self._edit = edit
        scope, old = edit.new, edit.old
        order = [list(map(str.lower, old.key)).index(name.lower()) for name in scope.key]
        # Taking a key off the list, or the action off the watch, undoes the removal.
        self._removed: dict[Cells, tuple[str, Cells]] = {}
        for kind in file.final_kinds:
            for stored in before.removed.get(kind, ()):
                key = tuple(stored[position] for position in order)
                if edit.covers(key):
                    self._removed[edit.key(key)] = kind, key
        of_keys = (f for f in scope.filters if f.column in scope.key and not f.contains)
        listed = {} if scope.filtering else {f.column: f.values for f in of_keys}
        self._sought: dict[int, dict[Cell, Cell]] = {}
        for column, values in (before.not_found if unedited else listed).items():
            position = scope.names.index(column)
            self._sought[position] = {edit.forms[position](value): value for value in values}

    @property
    def seeking(self) -> bool:
        return any(self._sought.values())

    def see(self, rows: list[Cells]) -> None:
        for position, sought in self._sought.items():
            respell = self._edit.forms[position]
            for row in rows if sought else ():
                sought.pop(respell(row[position]), None)

    def reportable(self, differences: Iterable[Difference]) -> Iterator[Difference]:
        kinds, final = self._file.kinds, self._file.final_kinds
        for difference in differences:
            if difference.kind in kinds and (
                (key := self._edit.key(difference.row)) not in self._removed
            ):
                if difference.kind in final:
                    self._removed[key] = difference.kind, difference.row[: len(key)]
                yield difference

    def status(self) -> KeyStatus:
        status, names = KeyStatus(), self._edit.new.names
        for kind, key in self._removed.values():
            status.removed.setdefault(kind, []).append(key)
        status.not_found = {names[at]: list(s.values()) for at, s in self._sought.items() if s}
        return status
