"""Names and SQL as the sources write them. A user's SQL is edited in place, never regenerated."""

import logging
import re
from typing import TYPE_CHECKING

from tablewatch.checks.options.placeholders import PLACEHOLDER
from tablewatch.checks.tools.importing.translation import Table, Untranslatable
from tablewatch.warehouses.connections import DIALECTS

if TYPE_CHECKING:
    from sqlglot import exp

NAME = r'(?:"(?:[^"]|"")+"|`[^`]+`|[^\W\d][\w$]*)'
PATH = rf"{NAME}(?:\.{NAME})*"

_RESERVED = re.compile(
    "all|and|as|asc|by|case|check|column|default|desc|distinct|else|end|from|full|group|having|in|is"
    "|join|left|like|limit|not|null|offset|on|or|order|range|right|rows?|select|table|then|to|union"
    "|unique|user|values|when|where|window|with",
    re.IGNORECASE,
)


def name_parts(text: str) -> list[str] | None:
    """Those of a name such as `sales."Order lines"`, without quotes. None for any other SQL."""
    if not re.fullmatch(PATH, text.strip()):
        return None
    return [p[1:-1].replace('""', '"') if p[0] in '"`' else p for p in re.findall(NAME, text)]


def column_name(text: str) -> str | None:
    parts = name_parts(text)
    return ".".join(parts) if parts else None


def identifier(name: str, engine: str | None, always_quoted: bool = False) -> str:
    """A plain name stays bare, so that the engine finds it in its usual letter case."""
    is_plain = bool(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)) and not always_quoted
    if is_plain and not _RESERVED.fullmatch(name):
        return name
    if not engine:  # one engine's quoted name is another's text
        raise Untranslatable(f"`{name}` needs quotes, which differ by engine; give --engine")
    require_no_placeholder(name)
    return DIALECTS.load(engine)().quote(
        name.upper() if is_plain and engine == "snowflake" else name
    )


def unescaped(text: str) -> str:
    """Soda and dbt put a value between quotes as it is, so their users double an apostrophe."""
    return text if "'" in text.replace("''", "") else text.replace("''", "'")


def require_no_placeholder(sql: str) -> None:
    if found := PLACEHOLDER.search(sql):
        raise Untranslatable(f"a suite would replace the {found[0]} in its SQL")


def bracketed(sql: str) -> str:
    """With a line break before the bracket if a comment could swallow it."""
    sql = sql.strip()
    if re.fullmatch(r"[\w.]+|\"[^\"]+\"|`[^`]+`", sql):
        return sql
    return f"({sql}\n)" if re.search("--|//|#", sql) else f"({sql})"


def parsed(sql: str, engine: str | None) -> "exp.Expr":
    """Placeholders become names of the same length, so that positions stay right."""
    import sqlglot

    logging.getLogger("sqlglot").setLevel(logging.ERROR)  # its warnings quote the SQL
    for dialect in [engine] if engine else DIALECTS.classes:
        try:
            return sqlglot.parse_one(PLACEHOLDER.sub(r"_\1_", sql), read=dialect)
        except (sqlglot.errors.SqlglotError, RecursionError):
            continue
    raise Untranslatable("its SQL does not parse")


def tables_read(query: str, engine: str | None) -> list["exp.Table"]:
    """In the order of the text."""
    from sqlglot import exp

    tree = parsed(query, engine)
    own = {"_table_", "_rows_", *(cte.alias.lower() for cte in tree.find_all(exp.CTE))}
    named = (t for t in tree.find_all(exp.Table) if isinstance(t.this, exp.Identifier))
    tables = [t for t in named if t.db or t.name.lower() not in own]
    return sorted(tables, key=lambda table: table.this.meta.get("start", 0))


def qualified(query: str, table: Table, engine: str | None) -> str:
    """A source finds bare table names in its connection's schema, which is that of `table`."""
    for each in reversed(tables_read(query, engine)):
        if not each.db and "start" in each.this.meta:
            start, end = each.this.meta["start"], each.this.meta["end"] + 1
            is_own = each.name.lower() == table.name.lower() and not table.is_pattern
            name = "{table}" if is_own else f"{{schema}}.{query[start:end]}"
            query = query[:start] + name + query[end:]
    return query


def whole_query(text: str) -> str:
    return text.strip().rstrip(";").rstrip()


def require_one_column(query: str, engine: str | None) -> None:
    if len(getattr(parsed(query, engine), "selects", ())) > 1:
        raise Untranslatable("its query must give one column")


def is_loose_or(condition: str, engine: str | None) -> bool:
    """Whether joining it to another with AND, without brackets, would change its meaning."""
    return parsed(condition, engine).key == "or"
