from collections.abc import Sequence

from tablewatch.warehouses.catalog import NUMBERS, Column, Kind
from tablewatch.warehouses.dialect import HASH_MASK, Dialect

_NUMBER = r"[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?"
_DATE = (
    "([1-9][0-9]{3}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)"
    "|(0[13578]|1[02])-31)|(2000|[1-9][0-9](0[48]|[2468][048]|[13579][26]))-02-29)"
)
_OFFSET = "( ?(Z|UTC|[-+](0[0-9]|1[0-5])(:?[0-5][0-9])?))"
_TIME = f"{_DATE}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?{_OFFSET}?)?"


class PostgresDialect(Dialect):
    name = "postgres"
    decimal_type = "NUMERIC"
    text_type = "TEXT"
    value_types = r"uuid|inet|cidr|macaddr8?|money|interval.*|time(\(\d\))? with(out)? time zone"
    reads_whole_rows = True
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
        return (
            f"date_part('epoch', {sql})"  # EXTRACT gives a numeric, which is several times slower
        )

    def parsed(self, text: str, kind: Kind) -> str:
        """It has no cast that gives null, so the text is tested first."""
        shape = _NUMBER if kind in NUMBERS else _TIME
        return (
            f"CASE WHEN {text} ~ {self.literal(f'^ *{shape} *$')} THEN {self.cast(text, kind)} END"
        )

    def joined(self, sql: str) -> str:
        return f"string_agg({sql}, ',')"

    def json_array(self, texts: Sequence[str]) -> str:
        return f"CAST(to_json(ARRAY[{', '.join(texts)}]) AS TEXT)"

    def may_be_nan(self, column: Column) -> bool:
        return column.kind in (Kind.FLOAT, Kind.DECIMAL)

    def is_nan(self, sql: str) -> str:
        return f"({sql} = 'NaN')"

    def matches(self, sql: str, pattern: str) -> str:
        from tablewatch.warehouses.sql.regex import POSTGRES, translate

        # What a word boundary is would otherwise depend on the column's collation.
        return f'(({sql}) COLLATE "C" ~ {self.literal(translate(pattern, POSTGRES))})'

    def hash(self, columns: Sequence[Column]) -> str:
        values = ", ".join(map(self.key, columns))
        return f"(hashtextextended(CAST(ROW({values}) AS TEXT), 0) & {HASH_MASK})"

    def json_text(self, document: str, keys: Sequence[str]) -> str:
        return f"({document} #>> ARRAY[{', '.join(map(self.literal, keys))}])"
