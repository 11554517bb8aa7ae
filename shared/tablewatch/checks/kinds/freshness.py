from datetime import timedelta

from tablewatch.checks.check import Check, Metrics, Values, Verdict, passed
from tablewatch.checks.target import Target
from tablewatch.config.fields import Minutes, Name
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Severity, Status
from tablewatch.model.words import figure
from tablewatch.warehouses.timeline import Timeline


class Freshness(Check):
    """The age of the newest row that is not after now."""

    key = "freshness"
    headline = "Stale data"
    metric_name = "age_minutes"
    usual_severity = Severity.CRITICAL
    shorthand = "max_minutes"

    max_minutes: Minutes
    column: Name | None = None

    @property
    def subject(self) -> str:
        return self.column or ""

    def metrics(self, target: Target) -> Metrics:
        timeline = self._timeline(target)
        if self.column is None and not self.by:  # a stale segment has no rows in the window
            return {"recent": target.metric(timeline.newest())}
        return {"ever": target.newest_ever(timeline)}

    def judge(self, target: Target, values: Values) -> Verdict | Metrics:
        newest = values.get("ever", values.get("recent"))
        if newest is None and "ever" not in values:
            return {"ever": target.newest_ever(self._timeline(target))}
        limit = f"(limit {figure(self.max_minutes)})"
        if newest is None:
            return Verdict(Status.FAILED, f"no rows up to now {limit}", None, self.max_minutes)
        age = self._timeline(target).age(newest, target.now) / timedelta(minutes=1)
        summary = f"the newest row is {figure(age, self.max_minutes)} minutes old {limit}"
        return Verdict(passed(age <= self.max_minutes), summary, age, self.max_minutes)

    def _timeline(self, target: Target) -> Timeline:
        if timeline := target.timeline(self.column) if self.column else target.clock:
            return timeline
        raise Failure("freshness needs a `column`, since the table's `time_column` is null")
