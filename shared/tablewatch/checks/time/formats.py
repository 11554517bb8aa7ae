"""Times that are kept as text or as numbers, or computed by a SQL expression."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import tzinfo
from typing import Literal

from tablewatch.checks.time.column import Form, TimeColumn
from tablewatch.warehouses.catalog import NUMBERS, Column, Kind
from tablewatch.warehouses.dialect import Dialect

TimeFormat = Literal[
    "iso",
    "iso_date",
    "iso_local",
    "iso_offset",
    "yyyymmdd",
    "epoch_seconds",
    "epoch_milliseconds",
    "epoch_microseconds",
    "epoch_nanoseconds",
]

EXPRESSION = "an expression"
"""The native type of a `Column` that stands for a user's SQL, whose real type is unknown."""

_ISO_KINDS = {"iso_date": Kind.DATE, "iso_local": Kind.TIMESTAMP, "iso_offset": Kind.INSTANT}
_EPOCH_UNITS = {
    "epoch_seconds": 1,
    "epoch_milliseconds": 10**3,
    "epoch_microseconds": 10**6,
    "epoch_nanoseconds": 10**9,
}
_ISO_DATE = r"\d{4}-\d\d-\d\d"
_ISO_TIME = rf"{_ISO_DATE}[T ]\d\d:\d\d(:\d\d(\.\d+)?)?"
_SHAPES = {
    "iso_date": _ISO_DATE,
    "iso_local": _ISO_TIME,
    "iso_offset": rf"{_ISO_TIME} ?(Z|UTC|[+-]\d\d(:?\d\d)?)",
    "yyyymmdd": r"(19|2\d)\d\d(0[1-9]|1[0-2])[0-3]\d(\.0*)?",
}


def infer_format(samples: Iterable[str]) -> str | None:
    """The format that most of these values have. Others, such as 0 or `n/a`, count for none."""
    formats = Counter(filter(None, (_format_of(sample.strip()) for sample in samples)))
    return formats.most_common(1)[0][0] if formats else None


def _format_of(text: str) -> str | None:
    if shape := next((name for name, s in _SHAPES.items() if re.fullmatch(s, text)), None):
        return shape
    if not re.fullmatch(r"\d{1,20}(\.\d*)?([eE]\+?\d\d?)?", text):
        return None
    # These are the years 1985 to 2096, in which no number can be read in two units.
    units = (name for name, unit in _EPOCH_UNITS.items() if 4.8e8 < float(text) / unit < 4e9)
    return next(units, None)


def formatted(column: Column, time_format: str, zone: tzinfo, dialect: Dialect) -> TimeColumn:
    """A value that does not fit the format reads as null."""
    is_expression = column.native == EXPRESSION
    if time_format in _EPOCH_UNITS:
        number = column
        if column.kind not in NUMBERS:
            sql = dialect.parsed(dialect.text(column), Kind.FLOAT)
            number = Column(column.name, Kind.FLOAT, dialect.double_type, sql)
        return TimeColumn(dialect, number, zone, Form.EPOCH, None, _EPOCH_UNITS[time_format])
    text, stored = dialect.text(column), None if is_expression else column
    if time_format == "yyyymmdd":
        parts = (f"SUBSTR({text}, {start}, {size})" for start, size in ((1, 4), (5, 2), (7, 2)))
        sql = dialect.parsed("(" + " || '-' || ".join(parts) + ")", Kind.DATE)
        return TimeColumn(dialect, dialect.computed(sql, Kind.DATE), zone, Form.YYYYMMDD, stored)
    kind = _ISO_KINDS[time_format]
    # A cast to the type that an expression has anyway leaves the engine free to skip partitions.
    sql = dialect.cast(column.sql, kind) if is_expression else dialect.parsed(column.sql, kind)
    return TimeColumn(dialect, dialect.computed(sql, kind), zone, Form.ISO_TEXT, stored)
