"""How many bad rows a table has at each time, and which of them keep an incident open.

Rows are counted in **cells**: one for each time that has bad rows, or for each minute, hour or day
if there are many. That shows when bad rows are added or fixed, without storing any row's values.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct

from tablewatch.checks.time.column import DAY, HOUR, MINUTE, Interval

MAX_CELLS = 500
WIDTHS = (1, MINUTE, HOUR, DAY, 32 * DAY, 32 * 1024 * DAY)
"""Cells start as exact times, and are widened when there are too many. Each divides the next."""

Place = tuple[str | None, int | None]
"""A segment, and the position at which a cell starts. Rows without a usable time have none."""


class Found(NamedTuple):
    rows: int
    parts: tuple[str, ...] = ()
    """What is wrong with them, such as the columns that are null."""


class Cell(Struct, array_like=True, gc=False):
    segment: str | None
    start: int | None
    open: int = 0
    known: int = 0
    """Bad rows that do not count: from before the first run, tolerated, accepted or lapsed."""
    parts: tuple[str, ...] = ()


class BadRows(Struct, array_like=True, gc=False):
    width: int = 1
    cells: list[Cell] = []

    @property
    def total(self) -> int:
        return sum(cell.open + cell.known for cell in self.cells)

    def open_rows(self) -> Counter[str | None]:
        """By segment."""
        counts: Counter[str | None] = Counter()
        for cell in self.cells:
            if cell.open:
                counts[cell.segment] += cell.open
        return counts

    def open_cells(self, segment: str | None) -> list[Cell]:
        return [cell for cell in self.cells if cell.open and cell.segment == segment]

    def interval(self, start: int) -> Interval:
        return Interval(start - 1, start + self.width - 1)

    def stop_counting(self, segment: str | None) -> int:
        """Its open rows no longer count. Returns how many there were."""
        rows = 0
        for cell in self.open_cells(segment):
            rows, cell.known, cell.open = rows + cell.open, cell.known + cell.open, 0
        return rows

    def recount(
        self,
        found: Mapping[Place, Found],
        covers: Callable[[int | None], bool],
        is_new: Callable[[int | None], bool],
    ) -> Iterator[tuple[Place, Found]]:
        """Take in a fresh count of the cells that it `covers`, and yield the rows that are new.

        More bad rows than before are new where `is_new` says so. Elsewhere they were there all
        along, and become known. Of rows with the same time, the open ones count as fixed first.
        """
        cells = self._by_place()
        for place in {*cells, *found}:
            if not covers(place[1]):
                continue
            cell, (rows, parts) = cells.setdefault(place, Cell(*place)), found.get(place, Found(0))
            cell.parts, more = parts, rows - cell.open - cell.known
            if more > 0 and is_new(place[1]):
                yield place, Found(more, parts)
            elif more > 0:
                cell.known += more
            else:
                cell.open = max(cell.open + more, 0)
                cell.known = rows - cell.open
        self.cells = [cell for cell in cells.values() if cell.open or cell.known]

    def add(self, rows: list[tuple[Place, Found]], tolerated: int) -> Counter[str | None]:
        """Take in one run's new bad rows. Returns how many there are in each segment."""
        added = Counter[str | None]()
        for (segment, _), found in rows:
            added[segment] += found.rows
        for (segment, start), (number, parts) in rows:
            is_open = added[segment] > tolerated
            self.cells.append(Cell(segment, start, number * is_open, number * (not is_open), parts))
        self.cells = list(self._by_place().values())
        while len(self.cells) > MAX_CELLS and self.widen():
            pass
        return added

    def widen(self) -> bool:
        """Returns False if the cells are as wide as they can be."""
        if self.width == WIDTHS[-1]:
            return False
        self.width = WIDTHS[WIDTHS.index(self.width) + 1]
        self.cells = list(self._by_place().values())
        return True

    def _by_place(self) -> dict[Place, Cell]:
        cells: dict[Place, Cell] = {}
        for cell in self.cells:
            start = cell.start if cell.start is None else cell.start // self.width * self.width
            whole = cells.setdefault((cell.segment, start), Cell(cell.segment, start))
            whole.open, whole.known = whole.open + cell.open, whole.known + cell.known
            whole.parts = tuple(dict.fromkeys((*whole.parts, *cell.parts)))
        return cells
