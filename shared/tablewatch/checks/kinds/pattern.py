from msgspec.structs import replace

from tablewatch.checks.engine.scans import Aggregate, count_if
from tablewatch.checks.engine.target import Target
from tablewatch.checks.rows.row_rule import OnColumn, Violation
from tablewatch.config.sections import Regex
from tablewatch.warehouses.catalog import Column


class Pattern(OnColumn):
    """The regular expression may match anywhere in the value. Nulls are ignored."""

    key = "pattern"
    headline = "Malformed values"

    regex: Regex
    """A regular expression. Anchor it with ^ and $ to match whole values."""
    invert: bool = False
    """With true, it must be found in no value."""

    def is_bad(self, target: Target, column: Column) -> str:
        dialect = target.warehouse.dialect
        matches = dialect.matches(dialect.text(target.table.as_written(column)), self.regex)
        return matches if self.invert else f"NOT ({matches})"

    def bad_row_aggregates(self, target: Target, violation: Violation) -> dict[str, Aggregate]:
        column = None if self.where else target.table.column(self.column).sql
        return {"bad": replace(count_if(violation.condition), only_column=column)}

    def complaint(self) -> str:
        return f"with {self.column} {'' if self.invert else 'not '}matching {self.regex[:80]}"
