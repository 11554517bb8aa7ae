"""The query of a quality rule, with the contract's placeholders turned into a suite's."""

import re

from tablewatch.checks.tools.importing import sql_text
from tablewatch.checks.tools.importing.odcs.contract import Object, Property
from tablewatch.checks.tools.importing.odcs.servers import Location, resolved
from tablewatch.checks.tools.importing.translation import Untranslatable

_WORDS = {
    "table": "object|table|model",
    "schema": "schema|dataset",
    "catalog": "catalog|project|database",
    "column": "property|column|field",
}
_IN_TEXT = re.compile("|".join(rf"\$?\{{(?P<{key}>{words})\}}" for key, words in _WORDS.items()))
# Quotes around a placeholder are dropped, since the name gets its own.
_NAME = {key: rf"[\"`]?\$?\{{(?:{words})\}}[\"`]?" for key, words in _WORDS.items()}
_SCHEMA = rf"(?:{_NAME['catalog']}\.)?{_NAME['schema']}\."
_PART = re.compile(
    r"(?P<comment>--.*)|(?P<text>'(?:[^']|'')*')"
    rf"|(?P<table>(?:{_SCHEMA})?{_NAME['table']})|(?P<schema>{_SCHEMA})|(?P<column>{_NAME['column']})"
)


def suite_query(query: str, each: Object, prop: Property | None, place: Location) -> str:
    names = each.table._asdict() | {"table": each.table.name, "column": prop and prop.column}

    def in_text(found: re.Match[str]) -> str:
        name = names[found.lastgroup or ""]
        if not name or re.search(r"['\\]", name):
            raise Untranslatable(f"`{found[0]}` cannot be filled in between quotes")
        return str(name)

    def filled(found: re.Match[str]) -> str:
        match found.lastgroup:
            case "text":
                sql_text.require_no_placeholder(text := _IN_TEXT.sub(in_text, found[0]))
                return text
            case "column":
                if not prop:
                    raise Untranslatable(f"`{found[0]}` is for a rule on a property")
                return prop.sql(place.engine)
        return {"table": "{table}", "schema": "{schema}."}.get(found.lastgroup or "", found[0])

    query = resolved(_PART.sub(filled, sql_text.whole_query(query)), place.variables)
    sql_text.require_one_column(query, place.engine)
    return sql_text.qualified(query, each.table, place.engine)
