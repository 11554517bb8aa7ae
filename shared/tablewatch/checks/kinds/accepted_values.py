from tablewatch.checks.engine.target import Target
from tablewatch.checks.rows.row_rule import RowRule, Violation
from tablewatch.config.fields import Name, Scalar
from tablewatch.model.words import some


class AcceptedValues(RowRule):
    """Fails when a value is not in the list. Nulls are ignored, whether or not the list has one."""

    key = "accepted_values"
    headline = "Unexpected values"

    column: Name
    """The column to check."""
    values: list[Scalar | None]
    """The values that it may have."""

    def require_valid(self) -> None:
        super().require_valid()
        if not self._accepted:
            raise ValueError("`values` must list at least one value")

    @property
    def subject(self) -> str:
        return self.column

    @property
    def _accepted(self) -> list[Scalar]:
        return [value for value in self.values if value is not None]

    def violation(self, target: Target) -> Violation:
        column, dialect = target.table.column(self.column), target.warehouse.dialect
        zone = target.settings.zone
        accepted = ", ".join(dialect.value(value, column, zone) for value in self._accepted)
        return Violation(f"{dialect.comparable(column)} NOT IN ({accepted})")

    def complaint(self) -> str:
        return f"with {self.column} other than {some([value[:40] for value in self._accepted])}"
