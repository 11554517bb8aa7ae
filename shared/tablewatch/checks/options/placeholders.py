"""A user's query, in which `{table}`, `{rows}`, `{schema}` and `{env}` are filled in."""

import re

from tablewatch.checks.engine.statements import from_clause
from tablewatch.checks.engine.target import Target
from tablewatch.checks.time.column import Period
from tablewatch.config.fields import Sql
from tablewatch.warehouses.dialect import Dialect
from tablewatch.warehouses.sql import readonly

# `{schema}` counts only before a dot, so that it can still stand in a query's text values.
PLACEHOLDER = re.compile(r"\{(table|rows|env|schema(?=\}\.))\}")
# Placeholders are plain words while the query is vetted, so that it parses, once for all tables.
_WORD = re.compile(r"tablewatch_(table|rows|env|schema)_placeholder")
_OWN_TABLE = ("tablewatch_table_placeholder", "tablewatch_rows_placeholder")


def vetted(query: Sql, dialect: Dialect) -> str:
    """Raises `BadInput` unless it is one read-only query."""
    plain = Sql(PLACEHOLDER.sub(r"tablewatch_\1_placeholder", query))
    plain.node = query.node
    return readonly.query(plain, dialect)


def outside_input(query: Sql, dialect: Dialect) -> str | None:
    return readonly.outside_input(vetted(query, dialect), dialect.name, _OWN_TABLE)


def require_rows_for_where(query: str | None, where: str | None) -> None:
    if query and where and "{rows}" not in query:
        raise ValueError("`where` applies to `{rows}`, which the query does not read")


def filled(query: Sql, target: Target, period: Period | None) -> str:
    """In parentheses, ready to embed."""
    table, dialect = target.table, target.warehouse.dialect
    values = {
        "table": table.sql,
        "rows": f"(SELECT * FROM {from_clause(target.rows(period))})",
        "schema": table.sql.removesuffix(f".{dialect.quote(table.name)}"),
        "env": target.context.environment,
    }
    return _WORD.sub(lambda word: values[word[1]], vetted(query, dialect))
