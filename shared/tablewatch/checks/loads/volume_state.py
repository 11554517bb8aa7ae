"""What `volume` remembers between runs."""

from enum import IntEnum
from math import log

from msgspec import Struct

from tablewatch.checks.learning.minutes import DAY, HOUR
from tablewatch.checks.learning.sizes import Size, Sizes
from tablewatch.checks.loads.known_loads import ObservedState

SIZES_KEPT = 35
"""For how many days the table's total size is remembered."""


class Unit(IntEnum):
    LOAD = 0
    """All of a day's rows."""
    HOUR = 1
    TABLE = 2


class Comparison(Struct, array_like=True):
    unit: Unit
    start: int
    time: int
    """When its last rows came."""
    day: int
    rows: float
    size: Size
    makes_up: bool = False
    copies: int = 0
    """How many of its rows repeat another, if it seems to have been written twice."""

    @property
    def holds(self) -> bool:
        return self.size.low <= self.rows <= self.size.high and not self.copies

    @property
    def length(self) -> int:
        return HOUR if self.unit is Unit.HOUR else DAY

    @property
    def offset(self) -> float:
        return log(max(self.rows, 0.5) / max(self.size.expected, 0.5))


class Duplicates(Struct, array_like=True):
    """What a search for repeated rows found in one load, so that it is not read again."""

    start: int
    logged: float
    counted: int
    """Its rows by the log, and by the search."""
    copies: int
    """How many of them repeat another. Zero unless it seems to have been written twice."""


class VolumeState(ObservedState):
    latest: Comparison | None = None
    judged: int | None = None
    """The minute up to which loads have had their last verdict."""
    failing_since: int | None = None
    was_usual: bool = False
    """Whether the last hour was within its range, while a failure is open."""
    owed: float = 0
    """The rows by which the last loads fell short, which the next may bring."""
    totals: dict[int, int] = {}
    """The table's size at the end of each day on which it changed."""
    usual: tuple[str, Sizes | None] | None = None
    """What was last learnt, and for which day."""
    duplicates: Duplicates | None = None
