from math import inf
from typing import Annotated

from pydantic import Field

from tablewatch.checks.engine.check import Verdict
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.scans import ROWS, Steps
from tablewatch.checks.engine.target import Target
from tablewatch.checks.options.counterpart import in_same_window, other_table
from tablewatch.checks.options.limits import Bounds
from tablewatch.checks.time.column import TimeColumn
from tablewatch.checks.windows.window_check import Measurement, Window, WindowCheck
from tablewatch.config.fields import Name
from tablewatch.model.findings import Status
from tablewatch.model.words import count, figure


class RecordRatio(WindowCheck):
    """This table's rows for each of another's, in the same window."""

    key = "record_ratio"
    headline = "Rows lost or gained between tables"
    metric_name = "record_ratio"
    shorthand = "to"
    is_rate = True
    limits = ("min", "max")

    to: Name = "bronze"
    """The other table, or a schema that has a table of the same name."""
    to_time_column: Name | None = None
    """Its time column, where the suite does not give it."""
    catalog: Name | None = None
    """Its catalog, where that is not the suite's."""
    min: Annotated[float, Field(ge=0)] | None = None
    """The least ratio. With neither bound, they are 0.9 and 1.1."""
    max: Annotated[float, Field(ge=0)] | None = None
    """The greatest ratio."""

    def require_valid(self) -> None:
        Bounds(self.min, self.max)

    @property
    def subject(self) -> str:
        return self.to

    def other_tables(self, target: Target) -> list[Target]:
        return [other_table(target, self.to, None, self.catalog)]

    def measurements(self, run: CheckRun, time: TimeColumn | None) -> Steps[list[Measurement]]:
        target, (other,) = run.target, self.other_tables(run.target)
        theirs = yield from in_same_window(target, other, self.to_time_column, self.by, not time)
        return [Measurement(target, time, {"rows": ROWS}), Measurement(*theirs, {"to": ROWS})]

    def judge(self, window: Window) -> Verdict:
        rows, theirs = window.values["rows"], window.values["to"]
        bounds = Bounds(*((0.9, 1.1) if self.min is self.max is None else (self.min, self.max)))
        details = {"row_count": rows, "to_row_count": theirs}
        summary = f"{count(rows, 'row')} for {theirs:,} in {self.to} {window.scope}"
        if not theirs:
            return Verdict(Status.SKIPPED, summary, None, bounds.nearest(inf), details)
        ratio = rows / theirs
        summary += f", a ratio of {figure(ratio, bounds.nearest(ratio))}"
        return bounds.verdict(ratio, summary, details)
