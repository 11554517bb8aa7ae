import re
from collections.abc import Collection, Sequence

from tablewatch.warehouses.catalog import TIMES, Column, Kind
from tablewatch.warehouses.dialect import Dialect
from tablewatch.warehouses.sql.syntax import json_path

_NARROW_NUMBER = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT)|DECIMAL\((\d|1[0-8]),\d+\)")
_HASHED_WELL = (*TIMES, Kind.BOOLEAN, Kind.FLOAT)
_AS_BYTES = 'COLLATE "binary"'


class DuckDBDialect(Dialect):
    name = "duckdb"
    double_type = "DOUBLE"
    instant_type = "TIMESTAMPTZ"
    single_types = ("FLOAT",)
    value_types = "UUID|INTERVAL|TIME|TIME WITH TIME ZONE|INET"
    kinds = {
        Kind.NESTED: r".*\]$|STRUCT|MAP|UNION|JSON|VARIANT",
        Kind.TEXT: "VARCHAR",
        Kind.INTEGER: r"\w*INT(EGER)?$",
        Kind.DECIMAL: "DECIMAL",
        Kind.FLOAT: "FLOAT|DOUBLE",
        Kind.BOOLEAN: "BOOLEAN",
        Kind.DATE: "DATE",
        Kind.INSTANT: "TIMESTAMP.*(ZONE|TZ)",
        Kind.TIMESTAMP: "TIMESTAMP",
        Kind.BINARY: "BLOB",
    }

    def null(self, native: str) -> str:
        return "NULL"  # planning a statement of many tables takes longer than running it

    def byte(self, sql: str) -> str:
        return f"CAST({sql} AS UTINYINT)"  # its groups then fit an array, and need no hash table

    def has_nanoseconds(self, column: Column) -> bool:
        return column.native == "TIMESTAMP_NS"

    def epoch(self, sql: str, column: Column) -> str:
        return f"epoch({sql})"

    def is_nan(self, sql: str) -> str:
        return f"isnan({sql})"

    def count_distinct_of_few(self, sql: str) -> str:
        """COUNT(DISTINCT) sets up megabytes of hash tables for each table that it reads."""
        return f"COALESCE(list_unique(list({sql})), 0)"

    def matches(self, sql: str, pattern: str) -> str:
        return f"regexp_matches({sql}, {self.literal(pattern)})"

    def json_array(self, texts: Sequence[str]) -> str:
        return f"CAST(to_json([{', '.join(texts)}]) AS VARCHAR)"

    def json_text(self, document: str, keys: Sequence[str]) -> str:
        return f"json_extract_string({document}, {self.literal(json_path(keys))})"

    def text(self, column: Column) -> str:
        # to_json would parse JSON again, and round its long numbers.
        if column.kind is Kind.NESTED and column.native != "JSON":
            return f"CAST(to_json({column.sql}) AS VARCHAR)"
        return f"hex({column.sql})" if column.kind is Kind.BINARY else super().text(column)

    def among(self, sql: str, constants: Sequence[str]) -> str:
        """Beside an OR, DuckDB would try a list's items one by one on every row."""
        if len(constants) <= 50:
            return super().among(sql, constants)
        return f"{sql} IN (SELECT unnest([{', '.join(constants)}]))"

    def bucket(self, sql: str, buckets: int) -> str:
        return f"({sql} & {buckets - 1})"

    def among_buckets(self, sql: str, chosen: Collection[int], buckets: int) -> str:
        """With a bit for each bucket, the scan skips the other columns of the other rows."""
        bits = bytearray(b"0" * buckets)
        for bucket in chosen:
            bits[bucket] = ord("1")
        return f"get_bit(CAST('{bits.decode()}' AS BIT), CAST({sql} AS INTEGER)) = 1"

    def grouping_by_bucket(self, query: str) -> str:
        """The groups then go in an array, and not in a hash table."""
        return f"SET SESSION perfect_ht_threshold = 19;\n{query}"

    def hash(self, columns: Sequence[Column]) -> str:
        return f"CAST(hash(hash({', '.join(map(self._hashable, columns))})) >> 2 AS BIGINT)"

    def _hashable(self, column: Column) -> str:
        """DuckDB's hash confuses `[]` with null, wide -1 with 0, and texts that collate alike."""
        if column.kind in _HASHED_WELL or _NARROW_NUMBER.fullmatch(column.native):
            return column.sql
        text = column.sql if column.kind is Kind.TEXT else self.text(column)
        # It takes eight bytes at a time, and edits near the ends of two such blocks often cancel
        # out. In a shifted copy, the same edits are in the middle of their blocks.
        shifted = f"CASE WHEN strlen({text}) > 12 THEN concat('    ', {text}) {_AS_BYTES} END"
        return f"{text} {_AS_BYTES}, {shifted}"
