"""The statements that a watch sends."""

from collections.abc import Sequence

from tablewatch.warehouses.catalog import Column
from tablewatch.warehouses.dialect import Dialect
from tablewatch.watches.scope import Filter, Scope, Subject
from tablewatch.watches.values import Cell

# A bucket's checksum is the sum of its rows' weights. A sum, unlike XOR, lets no duplicates cancel,
# and no weight is zero. At this size the most rows that a watch may read still fit in 63 bits.
_WEIGHTS = 2**38
_BUCKETS_PER_ROW = 2048


class Queries:
    def __init__(self, subject: Subject, dialect: Dialect) -> None:
        self._dialect = dialect
        self._table = subject.table
        self._scope = scope = subject.scope
        self._key = subject.columns[: scope.key_size]
        self._texts = [dialect.text(column) for column in subject.columns]
        self._weight = f"MOD({dialect.hash(subject.columns)}, {_WEIGHTS}) + 1"
        self._filters = self._conditions(scope)

    def count(self) -> str:
        return f"SELECT COUNT(*) FROM {self._source(self._filters)}"

    def count_whole_table(self) -> str | None:
        """None where the watch selects the whole table anyway."""
        return f"SELECT COUNT(*) FROM {self._source([])}" if self._filters else None

    def checksums(self, buckets: int) -> str:
        """A few rows, each of a row count and the text `bucket,checksum,bucket,checksum...`."""
        text = self._dialect.text_type
        pairs = self._dialect.joined(f"CAST(b AS {text}) || ',' || CAST(s AS {text})")
        rows = f"SELECT {self._bucket(buckets)} AS b, {self._weight} AS w"
        sums = (
            "SELECT b, COUNT(*) AS n, SUM(w) AS s"
            f" FROM ({rows} FROM {self._source(self._filters)}) AS weighed GROUP BY b"
        )
        packs = max(buckets // _BUCKETS_PER_ROW, 1)
        packed = f"SELECT SUM(n), {pairs} FROM ({sums}) AS summed GROUP BY MOD(b, {packs})"
        return self._dialect.grouping_by_bucket(packed)

    def rows(self, buckets: int, only: Sequence[int] | None = None) -> str:
        """Each row's bucket, weight and cells. The weight makes a checksum true of what is stored.

        The cells come as one JSON array, since drivers take far longer over many values.
        """
        bucket, array = self._bucket(buckets), self._dialect.json_array
        chosen = [] if only is None else [self._dialect.among_buckets(bucket, only, buckets)]
        source = self._source(self._filters + chosen)
        if not self._scope.filtering:
            return f"SELECT {bucket}, {self._weight}, {array(self._texts)} FROM {source}"
        names = self._scope.names
        group = _aliases([names.index(name) for name in self._scope.identifying])
        cells = _aliases(range(len(names)))
        rows = f"SELECT {bucket} AS b, {self._weight} AS w, {_aliased(self._texts)} FROM {source}"
        over = f"OVER (PARTITION BY b, {group}"
        ranked = (
            f"SELECT b, SUM(w) {over}) AS s, {cells}, COUNT(*) {over}) AS n,"
            f" ROW_NUMBER() {over} ORDER BY {cells}) AS r FROM ({rows}) AS weighed"
        )
        count = f"CAST(n AS {self._dialect.text_type})"
        row = array([*cells.split(", "), count])
        return f"SELECT b, s, {row} FROM ({ranked}) AS ranked WHERE r = 1"

    def selected_by(self, other: Scope) -> str:
        """The rows that another scope's filters select; only their keys if no row is compared."""
        source = self._source(self._conditions(other))
        if self._scope.filtering or other.filtering:
            return f"SELECT DISTINCT {_aliased(self._texts[: len(self._key)])} FROM {source}"
        return f"SELECT {_aliased(self._texts)} FROM {source}"

    def current_rows(self, values: Sequence[Cell]) -> str:
        """One row for each of these values of the key, from anywhere in the table."""
        literals = [None if value is None else self._dialect.literal(value) for value in values]
        source = self._source([self._among(self._texts[0], literals)])
        cells = _aliases(range(len(self._texts)))
        ranked = (
            f"SELECT {cells}, ROW_NUMBER() OVER (PARTITION BY c0 ORDER BY {cells}) AS r"
            f" FROM (SELECT {_aliased(self._texts)} FROM {source}) AS sought"
        )
        return f"SELECT {cells} FROM ({ranked}) AS ranked WHERE r = 1"

    def _source(self, conditions: Sequence[str]) -> str:
        return self._dialect.source(self._table, conditions)

    def _bucket(self, buckets: int) -> str:
        return self._dialect.bucket(self._dialect.hash(self._key), buckets)

    def _conditions(self, scope: Scope) -> list[str]:
        return [*map(self._condition, scope.filters), *filter(None, [scope.where])]

    def _condition(self, each: Filter) -> str:
        dialect, column = self._dialect, self._table.column(each.column)
        if each.contains:
            return _any([dialect.contains(dialect.text(column), str(v)) for v in each.values])
        return self._among(
            dialect.comparable(column), [self._constant(v, column) for v in each.values]
        )

    def _constant(self, value: Cell, column: Column) -> str | None:
        return None if value is None else self._dialect.value(value, column)

    def _among(self, sql: str, constants: Sequence[str | None]) -> str:
        known = [constant for constant in constants if constant is not None]
        listed = [self._dialect.among(sql, known)] if known else []
        return _any([*listed, f"{sql} IS NULL"] if None in constants else listed)


def _any(conditions: Sequence[str]) -> str:
    return f"({' OR '.join(conditions) or '1 = 0'})"


def _aliased(texts: Sequence[str]) -> str:
    return ", ".join(f"{text} AS c{position}" for position, text in enumerate(texts))


def _aliases(positions: Sequence[int]) -> str:
    return ", ".join(f"c{position}" for position in positions)
