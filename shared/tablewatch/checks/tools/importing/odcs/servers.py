"""Where a contract's tables are."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tablewatch.checks.tools.importing.fields import Fields
from tablewatch.checks.tools.importing.translation import Choices, Untranslatable, engine_named

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_CATALOG_KEYS = {
    "bigquery": "project",
    "databricks": "catalog",
    "postgres": "database",
    "snowflake": "database",
}
_ENVIRONMENTS = {"production": "prod", "development": "dev"}


class Location(NamedTuple):
    catalog: str | None
    schema: str | None
    engine: str | None
    has_physical_types: bool
    """Whether the contract's `physicalType`s are in this engine's words."""
    variables: Mapping[str, str]


def location(contract: Fields, choices: Choices, has_catalog: bool) -> Location:
    """That of the server which is named, or else fits the environment and the engine best."""
    servers = [Fields(node, "each item of `servers`") for node in contract.nodes("servers")]
    names = ", ".join(server.text("server") or "?" for server in servers)
    servers = [server for server in servers if choices.server in (None, server.text("server"))]
    if choices.server and not servers:
        cause = f"there is no server `{choices.server}`; choose from {names or 'none'}"
        raise contract.get("servers", contract["kind"]).error(cause)
    servers = [s for s in servers if _environment(s) == choices.environment] or servers
    servers = [s for s in servers if choices.engine and _engine(s) == choices.engine] or servers
    servers = [server for server in servers if _engine(server)] or servers
    places = {_location(server, choices, has_catalog) for server in servers or [Fields(None, "")]}
    if len(places) > 1:
        cure = "name one with --server, or as `server` in the custom property `tablewatch`"
        raise contract["servers"].error(f"the tables may be on any of {names}; {cure}")
    return Location(*places.pop(), choices.variables)


def resolved(text: str, variables: Mapping[str, str]) -> str:
    """With each `${NAME}` or `${NAME:-default}` filled in."""

    def value(found: re.Match[str]) -> str:
        if (text := variables.get(found[1], found[2])) is None:
            raise Untranslatable(f"the variable `{found[0]}` has no value")
        return text

    return _VARIABLE.sub(value, text)


def _engine(server: Fields) -> str | None:
    return engine_named(server.text("type"))


def _environment(server: Fields) -> str:
    name = (server.text("environment") or "").lower()
    return _ENVIRONMENTS.get(name, name)


def _location(
    server: Fields, choices: Choices, has_catalog: bool
) -> tuple[str | None, str | None, str | None, bool]:
    def text(key: str) -> str | None:
        try:
            return resolved(server.text(key) or "", choices.variables) or None
        except Untranslatable as unset:
            cure = "give --var, or set `schema` and `catalog` in the custom property `tablewatch`"
            raise server[key].error(f"{unset}; {cure}") from None

    engine = choices.engine or _engine(server)
    is_same = engine is not None and engine == _engine(server)
    # A DuckDB server is often a view of files, whose types are inferred, and has no catalog.
    catalog_key = _CATALOG_KEYS.get(engine or "") if is_same else None
    catalog = choices.catalog or (text(catalog_key) if catalog_key and not has_catalog else None)
    schema = choices.schema or text("schema") or text("dataset")
    return catalog, schema, engine, bool(catalog_key)
