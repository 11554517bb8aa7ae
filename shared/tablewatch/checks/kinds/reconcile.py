import sys
from fractions import Fraction
from math import inf, isfinite, isnan
from typing import Any

from tablewatch.checks.engine.check import Verdict, no_rows, passed
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.scans import Aggregate, Steps, Values, float_sum
from tablewatch.checks.engine.target import Target
from tablewatch.checks.options.counterpart import in_same_window, other_table
from tablewatch.checks.options.limits import read_tolerance
from tablewatch.checks.options.statistic import Metric, Number, Statistic
from tablewatch.checks.time.column import TimeColumn
from tablewatch.checks.windows.window_check import Measurement, Window, WindowCheck
from tablewatch.config.fields import Name, Scalar
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Status
from tablewatch.model.words import figure
from tablewatch.warehouses.catalog import Kind

_OF_NUMBERS = ("sum", "avg", "min", "max")
_SINGLE_EPSILON = 2**-23
_THEIRS = "to "


class Reconcile(WindowCheck):
    """The same statistic of two tables, over the same window."""

    key = "reconcile"
    headline = "Tables that disagree"
    metric_name = "difference"
    shorthand = "to"
    is_rate = True
    limits = ("tolerance",)

    tolerance: Scalar = Scalar("0")
    """The difference that passes: an amount, or a percentage of the other table's value."""
    to: Name
    """The other table, or a schema that has a table of the same name."""
    metric: Metric = "row_count"
    """What to compare."""
    column: Name | None = None
    """The column that the metric is of."""
    to_column: Name | None = None
    """That column in the other table, where its name differs."""
    to_time_column: Name | None = None
    """The other table's time column, where the suite does not give it."""
    connection: Name | None = None
    """The other table's connection, where that is not the suite's."""
    catalog: Name | None = None
    """The other table's catalog, where that is not the suite's."""

    def require_valid(self) -> None:
        read_tolerance(self.tolerance)
        self._statistic.require_column()
        self._theirs.require_column()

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

    def other_tables(self, target: Target) -> list[Target]:
        return [other_table(target, self.to, self.connection, self.catalog)]

    def measurements(self, run: CheckRun, time: TimeColumn | None) -> Steps[list[Measurement]]:
        target, (other,) = run.target, self.other_tables(run.target)
        own = _aggregates(self._statistic, target)
        theirs = yield from in_same_window(target, other, self.to_time_column, self.by, not time)
        try:
            named = {_THEIRS + name: a for name, a in _aggregates(self._theirs, other).items()}
        except Failure as failure:
            raise Failure(f"in `{other.name}`, {failure.cause}") from None
        return [Measurement(target, time, own), Measurement(*theirs, named)]

    def judge(self, window: Window) -> Verdict:
        values, tolerated = window.values, read_tolerance(self.tolerance)
        scope = window.scope if window.period else "over all rows"
        theirs = {n.removeprefix(_THEIRS): v for n, v in values.items() if n.startswith(_THEIRS)}
        if not values["rows"] and not theirs["rows"] and window.run.target.settings.skip_empty:
            return no_rows(window.scope, None)
        here, there = self._statistic.value(values), self._theirs.value(theirs)
        if here is None or there is None:
            where = "either table" if here is there else "this table" if here is None else self.to
            summary = f"there is no {self._statistic} in {where} {scope}"
            return Verdict(Status.SKIPPED if here is there else Status.FAILED, summary)
        difference: Number
        if isfinite(here) and isfinite(there):
            difference, limit = abs(Fraction(here) - Fraction(there)), Fraction(tolerated.amount)
            limit *= abs(Fraction(there)) / 100 if tolerated.is_percent else 1
            agrees = difference <= limit + self._rounding(window.run.target, values, theirs)
        else:  # NaN and infinity agree only with themselves
            agrees, limit = here == there or (isnan(here) and isnan(there)), Fraction(0)
            difference = 0 if agrees else inf
        found = (
            f"{self._statistic} is {figure(here, there)}, and {figure(there, here)} in {self.to}"
        )
        summary = f"{found} {scope} (tolerance {tolerated})"
        details = {"value": _for_json(here), "to_value": _for_json(there)}
        verdict = Verdict(passed(agrees), summary, float(difference), float(limit), details)
        outcome = "agrees with" if agrees else "differs from"
        return self._statistic.without_row_values(verdict, f"{outcome} that in {self.to}")

    def _rounding(self, target: Target, own: Values, theirs: Values) -> Fraction:
        """How far floats can be off without any row differing. Exact types give none."""
        if self.metric not in _OF_NUMBERS:
            return Fraction(0)
        (other,) = self.other_tables(target)
        sides = [(target, self._statistic, own), (other, self._theirs, theirs)]
        columns = [(t.table.column(s.column or ""), t.warehouse.dialect) for t, s, _ in sides]
        singles = [column.native.upper() in dialect.single_types for column, dialect in columns]
        error = 0.0
        for (column, _), is_single, (*_, values) in zip(columns, singles, sides, strict=True):
            if column.kind is Kind.FLOAT:
                # Each value was rounded when it was stored, and a sum is rounded at each step.
                stored = _SINGLE_EPSILON if is_single and not all(singles) else 0
                steps = values["rows"] if "magnitude" in values else 1
                size = values.get("magnitude", abs(values["value"] or 0)) or 0
                size /= values["present"] or 1 if self.metric == "avg" else 1
                error += (stored + steps * sys.float_info.epsilon / 2) * size
        return Fraction(error if isfinite(error) else 0)


def _aggregates(statistic: Statistic, target: Target) -> dict[str, Aggregate]:
    aggregates = statistic.aggregates(target)
    if statistic.column and statistic.metric in ("sum", "avg"):
        column = target.table.column(statistic.column)
        if column.kind is Kind.FLOAT:
            size = f"ABS({target.warehouse.dialect.double(column.sql)})"
            aggregates["magnitude"] = float_sum(size)
    return aggregates


def _for_json(value: Number) -> Any:
    is_whole = isfinite(value) and value == int(value) and abs(int(value)) < 2**63
    return int(value) if is_whole else float(value)
