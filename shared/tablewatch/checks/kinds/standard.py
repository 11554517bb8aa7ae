"""The checks that every table in a `<layer>_tables` list gets."""

from collections.abc import Mapping
from functools import cache

from tablewatch.checks.engine.check import Check, Verdict, Verdicts, no_rows, passed
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.scans import ROWS, Aggregate, Steps, count_if, count_present
from tablewatch.checks.engine.target import Target
from tablewatch.checks.options.limits import exceeds, share
from tablewatch.checks.rows.counting import despite_missing_columns
from tablewatch.checks.rows.row_rule import existing_columns
from tablewatch.checks.windows.window_check import Window, WindowCheck
from tablewatch.model.findings import Severity, Status
from tablewatch.model.words import count, figure

_CORRUPT_MARKERS = ("_corrupt_record", "_rescued_data")


class LayerRowCount(WindowCheck):
    metric_name = "row_count"
    usual_severity = Severity.CRITICAL
    follows_holidays = True

    layer: str

    @property
    def check_type(self) -> str:
        return f"{self.layer}_row_count"

    @property
    def title(self) -> str:
        return f"No data in {self.layer}"

    def aggregates(self, target: Target) -> Mapping[str, Aggregate]:
        return {"rows": ROWS}

    def judge(self, window: Window) -> Verdict:
        rows = window.values["rows"]
        summary = f"{count(rows, 'row')} {window.scope} (needs more than 0)"
        return Verdict(passed(rows > 0), summary, rows, 0, {"row_count": rows})


class NullValues(WindowCheck):
    metric_name = "null_pct"
    is_rate = True

    layer: str

    @property
    def check_type(self) -> str:
        return f"null_values_{self.layer}"

    @property
    def title(self) -> str:
        return f"Null values in {self.layer}"

    def aggregates(self, target: Target) -> Mapping[str, Aggregate]:
        columns, _ = existing_columns(target, target.settings.null_columns)
        return {"": ROWS} | {name: count_present(column) for name, column in columns.items()}

    def judge_all(self, run: CheckRun, windows: list[Window]) -> Steps[Verdicts]:
        verdicts = yield from super().judge_all(run, windows)
        _, missing = existing_columns(run.target, run.target.settings.null_columns)
        return despite_missing_columns(run, missing, verdicts)

    def judge(self, window: Window) -> Verdict:
        settings, values = window.run.target.settings, window.values
        rows, limit = values[""], settings.null_pct
        if not rows:
            verdict = no_rows(window.scope, limit)
            verdict.details["failing_columns"] = []
            return verdict
        nulls = {name: rows - values[name] for name in settings.null_columns if name in values}
        failing = [name for name in nulls if exceeds(nulls[name], rows, limit)]
        worst = max(nulls, key=nulls.__getitem__)
        shown = ", ".join(f"{n} {share(nulls[n], rows, limit)}" for n in failing or [worst])
        percentages = {name: 100 * nulls[name] / rows for name in nulls}
        return Verdict(
            passed(not failing),
            f"nulls in {shown} {window.scope}, limit {figure(limit)}%",
            percentages[worst],
            limit,
            {"row_count": rows, "failing_columns": failing, "null_pct": percentages},
            tuple(failing),
        )


class CorruptRecords(WindowCheck):
    key = "corrupt_records"
    headline = "Corrupt records"
    metric_name = "corrupt_pct"
    is_rate = True

    def evaluate(self, run: CheckRun) -> Steps[Verdicts]:
        if _signs(run.target):
            return (yield from super().evaluate(run))
        why = f"no {' or '.join(_CORRUPT_MARKERS)} column, and no `corrupt_when`"
        return {None: Verdict(Status.SKIPPED, why, None, run.target.settings.corrupt_pct)}

    def aggregates(self, target: Target) -> Mapping[str, Aggregate]:
        return {"rows": ROWS, "bad": count_if(" OR ".join(_signs(target)))}

    def judge(self, window: Window) -> Verdict:
        limit = window.run.target.settings.corrupt_pct
        rows, bad = window.values["rows"], window.values["bad"]
        if not rows:
            return no_rows(window.scope, limit)
        return Verdict(
            passed(not exceeds(bad, rows, limit)),
            f"{share(bad, rows, limit)} corrupt {window.scope}, limit {figure(limit)}%",
            100 * bad / rows,
            limit,
            {"row_count": rows, "corrupt_rows": bad},
        )


def _signs(target: Target) -> list[str]:
    """The conditions of which any one makes a row corrupt."""
    markers = filter(None, map(target.table.find, _CORRUPT_MARKERS))
    own = [target.settings.corrupt_when] if target.settings.corrupt_when else []
    return [*(f"{column.sql} IS NOT NULL" for column in markers), *own]


@cache
def standard_checks(layer: str, has_null_columns: bool) -> tuple[Check, ...]:
    checks: list[Check] = [LayerRowCount(layer=layer)]
    if has_null_columns:
        checks.append(NullValues(layer=layer))
    if layer.lower() == "bronze":
        checks.append(CorruptRecords())
    return tuple(checks)


def volume_anomaly(others: list[Check]) -> list[Check]:
    """What `volume_anomalies` adds, unless the table has such a check of its own."""
    from tablewatch.checks.kinds.anomaly import Anomaly

    whole = (c for c in others if isinstance(c, Anomaly) and not (c.by or c.where))
    own = any(check.metric == "row_count" for check in whole)
    return [] if own else [Anomaly()]
