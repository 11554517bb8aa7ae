from tablewatch.checks.counting import RowRule
from tablewatch.checks.target import Target
from tablewatch.config.fields import Sql
from tablewatch.warehouses import readonly
from tablewatch.warehouses.dialect import Dialect


class Expression(RowRule):
    """A row breaks the rule when it is false. As with a CHECK constraint, null is not false."""

    key = "expression"
    headline = "Rules broken"
    shorthand = "rule"

    rule: Sql

    @property
    def subject(self) -> str:
        return " ".join(self.rule.split())[:120]

    def vet(self, dialect: Dialect) -> None:
        readonly.expression(self.rule, dialect)

    def violation(self, target: Target) -> str:
        return f"NOT {readonly.expression(self.rule, target.dialect)}"

    def complaint(self) -> str:
        return f"against the rule {self.subject}"
