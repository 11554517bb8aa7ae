from typing import Annotated, Self

from pydantic import Field, model_validator

from tablewatch.checks.check import Check, Metrics, Values, Verdict, passed
from tablewatch.checks.series import seconds
from tablewatch.checks.target import Target
from tablewatch.config.fields import Minutes, Name
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Status
from tablewatch.model.words import figure


class Latency(Check):
    """A percentile of the time from one column to another. Rows that lack either are ignored."""

    key = "latency"
    headline = "Late data"
    metric_name = "latency_minutes"

    start: Name = Field(validation_alias="from")
    to: Name | None = None
    percentile: Annotated[float, Field(gt=0, le=100)] = 95
    max_minutes: Minutes

    @model_validator(mode="after")
    def _check_percentile(self) -> Self:
        if self.percentile < 1:
            raise ValueError("`percentile` is out of 100, such as 95")
        return self

    @property
    def subject(self) -> str:
        return f"p{self.percentile:g} from {self.start}" + (f" to {self.to}" if self.to else "")

    def metrics(self, target: Target) -> Metrics:
        if (end := target.timeline(self.to) if self.to else target.clock) is None:
            raise Failure("latency needs `to`, since the table's `time_column` is null")
        years = target.now.year - 2, target.now.year
        gap = f"{seconds(end, *years)} - {seconds(target.timeline(self.start), *years)}"
        fraction = round(self.percentile / 100, 12)
        return {"gap": target.metric(target.dialect.percentile(f"({gap})", fraction))}

    def judge(self, target: Target, values: Values) -> Verdict:
        limit = self.max_minutes
        if values["gap"] is None:
            return Verdict(Status.SKIPPED, f"no rows with both times {target.scope}", None, limit)
        minutes = round(values["gap"], 5) / 60  # finer than that is the noise of subtraction
        summary = f"latency {self.subject} is {figure(minutes, limit)} minutes"
        return Verdict(
            passed(minutes <= limit), f"{summary} (limit {figure(limit)})", minutes, limit
        )
