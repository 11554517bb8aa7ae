"""The statements that a suite would send, and what they would cost. It reads no table."""

from collections import defaultdict
from datetime import datetime, timedelta

from msgspec import Struct

from tablewatch.checks.planner import plan, render
from tablewatch.checks.suite import Suite
from tablewatch.checks.trials import leaves, wanted
from tablewatch.model.findings import Status
from tablewatch.warehouses.base import Estimate
from tablewatch.warehouses.errors import QueryFailed

MONTH = timedelta(days=30)


class Plan(Struct):
    suite: str
    checks: int
    runs_per_month: float
    statements: list[str] = []
    errors: list[str] = []
    bytes_per_run: int | None = None
    bytes_per_month: int | None = None
    dollars_per_month: float | None = None

    def add(self, estimate: Estimate) -> None:
        self.bytes_per_run = (self.bytes_per_run or 0) + estimate.bytes
        self.bytes_per_month = round(self.bytes_per_run * self.runs_per_month)
        dollars = estimate.dollars * self.runs_per_month
        self.dollars_per_month = (self.dollars_per_month or 0) + dollars
        if estimate.refusal:
            self.errors.append(estimate.refusal)


def dry_run(suite: Suite, now: datetime) -> Plan:
    with suite.connection.open(suite.id, "plan") as warehouse:
        survey = suite.survey(warehouse, now)
        made = Plan(suite.id.name, len(survey.trials), MONTH / suite.schedule.every)
        trials = list(leaves(survey.trials))
        decided = [trial.finding() for trial in trials if trial.outcome] + survey.errors
        errors = (f"{f.key.table}: {f.summary}" for f in decided if f.status is Status.ERROR)
        made.errors += dict.fromkeys(errors)
        metrics = defaultdict(list)
        for metric in wanted(trials):
            metrics[metric.warehouse or warehouse].append(metric)
        with survey.other_tables.opened:
            for engine, theirs in metrics.items():
                for statement in plan(theirs, engine):
                    made.statements.append(sql := render(statement, engine.dialect))
                    try:
                        if estimate := engine.estimate(sql):
                            made.add(estimate)
                    except QueryFailed as failure:
                        made.errors.append(f"{failure.cause}: {failure.detail}")
    return made
