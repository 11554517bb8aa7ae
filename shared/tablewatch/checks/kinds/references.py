from typing import Self

from pydantic import model_validator

from tablewatch.checks.check import Metrics
from tablewatch.checks.columns import Names, OnColumns
from tablewatch.checks.counterpart import name_of, other_table
from tablewatch.checks.target import Target
from tablewatch.config.fields import Name, listed
from tablewatch.model.errors import Failure
from tablewatch.warehouses.catalog import NUMBERS, Column
from tablewatch.warehouses.dialect import Dialect, none_null


class References(OnColumns):
    """Counts the rows whose key is nowhere in the other table. A null in the key is ignored."""

    key = "references"
    headline = "Broken references"

    to: Name
    to_column: Names | None = None
    catalog: Name | None = None

    @model_validator(mode="after")
    def _check_to_column(self) -> Self:
        if len(listed(self.to_column) or self.names) != len(self.names):
            raise ValueError("`to_column` must name as many columns as it refers from")
        return self

    def metrics(self, target: Target) -> Metrics:
        joined, orphan = self._joined(target)
        return {"rows": joined.rows(), "bad": joined.rows(orphan)}

    def failing(self, target: Target) -> str:
        joined, orphan = self._joined(target)
        return joined.listing(orphan)

    def complaint(self) -> str:
        return f"whose {self.subject} is not in {self.to}"

    def _joined(self, target: Target) -> tuple[Target, str]:
        """A join, since several engines refuse a subquery in an aggregate, or run it per row."""
        parent, dialect = other_table(target, self.to, None, self.catalog), target.dialect
        columns = self.columns_of(target)
        try:
            theirs = [parent.table.column(name) for name in listed(self.to_column) or self.names]
        except Failure as failure:
            raise Failure(f"in `{name_of(parent)}`, {failure.cause}") from None
        pairs = [_comparable(*pair, dialect) for pair in zip(columns, theirs, strict=True)]
        keys = ", ".join(f"{key} AS tablewatch_key{i}" for i, (_, key) in enumerate(pairs))
        equal = " AND ".join(f"{own} = tablewatch_key{i}" for i, (own, _) in enumerate(pairs))
        parents = f"(SELECT DISTINCT {keys} FROM {dialect.source(parent.table, [])})"
        joined = target.joined(f"LEFT JOIN {parents} AS tablewatch_parents ON {equal}")
        return joined, f"{none_null(columns)} AND tablewatch_key0 IS NULL"


def _comparable(own: Column, theirs: Column, dialect: Dialect) -> tuple[str, str]:
    """Columns of unlike types are compared as text."""
    alike = own.kind is theirs.kind or (own.kind in NUMBERS and theirs.kind in NUMBERS)
    form = dialect.comparable if alike else dialect.text
    return form(own), form(theirs)
