from tablewatch.checks.engine.target import Target
from tablewatch.checks.rows.row_rule import RowRule, Violation
from tablewatch.config.fields import Sql
from tablewatch.warehouses.dialect import Dialect
from tablewatch.warehouses.sql import readonly


class Expression(RowRule):
    """A row breaks the rule when it is false. As with a CHECK constraint, null is not false."""

    key = "expression"
    headline = "Rules broken"
    shorthand = "rule"

    rule: Sql
    """A SQL condition that each row must meet."""

    @property
    def subject(self) -> str:
        return " ".join(self.rule.split())[:120]

    def vet(self, dialect: Dialect) -> None:
        super().vet(dialect)
        readonly.expression(self.rule, dialect)

    def why_always_read(self, dialect: Dialect) -> str | None:
        rule = readonly.expression(self.rule, dialect)
        return readonly.outside_input(rule, dialect.name) or super().why_always_read(dialect)

    def violation(self, target: Target) -> Violation:
        rule = readonly.expression(self.rule, target.warehouse.dialect)
        target.require_no_text_order(rule)
        return Violation(f"NOT {rule}")

    def complaint(self) -> str:
        return f"against the rule {self.subject}"
