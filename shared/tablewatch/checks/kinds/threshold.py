from decimal import Decimal, InvalidOperation
from fractions import Fraction
from functools import cached_property
from typing import Annotated, Literal, cast

from msgspec.structs import replace
from pydantic import Field

from tablewatch.checks.engine.check import Verdict, Verdicts, no_rows, passed
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.scans import (
    ROWS,
    Aggregate,
    Function,
    Question,
    Scan,
    Steps,
    Values,
    ValueType,
    ask,
    count_if,
    count_present,
)
from tablewatch.checks.engine.segments import by_segment
from tablewatch.checks.engine.statements import from_clause
from tablewatch.checks.engine.target import Target
from tablewatch.checks.kinds import decode_check
from tablewatch.checks.options import placeholders
from tablewatch.checks.options.sides import SIDES, ExactBounds, given_sides
from tablewatch.checks.options.statistic import Metric, Number, Statistic
from tablewatch.checks.rows.counting import Counting
from tablewatch.checks.rows.row_rule import RowRule
from tablewatch.checks.time.column import Period, TimeColumn
from tablewatch.checks.windows.window_check import Measurement, Window, WindowCheck
from tablewatch.config.fields import Name, Scalar, Sql
from tablewatch.config.nodes import Node
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Status
from tablewatch.model.words import figure
from tablewatch.warehouses.catalog import NUMBERS, Column, Kind
from tablewatch.warehouses.dialect import Dialect
from tablewatch.warehouses.sql import readonly

_SHARES = ("null_pct", "bad_pct")
_OF_BAD_ROWS = ("bad_rows", "bad_pct")
_COUNTS = ("row_count", "distinct_count", "bad_rows")
_NO_ROW_VALUES = (*_COUNTS, *_SHARES, "sum", "avg")
_SIMPLE_RULES = ("not_null", "accepted_values", "range", "pattern", "length", "expression")


