"""A rule that each row keeps or breaks."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated, ClassVar, NamedTuple

from pydantic import Field

from tablewatch.checks.engine.check import Verdict, Verdicts
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.concentration import BadRows, Fault
from tablewatch.checks.engine.scans import ROWS, Aggregate, Scan, Steps, count_if, together
from tablewatch.checks.engine.target import Target
from tablewatch.checks.rows.counting import Counting, despite_missing_columns, failures
from tablewatch.checks.rows.tracking import Tracking
from tablewatch.checks.time.column import Period, TimeColumn
from tablewatch.checks.windows.window_check import Measurement, Window
from tablewatch.config.fields import Name, Scalar, listed
from tablewatch.config.sections import Regex
from tablewatch.model.errors import Failure
from tablewatch.warehouses.catalog import Column
from tablewatch.warehouses.dialect import Dialect
from tablewatch.warehouses.sql import readonly

Names = Name | Annotated[list[Name], Field(min_length=1)]


class Violation(NamedTuple):
    """A rule as it applies to one table."""

    condition: str
    """What a bad row meets."""
    joins: tuple[str, ...] = ()
    parts: Mapping[str, str] = {}
    """The ways of being bad that are worth naming, such as each column's nulls."""
    missing: Failure | None = None
    """Why a part of the rule cannot be tried."""

    def only_where(self, condition: str) -> "Violation":
        """Nested, so that the rule's SQL is not tried on rows that it is not about."""

        def limited(sql: str) -> str:
            return f"CASE WHEN {condition} THEN ({sql}) ELSE FALSE END"

        parts = {name: limited(part) for name, part in self.parts.items()}
        return self._replace(condition=limited(self.condition), parts=parts)


class RowRule(Counting):
    compares_rows: ClassVar[bool] = False
    """Whether a row is bad because of other rows of its table, which may be of any age."""

    def violation(self, target: Target) -> Violation:
        raise NotImplementedError

    def violation_where(self, target: Target) -> Violation:
        """With the check's `where` in its condition, for a table that is not `narrowed`."""
        violation, dialect = self.violation(target), target.warehouse.dialect
        if not self.where:
            return violation
        return violation.only_where(readonly.expression(self.where, dialect))

    def narrowed(self, target: Target) -> Target:
        """A rule that follows rows looks at all of them: an UPDATE can move one in or out."""
        return target if self.follows_rows and target.time_column else super().narrowed(target)

    def why_always_read(self, dialect: Dialect) -> str | None:
        where = self.where and readonly.expression(self.where, dialect)
        return where and readonly.outside_input(where, dialect.name)

    def is_stable(self, target: Target) -> bool:
        """False if an old row can turn bad by itself, as time passes or another table changes."""
        return not self.why_always_read(target.warehouse.dialect)

    def bad_row_aggregates(self, target: Target, violation: Violation) -> dict[str, Aggregate]:
        """The aggregates from which `bad` works out the number of bad rows."""
        return {"bad": count_if(violation.condition)}

    def count_new(
        self, target: Target, violation: Violation, period: Period
    ) -> tuple[Scan, Mapping[str, Aggregate]]:
        return target.rows(period).joined(*violation.joins), self._counts(target, violation)

    def bad_rows(self, target: Target, violation: Violation, period: Period, whole: bool) -> Scan:
        """The period's rows that count as bad. With `whole`, `unique` compares with all rows."""
        return self.failing_rows(target, violation, period, whole)

    def failing_rows(
        self, target: Target, violation: Violation, period: Period | None, whole: bool
    ) -> Scan:
        """The rows to show a person, which for `unique` include the first row of each key."""
        return target.rows(period).joined(*violation.joins).where(f"({violation.condition})")

    def fault(self, target: Target, rows: Scan) -> Fault | None:
        named = [*re.findall(r"\w+", self.subject), *self.subject.split(", ")]
        usual = target.rows(rows.period)
        return BadRows(rows, usual, named)

    def name_parts(self, verdict: Verdict, failing: Sequence[str]) -> None:
        """Says in a failure which parts of the rule are broken."""

    def evaluate(self, run: CheckRun) -> Steps[Verdicts]:
        if self.follows_rows and (time := (yield from run.target.time())):
            verdicts = yield from Tracking(self, run, time).verdicts()
            return {segment: self.escalated(verdict) for segment, verdict in verdicts.items()}
        return (yield from super().evaluate(run))

    def measurements(self, run: CheckRun, time: TimeColumn | None) -> Steps[list[Measurement]]:
        yield from ()
        violation = self.violation(run.target)
        aggregates = {"rows": ROWS, **self._counts(run.target, violation)}
        return [Measurement(run.target, time, aggregates, violation.joins)]

    def judge_all(self, run: CheckRun, windows: list[Window]) -> Steps[Verdicts]:
        verdicts = {window.segment: self.judge_levels(window) for window in windows}
        violation = self.violation(run.target)
        explanations = []
        for segment, verdict in failures(verdicts):
            window = next(window for window in windows if window.segment == segment)
            self.name_parts(verdict, [n for n in violation.parts if window.values[f"part {n}"]])
            rows = self.failing_rows(run.target, violation, window.period, False)
            explanations.append(self.explain(run, segment, verdict, rows, is_new=True))
        if explanations:
            yield from together(*explanations)
        return despite_missing_columns(run, violation.missing, verdicts)

    def _counts(self, target: Target, violation: Violation) -> dict[str, Aggregate]:
        parts = {f"part {name}": count_if(part) for name, part in violation.parts.items()}
        return self.bad_row_aggregates(target, violation) | parts


