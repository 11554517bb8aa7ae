"""Keeps a unit's run within its connections' `wake` and `daily_budget`."""

from collections.abc import Callable
from typing import Any

from tablewatch.model.errors import Postponed
from tablewatch.model.findings import Finding, Key, Severity, Status, recovery, waiting
from tablewatch.model.log import NOUNS, Usage
from tablewatch.model.units import Observation, Run, Unit
from tablewatch.spending.allowance import Allowance
from tablewatch.store.base import Store
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.connections import Connection

BUDGET = "daily_budget"
"""The check type of the incident that says that a connection has spent it."""


class Spending:
    def __init__(self, store: Store, unit: Unit, run: Run) -> None:
        self._store = store
        self._unit = unit
        self._run = run
        self._allowances: dict[str, Allowance] = {}

    def limit(self, warehouse: Warehouse[Any]) -> Warehouse[Any]:
        """Has its `start_reading` raise `Postponed` when a limit says so."""
        allowance = Allowance(self._store, warehouse, self._unit.id, self._run)
        warehouse.start_reading = allowance.require
        self._allowances[warehouse.name] = allowance
        return warehouse

    def has_read(self, connection: Connection) -> bool:
        return self._allowances[connection.name].has_read

    def is_spent(self, connection: Connection) -> bool:
        return self._allowances[connection.name].is_spent

    def observe(self, work: Callable[[], Observation]) -> Observation:
        """Does the unit's work, records what it spent, and adds what is to be said of waiting."""
        try:
            observation = work()
        except Postponed as postponed:
            finding = waiting(self._unit.whole, postponed, self._unit.owner)
            finding.noun = NOUNS[self._unit.id.monitor]
            observation = Observation([finding], usage=Usage(tables_waiting=1))
        finally:
            for allowance in self._allowances.values():
                allowance.record()
        if observation.usage:
            observation.usage.wakes = sum(a.has_woken for a in self._allowances.values())
        reasons = [a.postponed for a in self._allowances.values() if a.postponed]
        if reasons and any(finding.details.get("waiting") for finding in observation.findings):
            first = min(reasons, key=lambda reason: reason.until)
            observation.waiting, observation.resume_at = first.cause, first.until
            observation.final = False
        self._report_budgets(observation)
        return observation

    def _report_budgets(self, observation: Observation) -> None:
        observation.removed = [key for key in observation.removed if key.check != BUDGET]
        still_open = {key.table for key in self._run.incidents if key.check == BUDGET}
        for name, allowance in self._allowances.items():
            if allowance.is_to_report and allowance.postponed:
                observation.findings.append(self._spent(name, allowance.postponed))
            if allowance.is_spent:
                still_open.discard(name)
        for name in sorted(still_open):
            observation.findings.append(recovery(Key(name, BUDGET), "reads have resumed"))

    def _spent(self, connection: str, postponed: Postponed) -> Finding:
        return Finding(
            key=Key(connection, BUDGET),
            status=Status.ERROR,
            severity=Severity.WARNING,
            summary=postponed.cause,
            notes=("No row is lost by waiting. To go on now, raise `daily_budget`.",),
            noun="connection",
            owner=self._unit.owner,
            lingering=True,
        )
