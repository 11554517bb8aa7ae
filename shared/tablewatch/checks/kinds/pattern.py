from tablewatch.checks.engine.target import Target
from tablewatch.checks.rows.row_rule import RowRule, Violation
from tablewatch.config.fields import Name


class Pattern(RowRule):
    """The regular expression may match anywhere in the value. Nulls are ignored."""

    key = "pattern"
    headline = "Malformed values"

    column: Name
    """The column to check."""
    regex: Name
    """A regular expression. Anchor it with ^ and $ to match whole values."""

    @property
    def subject(self) -> str:
        return self.column

    def violation(self, target: Target) -> Violation:
        dialect = target.warehouse.dialect
        text = dialect.text(target.table.column(self.column))
        return Violation(f"NOT ({dialect.matches(text, self.regex)})")

    def complaint(self) -> str:
        return f"with {self.column} not matching {self.regex[:80]}"
