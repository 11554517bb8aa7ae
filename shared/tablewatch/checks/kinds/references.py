from tablewatch.checks.engine.statements import from_clause
from tablewatch.checks.engine.target import Target
from tablewatch.checks.options.counterpart import other_table
from tablewatch.checks.rows.row_rule import Names, OnColumns, Violation
from tablewatch.checks.time.column import TimeColumn
from tablewatch.config.fields import Name, listed
from tablewatch.model.errors import Failure
from tablewatch.warehouses.catalog import NUMBERS, TIMES, Column, Kind
from tablewatch.warehouses.dialect import none_null


class References(OnColumns):
    """Counts the rows whose key is nowhere in the other table. A null in the key is ignored."""

    key = "references"
    headline = "Broken references"

    to: Name
    """The table that holds the keys, as schema.table. `{schema}` stands for this one's schema."""
    to_column: Names | None = None
    """Its columns, where their names differ."""
    catalog: Name | None = None
    """Its catalog, where that is not the suite's."""
    invert: bool = False
    """With true, no key may be in that table."""

    def require_valid(self) -> None:
        super().require_valid()
        if len(listed(self.to_column) or self.names) != len(self.names):
            raise ValueError("`to_column` must name as many columns as it refers from")

    def other_tables(self, target: Target) -> list[Target]:
        return [other_table(target, self.to, None, self.catalog)]

    def is_stable(self, target: Target) -> bool:
        return False

    def violation(self, target: Target) -> Violation:
        """A join, since several engines refuse a subquery in an aggregate, or run it per row."""
        (parent,), columns = self.other_tables(target), self.columns_of(target)
        try:
            theirs = [parent.table.column(name) for name in listed(self.to_column) or self.names]
        except Failure as failure:
            raise Failure(f"in `{parent.name}`, {failure.cause}") from None
        pairs = [
            (_comparable(own, key, target), _comparable(key, own, parent))
            for own, key in zip(columns, theirs, strict=True)
        ]
        keys = ", ".join(f"{key} AS tablewatch_key{i}" for i, (_, key) in enumerate(pairs))
        equal = " AND ".join(f"{own} = tablewatch_key{i}" for i, (own, _) in enumerate(pairs))
        parents = f"(SELECT DISTINCT {keys} FROM {from_clause(parent.unfiltered)})"
        join = f"LEFT JOIN {parents} AS tablewatch_parents ON {equal}"
        partner = "NOT NULL" if self.invert else "NULL"
        is_bad = f"{none_null(columns)} AND tablewatch_key0 IS {partner}"
        return self.unless_missing(target, Violation(is_bad, (join,)), *columns)

    def complaint(self) -> str:
        return f"whose {self.subject} is {'in' if self.invert else 'not in'} {self.to}"


def _comparable(column: Column, other: Column, target: Target) -> str:
    """The column in a form that equals the other's when their values do, however they are spelt."""
    dialect, kinds = target.warehouse.dialect, {column.kind, other.kind}
    if column.native == other.native or kinds <= {*NUMBERS} or kinds in ({k} for k in _PLAIN):
        return dialect.comparable(column)
    if kinds <= {*TIMES}:
        year = target.context.now.year
        time = TimeColumn(dialect, column, target.settings.zone)
        as_instants = Kind.INSTANT in kinds
        return time.instant_seconds(year - 50, year + 1) if as_instants else time.seconds()
    if Kind.TEXT in kinds and (typed := other if column.kind is Kind.TEXT else column):
        if typed.kind in (*NUMBERS, *TIMES):
            return column.sql if column is typed else dialect.parsed(column.sql, typed.kind)
        if typed.native.upper() == "UUID":
            return f"REPLACE(LOWER({dialect.text(column)}), '-', '')"
    return dialect.text(column)


_PLAIN = (*TIMES, Kind.TEXT, Kind.BOOLEAN)
