"""A suite as a unit of work."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from msgspec import Struct

from tablewatch.checks.engine.planner import Planner
from tablewatch.checks.engine.state import StoredCheck, SuiteState, TableFacts
from tablewatch.checks.engine.target import RunContext
from tablewatch.checks.suites.chosen import ChosenTables
from tablewatch.checks.suites.file import Rules, SuiteFile, decode_suite, rules_of
from tablewatch.checks.suites.lineage import lineage
from tablewatch.checks.suites.selection import Sightings
from tablewatch.checks.suites.suite_run import SuiteRun
from tablewatch.config import nodes
from tablewatch.config.fields import listed
from tablewatch.config.files import named
from tablewatch.config.nodes import Node
from tablewatch.config.units import list_units
from tablewatch.deployment import Deployment
from tablewatch.model.findings import Finding, Key, Owner, Status
from tablewatch.model.lineage import names_in, relation
from tablewatch.model.log import UnitId
from tablewatch.model.units import Export, Listing, Observation, Outline, Run, Unit
from tablewatch.spending import Spending
from tablewatch.store.documents import Documents
from tablewatch.store.formats import pack, unpack
from tablewatch.store.journal import slug
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.catalog import Wanted, matcher
from tablewatch.warehouses.connections import Connection

if TYPE_CHECKING:
    from tablewatch.checks.suites.format_1 import Format1

Acceptances = list[tuple[Key, str]]
"""What `tablewatch accept` has left for each check: an incident's id, or a schema's fingerprint."""


class SuiteMemory(Struct, omit_defaults=True):
    sightings: Sightings = {}
    checks: str | None = None
    """The blob of its `SuiteState`."""
    memos: str | None = None
    """In format 1, the blob of what its checks remembered."""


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
        self.renamed_from = listed(file.renamed_from)
        self.bundle = file.bundle_name or name
        self.after_dbt = file.after_dbt
        self.file = file
        self.rules = rules
        self.chosen = ChosenTables(())
        self.unchecked: list[Finding] = []
        """For a contract: its rules that have no translation."""
        self.connection, self.uses = connection, connection.name
        self.environment = deployment.environment
        self.other_connections = {
            name: deployment.connections.find(name, node)
            for name, node in rules.other_connections.items()
        }
        self.has_state = deployment.journal.store.is_kept
        self._store = deployment.journal.store
        self.acceptances = Documents(deployment.journal.store, "accepted", Acceptances)

    def observe(self, run: Run) -> Iterator[Observation]:
        spending = Spending(self._store, self, run)
        observation = spending.observe(lambda: self._observation(run, spending))
        if self.part and not (observation.findings or observation.removed):
            return
        if self.file.results_table and self._holds_results(observation, spending, run):
            observation.held_exports = [export.name for export in self.exports()]
        yield observation

    def _holds_results(self, observation: Observation, spending: Spending, run: Run) -> bool:
        """Writing them must not wake a warehouse, or spend, when the run itself did not."""
        if spending.has_read(self.connection):
            return False
        if spending.is_spent(self.connection):
            return True
        if not (self.connection.engine.sleeps and run.if_changed):
            return False
        # A change of schema is found without a read, and alerts on the table should hear of it.
        judged = (f for f in observation.findings if f.status is not Status.SKIPPED)
        is_news = any(f.failing != (f.key in run.incidents) for f in judged)
        return bool(self.connection.options.least_time_between_wakes) or not is_news

    def _observation(self, run: Run, spending: Spending) -> Observation:
        with self.resumed(run, run.id, spending) as suite_run:
            warehouse = suite_run.warehouse
            for checks in suite_run.groups():
                suite_run.decide(Planner(warehouse, run.deadline, run.progress), checks)
        findings, removed = suite_run.conclude()
        catalog = self.catalog if warehouse.has_catalogs else None
        for finding in findings:
            if finding.failing:
                finding.relation = relation(catalog, finding.key.table)
        blob = run.write("checks", suite_run.state().dump())
        return Observation(
            findings=findings if self.part else [*findings, *self.unchecked],
            facts={"unchecked": self.unchecked_lines} if self.unchecked else {},
            removed=removed,
            memory=pack(SuiteMemory(suite_run.selection.sightings, blob)),
            keeps=[blob],
            lineage=lineage(suite_run.selection, self.rules, catalog, self.owner.team),
            usage=suite_run.usage(),
            retry=suite_run.retry,
        )

    @property
    def unchecked_lines(self) -> list[str]:
        return [f"{finding.key.table}: {finding.summary}" for finding in self.unchecked]

    def limited_to(self, tables: ChosenTables) -> Self:
        """Its runs leave the other tables' incidents and state as they are."""
        self.chosen, self.part = tables, str(tables)
        return self

    def covers(self, relations: Collection[str]) -> bool:
        wanted = Wanted((rule.schema, rule.table) for rule in self.rules.rules)
        catalog = self.catalog if self.connection.engine.has_catalogs else None
        return any(
            wanted.table(*name.split(".", 1))
            and not any(matcher(glob)(name) for glob in self.rules.exclude)
            for name in names_in(catalog, relations)
        )

    def outline(self, run: Run | None) -> Outline:
        from tablewatch.checks.tools.outline import outline

        memory = unpack(run.memory, SuiteMemory) if run and run.memory else SuiteMemory()
        stored = self._stored(run, memory)[0] if run else ()
        return outline(self, memory.sightings, stored if isinstance(stored, Iterable) else ())

    def exports(self) -> list[Export]:
        if not (self.file.results_table and self.has_state and self.connection.engine.can_write):
            return []
        from tablewatch.warehouses.results_table import export

        return [export(self.connection, self.id, self.catalog)]

    def context(self, now: datetime, facts: TableFacts | None = None) -> RunContext:
        facts = facts or TableFacts()
        return RunContext(now, self.schedule, self.environment, facts, has_state=self.has_state)

    @contextmanager
    def opened(
        self,
        context: RunContext,
        tag: str,
        sightings: Sightings | None = None,
        spending: Spending | None = None,
    ) -> Iterator[SuiteRun]:
        """Connects, and reads the catalog. `tag` marks its statements in the warehouse."""

        def connect(connection: Connection) -> Warehouse[Any]:
            warehouse = resources.enter_context(connection.open(self.id, tag, context.now))
            return spending.limit(warehouse) if spending else warehouse

        with ExitStack() as resources:
            yield SuiteRun(self, context, connect, sightings)

    @contextmanager
    def resumed(self, run: Run, tag: str, spending: Spending | None = None) -> Iterator[SuiteRun]:
        """Opened, with each check prepared to go on from what the last run stored."""
        memory = unpack(run.memory, SuiteMemory) if run.memory else SuiteMemory()
        stored, facts = self._stored(run, memory)
        context = self.context(run.time, facts)
        context.deadline, context.if_changed = run.deadline, run.if_changed
        acceptances = dict(self.acceptances.value(slug(self.id)) or ())
        with self.opened(context, tag, memory.sightings, spending) as suite_run:
            suite_run.prepare(stored, run.incidents, acceptances)
            yield suite_run

    def _stored(
        self, run: Run, memory: SuiteMemory
    ) -> tuple["Iterable[StoredCheck] | Format1", TableFacts | None]:
        if blob := memory.checks:
            state = SuiteState.load(run.read(blob), run.location(blob))
            return state.checks, state.facts
        if not (run.memory and run.previous_time):
            return (), None
        from tablewatch.checks.suites.format_1 import Format1

        memos = (run.read(memory.memos), run.location(memory.memos)) if memory.memos else (b"", "")
        return Format1(*memos, min(run.previous_time, run.time), self.schedule), None


