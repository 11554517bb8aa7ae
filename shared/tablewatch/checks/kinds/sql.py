import re

from tablewatch.checks.engine.check import Verdicts
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.scans import ROWS, Question, Scan, Steps, ask
from tablewatch.checks.engine.target import Target
from tablewatch.checks.options import placeholders
from tablewatch.checks.rows.counting import Counting, failures
from tablewatch.checks.rows.query_tracking import QueryTracking
from tablewatch.checks.time.column import Period, TimeColumn
from tablewatch.checks.windows.window_check import Measurement, Window
from tablewatch.config.fields import Sql
from tablewatch.warehouses.catalog import Column, Kind
from tablewatch.warehouses.dialect import Dialect


class Query(Counting):
    """Each row that the query returns is a violation."""

    key = "sql"
    headline = "Queries with violations"
    shorthand = "query"
    has_segments = False

    query: Sql
    """A query in the engine's own SQL. `{rows}` stands for the new rows, `{table}` for all."""

    def require_valid(self) -> None:
        super().require_valid()
        placeholders.require_rows_for_where(self.query, self.where)

    def vet(self, dialect: Dialect) -> None:
        super().vet(dialect)
        placeholders.vetted(self.query, dialect)

    def why_always_read(self, dialect: Dialect) -> str | None:
        return placeholders.outside_input(self.query, dialect)

    def has_a_past(self, target: Target) -> bool:
        return False

    def uses_time(self) -> bool:
        return not self.whole_table and ("{rows}" in self.query or self.takes_a_share)

    def evaluate(self, run: CheckRun) -> Steps[Verdicts]:
        if self.follows_rows and self.uses_time() and (time := (yield from run.target.time())):
            verdicts = yield from QueryTracking(self, run, time).verdicts()
            return {None: self.escalated(verdicts[None])}
        return (yield from super().evaluate(run))

    def measurements(self, run: CheckRun, time: TimeColumn | None) -> Steps[list[Measurement]]:
        yield from ()
        target = run.target
        if time:
            return [Measurement(target, time, {"rows": ROWS})]
        whole = [Measurement(target, None, {"rows": ROWS})] if self.takes_a_share else []
        return [
            Measurement(target, None, {"bad": ROWS}, scan=self.violations(target, None)),
            *whole,
        ]

    def judge_all(self, run: CheckRun, windows: list[Window]) -> Steps[Verdicts]:
        (window,) = windows
        rows = self.violations(run.target, window.period)
        if window.period:
            window.values["bad"] = 0
            if window.values["rows"] or not (self.takes_a_share or run.failure(None)):
                (answer,) = yield from ask(Question(rows, {"bad": ROWS}))
                window.values.update(answer[()])
            if window.values["bad"] and not window.values["rows"]:
                del window.values["rows"]  # a query may object to an empty window
        elif "{rows}" in self.query and run.failure(None) and not window.values["bad"]:
            # A table that is being reloaded has not been fixed.
            (answer,) = yield from ask(Question(run.target.all_rows, {"rows": ROWS}))
            if not answer[()]["rows"]:
                window.values["rows"] = 0
        verdicts: Verdicts = {None: self.judge_levels(window)}
        for _, verdict in failures(verdicts):
            yield from self.explain(run, None, verdict, rows, is_new=True)
        return verdicts

    def violations(self, target: Target, period: Period | None) -> Scan:
        sql = placeholders.filled(self.query, target, period)
        return Scan(target.all_rows.source.derived(f"{sql} AS violations"))

    def complaint(self) -> str:
        return "returned by the query"

    def sampled(self, target: Target, name: str) -> Column:
        """A plain name stays unquoted, to find the column in whatever case the engine gave it."""
        plain = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
        sql = f"violations.{name if plain else target.warehouse.dialect.quote(name)}"
        return target.table.find(name) or Column(name, Kind.OTHER, "", sql)
