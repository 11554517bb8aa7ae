"""Accepts users' SQL only when it is one expression, or one query, that changes nothing."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import get_ident

from tablewatch.config.fields import Sql
from tablewatch.model.errors import Failure
from tablewatch.warehouses.dialect import Dialect

_CLOCK_WORDS = ("now", "today", "yesterday", "tomorrow", "sysdate", "localtimestamp", "localtime")
_MOVING = re.compile(
    r"(get_?)?cur(rent)?_?(date|time).*|now|today|sys(date|timestamp)|get_?date|local_?time.*"
    r"|utc_?(date|time).*|(clock|statement|transaction)_timestamp|timeofday|unix_?timestamp"
    r"|strtounix|age|rand(om|n)?|uuid"
)


def expression(sql: Sql, dialect: Dialect) -> str:
    """Returns it in parentheses, ready to embed. Raises `BadInput` with the config's line."""
    return _from_config(sql, dialect, whole_query=False)


def query(sql: Sql, dialect: Dialect) -> str:
    return _from_config(sql, dialect, whole_query=True)


def _from_config(sql: Sql, dialect: Dialect, whole_query: bool) -> str:
    try:
        return enclosed(str(sql), dialect.name, whole_query)
    except Failure as failure:
        raise sql.node.error(failure.cause) from None


@contextmanager
def _quietly() -> Iterator[None]:
    """sqlglot's warnings quote the SQL. Those of the host program's other threads still pass."""
    import logging

    def is_not_ours(record: logging.LogRecord) -> bool:
        return get_ident() != thread

    logger, thread = logging.getLogger("sqlglot"), get_ident()
    logger.addFilter(is_not_ours)
    try:
        yield
    finally:
        logger.removeFilter(is_not_ours)


@cache
def enclosed(text: str, dialect: str, whole_query: bool) -> str:
    import sqlglot
    from sqlglot import exp

    wanted = "one read-only query" if whole_query else "one read-only expression"
    try:
        tokens = sqlglot.tokenize(text, read=dialect)
        while tokens and tokens[-1].token_type is sqlglot.TokenType.SEMICOLON:
            text = text[: tokens.pop().start]
        with _quietly():
            trees = sqlglot.parse(text, read=dialect)
    except sqlglot.ParseError as error:
        near = "".join(f" near `{e['highlight']}`" for e in error.errors[:1])
        raise Failure(f"the SQL must be {wanted}, but does not parse{near}") from None
    except (sqlglot.TokenError, RecursionError):
        raise Failure(f"the SQL must be {wanted}, but has unclosed quotes or brackets") from None
    shape = exp.Query if whole_query else (exp.Condition, exp.Subquery)
    writes = (exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock, exp.Drop, exp.Alter)
    if len(trees) != 1 or not isinstance(tree := trees[0], shape) or tree.find(*writes):
        raise Failure(f"the SQL must be {wanted}")
    return f"({text.strip()}\n)" if any(token.comments for token in tokens) else f"({text.strip()})"


@cache
def outside_input(text: str, dialect: str, own_tables: tuple[str, ...] = ()) -> str | None:
    """Why this SQL can give another answer on the same rows, if it can."""
    import sqlglot
    from sqlglot import exp

    try:
        with _quietly():
            tree = sqlglot.parse_one(text, read=dialect)
    except sqlglot.errors.SqlglotError:
        return "its SQL does not parse"
    named = {*own_tables, *(cte.alias.lower() for cte in tree.find_all(exp.CTE))}
    for node in tree.walk():
        is_call = isinstance(node, exp.Func)
        word = (node.name if isinstance(node, exp.Anonymous) else node.key).lower()
        if isinstance(node, exp.Literal | exp.Column) and node.name.lower() in _CLOCK_WORDS:
            return "its SQL reads the clock"
        if is_call and _MOVING.fullmatch(word):
            return "its SQL reads the clock"
        if isinstance(node, exp.Table) and node.name.lower() not in named:
            return "its SQL reads another table"
        if isinstance(node, exp.Anonymous) and isinstance(node.parent, exp.Dot):
            return "its SQL calls a function of your own"
    return None


@cache
def ordered_columns(condition: str, dialect: str) -> list[str]:
    """The columns that a vetted condition compares by order, as they are and with no cast."""
    import sqlglot
    from sqlglot import exp

    with _quietly():
        tree = sqlglot.parse_one(condition, read=dialect)
    orders = exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between
    return [c.name for c in tree.find_all(exp.Column) if isinstance(c.parent, orders)]
