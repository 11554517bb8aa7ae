from math import inf
from typing import Annotated, Self

from pydantic import Field, model_validator

from tablewatch.checks.bounds import Bounds
from tablewatch.checks.check import Check, Metrics, Values, Verdict
from tablewatch.checks.counterpart import other_table, same_window
from tablewatch.checks.target import Target
from tablewatch.config.fields import Name
from tablewatch.model.findings import Status
from tablewatch.model.words import count, figure


class RecordRatio(Check):
    """This table's rows for each of another's, in the same window."""

    key = "record_ratio"
    headline = "Rows lost or gained between tables"
    metric_name = "record_ratio"
    shorthand = "to"

    to: Name = "bronze"
    to_time_column: Name | None = None
    catalog: Name | None = None
    min: Annotated[float, Field(ge=0)] | None = None
    max: Annotated[float, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        Bounds(self.min, self.max)
        return self

    @property
    def subject(self) -> str:
        return self.to

    def metrics(self, target: Target) -> Metrics:
        other = other_table(target, self.to, None, self.catalog)
        return {"rows": target.rows(), "to": same_window(target, other, self.to_time_column).rows()}

    def judge(self, target: Target, values: Values) -> Verdict:
        rows, theirs = values["rows"], values["to"]
        bounds = Bounds(*((0.9, 1.1) if self.min is self.max is None else (self.min, self.max)))
        details = {"row_count": int(rows), "to_row_count": int(theirs)}
        summary = f"{count(rows, 'row')} for {theirs:,.0f} in {self.to} {target.scope}"
        if not theirs:
            return Verdict(Status.SKIPPED, summary, None, bounds.nearest(inf), details)
        ratio = rows / theirs
        summary += f", a ratio of {figure(ratio, bounds.nearest(ratio))}"
        return bounds.verdict(ratio, summary, details)