def units(deployment: Deployment, files: Sequence[Path] = ()) -> Listing:
    """The suites and contracts in these files, or all under the config folder."""
    folders = deployment.config / "suites", deployment.config / "contracts"

    def load_file(path: Path) -> Suite | None:
        in_contracts = any(top in path.parents for top in named(deployment.config, "contracts"))
        if in_contracts or path.stem.lower().endswith(".odcs"):
            return _load_contract(deployment, nodes.read(path, is_foreign=True), path.stem)
        return load(deployment, nodes.read(path), path.stem)

    return list_units(files, folders, load_file)


def _load_contract(deployment: Deployment, root: Node, stem: str) -> Suite | None:
    from tablewatch.checks.suites.contract import as_suite

    name = stem.removesuffix(".odcs") or stem
    if not (translated := as_suite(deployment, root, name)):
        return None
    if suite := load(deployment, translated[0], name):
        suite.unchecked = translated[1]
    return suite


def load(deployment: Deployment, root: Node, usual_name: str) -> Suite | None:
    if {"kind", "apiVersion"} <= root.mapping("a suite").keys():
        return _load_contract(deployment, root, usual_name)
    environment = deployment.environment
    file, layers = decode_suite(root)
    if not file.runs_in(environment):
        return None
    named_at = root.mapping("a suite").get("connection", root)
    connection = deployment.connections.find(file.connection, named_at)
    rules = rules_of(root, file, layers, environment, connection.engine.dialect)
    volumes = file.volume_anomalies or any(r.settings.get("volume_anomalies") for r in rules.rules)
    if not any(rule.layer or rule.checks or volumes for rule in rules.rules):
        raise root.error(
            "the suite checks nothing; add `auto`, a `<layer>_tables` list, or `checks`"
        )
    return Suite(file.name or usual_name, file, rules, connection, deployment)
