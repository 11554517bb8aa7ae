"""What a suite's next run would read, and what that would cost. It judges no row."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from msgspec import Struct

from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.planner import Planner, plan, statements
from tablewatch.checks.engine.scans import ROWS, Question, Steps, finish, together
from tablewatch.checks.suites.suite import Suite
from tablewatch.checks.time.column import EARLIEST
from tablewatch.model.errors import Failure
from tablewatch.model.units import Run
from tablewatch.model.words import moment
from tablewatch.warehouses.base import Estimate
from tablewatch.warehouses.errors import QueryFailed

MONTH = timedelta(days=30)


class Plan(Struct):
    suite: str
    checks: int
    runs_per_month: float
    statements: list[str] = []
    reads: dict[str, list[str]] = {}
    """Which rows of each table it reads, in words."""
    never_skipped: dict[str, str] = {}
    """The tables that are read even when they have not changed, each with the reason."""
    unchecked: list[str] = []
    """A contract's rules that have no translation."""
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


def plan_run(suite: Suite, run: Run) -> Plan:
    """Its first statements. Those that follow depend on the answers, such as a list of bad rows."""
    with suite.resumed(run, "plan") as suite_run:
        runs = suite_run.checks
        made = Plan(suite.id.name, len(runs), MONTH / suite.schedule.every)
        made.unchecked = suite.unchecked_lines
        asked: dict[CheckRun, Sequence[Question]] = {}
        finish(together(*(_first(each, asked) for each in runs)), Planner(suite_run.warehouse))
        errors = [(r.key.table, r.outcome.cause) for r in runs if isinstance(r.outcome, Failure)]
        errors += [(error.key.table, error.summary) for error in suite_run.selection_errors()]
        made.errors += dict.fromkeys(f"{table}: {cause}" for table, cause in errors)
        for each, questions in asked.items():
            reads = made.reads.setdefault(each.key.table, [])
            reads[:] = dict.fromkeys([*reads, *filter(None, map(_in_words, questions))])
            if reason := each.why_never_skipped():
                made.never_skipped.setdefault(each.key.table, reason)
        for warehouse, queries in plan([q for some in asked.values() for q in some]).items():
            for sql in statements(warehouse, queries):
                made.statements.append(sql)
                try:
                    if estimate := warehouse.estimate(sql):
                        made.add(estimate)
                except QueryFailed as failure:
                    made.errors.append(f"{failure.cause}: {failure.detail}")
    return made


def _first(run: CheckRun, asked: dict[CheckRun, Sequence[Question]]) -> Steps[None]:
    """Stops at the check's first real questions. Those about a table's form are answered."""
    steps = run.steps()
    with suppress(StopIteration):
        questions = next(steps)
        while all(question.is_preliminary for question in questions):
            questions = steps.send((yield questions))
        asked[run] = questions


def _in_words(question: Question) -> str | None:
    """None for the look at rows dated in the future, which are seldom any."""
    period = question.scan.period
    if period and period.intervals[0].through is None:
        return None
    if period and (after := period.intervals[0].after) and after > EARLIEST:
        return f"the rows after {moment(period.time.instant(after + 1))}"
    counts_only = all(a.time or a == ROWS for a in question.aggregates.values())
    return "a count of all rows" if counts_only or (period and question.scan.keys) else "all rows"
