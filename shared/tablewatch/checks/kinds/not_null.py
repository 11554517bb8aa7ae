from tablewatch.checks.check import Metrics, Values, Verdict
from tablewatch.checks.columns import OnColumns
from tablewatch.checks.target import Target
from tablewatch.model.findings import Status


class NotNull(OnColumns):
    """Counts the rows with a null in any of the columns."""

    key = "not_null"
    headline = "Missing values"

    def metrics(self, target: Target) -> Metrics:
        nulls = [f"{column.sql} IS NULL" for column in self.columns_of(target)]
        each = {f"null {n}": target.rows(null) for n, null in zip(self.names, nulls, strict=True)}
        return {"rows": target.rows(), "bad": target.rows(" OR ".join(nulls)), **each}

    def judge(self, target: Target, values: Values) -> Verdict | Metrics:
        verdict = super().judge(target, values)
        if isinstance(verdict, Verdict) and verdict.status is Status.FAILED:
            verdict.parts = tuple(name for name in self.names if values[f"null {name}"])
            verdict.details["failing_columns"] = list(verdict.parts)
            if len(self.names) > 1:
                verdict.summary += f": {', '.join(verdict.parts)}"
        return verdict

    def complaint(self) -> str:
        return f"with a null {self.subject}" if len(self.names) == 1 else "with a null"

    def failing(self, target: Target) -> str:
        return target.listing(" OR ".join(f"{c.sql} IS NULL" for c in self.columns_of(target)))
