"""The tables that `check --table` limits a run to."""

from collections.abc import Iterable

from tablewatch.checks.suites.file import Rules
from tablewatch.config.fields import fits
from tablewatch.warehouses.catalog import is_glob


class ChosenTables:
    """Globs of schema.table. One without a dot is of the table's own name, in any schema.

    With no globs, every table is chosen.
    """

    def __init__(self, globs: Iterable[str]) -> None:
        self._globs = {glob: glob if "." in glob else f"*.{glob}" for glob in globs}

    def __contains__(self, table: str) -> bool:
        return fits(table, self._globs.values())

    def __str__(self) -> str:
        return " ".join(sorted(self._globs.values())).lower()

    def may_be_in(self, rules: Rules) -> bool:
        """False if the names alone rule it out, so that the suite's warehouse is left alone."""
        return any(
            _may_meet(rule.schema, schema) and _may_meet(rule.table, table)
            for rule in rules.rules
            for schema, _, table in (glob.partition(".") for glob in self._globs.values())
        )

    def unmatched(self, tables: Iterable[str]) -> list[str]:
        names = set(tables)
        return [g for g, full in self._globs.items() if not any(fits(n, [full]) for n in names)]


def _may_meet(one: str, other: str) -> bool:
    return (is_glob(one) and is_glob(other)) or fits(one, [other]) or fits(other, [one])
