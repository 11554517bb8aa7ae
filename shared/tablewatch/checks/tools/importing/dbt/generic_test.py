"""A generic test as dbt has resolved it, wherever it was read from."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from tablewatch.checks.tools.importing import limits, sql_text
from tablewatch.checks.tools.importing.limits import Levels, Span
from tablewatch.checks.tools.importing.translation import Spec, Table, Untranslatable

_JINJA = re.compile(r"\{[{%#]")
_CALL = re.compile(
    r"\b(ref|source)\( *(['\"])(.+?)\2 *(?:, *(['\"])(.+?)\4 *)?"
    r"(?:, *(?:v|version) *= *['\"]?([\w.]+)['\"]? *)?\)"
)
_DAY = 1440
_MINUTES = {"minute": 1, "hour": 60, "day": _DAY, "week": 7 * _DAY}


class Quoted(str):
    """The name of a column that dbt is told to quote."""


@dataclass(frozen=True)
class Reference:
    """A `ref` or a `source`."""

    name: str
    source: str | None = None
    version: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Reference":
        if not (found := _CALL.search(text)):
            raise Untranslatable(f"`{text[:60]}` is not a ref or a source")
        source = found[3] if found[1] == "source" else None
        return cls(found[5] or found[3], source, found[6])


@dataclass(frozen=True)
class Relation:
    table: Table
    sql: str | None = None
    """Its full name in SQL, if dbt has given it."""


@dataclass(frozen=True)
class Test:
    name: str
    """With its package, such as `dbt_utils.recency`."""
    table: Table
    arguments: Mapping[str, Any]
    config: Mapping[str, Any]
    engine: str | None
    find: Callable[[Reference], Relation]

    @property
    def levels(self) -> Levels:
        """How many failures pass."""
        severity = plain(self.config.get("severity") or "error", "severity").strip().lower()
        if severity not in ("warn", "error"):
            raise Untranslatable(f"`severity` must be warn or error, not `{severity[:60]}`")
        warning, critical = (
            Span.parse(plain(self.config.get(key) or "!= 0", key)).complement()
            for key in ("warn_if", "error_if")
        )
        levels = Levels(warning, critical if severity == "error" else None)
        limit = self.config.get("limit")
        if limit is not None and not (limit and limits.only_none_pass(levels)):
            raise Untranslatable("its `limit` caps the number of failures")
        return levels

    def text(self, name: str, usual: str | None = None) -> str:
        if (value := self.arguments.get(name, usual)) is None:
            raise Untranslatable(f"it needs `{name}`")
        return plain(value, name)

    def texts(self, name: str) -> list[str]:
        if not isinstance(values := self.arguments.get(name) or [], list):
            raise Untranslatable(f"`{name}` must be a list")
        return [plain(value, name) for value in values]

    def flag(self, name: str, usual: bool) -> bool:
        if not isinstance(value := self.arguments.get(name, usual), bool):
            raise Untranslatable(f"`{name}` must be true or false")
        return value

    def sql(self, name: str = "column_name") -> str:
        """An argument that dbt puts into SQL as it is, such as a column or an expression."""
        if isinstance(value := self.arguments.get(name), Quoted):
            return sql_text.identifier(value, self.engine, always_quoted=True)
        sql_text.require_no_placeholder(text := self.text(name).strip())
        return text

    def column(self, name: str = "column_name") -> str | None:
        """None if the argument is an expression."""
        value = self.arguments.get(name)
        return str(value) if isinstance(value, Quoted) else sql_text.column_name(self.text(name))

    def other(self, name: str) -> Relation:
        return self.find(Reference.parse(str(self.arguments.get(name))))

    def other_sql(self, name: str) -> str:
        relation = self.other(name)
        other = relation.table
        if other[1:3] == self.table[1:3]:
            return f"{{schema}}.{sql_text.identifier(other.name, self.engine)}"
        path = (other.catalog, other.schema or "{schema}", other.name)
        parts = (p if p == "{schema}" else sql_text.identifier(p, self.engine) for p in path if p)
        return relation.sql or ".".join(parts)


def plain(value: Any, name: str) -> str:
    """As Jinja would print it."""
    if isinstance(value, dict | list):
        raise Untranslatable(f"`{name}` must be a single value")
    if _JINJA.search(text := str(value)):
        raise Untranslatable(f"`{name}` has Jinja, which only dbt can fill in")
    return text


def minutes(amount: Any, period: Any) -> Decimal:
    if not (size := _MINUTES.get(plain(period, "the period").lower())):
        raise Untranslatable("the period must be minute, hour, day or week")
    return limits.number(plain(amount, "the interval")) * size


def as_timestamp(sql: str, engine: str | None) -> str:
    """dbt takes a date for its midnight, where `freshness` would let it last all day."""
    return f"CAST({sql} AS {'TIMESTAMP_LTZ' if engine == 'snowflake' else 'TIMESTAMP'})"


def source_freshness(
    source: Reference, limit: Mapping[str, Any], field: Any, engine: str | None
) -> list[Spec]:
    spans = []
    for key in ("warn_after", "error_after"):
        after = limit.get(key)
        is_set = isinstance(after, dict) and after.get("count") is not None
        spans.append(
            Span(high=minutes(limit[key]["count"], limit[key].get("period"))) if is_set else None
        )
    if not any(spans):
        raise Untranslatable("it has no `warn_after` or `error_after`")
    if not field:
        raise Untranslatable("it has no `loaded_at_field`; see `cadence`")
    spec = limits.freshness(Levels(*spans), as_timestamp(plain(field, "loaded_at_field"), engine))
    where = plain(limit["filter"], "filter") if limit.get("filter") else None
    return [spec.with_options(where=where, name=f"freshness of {source.source}.{source.name}")]


def has_freshness_limit(limit: Any) -> bool:
    afters = limit.values() if isinstance(limit, dict) else ()
    return any(isinstance(after, dict) and after.get("count") is not None for after in afters)
