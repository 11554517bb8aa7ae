"""Counts rows of a large Parquet table with the help of what its footer says."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection as Connection

from tablewatch.warehouses.inputs.sql import SQL, reader_call

_FEW_ROWS = 1_000_000
_FEW_ROWS_IN_A_FILE = 50_000
"""Each count opens every file again, which small files do not repay."""
_MOST_BITS, _MOST_BITS_FOR_A_ROW = 500_000_000, 32
_BYTES_OF_PLAIN_TEXT = 4
"""The least that a value takes. A column that takes less has a dictionary of few values."""


@dataclass(frozen=True, eq=False)
class ParquetShortcuts:
    table: str
    bounds: dict[str, tuple[int, int]]
    """Of the integer columns whose values lie close together, by their SQL in lower case."""
    repetitive: set[str]

    def count(self, condition: str, only_column: str | None) -> str:
        """A condition in WHERE skips blocks by their statistics and dictionaries. In CASE, none."""
        if only_column and only_column.lower() in self.repetitive:
            values = f"SELECT {only_column}, COUNT(*) AS tablewatch_n FROM {self.table} GROUP BY 1"
            rows = f"SUM(CASE WHEN {condition} THEN tablewatch_n ELSE 0 END)"
            return f"(SELECT CAST({rows} AS BIGINT) FROM ({values}))"
        return f"(SELECT COUNT(*) FROM {self.table} WHERE {condition})"

    def count_distinct(self, column: str) -> str | None:
        """A bit for each possible value is several times quicker than a hash table."""
        if not (bounds := self.bounds.get(column.lower())):
            return None
        bits = f"bitstring_agg(CAST({column} AS BIGINT), {bounds[0]}, {bounds[1]})"
        return f"(SELECT COALESCE(bit_count({bits}), 0) FROM {self.table})"


def shortcuts_for(
    database: Connection, table: str, paths: list[str], rows: int
) -> ParquetShortcuts | None:
    if rows <= max(_FEW_ROWS, len(paths) * _FEW_ROWS_IN_A_FILE):
        return None
    described = database.execute(f"DESCRIBE {table}").fetchall()
    types = {SQL.quote(name).lower(): native for name, native, *_ in described}
    columns = database.execute(f"""
        SELECT lower(path_in_schema), MIN(least), MAX(greatest),
            COUNT(*) = COUNT(least) AND COUNT(*) = COUNT(greatest), SUM(total_uncompressed_size)
        FROM (
            SELECT *, TRY_CAST(stats_min_value AS BIGINT) AS least,
                TRY_CAST(stats_max_value AS BIGINT) AS greatest
            FROM {reader_call("parquet_metadata", paths, {})}
        ) GROUP BY 1
    """).fetchall()
    shortcuts = ParquetShortcuts(table, {}, set())
    for name, least, greatest, has_bounds, size in columns:
        native = types.get(column := SQL.quote(name))
        is_dense = has_bounds and greatest - least < min(_MOST_BITS, rows * _MOST_BITS_FOR_A_ROW)
        if is_dense and native in ("INTEGER", "BIGINT"):
            shortcuts.bounds[column] = least, greatest
        if native == "VARCHAR" and size < rows * _BYTES_OF_PLAIN_TEXT:
            shortcuts.repetitive.add(column)
    return shortcuts
