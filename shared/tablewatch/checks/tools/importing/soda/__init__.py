"""SodaCL, as Soda Core 3 runs it. This file reads the sections, and `checks` each check in them."""

import glob
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from tablewatch.checks.tools.importing.fields import Fields, items_of, text_of
from tablewatch.checks.tools.importing.soda.checks import SodaCheck
from tablewatch.checks.tools.importing.soda.schema import schema_check
from tablewatch.checks.tools.importing.soda.scope import Scope
from tablewatch.checks.tools.importing.translation import (
    Entry,
    Spec,
    Table,
    Translation,
    Untranslatable,
)
from tablewatch.config.nodes import Node

_ON_A_TABLE = re.compile(r"(checks for|filter|configurations for) +(.+?)(?: *\[([^\]]+)\])?")
_FOR_EACH = re.compile(r"for each (?:dataset|table) +(\w+)")
_NOT_CHECKS = {
    "automated monitoring": "Soda Cloud runs it; see `auto`",
    "discover ": "it is no check, and a glob finds tables by itself",
    "profile columns": "it is no check; `tablewatch suggest` profiles tables",
    "sample ": "it is no check",
    "reconciliation": "Soda Core does not run it; see `reconcile`",
    "for each column": "Soda Core does not run it",
}


def is_header(key: str) -> bool:
    starts = ("checks for ", "filter ", "configurations for ", "for each ", *_NOT_CHECKS)
    return key == "variables" or key == "checks" or key.startswith(starts)


def translate(files: Sequence[Node], translation: Translation) -> None:
    """Together, since they share their variables and the settings of columns."""
    shared = Scope(translation.choices, dict(translation.choices.variables), defaultdict(dict))
    for root in files:
        sections = Fields(root, "the file")
        if "dataset" in sections:
            raise root.error("this is a Soda 4 contract; only SodaCL 3 can be imported")
        for name, node in sections.inner("variables").items():
            shared.variables.setdefault(name, text_of(node, f"`{name}`"))
    for root in files:
        for header, node in Fields(root, "the file").items():
            if (found := _ON_A_TABLE.fullmatch(header)) and found[1] == "configurations for":
                for key, value in Fields(node, f"`{header}`").items():
                    option, _, column = key.partition(" for ")
                    shared.columns[found[2], column.strip()][option.strip()] = value
    for root in files:
        _translate_file(Fields(root, "the file"), shared, translation)


def _translate_file(sections: Fields, shared: Scope, translation: Translation) -> None:
    headers = {header: _ON_A_TABLE.fullmatch(header) for header in sections}
    filters = {
        (found[2], found[3]): Fields(sections[header], f"`{header}`").text("where")
        for header, found in headers.items()
        if found and found[1] == "filter"
    }
    shared = shared._replace(filters=filters)
    for header, node in sections.items():
        found, each = headers[header], _FOR_EACH.fullmatch(header)
        if found and found[1] == "checks for":
            scope = shared._replace(dataset=found[2], partition=found[3])
            _add_checks(items_of(node, f"`{header}`"), scope, translation)
        elif header == "checks":
            _add_checks(items_of(node, "`checks`"), shared, translation)
        elif each:
            fields = Fields(node, f"`{header}`")
            for table in _selected(fields, shared, node):
                scope = shared._replace(each=(each[1], table))
                _add_checks(fields.nodes("checks"), scope, translation)
        elif not found and header != "variables":
            reasons = (why for start, why in _NOT_CHECKS.items() if header.startswith(start))
            reason = next(reasons, "SodaCL has no such section")
            translation.refuse(Entry(None, str(header), node, node), reason)


def _selected(fields: Fields, scope: Scope, section: Node) -> list[Table]:
    def pattern(name: str) -> str:
        """Soda matches them with LIKE."""
        return glob.escape(name.strip().replace("*", "%")).replace("%", "*").replace("_", "?")

    names = fields.texts("datasets") or fields.texts("tables")
    if not names:
        raise section.error("`for each` needs a list of `datasets`")
    excluded = [n.removeprefix("exclude ") for n in names if n.startswith("exclude ")]
    included = [n.removeprefix("include ") for n in names if not n.startswith("exclude ")] or ["%"]
    every = Table("", scope.choices.schema, None, True, tuple(map(pattern, excluded)))
    return [
        every._replace(name=pattern(name))
        if re.search("[%*]", name)
        else every._replace(name=glob.escape(name.strip()))
        for name in included
    ]


def _add_checks(checks: list[Node], scope: Scope, translation: Translation) -> None:
    for node in checks:
        if isinstance(node.value, dict) and node.value:
            (line, body), *beside = node.value.items()
        elif node.value is not None:
            line, body, beside = text_of(node, "a check"), node.holding(None), []
        else:
            continue
        entry = Entry(None, str(line), node, node)
        if beside:
            translation.refuse(entry, f"`{beside[0][0]}` must be indented under the check")
        elif line == "schema":
            _add_schema(Fields(body, "`schema`"), node, scope, translation)
        elif line != "attributes":
            translation.add(entry, scope.choices.engine, partial(_check, entry, body, scope))


def _check(entry: Entry, body: Node, scope: Scope) -> list[Spec]:
    options = Fields(body, "a check's settings")
    check = SodaCheck(entry.label, options, scope, body.source)
    entry.table = check.table
    return [_named(check.spec(), options, scope)]


def _add_schema(options: Fields, node: Node, scope: Scope, translation: Translation) -> None:
    def specs(entry: Entry, condition: str, conditions: Fields, severity: str) -> list[Spec]:
        entry.table = SodaCheck("schema", options, scope, node.source).table
        return [_named(schema_check(condition, conditions, severity), options, scope)]

    if not (options.inner("warn") or options.inner("fail")):
        translation.refuse(Entry(None, "schema", node, node), "it has no `warn` or `fail`")
    for level, severity in (("warn", "WARNING"), ("fail", "CRITICAL")):
        conditions = options.inner(level)
        for condition, value in conditions.items():
            if condition != "with optional columns":
                entry = Entry(None, f"schema, {level} {condition}", value, {condition: value})
                make = partial(specs, entry, condition, conditions, severity)
                translation.add(entry, scope.choices.engine, make)


def _named(spec: Spec, options: Fields, scope: Scope) -> Spec:
    """Messages name the table anyway. A name's unset variable is no reason to lose a check."""
    if name := options.text("name"):
        with suppress(Untranslatable):
            name = scope.resolved(name, table="the table")
    return spec.with_options(name=name and name[:1024])
