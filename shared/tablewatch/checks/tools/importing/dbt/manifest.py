"""Finds the tests and source freshness limits in a `manifest.json` of any version."""

import re
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from tablewatch.checks.tools.importing.dbt.generic_test import (
    Reference,
    Relation,
    Test,
    has_freshness_limit,
    source_freshness,
)
from tablewatch.checks.tools.importing.dbt.kinds import translated
from tablewatch.checks.tools.importing.translation import (
    Entry,
    Spec,
    Table,
    Translation,
    Untranslatable,
    engine_named,
)
from tablewatch.config.nodes import Node
from tablewatch.model.errors import BadInput


class _GenericTest(Struct):
    name: str = ""
    namespace: str | None = None
    kwargs: dict[str, Any] = {}


class _DependsOn(Struct):
    nodes: list[str] = []


class _Node(Struct):
    resource_type: str = ""
    name: str = ""
    version: Any = None
    latest_version: Any = None
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    identifier: str | None = None
    relation_name: str | None = None
    source_name: str | None = None
    config: dict[str, Any] = {}
    depends_on: _DependsOn = msgspec.field(default_factory=_DependsOn)
    test_metadata: _GenericTest | None = None
    attached_node: str | None = None
    freshness: Any = None
    loaded_at_field: str | None = None

    @property
    def table(self) -> Table:
        return Table(self.identifier or self.alias or self.name, self.schema, self.database)

    def relation(self) -> Relation:
        if self.config.get("materialized") == "ephemeral":
            raise Untranslatable(f"`{self.name}` is ephemeral, so it has no table")
        return Relation(self.table, self.relation_name)


class _Macro(Struct):
    name: str = ""
    package_name: str = ""


class _Manifest(Struct):
    nodes: dict[str, _Node]
    sources: dict[str, _Node] = {}
    macros: dict[str, _Macro] = {}
    metadata: dict[str, Any] = {}


def translate(document: Any, source: str, translation: Translation) -> None:
    try:
        manifest = msgspec.convert(document, _Manifest)
    except msgspec.ValidationError as error:
        raise BadInput(f"{source}: not a manifest as dbt writes it: {error}") from None
    engine = translation.choices.engine or engine_named(str(manifest.metadata.get("adapter_type")))
    reader, place = _Reader(manifest, engine), Node(None, source, 1)
    for node in manifest.nodes.values():
        if node.resource_type == "test" and node.config.get("enabled", True):
            arguments = node.test_metadata.kwargs if node.test_metadata else {}
            quoted = {key: value for key, value in arguments.items() if key != "model"}
            entry = Entry(None, node.name, place, quoted or None)
            translation.add(entry, engine, partial(reader.specs, node, entry))
    for node in manifest.sources.values():
        if has_freshness_limit(node.freshness):
            entry = Entry(node.table, "source freshness", place, node.freshness)
            name = Reference(node.name, node.source_name)
            make = partial(source_freshness, name, node.freshness, node.loaded_at_field, engine)
            translation.add(entry, engine, make)


class _Reader:
    def __init__(self, manifest: _Manifest, engine: str | None) -> None:
        self._nodes = manifest.nodes | manifest.sources
        self._engine = engine
        adapter = str(manifest.metadata.get("adapter_type"))
        usual = {"dbt", "dbt_utils", "spark_utils", "dbt_spark", f"dbt_{adapter}"}
        project = manifest.metadata.get("project_name")
        self._replaced = {
            found[1]
            for macro in manifest.macros.values()
            if macro.package_name not in usual and project in (None, macro.package_name)
            if (found := re.fullmatch(r"((?:\w+__)?test_\w+)", macro.name))
        }
        self._prefixes = ("default__", f"{adapter}__")

    def specs(self, node: _Node, entry: Entry) -> list[Spec]:
        parents = [self._nodes[key] for key in node.depends_on.nodes if key in self._nodes]
        if not (generic := node.test_metadata):
            entry.table = parents[0].table if parents else None
            raise Untranslatable("it is a singular test; write it as `sql`")
        tested = self._nodes.get(node.attached_node or "") or _tested(parents, generic.kwargs)
        entry.table = tested.table
        namespace = None if generic.namespace == "dbt" else generic.namespace
        prefixes = self._prefixes if namespace else ("", *self._prefixes)
        name = f"{namespace}.{generic.name}" if namespace else generic.name
        if any(f"{prefix}test_{generic.name}" in self._replaced for prefix in prefixes):
            raise Untranslatable(f"`{name}` is the project's own macro; write it as `sql`")

        def find(reference: Reference) -> Relation:
            return _among(parents, reference).relation()

        test = Test(name, tested.relation().table, generic.kwargs, node.config, self._engine, find)
        return translated(test, node.name)


def _tested(parents: list[_Node], arguments: dict[str, Any]) -> _Node:
    """Some manifests name no `model`. It is then the parent that no other argument names."""
    if "model" in arguments:
        return _among(parents, Reference.parse(str(arguments["model"])))
    named = (arguments[key] for key in ("to", "compare_model") if key in arguments)
    others = [_among(parents, Reference.parse(str(text))) for text in named]
    if len(left := [node for node in parents if node not in others] or parents) != 1:
        raise Untranslatable("the manifest does not say which model it tests")
    return left[0]


def _among(nodes: list[_Node], reference: Reference) -> _Node:
    named = [n for n in nodes if (n.name, n.source_name) == (reference.name, reference.source)]
    of_version = [
        n for n in named if str(n.version) == (reference.version or str(n.latest_version))
    ]
    if not named:
        raise Untranslatable(f"the manifest has no `{reference.name}`")
    return (of_version or named)[0]
