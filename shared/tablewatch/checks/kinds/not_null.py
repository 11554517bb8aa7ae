from collections.abc import Sequence

from tablewatch.checks.engine.check import Verdict
from tablewatch.checks.engine.target import Target
from tablewatch.checks.rows.row_rule import OnColumns, Violation, existing_columns


class NotNull(OnColumns):
    """Counts the rows with a null in any of the columns."""

    key = "not_null"
    headline = "Missing values"

    def violation(self, target: Target) -> Violation:
        columns, missing = existing_columns(target, self.names)
        nulls = {name: self.is_missing(target, column) for name, column in columns.items()}
        return Violation(" OR ".join(nulls.values()), parts=nulls, missing=missing)

    def name_parts(self, verdict: Verdict, failing: Sequence[str]) -> None:
        verdict.parts = tuple(failing)
        verdict.details["failing_columns"] = list(failing)
        if len(self.names) > 1:
            what = "missing" if self.has_missing else "null"
            verdict.summary += f"; {what} in {', '.join(failing)}"

    def complaint(self) -> str:
        if len(self.names) == 1:
            return f"with a {'missing' if self.has_missing else 'null'} {self.subject}"
        return "with a missing value" if self.has_missing else "with a null"
