"""The checks that every table in a `<layer>_tables` list gets."""

from tablewatch.checks.check import Check, Metrics, Values, Verdict, exceeds, no_rows, passed, share
from tablewatch.checks.target import TableSettings, Target
from tablewatch.model.findings import Severity, Status
from tablewatch.model.words import count, figure

_CORRUPT_MARKERS = ("_corrupt_record", "_rescued_data")


class LayerRowCount(Check):
    metric_name = "row_count"
    usual_severity = Severity.CRITICAL

    layer: str

    @property
    def check_type(self) -> str:
        return f"{self.layer}_row_count"

    @property
    def title(self) -> str:
        return f"No data in {self.layer}"

    def metrics(self, target: Target) -> Metrics:
        return {"rows": target.rows()}

    def judge(self, target: Target, values: Values) -> Verdict:
        rows = values["rows"]
        summary = f"{count(rows, 'row')} {target.scope} (needs more than 0)"
        return Verdict(passed(rows > 0), summary, rows, 0, {"row_count": int(rows)})


class NullValues(Check):
    metric_name = "null_pct"

    layer: str

    @property
    def check_type(self) -> str:
        return f"null_values_{self.layer}"

    @property
    def title(self) -> str:
        return f"Null values in {self.layer}"

    def metrics(self, target: Target) -> Metrics:
        columns = {name: target.table.column(name).sql for name in target.settings.null_columns}
        return {"": target.rows()} | {n: target.metric(f"COUNT({c})") for n, c in columns.items()}

    def judge(self, target: Target, values: Values) -> Verdict:
        rows, limit = values[""], target.settings.null_pct
        if not rows:
            verdict = no_rows(target, limit)
            verdict.details["failing_columns"] = []
            return verdict
        nulls = {name: rows - values[name] for name in target.settings.null_columns}
        failing = [name for name in nulls if exceeds(nulls[name], rows, limit)]
        worst = max(nulls, key=nulls.__getitem__)
        shown = ", ".join(f"{n} {share(nulls[n], rows, limit)}" for n in failing or [worst])
        percentages = {name: 100 * nulls[name] / rows for name in nulls}
        return Verdict(
            passed(not failing),
            f"nulls in {shown}, limit {figure(limit)}%",
            percentages[worst],
            limit,
            {"row_count": int(rows), "failing_columns": failing, "null_pct": percentages},
            tuple(failing),
        )


class CorruptRecords(Check):
    key = "corrupt_records"
    headline = "Corrupt records"
    metric_name = "corrupt_pct"

    def metrics(self, target: Target) -> Metrics:
        signs = [f"{c.sql} IS NOT NULL" for c in map(target.table.find, _CORRUPT_MARKERS) if c]
        if target.settings.corrupt_when:
            signs.append(target.settings.corrupt_when)
        return {"rows": target.rows(), "bad": target.rows(" OR ".join(signs))} if signs else {}

    def judge(self, target: Target, values: Values) -> Verdict:
        limit = target.settings.corrupt_pct
        if not values:
            why = f"no {' or '.join(_CORRUPT_MARKERS)} column, and no `corrupt_when`"
            return Verdict(Status.SKIPPED, why, None, limit)
        if not (rows := values["rows"]):
            return no_rows(target, limit)
        bad = values["bad"]
        return Verdict(
            passed(not exceeds(bad, rows, limit)),
            f"{share(bad, rows, limit)} corrupt, limit {figure(limit)}%",
            100 * bad / rows,
            limit,
            {"row_count": int(rows), "corrupt_rows": int(bad)},
        )


def standard_checks(layer: str, settings: TableSettings) -> list[Check]:
    checks: list[Check] = [LayerRowCount(layer=layer)]
    if settings.null_columns:
        checks.append(NullValues(layer=layer))
    if layer.lower() == "bronze":
        checks.append(CorruptRecords())
    return checks


def volume_anomaly(others: list[Check]) -> list[Check]:
    """What `volume_anomalies` adds, unless the table has such a check of its own."""
    from tablewatch.checks.kinds.anomaly import Anomaly

    own = any(isinstance(c, Anomaly) and c.metric == "row_count" and not c.by for c in others)
    return [] if own else [Anomaly()]
