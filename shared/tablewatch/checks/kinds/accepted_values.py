from typing import Self

from pydantic import model_validator

from tablewatch.checks.counting import RowRule
from tablewatch.checks.target import Target
from tablewatch.config.fields import Name, Scalar
from tablewatch.model.words import some


class AcceptedValues(RowRule):
    """Nulls are ignored, whether or not the list has one."""

    key = "accepted_values"
    headline = "Unexpected values"

    column: Name
    values: list[Scalar | None]

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if not self._accepted:
            raise ValueError("`values` must list at least one value")
        return self

    @property
    def subject(self) -> str:
        return self.column

    @property
    def _accepted(self) -> list[Scalar]:
        return [value for value in self.values if value is not None]

    def violation(self, target: Target) -> str:
        column, dialect = target.table.column(self.column), target.dialect
        zone = target.settings.zone
        accepted = ", ".join(dialect.value(value, column, zone) for value in self._accepted)
        return f"{dialect.comparable(column)} NOT IN ({accepted})"

    def complaint(self) -> str:
        return f"with {self.column} other than {some([value[:40] for value in self._accepted])}"
