"""A watch as a unit of work."""

from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tablewatch.config import nodes
from tablewatch.config.fields import in_environment, listed
from tablewatch.config.units import list_units
from tablewatch.deployment import Deployment
from tablewatch.model.errors import BadInput, Failure
from tablewatch.model.findings import Owner
from tablewatch.model.lineage import names_in, relation
from tablewatch.model.log import UnitId
from tablewatch.model.schedule import Schedule, daily_read_due
from tablewatch.model.units import Listing, Observation, Run, Unit
from tablewatch.model.words import count
from tablewatch.spending import Spending
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.connections import Connection
from tablewatch.warehouses.parallel import within
from tablewatch.warehouses.sql import readonly
from tablewatch.watches.queries import Queries
from tablewatch.watches.refresh import LastRead, Refresh, unchanged
from tablewatch.watches.scope import Subject, find_table, subject_of
from tablewatch.watches.settings_table import SettingsTable
from tablewatch.watches.watch_file import WatchFile, decode_watch, table_name


class Watch(Unit):
    def __init__(
        self,
        name: str,
        file: WatchFile,
        connection: Connection,
        deployment: Deployment,
        owner: Owner,
    ) -> None:
        self.id = UnitId("watches", name)
        self.schedule = file.schedule(usual=timedelta(days=1))
        self.owner = file.owner(owner)
        self.renamed_from = listed(file.renamed_from)
        self.table_name = in_environment(file.table, deployment.environment)
        table = table_name(self.table_name)
        self.catalog = table.catalog
        self.relation = relation(table.catalog, f"{table.schema}.{table.name}")
        self.after_dbt = file.after_dbt
        self.file = file
        sql = file.sql_condition
        self._where = None if sql is None else readonly.expression(sql, connection.engine.dialect)
        self.connection, self.uses = connection, connection.name
        self._store = deployment.journal.store

    def observe(self, run: Run) -> Iterator[Observation]:
        spending = Spending(self._store, self, run)
        with spending.limit(self.connection.open(self.id, run.id, run.time)) as warehouse:
            work = partial(self._observation, warehouse, run)
            observation = spending.observe(lambda: within(run.deadline, warehouse, work))
        yield observation

    def _observation(self, warehouse: Warehouse[Any], run: Run) -> Observation:
        subject, read = self._subject(warehouse), None
        # The version is read first, so that a change during the run shows as one in the next.
        if token := self._version(warehouse, subject):
            fingerprint = f"{token} {self.file.kinds} {self.file.final_kinds}"
            if observation := unchanged(run, subject, fingerprint):
                observation.usage = replace(warehouse.usage, tables_skipped=1)
                return observation
            due = daily_read_due(run.time, self.schedule, warehouse.sleeps)
            read = LastRead(fingerprint, run.time, due)
        warehouse.start_reading()
        refresh = Refresh(self.file, subject, warehouse, run)
        observation = refresh.observation(self.owner, self.recipients(), read)
        observation.usage = replace(warehouse.usage, tables_read=1)
        return observation

    def _version(self, warehouse: Warehouse[Any], subject: Subject) -> str | None:
        """None if the watched rows can change while the table does not."""
        if self._where and readonly.outside_input(self._where, warehouse.dialect.name):
            return None
        return warehouse.versions([subject.table])[subject.table.sql].token

    def covers(self, relations: Collection[str]) -> bool:
        table = table_name(self.table_name)
        catalog = table.catalog if self.connection.engine.has_catalogs else None
        return f"{table.schema}.{table.name}".lower() in names_in(catalog, relations)

    def recipients(self) -> list[str]:
        return listed(self.file.notify)

    def probe(self) -> str:
        """Shows that the watch can run, without reading a row."""
        with self.connection.open(self.id, "doctor") as warehouse:
            subject = self._subject(warehouse)
            warehouse.query(f"{Queries(subject, warehouse.dialect).rows(1)} LIMIT 0")
        return f"readable, {count(len(subject.columns), 'column')} watched"

    def _subject(self, warehouse: Warehouse[Any]) -> Subject:
        name = table_name(self.table_name)
        return subject_of(self.file, name, find_table(warehouse, name), self._where)


class Paused(Unit):
    """Keeps the snapshot of a row of the settings table until the row is mended."""

    schedule = Schedule(every=timedelta(days=365_000))

    def __init__(self, name: str) -> None:
        self.id = UnitId("watches", name)

    def observe(self, run: Run) -> Iterator[Observation]:
        yield from ()


def units(deployment: Deployment, files: Sequence[Path] = ()) -> Listing:
    """The watches in these files; or all under the config folder and in the settings table."""
    section = None if files else deployment.settings.watches
    listing = list_units(files, [deployment.config / "watches"], partial(_load, deployment))
    if section and section.value is not None:
        taken = {unit.id for unit in listing.units}
        try:
            for unit in _from_table(deployment, SettingsTable(deployment, section)):
                if unit.id in taken:
                    cause = f"the name `{unit.id.name}` is the settings table's; rename that file"
                    listing.problems.append(section.error(cause))
                else:
                    listing.units.append(unit)
        except (BadInput, Failure) as problem:
            listing.problems.append(BadInput(str(problem)))
    return listing


def _load(deployment: Deployment, path: Path) -> Watch | None:
    root, environment = nodes.read(path), deployment.environment
    file = decode_watch(root)
    if not file.runs_in(environment):
        return None
    named_at = root.mapping("a watch").get("connection", root)
    connection = deployment.connections.find(file.connection, named_at)
    return Watch(file.name or path.stem, file, connection, deployment, Owner())


def _from_table(deployment: Deployment, table: SettingsTable) -> Iterator[Unit]:
    yield table
    for name, file in table.watches():
        if file and file.runs_in(deployment.environment):
            yield Watch(name, file, table.connection, deployment, table.owner)
        elif not file and deployment.journal.head((paused := Paused(name)).id):
            yield paused
