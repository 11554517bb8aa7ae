from collections.abc import Sequence

from tablewatch.warehouses.catalog import Column, Kind
from tablewatch.warehouses.dialect import HASH_MASK, Dialect


class PostgresDialect(Dialect):
    name = "postgres"
    double_type = "DOUBLE PRECISION"
    text_type = "TEXT"
    single_types = ("REAL",)
    json_types = ("JSON", "JSONB")
    kinds = {
        Kind.NESTED: r".*\]$|jsonb?$",
        Kind.TEXT: "text$|character|citext$|name$",
        Kind.INTEGER: "(smallint|integer|bigint)$",
        Kind.DECIMAL: "numeric",
        Kind.FLOAT: "(real|double precision)$",
        Kind.BOOLEAN: "boolean$",
        Kind.DATE: "date$",
        Kind.INSTANT: "timestamp.* with time zone",
        Kind.TIMESTAMP: "timestamp.* without time zone",
        Kind.BINARY: "bytea$",
    }
    results_table_key = ", PRIMARY KEY (check_timestamp, check_id)"

    def text(self, column: Column) -> str:
        if column.kind is Kind.NESTED:
            return f"CAST(to_jsonb({column.sql}) AS TEXT)"
        if column.kind is Kind.BINARY:
            return f"encode({column.sql}, 'hex')"
        return super().text(column)

    def key(self, column: Column) -> str:
        return self.comparable(column)

    def epoch(self, sql: str, column: Column) -> str:
        return self.double(f"EXTRACT(EPOCH FROM {sql})")

    def may_be_nan(self, column: Column) -> bool:
        return column.kind in (Kind.FLOAT, Kind.DECIMAL)

    def is_nan(self, sql: str) -> str:
        return f"({sql} = 'NaN')"

    def contains(self, sql: str, text: str) -> str:
        return f"(STRPOS({sql}, {self.literal(text)}) > 0)"

    def matches(self, sql: str, pattern: str) -> str:
        from tablewatch.warehouses.regex import POSTGRES, translate

        # What a word boundary is would otherwise depend on the column's collation.
        return f'(({sql}) COLLATE "C" ~ {self.literal(translate(pattern, POSTGRES))})'

    def hash(self, columns: Sequence[Column]) -> str:
        return f"(hashtextextended(CAST(ROW{self.row(columns)} AS TEXT), 0) & {HASH_MASK})"

    def json_text(self, document: str, keys: Sequence[str]) -> str:
        return f"({document} #>> ARRAY[{', '.join(map(self.literal, keys))}])"
