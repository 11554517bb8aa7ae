"""Whether a column has the type that someone declared for it."""

import re
from functools import cache

from tablewatch.warehouses.catalog import NUMBERS, Column, Kind, Table
from tablewatch.warehouses.dialect import Dialect

_FAMILIES = {"number": NUMBERS, "timestamp": (Kind.TIMESTAMP, Kind.INSTANT)}
_WIDER = {
    Kind.INTEGER: ("INTEGER", "DECIMAL", "DOUBLE"),
    Kind.FLOAT: ("DECIMAL",),
    Kind.DATE: ("TIMESTAMP",),
}
_SIZES = re.compile(r" ?\([\d, ]+\)")
# Names for one type that sqlglot keeps apart.
_ALIASES = {
    "snowflake": {
        **dict.fromkeys(("INT", "BIGINT", "SMALLINT", "TINYINT"), "DECIMAL"),
        "TIMESTAMP": "TIMESTAMPNTZ",
    },
    "postgres": {"SERIAL": "INT", "BIGSERIAL": "BIGINT", "BPCHAR": "CHAR"},
}


def is_of_type(column: Column, declared: str, dialect: Dialect, exactly: bool) -> bool:
    """A family such as `text` unless `exactly`, or any of the engine's names for the type.

    Sizes are compared where both have them.
    """
    word, native = ("".join(text.lower().split()) for text in (declared, column.native))
    if not exactly and column.kind in _FAMILIES.get(word, (word,)):
        return True
    if word in (native, re.sub(r"\(.*\)", "", native)):
        return True
    sizes = [found[0] for text in (word, native) if (found := _SIZES.search(text))]
    names = {_usual_name(text, dialect.name) for text in (declared, column.native)}
    return len(names) == 1 and len(set(sizes)) < 2 and _fits_integer(declared, column, dialect)


def readings(table: Table, column: Column, dialect: Dialect) -> list[Column]:
    """The column with each type that it may be meant to have.

    A CSV has no types, so a day on which every amount is whole is no change of schema.
    """
    wider = ("VARCHAR", *_WIDER.get(column.kind, ())) if table.types_are_inferred else ()
    return [column, *(dialect.column(column.name, native) for native in wider)]


def _fits_integer(declared: str, column: Column, dialect: Dialect) -> bool:
    """Snowflake's integers are its decimals, but only those without a fraction."""
    return not (dialect.name == "snowflake" and "int" in declared.lower()) or (
        column.kind is Kind.INTEGER
    )


@cache
def _usual_name(name: str, dialect: str) -> str:
    from sqlglot import exp
    from sqlglot.errors import SqlglotError

    try:
        written = exp.DataType.build(_SIZES.sub("", name), dialect=dialect).sql(dialect)
    except SqlglotError:
        return name
    written = _SIZES.sub("", written)
    return _ALIASES.get(dialect, {}).get(written, written)
