from tablewatch.checks.engine.target import Target
from tablewatch.checks.rows.row_rule import OnColumn
from tablewatch.config.fields import Scalar
from tablewatch.model.errors import Failure
from tablewatch.model.words import some
from tablewatch.warehouses.catalog import Column


class AcceptedValues(OnColumn):
    """Fails when a value is not in the list. Nulls are ignored, whether or not the list has one."""

    key = "accepted_values"
    headline = "Unexpected values"

    values: list[Scalar | None]
    """The values that it may have."""
    invert: bool = False
    """With true, these are the values that it must not have."""

    def require_valid(self) -> None:
        super().require_valid()
        if not self._accepted:
            raise ValueError("`values` must list at least one value")

    @property
    def _accepted(self) -> list[Scalar]:
        return [value for value in self.values if value is not None]

    def is_bad(self, target: Target, column: Column) -> str:
        try:
            return self._is_bad_by_type(target, column)
        except Failure:  # a file's codes may all look like numbers today, though the list's do not
            return self._is_bad_by_type(target, target.table.as_written(column))

    def _is_bad_by_type(self, target: Target, column: Column) -> str:
        dialect, zone = target.warehouse.dialect, target.settings.zone
        accepted = ", ".join(dialect.value(value, column, zone) for value in self._accepted)
        return f"{dialect.comparable(column)} {'IN' if self.invert else 'NOT IN'} ({accepted})"

    def complaint(self) -> str:
        relation = "among" if self.invert else "other than"
        return f"with {self.column} {relation} {some([value[:40] for value in self._accepted])}"
