"""Takes a suite from its rules to its findings. Runs and every tool go through here."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from tablewatch.checks.engine.check import Check
from tablewatch.checks.engine.check_run import SIDE_ERRORS, CheckRun, side_key
from tablewatch.checks.engine.scans import Measure, finish, together
from tablewatch.checks.engine.state import StoredCheck, SuiteState
from tablewatch.checks.engine.target import RunContext, TableSettings, Target
from tablewatch.checks.suites.keys import match_stored
from tablewatch.checks.suites.other_tables import OtherTables
from tablewatch.checks.suites.selection import Selected, Selection, Sightings, read_catalog
from tablewatch.model.errors import Failure, Postponed, TransientError
from tablewatch.model.findings import Ending, Finding, Key, Owner, Severity, recovery, unknown
from tablewatch.model.incidents import LAPSES_AFTER, Incident
from tablewatch.model.log import Usage
from tablewatch.model.units import Retry
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.catalog import Table
from tablewatch.warehouses.connections import Connection
from tablewatch.warehouses.parallel import within

if TYPE_CHECKING:
    from tablewatch.checks.suites.format_1 import Format1
    from tablewatch.checks.suites.suite import Suite

SELECTION = "tables"
"""The check type of an error about a name or glob that has no check to carry it."""

TABLES_AT_ONCE = 1000
"""A check holds its questions and answers until it has a verdict, so this bounds a run's memory."""


