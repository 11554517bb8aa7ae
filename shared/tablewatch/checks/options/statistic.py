"""A number that sums up a table's rows, as `anomaly` and `reconcile` name it."""

from decimal import Decimal
from fractions import Fraction
from typing import Literal, NamedTuple

from tablewatch.checks.engine.check import Verdict
from tablewatch.checks.engine.scans import (
    ROWS,
    Aggregate,
    Function,
    Values,
    ValueType,
    count_distinct,
    count_present,
)
from tablewatch.checks.engine.target import Target
from tablewatch.model.errors import Failure
from tablewatch.warehouses.catalog import NUMBERS, Kind

Metric = Literal["row_count", "null_pct", "distinct_count", "sum", "avg", "min", "max"]
Number = int | Fraction | float
"""A float only where the column holds floats, or where the value is not finite."""


class Statistic(NamedTuple):
    metric: Metric
    column: str | None

    def __str__(self) -> str:
        return f"{self.metric} of {self.column}" if self.column else self.metric

    def require_column(self) -> None:
        if self.metric == "row_count" and self.column:
            raise ValueError("`row_count` takes no `column`; set `metric` to what to measure")
        if self.metric != "row_count" and not self.column:
            raise ValueError(f"`{self.metric}` needs a `column`")

    def aggregates(self, target: Target) -> dict[str, Aggregate]:
        """An average is asked for in parts, which can be merged across overlapping windows."""
        aggregates = {"rows": ROWS}
        if self.column is None:
            return aggregates
        column, dialect = target.table.column(self.column), target.warehouse.dialect
        if self.metric in ("null_pct", "avg"):
            aggregates["present"] = count_present(column)
        if self.metric == "distinct_count":
            aggregates["value"] = count_distinct([dialect.key(column)])
        elif self.metric != "null_pct":
            if column.kind not in NUMBERS:
                raise Failure(f"column `{column.name}` is {column.native}, not a number")
            function = Function("SUM" if self.metric == "avg" else self.metric.upper())
            if column.kind is Kind.FLOAT:
                kind, sql = ValueType.FLOAT, dialect.double(column.sql)
            else:
                kind = ValueType.EXACT
                sql = dialect.summable(column) if function is Function.SUM else column.sql
            aggregates["value"] = Aggregate(function, kind, (sql,))
        return aggregates

    def value(self, values: Values) -> Number | None:
        """None where there is nothing to take it of."""
        rows, value = values["rows"], values.get("value")
        if isinstance(value, Decimal):
            value = Fraction(value) if value.is_finite() else float(value)
        match self.metric:
            case "row_count":
                value = rows
            case "null_pct":
                value = Fraction(100 * (rows - values["present"]), rows) if rows else None
            case "avg":
                value = None if value is None else value / values["present"]
            case "sum":
                value = value or 0
        return value

    def without_row_values(self, verdict: Verdict, without_figures: str) -> Verdict:
        """A `min` or `max` is one row's value, so people are told it, but not SNS or logs."""
        if self.metric in ("min", "max"):
            verdict.summary, verdict.notes = f"{self} {without_figures}", (verdict.summary,)
        return verdict
