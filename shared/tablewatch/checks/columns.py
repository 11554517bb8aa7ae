"""Checks of one column or of several together."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from tablewatch.checks.counting import Counting
from tablewatch.checks.target import Target
from tablewatch.config.fields import Name, listed
from tablewatch.warehouses.catalog import Column

Names = Name | Annotated[list[Name], Field(min_length=1)]


class OnColumns(Counting):
    shorthand = "columns"

    column: Name | None = None
    columns: Names | None = None

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        if (self.column is None) == (self.columns is None):
            raise ValueError("give either `column` or `columns`")
        return self

    @property
    def names(self) -> list[str]:
        return listed(self.column or self.columns)

    @property
    def subject(self) -> str:
        return ", ".join(self.names)

    def columns_of(self, target: Target) -> list[Column]:
        return [target.table.column(name) for name in self.names]
