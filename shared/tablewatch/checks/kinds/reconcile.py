from typing import Self

from pydantic import model_validator

from tablewatch.checks.check import Metrics, Values, Verdict, no_rows, passed
from tablewatch.checks.counterpart import name_of, other_table, same_window
from tablewatch.checks.counting import Tolerant
from tablewatch.checks.statistic import Measure, Statistic
from tablewatch.checks.target import Target
from tablewatch.config.fields import Name
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Status
from tablewatch.model.words import figure


class Reconcile(Tolerant):
    """The same statistic of two tables, over the same window."""

    key = "reconcile"
    headline = "Tables that disagree"
    metric_name = "difference"
    shorthand = "to"

    to: Name
    metric: Measure = "row_count"
    column: Name | None = None
    to_column: Name | None = None
    to_time_column: Name | None = None
    connection: Name | None = None
    catalog: Name | None = None

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        self._statistic.require_column()
        self._theirs.require_column()
        return self

    @property
    def subject(self) -> str:
        return f"{self._statistic} against {self.to}"

    @property
    def other_connection(self) -> str | None:
        return self.connection

    @property
    def _statistic(self) -> Statistic:
        return Statistic(self.metric, self.column)

    @property
    def _theirs(self) -> Statistic:
        return Statistic(self.metric, self.to_column or self.column)

    def metrics(self, target: Target) -> Metrics:
        own = self._statistic.metrics(target)
        other = other_table(target, self.to, self.connection, self.catalog)
        other = same_window(target, other, self.to_time_column)
        try:
            theirs = self._theirs.metrics(other)
        except Failure as failure:
            raise Failure(f"in `{name_of(other)}`, {failure.cause}") from None
        return {**own, **{f"to {name}": metric for name, metric in theirs.items()}}

    def judge(self, target: Target, values: Values) -> Verdict:
        if not values["rows"] and not values["to rows"]:
            return no_rows(target, None)
        theirs = {name[3:]: value for name, value in values.items() if name.startswith("to ")}
        here, there = self._statistic.value(values), self._theirs.value(theirs)
        details = {"value": here, "to_value": there}
        if here is None or there is None:
            where = (
                "either table" if here is there else self.to if here is not None else "this table"
            )
            summary = f"there is no {self._statistic} in {where} {target.scope}"
            return Verdict(Status.SKIPPED if here is there else Status.FAILED, summary)
        difference, limit = abs(here - there), self.tolerated.of(there)
        # Sums of floats differ in their last digits with the order in which rows were read.
        noise = 1e-12 * max(abs(here), abs(there)) if self.metric in ("sum", "avg") else 0
        summary = (
            f"{self._statistic} is {figure(here, there)}, and {figure(there, here)} in {self.to}"
        )
        agrees = here == there or difference - noise <= limit
        verdict = Verdict(
            passed(agrees), f"{summary} (tolerance {self.tolerated})", difference, limit, details
        )
        outcome = "agrees with" if agrees else "differs from"
        return self._statistic.discreet(verdict, f"{outcome} that in {self.to}")
