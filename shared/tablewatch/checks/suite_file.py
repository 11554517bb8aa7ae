"""Reads a suite's file into rules, each of which selects tables and says something of them."""

import re
from dataclasses import dataclass
from typing import Any, Self

from pydantic import Field, model_validator

from tablewatch.checks.check import Check
from tablewatch.checks.kinds import decode_check
from tablewatch.checks.timing import Days, Patience, Timing
from tablewatch.config.decoding import Section, decode, unknown_word
from tablewatch.config.fields import Minutes, Name, Percent, Sql, TimeZone, in_environment, listed
from tablewatch.config.nodes import Node
from tablewatch.config.units import Owned, UnitFile
from tablewatch.warehouses import readonly
from tablewatch.warehouses.dialect import Dialect

LAYER_KEY = re.compile(r"(.+)_(tables|null_columns)")


class Thresholds(Section):
    null_pct: Percent | None = None
    corrupt_pct: Percent | None = None
    window_minutes: Minutes | None = None


class TableEntry(Owned):
    time_column: Name | None = None
    timezone: TimeZone | None = None
    where: Sql | None = None
    corrupt_when: Sql | None = None
    null_columns: list[Name] = []
    thresholds: Thresholds | None = None
    volume_anomalies: bool = False
    patience: Patience | None = Field(default=None, validation_alias="for")
    active_days: Days | None = None
    active_hours: str | None = None
    upstream: Name | list[Name] | None = None
    checks: list[Node] = []

    @model_validator(mode="after")
    def _check_timing(self) -> Self:
        _timing(self)
        return self


class SuiteFile(UnitFile):
    """With any number of `<layer>_tables` and `<layer>_null_columns` besides."""

    catalog_name: Name | None = None
    catalog: Name | None = None
    bundle_name: Name | None = None
    results_table: bool = False
    time_column: Name | None = None
    corrupt_when: Sql | None = None
    thresholds: Thresholds | None = None
    volume_anomalies: bool = False
    patience: Patience | None = Field(default=None, validation_alias="for")
    active_days: Days | None = None
    active_hours: str | None = None
    tables: dict[str, Node] = {}
    exclude: list[Node] = []

    @model_validator(mode="after")
    def _check_timing_and_catalog(self) -> Self:
        _timing(self)
        if self.catalog and self.catalog_name:
            raise ValueError("give `catalog_name` or `catalog`, not both")
        return self

    def full_catalog(self, environment: str) -> str | None:
        name = self.catalog or self.catalog_name
        if name and not self.catalog and "{env}" not in name:
            name += "_{env}"
        return name and in_environment(name, environment)


@dataclass(frozen=True)
class Rule:
    schema: str
    table: str
    """Either may be a glob."""
    settings: dict[str, Any]
    """The fields of `TableSettings` that it sets."""
    owned: Owned
    checks: list[Check]
    layer: str | None = None
    timing: Timing | None = None
    upstream: tuple[str, ...] = ()

    @property
    def pattern(self) -> str:
        return f"{self.schema}.{self.table}"


@dataclass(frozen=True)
class Rules:
    defaults: dict[str, Any]
    rules: list[Rule]
    exclude: list[str]
    other_connections: dict[str, Node]
    """Those that checks name, and where."""


def decode_suite(root: Node) -> tuple[SuiteFile, dict[str, Node]]:
    """The suite's fixed keys, and its layers' keys."""
    entries = root.mapping("a suite")
    if "full_table_name" in entries:
        raise root.error("this is a watch: run it with `tablewatch watch`, and keep it in watches/")
    layers = {key: node for key, node in entries.items() if LAYER_KEY.fullmatch(key)}
    fixed = {key: node for key, node in entries.items() if key not in layers}
    known = SuiteFile.config_keys()
    for key, node in fixed.items():
        if key not in known:
            layer = key.partition("_")[0].lower()
            guesses = [f"{layer}_tables", f"{layer}_null_columns"] if "_" in key else []
            raise unknown_word(node, "key", key, [*known, *guesses])
    return decode(root.holding(fixed), SuiteFile, "the suite"), layers


def rules_of(
    suite: SuiteFile, layers: dict[str, Node], environment: str, dialect: Dialect
) -> Rules:
    rules, connections = _layer_rules(layers, environment), {}
    for pattern, node in suite.tables.items():
        entry = decode(node, TableEntry, f"`{pattern}`")
        settings = _settings(entry, dialect)
        if entry.timezone:
            settings["zone"] = entry.timezone
        checks = [decode_check(check) for check in entry.checks]
        for check, written in zip(checks, entry.checks, strict=True):
            check.vet(dialect)
            if check.other_connection:
                connections[check.other_connection] = written
        upstream = tuple(in_environment(name, environment) for name in listed(entry.upstream))
        if bare := next((name for name in upstream if "." not in name), None):
            raise node.error(f"`upstream` takes schema.table, not `{bare}`")
        names = _split(pattern, node, environment)
        rules.append(Rule(*names, settings, entry, checks, None, _timing(entry), upstream))
    exclude = [
        ".".join(_split(decode(node, str, "each item of `exclude`"), node, environment))
        for node in suite.exclude
    ]
    defaults = _settings(suite, dialect) | {"timing": _timing(suite)}
    return Rules(defaults, rules, exclude, connections)


def _timing(entry: SuiteFile | TableEntry) -> Timing | None:
    days, hours = entry.active_days, entry.active_hours
    return Timing(patience=entry.patience, active_days=days, active_hours=hours).over(None)


def _layer_rules(layers: dict[str, Node], environment: str) -> list[Rule]:
    names = {key: decode(node, list[Name], f"`{key}`") for key, node in layers.items()}
    rules = []
    for key, node in layers.items():
        if key.endswith("_tables"):
            layer = key.removesuffix("_tables")
            columns = names.get(f"{layer}_null_columns", [])
            settings = {"null_columns": tuple(dict.fromkeys(columns))}
            for name in names[key]:
                table = in_environment(name, environment).removeprefix(f"{layer}.")
                rules.append(Rule(layer, table, settings, Owned(), [], layer))
        elif (needed := key.removesuffix("null_columns") + "tables") not in layers:
            raise node.error(f"`{key}` has no effect without `{needed}`")
    return rules


def _settings(entry: SuiteFile | TableEntry, dialect: Dialect) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name in ("time_column", "where", "corrupt_when", "null_columns", "volume_anomalies"):
        if isinstance(value := getattr(entry, name, None), Sql):
            settings[name] = readonly.expression(value, dialect)
        elif name in entry.model_fields_set:
            settings[name] = tuple(dict.fromkeys(value)) if isinstance(value, list) else value
    if entry.thresholds:
        settings |= {k: v for k, v in entry.thresholds if v is not None}
    return settings


def _split(pattern: str, node: Node, environment: str) -> tuple[str, str]:
    schema, _, table = in_environment("*.*" if pattern == "*" else pattern, environment).partition(
        "."
    )
    if not (schema and table):
        raise node.error(f"`{pattern}` must be schema.table, or a glob such as silver.*")
    return schema, table
