"""Finds the tests and source freshness limits in one of dbt's YAML files of properties."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import yaml

from tablewatch.checks.tools.importing.dbt.generic_test import (
    Quoted,
    Reference,
    Relation,
    Test,
    has_freshness_limit,
    plain,
    source_freshness,
)
from tablewatch.checks.tools.importing.dbt.kinds import translated
from tablewatch.checks.tools.importing.fields import Fields, text_of
from tablewatch.checks.tools.importing.translation import (
    Entry,
    Spec,
    Table,
    Translation,
    Untranslatable,
)
from tablewatch.config.nodes import Node, Unquoted

SECTIONS = ("models", "seeds", "snapshots", "sources")

_CONFIG = ("severity", "warn_if", "error_if", "where", "limit", "fail_calc", "enabled")
_USE_THE_MANIFEST = "import the manifest"


class _Resource(NamedTuple):
    reference: Reference
    fields: Fields
    source: Fields

    def setting(self, key: str) -> Node | None:
        """The nearest wins. dbt takes some both under `config` and beside it."""
        places = (
            self.fields.inner("config"),
            self.fields,
            self.source.inner("config"),
            self.source,
        )
        return next((place[key] for place in places if key in place), None)

    def text(self, key: str) -> str | None:
        node = self.setting(key)
        try:
            return plain(text_of(node, f"`{key}`"), key) if node else None
        except Untranslatable as jinja:
            raise Untranslatable(f"{jinja}; {_USE_THE_MANIFEST}") from None


def translate(files: list[Node], translation: Translation) -> None:
    """Together, since a test may refer to a model that another file describes."""
    resources = [each for root in files for each in _resources(Fields(root, "the file"))]
    reader = _Reader({each.reference: each for each in resources}, translation)
    for each in resources:
        if _value(each.fields.inner("config").get("enabled")) is not False:
            reader.add(each)


def _resources(file: Fields) -> Iterator[_Resource]:
    def named(node: Node, what: str) -> tuple[str, Fields]:
        if not (name := (fields := Fields(node, what)).text("name")):
            raise node.error(f"{what} needs a `name`")
        return name, fields

    for section in SECTIONS:
        for node in file.nodes(section):
            name, fields = named(node, f"each item of `{section}`")
            if section != "sources":
                yield _Resource(Reference(name), fields, Fields(None, ""))
            for table in fields.nodes("tables") if section == "sources" else ():
                table_name, own = named(table, "each item of `tables`")
                yield _Resource(Reference(table_name, name), own, fields)


class _Reader:
    def __init__(self, resources: dict[Reference, _Resource], translation: Translation) -> None:
        self._resources = resources
        self._translation = translation
        self._engine = translation.choices.engine

    def add(self, resource: _Resource) -> None:
        for holder in (
            resource.fields,
            *(Fields(v, "a version") for v in resource.fields.nodes("versions")),
        ):
            self._add_tests(resource, holder, None)
            for node in holder.nodes("columns"):
                column = Fields(node, "each item of `columns`")
                name = column.text("name")
                self._add_tests(resource, column, Quoted(name) if column.is_true("quote") else name)
        if resource.reference.source and has_freshness_limit(limit := _freshness(resource)):
            entry = Entry(
                None,
                f"source freshness of {resource.reference.name}",
                resource.fields["name"],
                limit,
            )
            self._translation.add(entry, self._engine, partial(self._fresh, resource, limit, entry))

    def _add_tests(self, resource: _Resource, holder: Fields, column: str | None) -> None:
        for node in (*holder.nodes("tests"), *holder.nodes("data_tests")):
            entry = Entry(None, f"a test of {resource.reference.name}", node, node)
            make = partial(self._specs, resource, column, entry)
            self._translation.add(entry, self._engine, make)

    def _fresh(self, resource: _Resource, limit: dict[str, Any], entry: Entry) -> list[Spec]:
        entry.table = self._find(resource.reference).table
        return source_freshness(
            resource.reference, limit, resource.text("loaded_at_field"), self._engine
        )

    def _specs(self, resource: _Resource, column: str | None, entry: Entry) -> list[Spec]:
        name, body = _name_and_body(_value(entry.place))
        entry.label = f"{name} of {resource.reference.name}" + f".{column}" * bool(column)
        config = {key: body[key] for key in _CONFIG if key in body} | _mapping(body, "config")
        if config.get("enabled") is False:
            return []
        plain(config.get("enabled"), "enabled")
        entry.table = self._find(resource.reference).table
        arguments = {"column_name": column} | body | _mapping(body, "arguments")
        test = Test(
            name.removeprefix("dbt."), entry.table, arguments, config, self._engine, self._find
        )
        return translated(test, body.get("name") and str(body["name"]))

    def _find(self, reference: Reference) -> Relation:
        schema = self._translation.choices.schema
        resource = self._resources.get(Reference(reference.name, reference.source))
        if reference.version or (resource and "versions" in resource.fields):
            raise Untranslatable(f"`{reference.name}` has versions; {_USE_THE_MANIFEST}")
        if not resource:
            if reference.source:
                raise Untranslatable(
                    f"the source `{reference.source}` is in no file that was given"
                )
            return Relation(Table(reference.name, schema))
        if resource.text("materialized") == "ephemeral":
            raise Untranslatable(f"`{reference.name}` is ephemeral, so it has no table")
        name = resource.text("identifier") or resource.text("alias") or reference.name
        own_schema = resource.text("schema")
        if reference.source:
            schema = own_schema or reference.source
        elif schema and own_schema:
            schema = f"{schema}_{own_schema}"  # as dbt does, unless a project changes it
        return Relation(
            Table(name, resource.text("target_schema") or schema, resource.text("database"))
        )


def _freshness(resource: _Resource) -> dict[str, Any]:
    """A table's limits go over its source's, and `freshness: null` switches those off."""
    limit: dict[str, Any] = {}
    for holder in (resource.source, resource.fields):
        for place in (holder, holder.inner("config")):
            own = _value(place.get("freshness"))
            limit = (
                {} if "freshness" in place.empty else limit | (own if isinstance(own, dict) else {})
            )
    return limit


def _name_and_body(test: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(test, str):
        return test, {}
    if isinstance(test, dict) and "test_name" in test:
        return str(test["test_name"]), test
    if isinstance(test, dict) and len(test) == 1:
        return next(iter(test)), _mapping(test, next(iter(test)))
    raise Untranslatable("a test must be a name, with its settings indented under it")


def _mapping(holder: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(value := holder.get(key) or {}, dict):
        raise Untranslatable(f"`{key}` must be a mapping")
    return value


def _value(node: Node | None) -> Any:
    """As dbt reads YAML, where `no` is false and `1.10` is 1.1."""
    if node is None or node.value is None:
        return None
    if isinstance(node.value, dict):
        return {str(key): _value(item) for key, item in node.value.items()}
    if isinstance(node.value, list):
        return [_value(item) for item in node.value]
    text, loader = text_of(node, "a value"), yaml.SafeLoader("")
    if not isinstance(node.value, Unquoted):
        return text
    tag = loader.resolve(yaml.ScalarNode, text, (True, False))
    try:
        return loader.construct_object(yaml.ScalarNode(tag, text))
    except (ValueError, yaml.YAMLError):
        return text
