"""What the formats are translated into: checks by table, and what was left out and why."""

import glob
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from tablewatch.checks.kinds import KINDS, decode_check
from tablewatch.config.fields import fits
from tablewatch.config.nodes import Node
from tablewatch.model.errors import BadInput
from tablewatch.warehouses.catalog import is_glob
from tablewatch.warehouses.connections import DIALECTS

_OTHER_ENGINE_NAMES = {"postgresql": "postgres", "spark": "databricks"}

Options = dict[str, Any]


class Untranslatable(Exception):
    """Its text says why no check would give the source's verdict, and what to do if anything."""


@dataclass(frozen=True)
class Choices:
    """What the user has chosen for an import, where the files may leave it unsaid."""

    schema: str | None = None
    catalog: str | None = None
    engine: str | None = None
    server: str | None = None
    environment: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)


class Table(NamedTuple):
    name: str
    schema: str | None = None
    """None if it is not known, so that the table is looked for in every schema."""
    catalog: str | None = None
    is_pattern: bool = False
    """Whether the name is a glob."""
    excluded: tuple[str, ...] = ()
    """Globs of the tables that a pattern leaves out."""

    @property
    def key(self) -> str:
        """As a suite selects it."""
        schema = glob.escape(self.schema) if self.schema else "*"
        return f"{schema}.{self.name if self.is_pattern else glob.escape(self.name)}"

    @property
    def can_be_selected(self) -> bool:
        return bool(self.name) and "." not in (self.schema or "") and "{env}" not in self.key

    def as_seen_from(self, table: "Table") -> Options:
        """The options with which a check of that table refers to this one."""
        is_elsewhere = self.catalog and self.catalog != table.catalog
        to = {"to": f"{self.schema or '{schema}'}.{self.name}"}
        return to | {"catalog": self.catalog} if is_elsewhere else to


class Spec(NamedTuple):
    """One check of the suite. An option that is None is left out."""

    kind: str
    options: Options
    remark: str = ""

    def with_options(self, **options: Any) -> "Spec":
        return self._replace(options=self.options | options)

    def plain(self) -> dict[str, Options]:
        given = {name: value for name, value in self.options.items() if value is not None}
        if given.get("severity") == KINDS.load(self.kind).usual_severity:
            del given["severity"]
        return {self.kind: given}


@dataclass
class Entry:
    """One check, test or rule of a source."""

    table: Table | None
    label: str
    place: Node
    original: Any = None
    """What to quote if it is left out."""
    specs: list[Spec] = field(default_factory=list)
    reason: str | None = None

    def leave_out(self, reason: str) -> None:
        self.specs, self.reason = [], reason

    def __str__(self) -> str:
        table = f"{self.table.key.removeprefix('*.')}: " if self.table else ""
        return table + self.label


@dataclass
class Translation:
    choices: Choices
    entries: list[Entry] = field(default_factory=list)
    settings: dict[str, Node] = field(default_factory=dict)
    """Keys of the suite that a source gives."""
    table_settings: dict[str, Options] = field(default_factory=dict)
    """Likewise those of tables, by their keys."""
    catalog: str | None = None
    _valid: set[object] = field(default_factory=set)

    def add(self, entry: Entry, engine: str | None, make: Callable[[], Iterable[Spec]]) -> None:
        """A mistake that `make` meets, or an invalid check, leaves out only this entry."""
        self.entries.append(entry)
        try:
            entry.specs = list(make())
            if entry.table and not entry.table.can_be_selected:
                raise Untranslatable(f"a suite cannot select a table named `{entry.table.key}`")
            for spec in entry.specs:
                self._require_valid(as_node(spec.plain(), entry.place), engine)
        except Untranslatable as reason:
            entry.leave_out(str(reason))
        except BadInput as mistake:
            entry.leave_out(str(mistake).removeprefix(f"{entry.place.source}:").partition(": ")[2])

    def refuse(self, entry: Entry, reason: str) -> None:
        entry.leave_out(reason)
        self.entries.append(entry)

    @property
    def imported(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.specs]

    @property
    def left_out(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.reason]

    @property
    def exclude(self) -> list[str]:
        tables = (entry.table for entry in self.imported if entry.table)
        names = (t._replace(name=name).key for t in tables for name in t.excluded)
        return list(dict.fromkeys(names))

    def finish(self) -> None:
        """Leaves out what cannot share a suite with the rest."""
        on_tables = [(entry, entry.table) for entry in self.imported if entry.table]
        catalogs = Counter(table.catalog for _, table in on_tables).most_common(1)
        self.catalog = self.choices.catalog or (catalogs[0][0] if catalogs else None)
        tables = {table for _, table in on_tables}
        for entry, table in on_tables:
            if table.catalog and table.catalog.lower() != (self.catalog or "").lower():
                cure = f"import again with --catalog {table.catalog}"
                entry.leave_out(f"a suite checks one catalog, and this is in another; {cure}")
            elif table.excluded and any(_would_lose(other, table.excluded) for other in tables):
                cure = "import this section by itself"
                entry.leave_out(f"its `exclude` would apply to the whole suite; {cure}")

    def _require_valid(self, check: Node, engine: str | None) -> None:
        """With no engine, SQL that any of them accepts will do."""
        if (check.content(), engine) in self._valid:
            return
        decoded, mistakes = decode_check(check), []
        for name in [engine] if engine else DIALECTS.classes:
            try:
                decoded.vet(DIALECTS.load(name)())
            except BadInput as mistake:
                mistakes.append(mistake)
            else:
                self._valid.add((check.content(), engine))
                return
        raise mistakes[0]


def _would_lose(table: Table, excluded: tuple[str, ...]) -> bool:
    if table.is_pattern and is_glob(table.name):
        return not set(excluded) <= set(table.excluded)
    return table.excluded != excluded and fits(table.name, excluded)


def engine_named(name: str | None) -> str | None:
    """From another tool's name for it. None for one that tablewatch does not have."""
    name = (name or "").lower()
    return name if name in DIALECTS.classes else _OTHER_ENGINE_NAMES.get(name)


def as_node(value: Any, place: Node) -> Node:
    """What reading the value from a suite would give, with errors that point at `place`."""
    match value:
        case Node():
            return value
        case dict():
            return place.holding({key: as_node(item, place) for key, item in value.items()})
        case list() | tuple():
            return place.holding([as_node(item, place) for item in value])
        case Decimal():
            return place.holding(f"{value:f}")
    return place.holding(None if value is None else str(value))