class SuiteRun:
    """Reads the catalog when it is made. `connect` opens each connection that it needs."""

    def __init__(
        self,
        suite: "Suite",
        context: RunContext,
        connect: Callable[[Connection], Warehouse[Any]],
        sightings: Sightings | None = None,
    ) -> None:
        self.suite = suite
        self.warehouse = warehouse = connect(suite.connection)
        self.context = context
        warehouse.known_columns.earlier = context.facts.columns if context.if_changed else {}
        context.facts.columns = warehouse.known_columns.latest
        catalog = read_catalog(warehouse, suite.catalog, suite.rules, context.deadline)
        self.selection = Selection(suite.rules, catalog, sightings or {}, warehouse.is_internal)
        self._tables: list[tuple[Selected, TableSettings, list[Check]]] = []
        self._not_chosen: list[tuple[Selected, TableSettings, list[Check]]] = []
        self._dropped: dict[str, Owner] = {}
        for selected in self.selection:
            settings = selected.settings(suite.rules.defaults, suite.owner)
            tables = self._tables if selected.name in suite.chosen else self._not_chosen
            if selected.is_dropped and not self.selection.why_unread(selected.name):
                self._dropped[selected.name] = settings.owner
            else:
                tables.append((selected, settings, selected.checks(settings)))
        # Versions are read first, so that a change during the run shows as one in the next.
        found = [s.table for s, *_ in self._tables if isinstance(s.table, Table)]
        self._versions = within(context.deadline, warehouse, lambda: warehouse.versions(found))
        context.tables = OtherTables(
            context,
            warehouse,
            suite.catalog,
            self.selection,
            suite.other_connections,
            connect,
            self._versions,
        )
        self.checks: list[CheckRun] = []
        self._incidents: Mapping[Key, Incident] = {}
        self._unread: list[StoredCheck] = []

    def prepare(
        self,
        stored: "Iterable[StoredCheck] | Format1" = (),
        incidents: Mapping[Key, Incident] | None = None,
        acceptances: Mapping[Key, str] | None = None,
    ) -> list[CheckRun]:
        """Sets up each check to run at the context's time."""
        context, by_table = self.context, defaultdict[str, list[StoredCheck]](list)
        for each in stored if isinstance(stored, Iterable) else ():
            by_table[each.key.table].append(each)
        self._incidents, self.checks = incidents or {}, []
        open_of, accepted_of = _by_check(self._incidents), _by_check(acceptances or {})
        for selected, settings, checks in self._tables:
            name, table = selected.name, selected.table
            target: Target | Failure = (
                table if isinstance(table, Failure) else self._target(table, settings, checks)
            )
            earlier = by_table.pop(name, [])
            if not isinstance(stored, Iterable):
                earlier = list(stored.checks_of(name, checks, settings))
            for check, key, state in match_stored(name, checks, earlier):
                state = state or check.stored_as(
                    key, settings.window_start(context.schedule, context.now)
                )
                state.options = check.options_digest
                run = CheckRun(
                    key, check, settings.owner, target, state, check.timing(settings.timing)
                )
                if key in open_of and state.by == check.by:
                    run.incidents = open_of[key]
                run.acceptances = accepted_of.get(key, run.acceptances)
                self.checks.append(run)
        if not isinstance(stored, Iterable):
            for selected, settings, checks in self._not_chosen:
                by_table[selected.name] += stored.checks_of(selected.name, checks, settings)
        unread = (name for name in by_table if self._is_unread(name))
        self._unread = [each for name in unread for each in by_table[name]]
        return self.checks

    def decide(self, measure: Measure, checks: Iterable[CheckRun] | None = None) -> None:
        """Takes all the checks, or only these, to their verdicts."""
        in_turn = _in_turn(self.checks if checks is None else checks)
        finish(together(*(run.steps() for run in in_turn)), measure)

    def groups(self) -> Iterable[list[CheckRun]]:
        """The checks of `TABLES_AT_ONCE` tables at a time."""
        places: dict[str, int] = {}
        groups = defaultdict[int, list[CheckRun]](list)
        for run in _in_turn(self.checks):
            groups[places.setdefault(run.key.table, len(places)) // TABLES_AT_ONCE].append(run)
        return groups.values()

    def selection_errors(self) -> list[Finding]:
        """About names and globs that select nothing, where no check reports it."""
        errors = [
            _not_found(selected.name, selected.table, settings.owner)
            for selected, settings, checks in self._tables
            if isinstance(selected.table, Failure) and selected.named and not checks
        ]
        for pattern, (rule, failure) in self.selection.idle.items():
            if pattern in self.suite.chosen:
                errors.append(_not_found(pattern, failure, rule.owned.owner(self.suite.owner)))
        return errors

    def conclude(self) -> tuple[list[Finding], list[Key]]:
        """The findings, and the keys of the incidents about what is no longer checked."""
        findings = [finding for run in self.checks for finding in run.findings()]
        findings += self.selection_errors()
        findings += [
            self._about_dropped(name) for name in self._dropped if name in self.suite.chosen
        ]
        unreported = {key for key in self._incidents if key.table in self.suite.chosen}
        unreported.discard(self.suite.whole)
        unreported -= {finding.key for finding in findings} if unreported else set()
        if not unreported:
            return findings, []
        found = {s.name for s, *_ in self._tables if isinstance(s.table, Table)}
        runs = {run.key: run for run in self.checks}
        sides = {side_key(run.key, about): run for run in self.checks for about in SIDE_ERRORS}
        removed = []
        for key in (key for key in self._incidents if key in unreported):
            run = runs.get(key._replace(segment=None)) or sides.get(key)
            if key.check == SELECTION and (
                key.table in found or key.table in self.selection.sightings
            ):
                findings.append(recovery(key, "found"))
            elif (run and not run.has_judged) or self._is_unread(key.table):
                continue
            elif key in sides:
                findings.append(recovery(key, "can be checked again"))
            else:
                removed.append(key)
        return findings, removed

    def state(self) -> SuiteState:
        return SuiteState([*(run.stored for run in self.checks), *self._unread], self.context.facts)

    @property
    def retry(self) -> Retry:
        if any(run.is_behind for run in self.checks):
            return Retry.AT_ONCE
        passing = any(isinstance(run.outcome, TransientError) for run in self.checks)
        return Retry.LESS_AND_LESS_OFTEN if passing else Retry.NO

    def usage(self) -> Usage:
        """A table counts as waiting if any check on it is, and else as read if any read it."""
        usage, runs = self.warehouse.usage, self.checks
        waiting = {run.key.table for run in runs if isinstance(run.outcome, Postponed)}
        read = {run.key.table for run in runs if run.was_read} - waiting
        skipped = {run.key.table for run in runs if run.unchanged} - read - waiting
        usage.tables_read, usage.tables_skipped = len(read), len(skipped)
        usage.tables_waiting = len(waiting)
        return usage

    def _about_dropped(self, name: str) -> Finding:
        """Tables come and go under `auto`, so it is said once, and not of one being replaced."""
        key = Key(name, SELECTION)
        incident = self._incidents.get(key)
        if incident and self.context.now - incident.opened_at >= LAPSES_AFTER:
            self.selection.forget(name)
            finding = recovery(key, "it is still gone, and no longer looked for")
            finding.ending = Ending.LAPSED
            return finding
        failure = Failure(f"table `{name}` no longer exists")
        finding = unknown(key, failure, Severity.WARNING, self._dropped[name])
        finding.lingering, finding.patience = True, 2
        return finding

    def _is_unread(self, table: str) -> bool:
        is_left_out = table not in self.suite.chosen or table in self._dropped
        return is_left_out or bool(self.selection.why_unread(table))

    def _target(self, table: Table, settings: TableSettings, checks: list[Check]) -> Target:
        version, has_sql = self._versions[table.sql], any(check.has_sql for check in checks)
        return Target(table, settings, self.warehouse, self.context, version, has_sql)


def _in_turn(checks: Iterable[CheckRun]) -> list[CheckRun]:
    """Those that have waited longest go first, so that a budget does not starve the same ones."""
    return sorted(checks, key=lambda run: run.stored.start)


def _by_check(by_key: Mapping[Key, Any]) -> dict[Key, dict[str | None, Any]]:
    by_segment = defaultdict[Key, dict[str | None, Any]](dict)
    for key, value in by_key.items():
        by_segment[key._replace(segment=None)][key.segment] = value
    return dict(by_segment)


def _not_found(name: str, failure: Failure, owner: Owner) -> Finding:
    return unknown(Key(name, SELECTION), failure, Severity.CRITICAL, owner)
