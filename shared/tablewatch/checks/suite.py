"""A suite as a unit of work."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from tablewatch.checks.lineage import lineage
from tablewatch.checks.memory import Accepted, Recall
from tablewatch.checks.other_tables import OtherTables
from tablewatch.checks.planner import measure
from tablewatch.checks.selection import Selection, Sightings, read_catalog
from tablewatch.checks.suite_file import Rules, SuiteFile, decode_suite, rules_of
from tablewatch.checks.target import Target
from tablewatch.checks.trials import Trial, decide, leaves
from tablewatch.config import nodes
from tablewatch.config.nodes import Node
from tablewatch.config.units import list_units
from tablewatch.deployment import Deployment
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Finding, Key, Owner, Severity, recovery, unknown
from tablewatch.model.lineage import relation
from tablewatch.model.log import UnitId
from tablewatch.model.units import Export, Listing, Observation, Run, Unit
from tablewatch.store.documents import Documents
from tablewatch.store.formats import pack, unpack
from tablewatch.store.journal import slug
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.catalog import Table
from tablewatch.warehouses.connections import Connection

SELECTION = "tables"
"""The check type of an error about a name or glob that has no check to carry it."""


class Memory(Struct):
    sightings: Sightings = {}
    memos: str | None = None
    """The blob of what the checks remember: binary, and too large to be worth compressing."""


@dataclass(frozen=True)
class Survey:
    """What a suite means on today's catalog."""

    selection: Selection
    other_tables: OtherTables
    trials: list[Trial]
    errors: list[Finding]
    found: set[str]
    """The names and globs that select something."""


class Suite(Unit):
    def __init__(
        self,
        name: str,
        file: SuiteFile,
        rules: Rules,
        connection: Connection,
        deployment: Deployment,
    ) -> None:
        self.id = UnitId("checks", name)
        self.schedule = file.schedule(usual=timedelta(minutes=15))
        self.owner = file.owner(Owner())
        self.catalog = file.full_catalog(deployment.environment)
        self.bundle = file.bundle_name or name
        self.file = file
        self.rules = rules
        self.connection = connection
        self.environment = deployment.environment
        self._others = {
            name: deployment.connections.find(name, node)
            for name, node in rules.other_connections.items()
        }
        self._journal = deployment.journal

    def observe(self, run: Run) -> Iterator[Observation]:
        memory = unpack(run.memory, Memory) if run.memory else Memory()
        memos = run.read(memory.memos) if memory.memos else b""
        recall = Recall(memos, run.incidents, partial(self._accepted.value, slug(self.id)))
        with self.connection.open(self.id, run.id) as warehouse:
            survey = self.survey(warehouse, run.time, memory.sightings, run.deadline, recall)
            ask = partial(
                measure, warehouse=warehouse, deadline=run.deadline, progress=run.progress
            )
            with survey.other_tables.opened:
                decide(survey.trials, ask)
        findings, removed = self.conclude(survey, recall)
        if (remembered := recall.dump()) != memos:
            memory.memos = run.write("memos", remembered) if remembered else None
        catalog = None if warehouse.dialect.name == "duckdb" else self.catalog
        for finding in (finding for finding in findings if finding.failing):
            finding.relation = relation(catalog, finding.key.table)
        yield Observation(
            findings=findings,
            removed=removed,
            memory=pack(Memory(survey.selection.sightings, memory.memos)),
            keeps=[memory.memos] if memory.memos else [],
            usage=warehouse.usage,
            lineage=lineage(survey.selection, self.rules, catalog),
        )

    def exports(self) -> list[Export]:
        if not self.file.results_table:
            return []
        from tablewatch.warehouses.results_table import export

        return [export(self.connection, self.id, self.catalog)]

    def survey(
        self,
        warehouse: Warehouse[Any],
        now: datetime,
        earlier: Sightings | None = None,
        deadline: float | None = None,
        recall: Recall | None = None,
    ) -> Survey:
        catalog = read_catalog(warehouse, self.catalog, self.rules, deadline)
        selection = Selection(self.rules, catalog, earlier or {}, warehouse.is_internal)
        recall = recall or Recall()
        place = warehouse, self.catalog, selection, self._others
        other_tables = OtherTables(self.id, self.schedule, self.environment, now, *place)
        survey = Survey(selection, other_tables, [], [], set(selection.sightings))
        for selected in selection:
            table, settings = selected.table, selected.settings(self.rules.defaults, self.owner)
            target = (
                Target(table, settings, warehouse.dialect, now, other_tables)
                if isinstance(table, Table)
                else table
            )
            checks = selected.checks(settings)
            survey.trials.extend(
                Trial(key, check, settings.owner, target, recall, check.over(settings.timing))
                for key, check in checks.items()
            )
            if isinstance(table, Table):
                survey.found.add(selected.name)
            elif selected.named and not checks:
                survey.errors.append(_not_found(selected.name, table, settings.owner))
        for pattern, (rule, failure) in selection.idle.items():
            survey.errors.append(_not_found(pattern, failure, rule.owned.owner(self.owner)))
        return survey

    def conclude(self, survey: Survey, recall: Recall) -> tuple[list[Finding], list[Key]]:
        """The findings of decided trials, and the incidents about what is no longer checked."""
        incidents = recall.incidents
        split = [trial for trial in survey.trials if trial.segments]
        # A check that has segments again recovers from what it failed as a whole.
        reported = [*leaves(survey.trials), *(trial for trial in split if trial.key in incidents)]
        findings = [*(trial.finding() for trial in reported), *survey.errors]
        checked = {finding.key for finding in findings} | {trial.key for trial in split}
        unsplit = {t.key for t in survey.trials if t.check.by and t.segments is None}

        def is_gone(key: Key) -> bool:
            known = key in checked or key._replace(segment=None) in unsplit
            return not (known or key == self.whole or survey.selection.why_unread(key.table))

        recall.forget(filter(is_gone, recall.values))
        removed = []
        for key in (key for key in incidents if key not in checked):
            if key.check == SELECTION and key.table in survey.found:
                findings.append(recovery(key, "found"))
            elif is_gone(key):
                removed.append(key)
        return findings, removed

    def accept(self, tokens: dict[Key, str]) -> None:
        """The next run takes these as read."""
        self._accepted.update(slug(self.id), lambda old: list((dict(old or ()) | tokens).items()))

    @property
    def _accepted(self) -> Documents[Accepted]:
        return Documents(self._journal.store, "accepted", Accepted)


def units(deployment: Deployment, files: Sequence[Path] = ()) -> Listing:
    """The suites in these files, or all under the config folder."""
    folder = deployment.config / "suites"
    return list_units(files, folder, lambda path: load(deployment, nodes.read(path), path.stem))


def load(deployment: Deployment, root: Node, usual_name: str) -> Suite | None:
    environment = deployment.environment
    file, layers = decode_suite(root)
    if not file.runs_in(environment):
        return None
    named_at = root.mapping("a suite").get("connection", root)
    connection = deployment.connections.find(file.connection, named_at)
    rules = rules_of(file, layers, environment, connection.engine.dialect)
    volumes = (
        file.volume_anomalies is True,
        *(r.settings.get("volume_anomalies") for r in rules.rules),
    )
    if not any(rule.layer or rule.checks or any(volumes) for rule in rules.rules):
        raise root.error("the suite checks nothing; add a `<layer>_tables` list, or `checks`")
    return Suite(file.name or usual_name, file, rules, connection, deployment)


def _not_found(name: str, failure: Failure, owner: Owner) -> Finding:
    return unknown(Key(name, SELECTION), failure, Severity.CRITICAL, owner)
