"""Reads a suite's file into rules, each of which selects tables and says something of them."""

import re
from typing import Any, Self

from msgspec import Struct
from pydantic import model_validator

from tablewatch.checks.engine.check import Check
from tablewatch.checks.kinds import KINDS, decode_check
from tablewatch.checks.time.formats import TimeFormat
from tablewatch.checks.time.timing import Timing
from tablewatch.config.decoding import Section, decode, unknown_word
from tablewatch.config.fields import Minutes, Name, Percent, Sql, TimeZone, in_environment, listed
from tablewatch.config.nodes import Node
from tablewatch.config.units import Owned, UnitFile, is_watch
from tablewatch.warehouses.dialect import Dialect
from tablewatch.warehouses.sql import readonly

LAYER_KEY = re.compile(r"(.+)_(tables|null_columns)")
_AUTO = ("cadence", "volume", "schema")
_SETTINGS = (
    *("time_column", "time_format", "where"),
    *("corrupt_when", "null_columns", "volume_anomalies", "skip_empty"),
)


class Thresholds(Section):
    null_pct: Percent | None = None
    """The percentage of nulls that a layer's null columns may have. By default 1."""
    corrupt_pct: Percent | None = None
    """The percentage of corrupt rows that a bronze table may have. By default 5."""
    window_minutes: Minutes | None = None
    """How far back counts and rates look. By default 30, or `every` if that is longer."""


class _TableKeys(Timing):
    """What a suite can say of all its tables, and an entry of some."""

    time_column: Name | None = None
    """When each row was added: a column or a SQL expression. With null, checks judge all rows."""
    time_format: TimeFormat | None = None
    """How text or a number holds that time, where it should not be inferred."""
    corrupt_when: Sql | None = None
    """A SQL condition that marks a row as corrupt."""
    thresholds: Thresholds | None = None
    """The limits of the standard checks, and the window."""
    volume_anomalies: bool = False
    """Whether to look for anomalies in the number of rows."""
    skip_empty: bool = True
    """With false, a table or window without rows is judged: it has no bad rows, and 0% of them."""


class TableEntry(Owned, _TableKeys):
    timezone: TimeZone | None = None
    """The zone of timestamps and dates that carry none. By default UTC."""
    where: Sql | None = None
    """A SQL condition. Checks see only the rows that meet it."""
    null_columns: list[Name] = []
    """The columns of the standard null check, in place of the layer's."""
    upstream: Name | list[Name] | None = None
    """The tables that this one is built from, to name a failure's likely cause."""
    without: Name | list[Name] | None = None
    """The kinds of check to leave out, of those that `auto` and other entries give."""
    checks: list[Node] = []
    """The checks to run."""


class SuiteFile(UnitFile, _TableKeys):
    """With any number of `<layer>_tables` and `<layer>_null_columns` besides."""

    catalog_name: Name | None = None
    """The catalog's name, to which `_<env>` is added."""
    catalog: Name | None = None
    """The catalog's exact name."""
    bundle_name: Name | None = None
    """That column of the results. By default the suite's name."""
    results_table: bool = False
    """Whether to append results to `monitoring.dq_results` in the warehouse."""
    auto: Name | list[Name] | None = None
    """Names or globs of the tables that get `cadence`, `volume` and `schema`."""
    tables: dict[str, Node] = {}
    """Settings and checks, by schema.table or glob."""
    exclude: list[Node] = []
    """Names or globs of tables to leave out."""

    @model_validator(mode="after")
    def _check_catalog(self) -> Self:
        if self.catalog and self.catalog_name:
            raise ValueError("give `catalog_name` or `catalog`, not both")
        return self

    def full_catalog(self, environment: str) -> str | None:
        name = self.catalog or self.catalog_name
        if name and not self.catalog and "{env}" not in name:
            name += "_{env}"
        return name and in_environment(name, environment)


class Rule(Struct, frozen=True):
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
    is_auto: bool = False
    without: tuple[type[Check], ...] = ()

    @property
    def pattern(self) -> str:
        return f"{self.schema}.{self.table}"


class Rules(Struct, frozen=True):
    defaults: dict[str, Any]
    rules: list[Rule]
    exclude: list[str]
    other_connections: dict[str, Node]
    """Those that checks name, and where."""


def decode_suite(root: Node) -> tuple[SuiteFile, dict[str, Node]]:
    """The suite's fixed keys, and its layers' keys."""
    entries = root.mapping("a suite")
    if is_watch(entries):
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
    root: Node, suite: SuiteFile, layers: dict[str, Node], environment: str, dialect: Dialect
) -> Rules:
    rules, connections = _layer_rules(layers, environment), {}
    known: dict[object, Check] = {}
    for pattern in listed(suite.auto):
        checks = [KINDS.named(kind, root)() for kind in _AUTO]
        names = _split(pattern, root.mapping("a suite")["auto"], environment)
        rules.append(Rule(*names, {}, Owned(), checks, is_auto=True))
    for pattern, node in suite.tables.items():
        entry = decode(node, TableEntry, f"`{pattern}`")
        settings = _settings(entry, dialect)
        if entry.timezone:
            settings["zone"] = entry.timezone
        checks = _checks(entry.checks, dialect, known)
        for check, written in zip(checks, entry.checks, strict=True):
            if check.other_connection:
                connections[check.other_connection] = written
        upstream = tuple(in_environment(name, environment) for name in listed(entry.upstream))
        if bare := next((name for name in upstream if "." not in name), None):
            raise node.error(f"`upstream` takes schema.table, not `{bare}`")
        names = _split(pattern, node, environment)
        without = tuple(KINDS.named(kind, node) for kind in listed(entry.without))
        timing = entry.over(None)
        rules.append(Rule(*names, settings, entry, checks, None, timing, upstream, without=without))
    exclude = [
        ".".join(_split(decode(node, str, "each item of `exclude`"), node, environment))
        for node in suite.exclude
    ]
    defaults = _settings(suite, dialect) | {"timing": suite.over(None)}
    return Rules(defaults, rules, exclude, connections)


def _checks(nodes: list[Node], dialect: Dialect, known: dict[object, Check]) -> list[Check]:
    """Large suites repeat the same few checks, so each is decoded once."""
    checks = []
    for node in nodes:
        if (content := node.content()) not in known:
            known[content] = decode_check(node)
            known[content].vet(dialect)
        checks.append(known[content])
    return checks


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
    for name in _SETTINGS:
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
