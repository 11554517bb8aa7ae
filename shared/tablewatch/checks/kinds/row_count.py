from typing import Annotated, Self

from pydantic import Field, model_validator

from tablewatch.checks.bounds import Bounds
from tablewatch.checks.check import Check, Metrics, Values, Verdict
from tablewatch.checks.target import Target
from tablewatch.model.findings import Severity
from tablewatch.model.words import count


class RowCount(Check):
    """Without bounds, it needs a row."""

    key = "row_count"
    headline = "Row count out of bounds"
    metric_name = "row_count"
    usual_severity = Severity.CRITICAL
    shorthand = "min"

    min: Annotated[int, Field(ge=0)] | None = None
    max: Annotated[int, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        Bounds(self.min, self.max)
        return self

    def metrics(self, target: Target) -> Metrics:
        return {"rows": target.rows()}

    def judge(self, target: Target, values: Values) -> Verdict:
        rows = values["rows"]
        bounds = Bounds(1 if self.min is None and self.max is None else self.min, self.max)
        summary = f"{count(rows, 'row')} {target.scope}"
        return bounds.verdict(rows, summary, {"row_count": int(rows)})
