"""Checks that count bad rows: how many are tolerated, and how to see them."""

from typing import Annotated, Self

from pydantic import Field

from tablewatch.checks.engine.check import Verdict, Verdicts, no_rows, passed
from tablewatch.checks.engine.check_run import MISSING_COLUMNS, CheckRun
from tablewatch.checks.engine.concentration import Fault, add_concentration
from tablewatch.checks.engine.scans import ROWS, GroupKey, Question, Scan, Steps, Values, ask
from tablewatch.checks.engine.statements import from_clause
from tablewatch.checks.engine.target import Target
from tablewatch.checks.options.limits import Tolerance, read_row_tolerance
from tablewatch.checks.windows.window_check import Window, WindowCheck
from tablewatch.config.fields import Name, Scalar, listed
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Ending, Status
from tablewatch.model.words import count
from tablewatch.warehouses.catalog import Column

_SAMPLE_ROWS = 5
_SAMPLE_CHARACTERS = 200


class Counting(WindowCheck):
    """It judges each window by itself. Subclasses follow bad rows instead if `follows_rows`."""

    metric_name = "violating_rows"
    is_rate = True
    limits = ("tolerance",)

    tolerance: Scalar = Scalar("0")
    """How many bad rows pass: a count such as 5, or a share such as 0.1% or below 1%."""
    samples: Name | Annotated[list[Name], Field(min_length=1, max_length=20)] | None = None
    """Columns to show from up to five bad rows, to destinations that may see rows."""
    window_only: bool = False
    """Judge each window by itself, and do not follow its bad rows once they have left it."""

    def require_valid(self) -> None:
        own, critical = self.tolerated, self._critical
        if critical and critical.is_percent == own.is_percent and critical.amount < own.amount:
            raise ValueError(f"`critical` must tolerate more than the warning, which is {own}")

    @property
    def tolerated(self) -> Tolerance:
        return read_row_tolerance(self.tolerance)

    @property
    def _critical(self) -> Tolerance | None:
        return self.critical_level.tolerated if self.critical_level else None

    @property
    def takes_a_share(self) -> bool:
        return self.tolerated.is_percent or bool(self._critical and self._critical.is_percent)

    @property
    def follows_rows(self) -> bool:
        return not (self.whole_table or self.window_only or self.takes_a_share)

    def without_state(self) -> Self:
        """With no last verdict, no row has been judged yet."""
        return self if self.window_only else self.model_copy(update={"whole_table": True})

    def why_not_acceptable(self) -> str | None:
        return None

    def complaint(self) -> str:
        """What is wrong with such rows, to follow "3 of 100 rows"."""
        raise NotImplementedError

    def bad(self, values: Values) -> int:
        return int(values["bad"])

    def sampled(self, target: Target, name: str) -> Column:
        return target.table.column(name)

    def evaluate(self, run: CheckRun) -> Steps[Verdicts]:
        """Bad rows may be fixed by no longer meeting `where`, which can leave no row that does."""
        verdicts = yield from super().evaluate(run)
        unjudged = [
            verdict
            for segment, verdict in verdicts.items()
            if self.where and run.failure(segment) and verdict.status is Status.SKIPPED
            if not verdict.details.get("rows_from")
        ]
        if unjudged:
            (answer,) = yield from ask(Question(run.target.unfiltered, {"rows": ROWS}))
            for verdict in unjudged if answer[()]["rows"] else ():
                verdict.status, verdict.summary = Status.PASSED, "no such rows are left"
        return verdicts

    def judge_levels(self, window: Window) -> Verdict:
        return self.escalated(self.judge(window))

    def escalated(self, verdict: Verdict) -> Verdict:
        """Compares its count with the critical level. Judging again would accept rows twice."""
        bad, rows = int(verdict.value or 0), verdict.details.get("row_count", 0)
        has_ended = verdict.ending and verdict.status is not Status.FAILED
        if (critical := self._critical) and critical.is_exceeded(bad, rows) and not has_ended:
            verdict.status, verdict.is_critical = Status.FAILED, True
            verdict.limit = critical.of(rows)
            verdict.summary += f"; over the critical limit ({critical})"
        return verdict

    def judge(self, window: Window) -> Verdict:
        """`values` has `rows`, unless there is no whole to compare with."""
        bad, rows, tolerated = self.bad(window.values), window.values.get("rows"), self.tolerated
        limit, run = tolerated.of(rows or 0), window.run
        is_accepted = not window.period and run.is_accepted(window.segment)
        if rows == 0 and run.target.settings.skip_empty and not is_accepted:
            return no_rows(window.scope, limit)
        accepted = 0 if window.period else self._accepted_rows(window, bad)
        bad -= accepted
        fails = tolerated.is_exceeded(bad, rows or 0)
        found = f"{bad:,} of {count(rows, 'row')}" if rows else count(bad, "row")
        summary = f"{found} {self.complaint()} (limit {tolerated}) {window.scope}"
        summary += f", besides {accepted:,} accepted" * bool(accepted)
        details = {"row_count": rows} if rows else {}
        verdict = Verdict(passed(not fails), summary, bad, limit, details)
        verdict.ending = Ending.ACCEPTED if is_accepted else None
        return verdict

    def _accepted_rows(self, window: Window, bad: int) -> int:
        """Rows of a whole table have no times, so what is accepted is a number of bad ones."""
        run, name = window.run, window.segment or ""
        accepted = run.state(self.state_type).accepted_rows
        if run.is_accepted(window.segment) and (failure := run.failure(window.segment)):
            accepted[name] = accepted.get(name, 0) + int(failure.metric_value or 0)
        if name in accepted:
            accepted[name] = min(accepted[name], bad)
        return accepted.get(name, 0)

    def explain(
        self, run: CheckRun, segment: str | None, verdict: Verdict, rows: Scan, is_new: bool
    ) -> Steps[None]:
        """Adds to a failure the SQL that lists its rows, and any samples of them."""
        target = run.target
        if segment is not None and self.by:
            key = target.segment_key(self.by).sql
            rows = rows.where(f"{key} = {target.warehouse.dialect.literal(segment)}")
        sql = f"SELECT * FROM {from_clause(rows)}"
        if segment is not None:  # the SQL names the segment, which is a row's value
            verdict.private = (sql,)
        else:
            verdict.notes = (sql,)
            verdict.details["failing_rows_sql"] = sql
        yield from self._add_samples(run, segment, verdict, rows, is_new)
        yield from add_concentration(run, segment, verdict, lambda: self.fault(target, rows))

    def fault(self, target: Target, rows: Scan) -> Fault | None:
        """What to search for a shared value. A query's rows may lack the table's columns."""
        return None

    def _add_samples(
        self, run: CheckRun, segment: str | None, verdict: Verdict, rows: Scan, is_new: bool
    ) -> Steps[None]:
        target, names = run.target, listed(self.samples)
        if not names or target.context.replay:
            return
        if (earlier := run.failure(segment)) and (run.unchanged or not is_new):
            verdict.private += earlier.private[len(verdict.private) :]
            return
        try:
            texts = (target.warehouse.dialect.text(self.sampled(target, name)) for name in names)
            keys = (GroupKey(f"SUBSTR({text}, 1, {_SAMPLE_CHARACTERS})", True) for text in texts)
            scan = rows.grouped(*keys, limit=_SAMPLE_ROWS)
            (samples,) = yield from ask(Question(scan, {"rows": ROWS}))
            verdict.private += tuple(sorted(_sample(names, row) for row in samples))
        except Failure as failure:
            verdict.notes += (f"no samples: {failure.cause}",)


def failures(verdicts: Verdicts) -> list[tuple[str | None, Verdict]]:
    return [(segment, v) for segment, v in verdicts.items() if v.status is Status.FAILED]


def despite_missing_columns(run: CheckRun, missing: Failure | None, verdicts: Verdicts) -> Verdicts:
    """A failure in the columns that are left is reported beside the error. A pass would mislead."""
    if missing and not failures(verdicts):
        raise missing
    if missing:
        run.side_errors[MISSING_COLUMNS] = missing, False
    return verdicts


def _sample(names: list[str], row: tuple[str | None, ...]) -> str:
    texts = ("null" if text is None else text for text in row)
    return ", ".join(f"{name}: {text}" for name, text in zip(names, texts, strict=True))
