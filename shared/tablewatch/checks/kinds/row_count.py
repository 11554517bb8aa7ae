from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from tablewatch.checks.engine.check import Verdict
from tablewatch.checks.engine.scans import ROWS, Aggregate
from tablewatch.checks.engine.target import Target
from tablewatch.checks.options.limits import Bounds
from tablewatch.checks.windows.window_check import Window, WindowCheck
from tablewatch.model.findings import Severity
from tablewatch.model.words import count


class RowCount(WindowCheck):
    """The number of rows in the window. Without bounds, it needs one."""

    key = "row_count"
    headline = "Row count out of bounds"
    metric_name = "row_count"
    usual_severity = Severity.CRITICAL
    shorthand = "min"
    follows_holidays = True
    limits = ("min", "max")

    min: Annotated[int, Field(ge=0)] | None = None
    """The fewest rows."""
    max: Annotated[int, Field(ge=0)] | None = None
    """The most rows."""

    def require_valid(self) -> None:
        Bounds(self.min, self.max)

    def aggregates(self, target: Target) -> Mapping[str, Aggregate]:
        return {"rows": ROWS}

    def judge(self, window: Window) -> Verdict:
        rows = window.values["rows"]
        bounds = Bounds(1 if self.min is None and self.max is None else self.min, self.max)
        return bounds.verdict(rows, f"{count(rows, 'row')} {window.scope}", {"row_count": rows})
