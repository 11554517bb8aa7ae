"""Matches a suite's rules with the catalog, to find each table's settings and checks."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from msgspec import Struct

from tablewatch.checks.engine.check import Check
from tablewatch.checks.engine.target import TableSettings
from tablewatch.checks.kinds.standard import standard_checks, volume_anomaly
from tablewatch.checks.suites.file import Rule, Rules
from tablewatch.model.errors import Failure, TransientError
from tablewatch.model.findings import Owner
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.catalog import Table, Wanted, by_name, is_glob, matcher
from tablewatch.warehouses.errors import QueryFailed
from tablewatch.warehouses.parallel import QueryPool

Sightings = dict[str, list[str]]
"""The tables that each glob has matched. One that then vanishes is an error, not a removal."""

_FEW_SCHEMAS = 6
_TEMPORARY = re.compile(r"__dbt_(tmp|backup)\d*$", re.IGNORECASE)


class Gone(Failure):
    """About a table that the catalog does not list."""


class Selected(Struct):
    name: str
    """As the suite writes it, so that it is the same whether or not the table is there."""
    table: Table | Failure
    rules: list[Rule] = []

    @property
    def named(self) -> bool:
        """Whether the suite spells it out, rather than matching it with a glob."""
        return not all(is_glob(rule.pattern) for rule in self.rules)

    @property
    def is_dropped(self) -> bool:
        """Whether `auto` found it by a glob, and it has gone."""
        is_auto = any(rule.is_auto for rule in self.rules) and not self.named
        return is_auto and isinstance(self.table, Gone)

    def settings(self, defaults: dict[str, Any], owner: Owner) -> TableSettings:
        schema = self.name.partition(".")[0]
        values = dict(defaults)
        for rule in self.rules:
            values |= rule.settings
            owner = rule.owned.owner(owner)
            if rule.timing:
                values["timing"] = rule.timing.over(values.get("timing"))
        if "time_column" not in values:
            values["time_column"] = f"{schema}_processed_timestamp"
            values["time_column_may_be_absent"] = not self.layer
        return TableSettings(owner=owner, **values)

    @property
    def layer(self) -> str | None:
        return next((rule.layer for rule in self.rules if rule.layer), None)

    def checks(self, settings: TableSettings) -> list[Check]:
        """One that several entries give counts once. A table's own replaces that of `auto`."""
        layer = self.layer
        given = [*(standard_checks(layer, bool(settings.null_columns)) if layer else ())]
        unwanted = {kind for rule in self.rules for kind in rule.without}
        for rule in (rule for rule in self.rules if not rule.is_auto):
            given += (c for c in rule.checks if type(c) in rule.without or type(c) not in unwanted)
        kinds = {*unwanted, *map(type, given)}
        given += (
            c for rule in self.rules if rule.is_auto for c in rule.checks if type(c) not in kinds
        )
        checks = list({(type(check), check.options_digest): check for check in given}.values())
        return [*checks, *volume_anomaly(checks)] if settings.volume_anomalies else checks


