"""Watches that analysts add with an INSERT.

The table is read by a unit of its own, and its watches are listed from that unit's memory. So a
tick does not wake the warehouse, and a table that cannot be read retires nothing.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import time, timedelta
from fnmatch import fnmatchcase
from functools import partial
from typing import Annotated, Any, Self

from msgspec import Struct
from pydantic import Field, model_validator

from tablewatch.config import nodes
from tablewatch.config.decoding import decode
from tablewatch.config.fields import Name, TimeZone, in_environment, listed
from tablewatch.config.nodes import Node
from tablewatch.config.units import Owned, UnitFile
from tablewatch.deployment import Deployment
from tablewatch.model.errors import BadInput, Failure
from tablewatch.model.findings import Finding, Key, Owner, Severity, Status
from tablewatch.model.log import UnitId
from tablewatch.model.units import Observation, Run, Unit
from tablewatch.spending import Spending
from tablewatch.store.formats import pack, unpack
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.parallel import within
from tablewatch.watches.scope import find_table
from tablewatch.watches.values import Cell
from tablewatch.watches.watch_file import WatchFile, address, decode_watch, table_name

MAX_ROWS = 10_000
_FIXED = ("name", "renamed_from", "connection", "team", "mentions")
_BEFORE_THE_WATCHES = time(23, 45)

Names = Annotated[list[Name], Field(min_length=1)]


class SettingsTableOptions(Owned):
    settings_table: Name
    """The table of watches, with the columns `id`, `creation_date` and `settings`."""
    monitors_table: Name | None = None
    """A table with `monitoring_id` and `monitor`, whose rows replace a watch's `monitors`."""
    allowed_tables: Names
    """Globs of the tables that a row may watch."""
    allowed_email_domains: Names
    """The domains that a row may send mail to. Subdomains must be listed too."""
    connection: Name | None = None
    """The connection for these tables and their watches. By default, the only one."""
    every: timedelta | None = None
    """How often the table is read. By default, daily."""
    at: time | None = None
    """The time of day at which the table is read. By default, 23:45."""
    timezone: TimeZone | None = None
    """The time zone of the schedule, such as Europe/Berlin. By default, UTC."""

    @model_validator(mode="after")
    def _check_table_names(self) -> Self:
        for name in filter(None, (self.settings_table, self.monitors_table, *self.allowed_tables)):
            table_name(name)
        return self


class Entry(Struct):
    settings: str | None
    """None while the table reads as empty."""
    monitors: list[str] = []