class Threshold(WindowCheck):
    """Fixed limits for one number: a metric, a SQL aggregate, or what a query gives."""

    key = "threshold"
    headline = "Metrics out of bounds"
    limits = (*SIDES, "invert")

    metric: Literal[Metric, "percentile", "bad_rows", "bad_pct"] | None = None
    """What to measure."""
    column: Name | None = None
    """The column that the metric is of."""
    percentile: Annotated[float, Field(ge=0, le=100)] = 50
    """For that metric: which one, out of 100."""
    aggregate: Sql | None = None
    """In place of `metric`: SQL that sums up the rows, such as `SUM(tax) / SUM(amount)`."""
    query: Sql | None = None
    """In place of `metric`: a query that gives one number, with the placeholders of `sql`."""
    rules: Annotated[list[Node], Field(min_length=1)] | None = None
    """Row rules. `bad_rows` and `bad_pct` count the rows that break any; others leave them out."""
    min: Scalar | None = None
    """The least value."""
    max: Scalar | None = None
    """The greatest value."""
    above: Scalar | None = None
    """In place of `min`: a bound that is itself not allowed."""
    below: Scalar | None = None
    """In place of `max`: a bound that is itself not allowed."""
    invert: bool = False
    """With true, the value must be outside the bounds."""

    def require_valid(self) -> None:
        if [self.metric, self.aggregate, self.query].count(None) != 2:
            raise ValueError("give one of `metric`, `aggregate` and `query`")
        takes_column = self.metric not in (None, "row_count", *_OF_BAD_ROWS)
        if takes_column != bool(self.column):
            verb = "needs a" if takes_column else "takes no"
            raise ValueError(f"`{self.measured}` {verb} `column`")
        if "percentile" in self.model_fields_set and self.metric != "percentile":
            raise ValueError("`percentile` goes with `metric: percentile`")
        if 0 < self.percentile < 1:
            raise ValueError("`percentile` is out of 100, such as 95")
        if not self._rules and self.metric in _OF_BAD_ROWS:
            raise ValueError(f"`{self.metric}` needs `rules`")
        if self.query and (self.by or self.rules):
            raise ValueError("a `query` takes no `by` or `rules`")
        placeholders.require_rows_for_where(self.query, self.where)
        _ = self._bounds

    def vet(self, dialect: Dialect) -> None:
        super().vet(dialect)
        self.why_always_read(dialect)
        for rule in self._rules:
            rule.vet(dialect)

    def why_always_read(self, dialect: Dialect) -> str | None:
        if self.query:
            return placeholders.outside_input(self.query, dialect)
        reasons = [rule.why_always_read(dialect) for rule in self._rules]
        if self.aggregate:
            reasons.append(readonly.outside_input(self._aggregate_sql(dialect), dialect.name))
        return next(filter(None, reasons), None)

    def has_a_past(self, target: Target) -> bool:
        is_stable = all(rule.is_stable(target) for rule in self._rules)
        return bool(self.metric) and is_stable and super().has_a_past(target)

    def uses_time(self) -> bool:
        return super().uses_time() and (not self.query or "{rows}" in self.query)

    @property
    def measured(self) -> str:
        return self.metric or ("aggregate" if self.aggregate else "query")

    @property
    def subject(self) -> str:
        if sql := self.aggregate or self.query:
            return " ".join(sql.split())[:120]
        name = f"p{self.percentile:g}" if self.metric == "percentile" else self.measured
        columns = self.column or ", ".join(dict.fromkeys(rule.subject for rule in self._rules))
        return f"{name} of {columns[:120]}" if columns else name

    def measurements(self, run: CheckRun, time: TimeColumn | None) -> Steps[list[Measurement]]:
        yield from ()
        target = run.target
        if self.metric:
            return [Measurement(target, time, self._aggregates(target))]
        if time:  # the user's SQL needs a scan of exactly the window, which `judge_all` asks for
            return [Measurement(target, time, {"all": ROWS})]
        whole = self._written(target, None)
        return [Measurement(target, None, whole.aggregates, scan=whole.scan)]

    def judge_all(self, run: CheckRun, windows: list[Window]) -> Steps[Verdicts]:
        if not self.metric and (period := windows[0].period):
            question = self._written(run.target, period)
            question = replace(question, scan=by_segment(run, run.target, question.scan))
            (groups,) = yield from ask(question)
            for window in windows:
                window.values.update(groups.get((window.segment,) if self.by else (), {}))
        verdicts = yield from super().judge_all(run, windows)
        for window in windows:
            verdict = verdicts[window.segment]
            if self.metric in _OF_BAD_ROWS and verdict.status is Status.FAILED and not self.by:
                rows = run.target.rows(window.period).where(self._is_bad(run.target))
                verdict.notes = (f"SELECT * FROM {from_clause(rows)}",)
                verdict.details["failing_rows_sql"] = verdict.notes[0]
        return verdicts

    def judge(self, window: Window) -> Verdict:
        has_a_value = self.metric in _COUNTS or (
            self.metric in _SHARES and not window.run.target.settings.skip_empty
        )
        if self.metric and not (has_a_value or window.values["all"]):
            return no_rows(window.scope, None)
        scope = f" {window.scope}" if self.uses_time() or not self.query else ""
        what = "its number" if self.query and self.name else self.subject
        if (value := self._value(window.values)) is None:
            if self.query and not window.run.target.settings.skip_empty:
                raise Failure("its query gives no number")
            return Verdict(Status.SKIPPED, f"{what} has no value{scope}")
        bounds = self._bounds
        holds, limit = bounds.holds(value), bounds.nearest(value)
        if holds and self._proves_nothing(window):
            return no_rows(window.scope, limit)
        found = f"{what} is {figure(value, limit)}{scope} (expected {bounds})"
        verdict = Verdict(passed(holds), found, float(value), limit, bounds.for_a_chart)
        if self.metric not in _NO_ROW_VALUES:  # people are told the value, but not SNS or logs
            verdict.summary = f"{what} {'is' if holds else 'must be'} {bounds}{scope}"
            verdict.notes = (found,)
        return verdict

    def _proves_nothing(self, window: Window) -> bool:
        """Whether it would recover only for lack of rows. Under `where`, that can be the fix."""
        run = window.run
        if self.metric not in ("bad_rows", "distinct_count") or window.values["all"] or self.where:
            return False
        return run.target.settings.skip_empty and bool(run.failure(window.segment))

    @cached_property
    def _bounds(self) -> ExactBounds:
        sign = "% " if self.metric in _SHARES else ""
        given = {name: text.rstrip(sign) for name, text in given_sides(self).items()}
        return ExactBounds(given, self.invert)

    @cached_property
    def _rules(self) -> list[RowRule]:
        rules = []
        for node in self.rules or ():
            rule = decode_check(node)
            if not isinstance(rule, RowRule) or rule.key not in _SIMPLE_RULES:
                raise node.error(f"`rules` takes {', '.join(_SIMPLE_RULES)}")
            if rule.model_fields_set & Counting.model_fields.keys() - {"where"}:
                raise node.error("under `rules`, a rule takes no option about limits or alerts")
            rules.append(rule)
        return rules

    def _is_bad(self, target: Target) -> str:
        violations = [rule.violation_where(target) for rule in self._rules]
        if missing := next((v.missing for v in violations if v.missing), None):
            raise missing
        return "(" + " OR ".join(f"({violation.condition})" for violation in violations) + ")"

    def _is_good(self, target: Target) -> str:
        return f"NOT COALESCE({self._is_bad(target)}, FALSE)"

    def _aggregates(self, target: Target) -> dict[str, Aggregate]:
        if self.metric in _OF_BAD_ROWS:
            return {"all": ROWS, "bad": count_if(self._is_bad(target))}
        if self.metric == "percentile":
            column = target.table.column(self.column or "")
            if column.kind not in NUMBERS:
                raise Failure(f"column `{column.name}` is {column.native}, not a number")
            sql, fraction = target.warehouse.dialect.double(column.sql), self.percentile / 100
            value = Aggregate(Function.PERCENTILE, ValueType.FLOAT, (sql,))
            aggregates = {"value": replace(value, fraction=round(fraction, 12))}
        else:
            aggregates = self._statistic.aggregates(target)
        if self.metric == "sum":
            aggregates["present"] = count_present(target.table.column(self.column or ""))
        if self._rules:
            is_good = self._is_good(target)
            aggregates = {name: replace(a, condition=is_good) for name, a in aggregates.items()}
        return aggregates | {"all": ROWS}

    @property
    def _statistic(self) -> Statistic:
        return Statistic(cast(Metric, self.metric), self.column)

    def _aggregate_sql(self, dialect: Dialect) -> str:
        """In parentheses, since `FILTER` and `WITHIN GROUP` count as expressions only there."""
        assert self.aggregate
        sql = Sql(f"({self.aggregate.strip()}\n)")
        sql.node = self.aggregate.node
        return readonly.expression(sql, dialect)

    def _written(self, target: Target, period: Period | None) -> Question:
        """The value comes as text, which suits any number exactly, and a boolean too."""
        dialect = target.warehouse.dialect
        if self.query:
            query = Column("", Kind.OTHER, "", placeholders.filled(self.query, target, period))
            sql = f"(SELECT {dialect.text(query)} AS tablewatch_value) AS tablewatch_rows"
            value = Aggregate(Function.MAX, ValueType.TEXT, ("tablewatch_value",))
            return Question(Scan(target.all_rows.source.derived(sql)), {"text": value})
        scan = target.all_rows.where(period.condition) if period else target.all_rows
        scan = scan.where(self._is_good(target)) if self._rules else scan
        value = Aggregate(Function.WRITTEN, ValueType.TEXT, (self._aggregate_sql(dialect),))
        return Question(scan, {"text": value})

    def _value(self, values: Values) -> Number | None:
        """None where there is nothing to take it of."""
        match self.metric:
            case None:
                return None if values.get("text") is None else _number(values["text"])
            case "bad_rows":
                return int(values["bad"])
            case "bad_pct":
                return Fraction(100 * values["bad"], values["all"] or 1)
            case "null_pct":
                return self._statistic.value(values) or 0
            case "percentile":
                return cast(float | None, values["value"])
            case "sum" if not values["present"]:
                return None
        return self._statistic.value(values)


def _number(text: str) -> Number:
    try:
        number = Decimal({"true": "1", "false": "0"}.get(text.lower(), text))
    except InvalidOperation:
        raise Failure("its SQL does not give a number", f"it gives `{text[:200]}`") from None
    is_ordinary = number.is_finite() and abs(number.adjusted()) < 300
    return Fraction(number) if is_ordinary else float(number)
