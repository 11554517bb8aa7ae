import re

from tablewatch.checks.check import Metrics
from tablewatch.checks.counting import Counting
from tablewatch.checks.metrics import Metric
from tablewatch.checks.target import Target
from tablewatch.config.fields import Sql
from tablewatch.warehouses import readonly
from tablewatch.warehouses.catalog import Column, Kind
from tablewatch.warehouses.dialect import Dialect

# Placeholders are plain words while the query is vetted, so that it parses, once for all tables.
_PLACEHOLDER = re.compile(r"\{(table|rows|env)\}")
_WORD = re.compile(r"tablewatch_(table|rows|env)_placeholder")


class Query(Counting):
    """Each row that the query returns is a violation."""

    key = "sql"
    headline = "Queries with violations"
    shorthand = "query"
    has_segments = False

    query: Sql

    def vet(self, dialect: Dialect) -> None:
        self._vetted(dialect)

    def metrics(self, target: Target) -> Metrics:
        whole = {"rows": target.rows()} if self.tolerated.is_percent else {}
        bad = Metric(self.failing(target), "COUNT(*)", foreign=target.table.foreign)
        return {"bad": bad, **whole}

    def failing(self, target: Target) -> str:
        def filled(word: re.Match[str]) -> str:
            if word[1] == "rows":
                return f"(SELECT * FROM {target.listing()})"
            return target.table.sql if word[1] == "table" else target.surroundings.environment

        return f"{_WORD.sub(filled, self._vetted(target.dialect))} AS violations"

    def complaint(self) -> str:
        return "returned by the query"

    def sampled(self, target: Target, name: str) -> Column:
        """A plain name stays unquoted, to find the column in whatever case the engine gave it."""
        plain = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
        sql = f"violations.{name if plain else target.dialect.quote(name)}"
        return target.table.find(name) or Column(name, Kind.OTHER, "", sql)

    def _vetted(self, dialect: Dialect) -> str:
        query = Sql(_PLACEHOLDER.sub(r"tablewatch_\1_placeholder", self.query))
        query.node = self.query.node
        return readonly.query(query, dialect)
