from collections.abc import Iterable, Sequence
from decimal import Decimal

from tablewatch.warehouses.catalog import Column, Kind
from tablewatch.warehouses.dialect import HASH_MASK, Dialect
from tablewatch.warehouses.sql.syntax import json_path, with_backslashes

_EXACT_PERCENTILE_ROWS = 1_000_000


class BigQueryDialect(Dialect):
    name = "bigquery"
    double_type = "FLOAT64"
    decimal_type = "BIGNUMERIC"
    try_cast = "SAFE_CAST"
    text_type = "STRING"
    timestamp_type = "DATETIME"
    instant_type = "TIMESTAMP"
    single_types = ()
    kinds = {
        Kind.NESTED: "STRUCT|ARRAY|JSON",
        Kind.TEXT: "STRING",
        Kind.INTEGER: "INT64",
        Kind.DECIMAL: "(BIG)?NUMERIC",
        Kind.FLOAT: "FLOAT64",
        Kind.BOOLEAN: "BOOL",
        Kind.TIMESTAMP: "DATETIME",
        Kind.DATE: "DATE",
        Kind.INSTANT: "TIMESTAMP",
        Kind.BINARY: "BYTES",
    }
    results_table_options = "PARTITION BY DATE(check_timestamp) CLUSTER BY check_type"

    def quote(self, name: str) -> str:
        return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"

    def literal(self, text: str) -> str:
        return with_backslashes(text)

    def number(self, value: Decimal, column: Column) -> str:
        """A bare constant with a point is a float, and one without must fit 64 bits."""
        plain = super().number(value, column)
        if column.kind is Kind.FLOAT or "e" in plain:
            return f"{value:e}"
        whole, _, places = plain.partition(".")
        if not places and abs(value) < 2**63:
            return plain
        return f"{'NUMERIC' if len(whole) < 30 and len(places) < 10 else 'BIGNUMERIC'} '{plain}'"

    def text(self, column: Column) -> str:
        sql = column.sql
        if column.kind is Kind.NESTED:
            return f"IF({sql} IS NULL, NULL, TO_JSON_STRING({sql}))"
        if column.native == "GEOGRAPHY":
            return f"ST_ASTEXT({sql})"
        return f"TO_HEX({sql})" if column.kind is Kind.BINARY else super().text(column)

    def key(self, column: Column) -> str:
        return self.comparable(column)

    def partition_key(self, column: Column) -> str:
        """It refuses floats."""
        return self.text(column) if column.kind is Kind.FLOAT else self.comparable(column)

    def summable(self, column: Column) -> str:
        return f"CAST({column.sql} AS BIGNUMERIC)"

    def digest(self, text: str) -> str:
        return f"TO_HEX(MD5({text}))"

    def joined(self, sql: str) -> str:
        return f"STRING_AGG({sql}, ',')"

    def row(self, values: Sequence[str]) -> str:
        fields = (f"{value} AS f{place}" for place, value in enumerate(values))
        return f"TO_JSON_STRING(STRUCT({', '.join(fields)}))"

    def epoch(self, sql: str, column: Column) -> str:
        instant = sql if column.kind is Kind.INSTANT else f"TIMESTAMP({sql}, 'UTC')"
        return f"(UNIX_MICROS({instant}) / 1e6)"

    def is_nan(self, sql: str) -> str:
        return f"IS_NAN({sql})"

    def contains(self, sql: str, text: str) -> str:
        return f"(STRPOS({sql}, {self.literal(text)}) > 0)"

    def matches(self, sql: str, pattern: str) -> str:
        return f"REGEXP_CONTAINS({sql}, {self.literal(pattern)})"

    def percentile(self, sql: str, fraction: float) -> str:
        """Its only exact form needs an array in memory, so many rows get an estimate."""
        order = f"ORDER BY {sql} IS NULL, {sql}"
        ordered = f"ARRAY_AGG({sql} IGNORE NULLS {order} LIMIT {_EXACT_PERCENTILE_ROWS})"
        place = f"CAST(GREATEST(CEIL(NUMERIC '{fraction:.9f}' * COUNT({sql})), 1) AS INT64)"
        exact = f"{ordered}[SAFE_ORDINAL({place})]"
        estimate = f"APPROX_QUANTILES({sql}, 1000)[SAFE_OFFSET({round(fraction * 1000)})]"
        return f"IF(COUNT({sql}) <= {_EXACT_PERCENTILE_ROWS}, {exact}, {estimate})"

    def json_array(self, texts: Sequence[str]) -> str:
        return f"TO_JSON_STRING([{', '.join(texts)}])"

    def hash(self, columns: Sequence[Column]) -> str:
        return f"(FARM_FINGERPRINT({self.row([column.sql for column in columns])}) & {HASH_MASK})"

    def rows(self, names: Sequence[str], rows: Iterable[str]) -> str:
        fields = ", ".join(f"{name} STRING" for name in names)
        return f"UNNEST(ARRAY<STRUCT<{fields}>>[{', '.join(rows)}]) AS v"

    def json_text(self, document: str, keys: Sequence[str]) -> str:
        arguments = f"{document}, {self.literal(json_path(keys))}"
        nested = f"NULLIF(TO_JSON_STRING(JSON_QUERY({arguments})), 'null')"
        return f"COALESCE(JSON_VALUE({arguments}), {nested})"

    def every_partition(self, column: Column) -> str:
        """A filter on the partitioning column that leaves no row out."""
        least = -(2**63) if column.kind is Kind.INTEGER else f"{column.native} '0001-01-01'"
        return f"({column.sql} IS NULL OR {column.sql} >= {least})"
