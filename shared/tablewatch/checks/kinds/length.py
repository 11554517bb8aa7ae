from typing import Annotated

from pydantic import Field

from tablewatch.checks.engine.target import Target
from tablewatch.checks.options.limits import Bounds
from tablewatch.checks.rows.row_rule import OnColumn
from tablewatch.model.errors import Failure
from tablewatch.warehouses.catalog import Column, Kind


class Length(OnColumn):
    """Bounds for the number of characters in a value. Nulls are ignored."""

    key = "length"
    headline = "Values of the wrong length"

    min: Annotated[int, Field(ge=0)] | None = None
    """The fewest characters."""
    max: Annotated[int, Field(ge=0)] | None = None
    """The most characters."""

    def require_valid(self) -> None:
        super().require_valid()
        if self.min is None and self.max is None:
            raise ValueError("give `min`, `max` or both")
        Bounds(self.min, self.max)

    def is_bad(self, target: Target, column: Column) -> str:
        if column.kind in (Kind.NESTED, Kind.BINARY):
            raise Failure(f"column `{column.name}` is {column.native}, not text")
        length = f"LENGTH({target.warehouse.dialect.text(target.table.as_written(column))})"
        sides = (("<", self.min), (">", self.max))
        return " OR ".join(f"{length} {side} {bound}" for side, bound in sides if bound is not None)

    def complaint(self) -> str:
        allowed = self.min if self.min == self.max else Bounds(self.min, self.max)
        return f"whose {self.column} is not {allowed} characters long"
