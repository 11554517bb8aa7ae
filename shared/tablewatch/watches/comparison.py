"""Pairs stored rows with fetched ones by key, and says what differs. Only values decide."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tablewatch.watches.edits import Edit
from tablewatch.watches.kinds import KINDS, MODIFIED_KEYS
from tablewatch.watches.spill import PARTS, Spill
from tablewatch.watches.values import Cells, in_order

_BEFORE, _AFTER, _UNDER_OLD_FILTERS = range(3)


class Difference(NamedTuple):
    kind: str
    before: Cells | None
    after: Cells | None
    rows_before: int
    rows_after: int

    @property
    def row(self) -> Cells:
        return self.after or self.before or ()


class Comparison:
    """Takes the rows a part at a time.

    A key on one side only is set aside until the end, since its other side may be in another part:
    an engine's hash can change, and so can the number of buckets.
    """

    def __init__(self, edit: Edit, compared: Sequence[int], unpaired: Spill) -> None:
        self._edit = edit
        self._compared_forms = [(at, edit.forms[at]) for at in compared if at in edit.known]
        self._unpaired = unpaired
        self._filtering = edit.new.filtering
        *_, self._missing, self._new = KINDS["filters" if self._filtering else "keys"]

    def pair(self, stored: list[Cells], fetched: list[Cells]) -> Iterator[Difference]:
        before, after = self._by_key(self._edit.still_covered(stored)), self._by_key(fetched)
        for key, rows in before.items():
            if (others := after.pop(key, None)) is None:
                self._set_aside(_BEFORE, rows)
            elif rows == others:
                continue
            elif self._edit.needs_old_filters:
                self._set_aside(_BEFORE, rows)
                self._set_aside(_AFTER, others)
            else:
                yield from self._modified(rows, others)
        self._set_aside(_AFTER, (row for rows in after.values() for row in rows))

    def rest(self, under_old_filters: Iterable[Cells] | None) -> Iterator[Difference]:
        """After an edit of the filters, the rows that the old ones select now, if that is known.

        They tell a row that came or went from one that the edit brought in or left out.
        """
        edit = self._edit
        self._set_aside(_UNDER_OLD_FILTERS, under_old_filters or ())
        for part in range(PARTS):
            sides = defaultdict[Cells, list[list[Cells]]](lambda: [[], [], []])
            for row in self._unpaired.part(part):
                sides[edit.key(cells := row[2:])][row[1]].append(cells)
            for before, after, selected in sides.values():
                if before and after:
                    covered = list(filter(edit.covers, selected))
                    if not covered or any(self._modified(before, covered)):
                        yield from self._modified(before, after)
                elif before and not (
                    edit.has_untested_filter and (selected or under_old_filters is None)
                ):
                    yield Difference(self._missing, _first(before), None, self._count(before), 0)
                elif after and (selected or not edit.widened):
                    yield Difference(self._new, None, _first(after), 0, self._count(after))

    def _by_key(self, rows: list[Cells]) -> dict[Cells, list[Cells]]:
        grouped, key = defaultdict(list), self._edit.key
        for row in rows:
            grouped[key(row)].append(row)
        return grouped

    def _set_aside(self, side: int, rows: Iterable[Cells]) -> None:
        key = self._edit.key
        self._unpaired.extend((hash(key(row)) % PARTS, side, *row) for row in rows)

    def _modified(self, before: list[Cells], after: list[Cells]) -> Iterator[Difference]:
        if self._filtering or self._edit.old.filtering:  # one stored row then stands for several
            return
        if len(before) == len(after) == 1:
            (a,), (b,) = before, after
            if any(a[at] != b[at] and f(a[at]) != f(b[at]) for at, f in self._compared_forms):
                yield Difference(MODIFIED_KEYS, a, b, 1, 1)
            return
        old, new = Counter(map(self._compared, before)), Counter(map(self._compared, after))
        gone, come = old - new, new - old
        if gone or come:
            shown = self._example(before, gone or come), self._example(after, come or gone)
            yield Difference(MODIFIED_KEYS, *shown, len(before), len(after))

    def _compared(self, row: Cells) -> Cells:
        return tuple(respell(row[at]) for at, respell in self._compared_forms)

    def _example(self, rows: list[Cells], differing: Counter[Cells]) -> Cells:
        return _first([row for row in rows if self._compared(row) in differing] or rows)

    def _count(self, rows: list[Cells]) -> int:
        return sum(int(row[-1] or 0) for row in rows) if self._filtering else len(rows)


def without_unchanged(before: list[bytes], after: list[bytes]) -> tuple[list[bytes], list[bytes]]:
    """Leaves out keys whose rows have the same JSON on both sides, which spares decoding them.

    Rows with the same key must start with the same text.
    """
    old, new = set(before), set(after)
    if len(old) < len(before) or len(new) < len(after):  # a set cannot count copies
        return before, after
    starts = {row.partition(b",")[0] for row in old ^ new}
    return (
        [row for row in before if row.partition(b",")[0] in starts],
        [row for row in after if row.partition(b",")[0] in starts],
    )


def _first(rows: list[Cells]) -> Cells:
    """The same row in whatever order they came."""
    return rows[0] if len(rows) == 1 else min(rows, key=in_order)