def existing_columns(
    target: Target, names: Sequence[str]
) -> tuple[dict[str, Column], Failure | None]:
    """Those that the table has, and the error about the first that it lacks."""
    columns, missing = {}, None
    for name in names:
        try:
            columns[name] = target.table.column(name)
        except Failure as failure:
            missing = missing or failure
    if missing and not columns:
        raise missing
    return columns, missing


class OnValues(RowRule):
    """A rule about the values of some columns. It treats a missing value as it does a null."""

    missing: Annotated[list[Scalar | None], Field(min_length=1)] | None = None
    """Values that count as null, such as N/A or the empty text."""
    missing_regex: Regex | None = None
    """A value in which this regular expression is found counts as null."""

    @property
    def has_missing(self) -> bool:
        return bool(self.missing or self.missing_regex)

    def is_missing(self, target: Target, column: Column) -> str:
        dialect, values = target.warehouse.dialect, []
        for value in (value for value in self.missing or () if value is not None):
            with suppress(Failure):  # one list may serve columns of several types
                values.append(dialect.value(value, column, target.settings.zone))
        ways = [f"{column.sql} IS NULL"]
        if values:
            ways.append(f"{dialect.comparable(column)} IN ({', '.join(values)})")
        if self.missing_regex:
            text = dialect.text(target.table.as_written(column))
            ways.append(dialect.matches(text, self.missing_regex))
        return " OR ".join(ways)

    def unless_missing(self, target: Target, violation: Violation, *columns: Column) -> Violation:
        if not self.has_missing:
            return violation
        missing = " OR ".join(self.is_missing(target, column) for column in columns)
        return violation.only_where(f"NOT ({missing})")


class OnColumn(OnValues):
    """A rule about each value of one column."""

    column: Name
    """The column to check."""

    @property
    def subject(self) -> str:
        return self.column

    def is_bad(self, target: Target, column: Column) -> str:
        """A condition that no null meets."""
        raise NotImplementedError

    def violation(self, target: Target) -> Violation:
        column = target.table.column(self.column)
        if column.has_no_type:
            return Violation("FALSE")
        return self.unless_missing(target, Violation(self.is_bad(target, column)), column)


class OnColumns(OnValues):
    """A rule about one column, or about several together."""

    shorthand = "columns"

    column: Name | None = None
    """The column to check."""
    columns: Names | None = None
    """The columns to check, in place of `column`."""

    def require_valid(self) -> None:
        super().require_valid()
        if (self.column is None) == (self.columns is None):
            raise ValueError("give either `column` or `columns`")

    @property
    def names(self) -> list[str]:
        return listed(self.column or self.columns)

    @property
    def subject(self) -> str:
        return ", ".join(self.names)

    def columns_of(self, target: Target) -> list[Column]:
        return [target.table.column(name) for name in self.names]
