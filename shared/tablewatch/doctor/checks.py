"""Checks every connection, each suite's tables, and the warehouse's `dq_results`."""

from datetime import timedelta
from functools import partial

from tablewatch.checks.suites.suite import Suite
from tablewatch.doctor.diagnosis import Health
from tablewatch.doctor.dry_run import dry_run
from tablewatch.doctor.prober import DOCTOR, Prober
from tablewatch.model.findings import Finding
from tablewatch.model.units import Unit
from tablewatch.model.words import duration, moment
from tablewatch.warehouses import results_table

_RESULTS = "results table"
_MISSED_RUNS = 3
_FIX_NAMES = (
    "Correct the suite. If it is right, grant access: what this identity may not see looks absent."
)
_FIX_RULE = "Rewrite the rule, or check it in a suite (docs/importing.md)."
_FIX_GRANTS = "Grant SELECT on the table (docs/warehouses.md), or correct the suite's SQL."


def diagnose(prober: Prober, units: list[Unit]) -> None:
    deployment = prober.deployment
    for name, node in deployment.settings.connections.items():
        prober.connection(deployment.connections.find(name, node))
    suites = [unit for unit in units if isinstance(unit, Suite)]
    fed = {(suite.connection.name, suite.catalog) for suite in suites if suite.file.results_table}
    for suite in suites:
        name = suite.id.name
        for line in suite.unchecked_lines:
            prober.record(Health.WARNING, "contract", name, line, fix=_FIX_RULE)
        fix = "Check the suite's catalog, and that this identity may use it."
        if not prober.can_connect(suite.connection, "suite", name):
            continue
        run = partial(dry_run, prober, suite, "table", partial(_table_fix, suite))
        if not prober.probe("suite", name, run, fix):
            continue
        fix = "Grant SELECT on the table (docs/warehouses.md)."
        if suite.file.results_table:
            prober.probe(_RESULTS, name, partial(_check_results_table, prober, suite), fix)
        elif (suite.connection.name, suite.catalog) not in fed:
            prober.probe(_RESULTS, name, partial(_check_unused_results_table, prober, suite), fix)


def _table_fix(suite: Suite, error: Finding) -> str:
    return f"Suite `{suite.id.name}`: {_FIX_GRANTS if error.private else _FIX_NAMES}"


def _check_results_table(prober: Prober, suite: Suite) -> str | None:
    span = max(suite.schedule.every * _MISSED_RUNS, timedelta(hours=1))
    if suite.connection.engine.sleeps:  # results wait for a run that reads
        span += timedelta(days=1)
    with suite.connection.open(DOCTOR, "doctor") as warehouse:
        table = results_table.find(warehouse, suite.catalog)
        since = prober.now - span
        last = table and results_table.last_fed(warehouse, table, suite.bundle or "", since)
    if last:
        return f"last fed at {moment(last)}"
    if not table and not prober.deployment.journal.head(suite.id):
        return "will be created by the suite's first run"
    summary = f"has had no rows for {duration(span)}" if table else "has not been created"
    fix = (
        "Check that the suite runs (`tablewatch status`), and that this identity may create and"
        " write `monitoring.dq_results` (docs/warehouses.md). Results that wait are not lost."
    )
    prober.record(Health.WARNING, _RESULTS, suite.id.name, f"dq_results {summary}", fix=fix)
    return None


def _check_unused_results_table(prober: Prober, suite: Suite) -> None:
    with suite.connection.open(DOCTOR, "doctor") as warehouse:
        if results_table.find(warehouse, suite.catalog):
            summary = "dq_results exists but no suite feeds it, so what reads it sees no failures"
            fix = "Set `results_table: true` in the suite, or drop the table."
            prober.record(Health.WARNING, _RESULTS, suite.id.name, summary, fix=fix)