class SettingsTable(Unit):
    lists_units = True

    def __init__(self, deployment: Deployment, section: Node) -> None:
        self.options = options = decode(section, SettingsTableOptions, "`watches`")
        at = _BEFORE_THE_WATCHES if options.at is None and not options.every else options.at
        timing = UnitFile(every=options.every, at=at, timezone=options.timezone)
        self.id = UnitId("watches", "settings-table")
        self.schedule = timing.schedule(usual=timedelta(days=1))
        self.owner = options.owner(Owner())
        self.connection = deployment.connections.find(options.connection, section)
        self.uses = self.connection.name
        self._environment = deployment.environment
        self._journal = deployment.journal

    def watches(self) -> Iterator[tuple[str, WatchFile | None]]:
        """As last read, and judged by today's rules. None for a row that cannot run."""
        head = self._journal.head(self.id)
        if not head or not head.value.memory:
            return
        stored = self._journal.store.read(head.value.memory, dict[str, Entry])
        for row_id, entry in stored.items():
            try:
                yield _name(row_id), self._admitted(row_id, entry)
            except BadInput:
                yield _name(row_id), None

    def observe(self, run: Run) -> Iterator[Observation]:
        spending = Spending(self._journal.store, self, run)
        yield spending.observe(lambda: self._observation(run, spending))

    def _observation(self, run: Run, spending: Spending) -> Observation:
        with spending.limit(self.connection.open(self.id, run.id)) as warehouse:
            warehouse.start_reading()
            rows, monitors = within(run.deadline, warehouse, partial(self._read, warehouse))
        entries: dict[str, Entry] = {}
        findings: dict[Key, Finding] = {}
        for row_id, settings in rows:
            if not row_id:
                finding = self._finding("without an id", "it has no id")
            elif row_id in entries:
                finding = self._finding(f"{row_id} (repeated)", "an older row has the same id")
            else:
                entries[row_id] = Entry(settings or "null", monitors.get(row_id, []))
                finding = self._judged(row_id, entries[row_id])
            findings[finding.key] = finding
        earlier = unpack(run.memory, dict[str, Entry]) if run.memory else {}
        if not rows:
            # It may be in the middle of an overwrite, so its watches keep their snapshots for now.
            entries = {row_id: Entry(None) for row_id, entry in earlier.items() if entry.settings}
        return Observation(
            findings=list(findings.values()),
            removed=[key for key in run.incidents if key not in findings and key != self.whole],
            memory=pack(entries),
            usage=warehouse.usage,
        )

    def _read(self, warehouse: Warehouse[Any]) -> tuple[list[Any], dict[Cell, list[str]]]:
        def select(name: str, columns: tuple[str, ...], order: str, limit: int) -> list[Any]:
            table = find_table(warehouse, table_name(in_environment(name, self._environment)))
            texts = ", ".join(warehouse.dialect.text(table.column(column)) for column in columns)
            source, first = warehouse.dialect.source(table, []), table.column(order).sql
            sql = f"SELECT {texts} FROM {source} ORDER BY {first} NULLS LAST, 2 LIMIT {limit + 1}"
            if len(rows := warehouse.query(sql)) > limit:
                raise Failure(f"table `{name}` has more than the limit of {limit:,} rows")
            return rows

        options, monitors = self.options, defaultdict(list)
        rows = select(options.settings_table, ("id", "settings"), "creation_date", MAX_ROWS)
        if name := options.monitors_table:
            for row_id, who in select(name, ("monitoring_id", "monitor"), "monitor", MAX_ROWS * 10):
                monitors[row_id].append(who or "")
        return rows, monitors

    def _judged(self, row_id: str, entry: Entry) -> Finding:
        try:
            self._admitted(row_id, entry)
        except BadInput as problem:
            return self._finding(row_id, "its settings cannot be used", str(problem))
        return self._finding(row_id)

    def _finding(self, row: str, problem: str = "", *notes: str) -> Finding:
        return Finding(
            key=Key(f"row {row}", "settings"),
            status=Status.ERROR if problem else Status.PASSED,
            severity=Severity.WARNING,
            summary=problem or "its settings are valid",
            notes=notes,
            noun="watch",
            owner=self.owner,
        )

    def _admitted(self, row_id: str, entry: Entry) -> WatchFile:
        root = nodes.parse((entry.settings or "null").encode(), f"row {row_id}", is_json=True)
        file = decode_watch(root)
        try:
            if entry.monitors:
                file.notify = list(dict.fromkeys(map(address, entry.monitors)))
            self._require_allowed(file)
        except ValueError as error:
            raise BadInput(f"row {row_id}: {error}") from None
        return file

    def _require_allowed(self, file: WatchFile) -> None:
        for key in _FIXED:
            if getattr(file, key) is not None:
                raise ValueError(f"`{key}` cannot be set in the settings table")
        if file.sql_condition:  # it could read tables that are not allowed
            raise ValueError("in the settings table, `where` takes columns and values, not SQL")
        table = self._parts(file.table)
        if not any(
            len(table) == len(globs) and all(map(fnmatchcase, table, globs))
            for globs in map(self._parts, self.options.allowed_tables)
        ):
            raise ValueError(f"table `{file.table}` is not in `allowed_tables`")
        domains = {domain.lower().lstrip("@") for domain in self.options.allowed_email_domains}
        for monitor in listed(file.notify):
            if monitor.rpartition("@")[2].lower() not in domains:
                raise ValueError(f"the domain of `{monitor}` is not in `allowed_email_domains`")

    def _parts(self, name: str) -> list[str]:
        """A glob is matched part by part, so that a schema's name cannot pass for a catalog's."""
        return [p.lower() for p in table_name(in_environment(name, self._environment)) if p]


def _name(row_id: str) -> str:
    return f"table-{row_id}"
