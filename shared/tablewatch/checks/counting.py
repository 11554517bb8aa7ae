"""Checks that count bad rows: how many are tolerated, and how to see them."""

import re
from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from tablewatch.checks.check import Check, Metrics, Values, Verdict, exceeds, no_rows, passed
from tablewatch.checks.metrics import Grouping, Metric
from tablewatch.checks.target import Target
from tablewatch.config.fields import Name, Scalar, listed
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Status
from tablewatch.model.words import count, figure
from tablewatch.warehouses.catalog import Column

_SAMPLES = "(samples)"
_SAMPLE_ROWS = 5
_SAMPLE_CHARACTERS = 200


class Tolerance(NamedTuple):
    """An amount, or a percentage of something."""

    amount: float
    is_percent: bool

    @classmethod
    def read(cls, text: str) -> "Tolerance":
        parts = re.fullmatch(r"(\d{1,20}(?:_\d+)*\.?\d*|\.\d+) *(%?)", text.strip())
        if not parts or (parts[2] and float(parts[1]) > 100):
            raise ValueError(f"`tolerance` must be a number or a percentage, not `{text[:60]}`")
        return cls(float(parts[1]), bool(parts[2]))

    def of(self, whole: float) -> float:
        return self.amount * abs(whole) / 100 if self.is_percent else self.amount

    def __str__(self) -> str:
        return figure(self.amount) + "%" * self.is_percent


class Tolerant(Check):
    tolerance: Scalar = Scalar("0")

    @model_validator(mode="after")
    def _check_tolerance(self) -> Self:
        Tolerance.read(self.tolerance)
        return self

    @property
    def tolerated(self) -> Tolerance:
        return Tolerance.read(self.tolerance)


class Counting(Tolerant):
    metric_name = "violating_rows"
    optional = frozenset({_SAMPLES})

    samples: Name | Annotated[list[Name], Field(min_length=1, max_length=20)] | None = None

    @model_validator(mode="after")
    def _check_whole_rows(self) -> Self:
        if not self.tolerated.is_percent and self.tolerated.amount % 1:
            raise ValueError(f"`tolerance` counts rows; for a share, write {self.tolerance}%")
        return self

    def failing(self, target: Target) -> str:
        """What follows FROM, to read the bad rows."""
        raise NotImplementedError

    def complaint(self) -> str:
        """What is wrong with such rows, to follow "3 of 100 rows"."""
        raise NotImplementedError

    def bad(self, values: Values) -> float:
        return float(values["bad"])

    def sampled(self, target: Target, name: str) -> Column:
        return target.table.column(name)

    def judge(self, target: Target, values: Values) -> Verdict | Metrics:
        """`values` has `rows`, unless there is no whole to compare with."""
        bad, rows, tolerated = self.bad(values), values.get("rows"), self.tolerated
        limit = tolerated.of(rows or 0)
        if rows == 0:
            return no_rows(target, limit)
        fails = (
            exceeds(bad, rows, tolerated.amount) if rows and tolerated.is_percent else bad > limit
        )
        found = f"{bad:,.0f} of {count(rows, 'row')}" if rows else count(bad, "row")
        summary = f"{found} {self.complaint()} (limit {tolerated})"
        details = {"row_count": int(rows)} if rows else {}
        verdict = Verdict(passed(not fails), summary, bad, limit, details)
        return self._shown(target, verdict, values) if verdict.status is Status.FAILED else verdict

    def _shown(self, target: Target, verdict: Verdict, values: Values) -> Verdict | Metrics:
        source, names = self.failing(target), listed(self.samples)
        samples = values.get(_SAMPLES)
        if names and samples is None:
            try:
                texts = tuple(target.dialect.text(self.sampled(target, name)) for name in names)
                return {_SAMPLES: Metric(source, "COUNT(*)", Grouping(None, texts, _SAMPLE_ROWS))}
            except Failure as failure:
                samples = failure
        sql = f"SELECT * FROM {source}"
        if target.segments:  # the SQL names the segment, which is a row's value
            verdict.private = (sql,)
        else:
            verdict.notes = (sql,)
            verdict.details["failing_rows_sql"] = sql
        if isinstance(samples, Failure):
            verdict.notes += (f"no samples: {samples.cause}",)
        elif samples:
            verdict.private += tuple(sorted(_sample(names, row) for row in samples))
        return verdict


class RowRule(Counting):
    """A rule that each row keeps or breaks."""

    def violation(self, target: Target) -> str:
        """The condition that a bad row meets."""
        raise NotImplementedError

    def metrics(self, target: Target) -> Metrics:
        return {"rows": target.rows(), "bad": target.rows(self.violation(target))}

    def failing(self, target: Target) -> str:
        return target.listing(self.violation(target))


def _sample(names: list[str], row: tuple[str | None, ...]) -> str:
    texts = ("null" if text is None else text[:_SAMPLE_CHARACTERS] for text in row)
    return ", ".join(f"{name}: {text}" for name, text in zip(names, texts, strict=True))