class Selection:
    def __init__(
        self,
        rules: Rules,
        catalog: dict[str, list[Table] | Failure],
        earlier: Sightings,
        is_internal: Callable[[str], bool],
    ) -> None:
        self.sightings: Sightings = {}
        self.idle: dict[str, tuple[Rule, Failure]] = {}
        """The globs that match nothing, or whose schema could not be read."""
        self.unread = {s: found for s, found in catalog.items() if isinstance(found, Failure)}
        self._tables = [t for found in catalog.values() if isinstance(found, list) for t in found]
        self._names = by_name(self._tables)
        self._earlier = earlier
        self._is_internal = is_internal
        self._defaults = rules.defaults
        self._auto = {rule.pattern for rule in rules.rules if rule.is_auto}
        self._exclude = [matcher(pattern) for pattern in rules.exclude]
        self._selected: dict[str, Selected] = {}
        for rule in rules.rules:
            if not is_glob(rule.pattern):  # first, so that their spelling names the table
                self._select(rule.pattern, self._find(rule.pattern))
        for rule in rules.rules:
            for name, table in self._matches(rule):
                self._select(name, table).rules.append(rule)

    def __iter__(self) -> Iterator[Selected]:
        return (s for s in self._selected.values() if not self._excluded(s.name))

    def table(self, name: str) -> Table | None:
        """Any table of the schemas that were read, selected or not."""
        return self._names.get(name)

    def settings_of(self, table: Table) -> TableSettings:
        selected = self._selected.get(table.sql) or Selected(f"{table.schema}.{table.name}", table)
        return selected.settings(self._defaults, Owner())

    def forget(self, name: str) -> None:
        self.sightings = {
            glob: [n for n in names if n != name] for glob, names in self.sightings.items()
        }

    def why_unread(self, name: str) -> Failure | None:
        return self.unread.get(name.partition(".")[0].lower()) or self.unread.get("*")

    def _select(self, name: str, table: Table | Failure) -> Selected:
        identity = table.sql if isinstance(table, Table) else name.lower()
        table = table if isinstance(table, Failure) else table.unreadable or table
        return self._selected.setdefault(identity, Selected(name, table))

    def _excluded(self, name: str) -> bool:
        return any(matches(name) for matches in self._exclude)

    def _find(self, name: str, missing: str = "does not exist") -> Table | Failure:
        try:
            table = self._names.get(name) or self.why_unread(name)
        except Failure as ambiguous:
            return ambiguous
        hint = "; write schema.table, and set `catalog` on the suite" * (name.count(".") > 1)
        return table or Gone(f"table `{name}` {missing}{hint}")

    def _matches(self, rule: Rule) -> list[tuple[str, Table | Failure]]:
        if not is_glob(rule.pattern):
            return [(rule.pattern, self._find(rule.pattern))]
        in_schema, named = matcher(rule.schema), matcher(rule.table)
        found: dict[str, Table | Failure] = {
            f"{table.schema if is_glob(rule.schema) else rule.schema}.{table.name}": table
            for table in self._tables
            if in_schema(table.schema) and (named(table.name) or table.name == rule.table)
        }
        gone = "no longer exists; if that is intended, list it under `exclude`"
        for name in self._earlier.get(rule.pattern, ()):
            if name not in found and not self._excluded(name):
                found[name] = self._find(name, gone)
        found = {n: t for n, t in found.items() if not self._is_internal(n.partition(".")[2])}
        if rule.pattern in self._auto:
            found = {name: t for name, t in found.items() if not _TEMPORARY.search(name)}
        self.sightings[rule.pattern] = sorted({*found, *self.sightings.get(rule.pattern, ())})
        if not found:
            nothing = Failure(f"`{rule.pattern}` matches no table")
            self.idle[rule.pattern] = rule, self.why_unread(rule.pattern) or nothing
        return list(found.items())


def read_catalog(
    warehouse: Warehouse[Any], catalog: str | None, rules: Rules, deadline: float | None
) -> dict[str, list[Table] | Failure]:
    """By schema in lower case, or under `*` when there are many or a glob selects them."""
    schemas = {rule.schema.lower(): rule.schema for rule in rules.rules}
    at_once = len(schemas) > _FEW_SCHEMAS or any(map(is_glob, schemas))
    wanted = Wanted((rule.schema, rule.table) for rule in rules.rules)
    with QueryPool[str, list[Table]](warehouse, deadline) as pool:
        for key, schema in ({"*": None} if at_once else schemas).items():
            pool.add(key, partial(warehouse.describe, catalog, schema, wanted))
        found = dict(sorted(pool))
    if all(isinstance(tables, QueryFailed) for tables in found.values()):
        failure = next(f for f in found.values() if isinstance(f, QueryFailed))
        kind = TransientError if isinstance(failure, TransientError) else Failure
        raise kind(f"the catalog cannot be read: {failure.cause}", failure.detail)
    return dict(found)
