"""What a SodaCL check inherits from its section and from the other sections."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tablewatch.checks.tools.importing.sql_text import name_parts
from tablewatch.checks.tools.importing.translation import Choices, Table, Untranslatable
from tablewatch.config.nodes import Node

_VARIABLE = re.compile(r"\$\{ *(.*?) *\}")
_MAX_NESTING = 5
_MAX_LENGTH = 1_000_000


class Scope(NamedTuple):
    choices: Choices
    variables: dict[str, str]
    columns: dict[tuple[str, str], dict[str, Node]]
    """What `configurations for` says, by dataset and column."""
    filters: Mapping[tuple[str, str | None], str | None] = {}
    """The conditions of the file's `filter` sections, by dataset and name."""
    dataset: str | None = None
    partition: str | None = None
    each: tuple[str, Table] | None = None
    """Under `for each`: the variable that stands for the table, and the tables."""

    def resolved(self, text: str, table: str | None = None) -> str:
        """With its variables filled in. `table` is for the variable of a `for each`."""

        def value(found: re.Match[str]) -> str:
            if self.each and found[1] == self.each[0] and table is not None:
                return table
            if found[1] not in self.variables:
                cure = f"give it with --var {found[1]}=VALUE" if found[1].isidentifier() else ""
                if found[1] == "NOW" or not cure:
                    cure = "write it in the engine's SQL"
                raise Untranslatable(f"`{found[0][:60]}` is set only when Soda runs; {cure}")
            return self.variables[found[1]]

        for _ in range(_MAX_NESTING):
            if "${" not in (text := _VARIABLE.sub(value, text)):
                return text
            if len(text) * max(map(len, self.variables.values()), default=0) > _MAX_LENGTH:
                break
        raise Untranslatable("its variables cannot be filled in")

    def filter(self, dataset: str | None, partition: str | None) -> str | None:
        if not (dataset and partition):
            return None
        if not (condition := self.filters.get((dataset, partition))):
            raise Untranslatable(f"the file has no `filter {dataset} [{partition}]`")
        return self.resolved(condition).strip()

    def table(self, text: str) -> Table:
        parts = name_parts(text) or text.strip().split(".")
        if len(parts) > 3 or not all(parts):
            raise Untranslatable(f"`{text[:60]}` is not a table's name")
        name, schema, catalog = [*reversed(parts), None, None][:3]
        assert name
        return Table(name, schema or self.choices.schema, catalog)
