"""Numbers, lists and times as messages spell them."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from decimal import Decimal
    from fractions import Fraction

_JOINERS = "\u200c\u200d"
"""Part of the spelling of Persian and Indic words, and of some emoji."""


def count(number: float, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,.0f} {noun}{'es' if noun.endswith(('ch', 's')) else 's'}"


def some(names: Sequence[str], most: int = 6, between: str = ", ") -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return between.join(names[:most]) + rest


def tally(counts: Mapping[Any, int]) -> str:
    """Such as `3 passed, 1 failed`, in the order given."""
    return ", ".join(f"{number:,} {word.lower()}" for word, number in counts.items() if number)


def figure(value: "float | Decimal | Fraction", limit: "float | Fraction | None" = None) -> str:
    """Rounded for reading, but never so far that it reads as zero or as the limit."""
    if isinstance(value, int):
        return f"{value:,}"
    for places in range(2, 16):
        rounded: Any = round(value, places)
        if rounded == value or (rounded != limit and abs(rounded) * 10**places >= 10):
            if not isinstance(rounded, float):  # exact, and perhaps too long for a float
                whole, part = divmod(int(abs(rounded) * 10**places), 10**places)
                return f"{'-' * (rounded < 0)}{whole:,}.{part:0{places}}".rstrip("0").rstrip(".")
            return f"{rounded:,.{places}f}".rstrip("0").rstrip(".")
    return repr(float(value))


def about(value: float, digits: int = 2) -> str:
    return figure(float(f"{value:.{digits}g}"))


@lru_cache(256)
def duration(span: timedelta, units: int = 2) -> str:
    minutes, seconds = divmod(round(span.total_seconds()), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    amounts = ((days, "d"), (hours, "h"), (minutes, "m"), (seconds, "s"))
    return " ".join([f"{amount}{unit}" for amount, unit in amounts if amount][:units]) or "0s"


def minutes_in_words(minutes: float, limit: float | None = None) -> str:
    """As a duration, with enough units to tell it from a limit that it differs from."""
    for units in (2, 3, 4):
        words = duration(timedelta(minutes=abs(minutes)), units)
        if limit in (None, minutes) or words != duration(timedelta(minutes=limit or 0), units):
            return f"-{words}" if minutes < 0 else words
    return f"{figure(minutes, limit)} minutes"


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def aligned(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Each cell on one line, padded to the width of its column. A very long one sticks out."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 48) for column in zip(*cells, strict=True)]
    return [[cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in cells]


def one_line(text: str) -> str:
    """Users' text with nothing in it that could start a line or steer a terminal."""
    if text.isprintable():
        return text
    uncoloured = re.sub(r"\x1b\[[0-9;]*m", "", text)
    return "".join(c if c.isprintable() or c in _JOINERS else " " for c in uncoloured)
