from tablewatch.checks.counting import RowRule
from tablewatch.checks.target import Target
from tablewatch.config.fields import Name


class Pattern(RowRule):
    """The regular expression may match anywhere in the value. Nulls are ignored."""

    key = "pattern"
    headline = "Malformed values"

    column: Name
    regex: Name

    @property
    def subject(self) -> str:
        return self.column

    def violation(self, target: Target) -> str:
        text = target.dialect.text(target.table.column(self.column))
        return f"NOT ({target.dialect.matches(text, self.regex)})"

    def complaint(self) -> str:
        return f"with {self.column} not matching {self.regex[:80]}"
