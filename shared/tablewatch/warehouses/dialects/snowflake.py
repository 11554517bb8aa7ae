import json
from collections.abc import Sequence
from datetime import date

from tablewatch.warehouses.catalog import Column, Kind
from tablewatch.warehouses.dialect import HASH_MASK, Dialect
from tablewatch.warehouses.sql.syntax import with_backslashes

_OTHER_TEXTS = {
    "TIME": "TO_CHAR({}, 'HH24:MI:SS.FF9')",
    "GEOGRAPHY": "ST_ASEWKT({})",
    "GEOMETRY": "ST_ASEWKT({})",
    "VECTOR": "TO_JSON(CAST({} AS ARRAY))",
}


class SnowflakeDialect(Dialect):
    name = "snowflake"
    double_type = "DOUBLE"
    timestamp_type = "TIMESTAMP_NTZ"
    instant_type = "TIMESTAMP_TZ"
    single_types = ()
    json_types = ("VARIANT", "OBJECT")
    kinds = {
        Kind.NESTED: "VARIANT|OBJECT|ARRAY|MAP",
        Kind.TEXT: "TEXT",
        Kind.INTEGER: r"NUMBER\(\d+,0\)",
        Kind.DECIMAL: "NUMBER|DECFLOAT",
        Kind.FLOAT: "FLOAT",
        Kind.BOOLEAN: "BOOLEAN",
        Kind.DATE: "DATE",
        Kind.TIMESTAMP: "TIMESTAMP_NTZ",
        Kind.INSTANT: "TIMESTAMP_L?TZ",
        Kind.BINARY: "BINARY",
    }

    def literal(self, text: str) -> str:
        return with_backslashes(text)

    def moment(self, value: date, column: Column) -> str:
        return f"CAST('{value}' AS {column.native})"

    def text(self, column: Column) -> str:
        """A plain cast follows the account's formats, cuts times short and rounds floats."""
        sql, plain = column.sql, super().text(column)
        if column.native in _OTHER_TEXTS:
            return _OTHER_TEXTS[column.native].format(sql)
        exact = f"TO_JSON(CAST({sql} AS VARIANT))"
        clock = "'YYYY-MM-DD HH24:MI:SS.FF9'"
        return {
            Kind.NESTED: exact,
            Kind.FLOAT: f"IFF({self.double(plain)} = {sql}, {plain}, {exact})",
            Kind.DATE: f"TO_CHAR({sql}, 'YYYY-MM-DD')",
            Kind.TIMESTAMP: f"TO_CHAR({sql}, {clock})",
            Kind.INSTANT: f"(TO_CHAR(CONVERT_TIMEZONE('UTC', {sql}), {clock}) || '+00')",
            Kind.BINARY: f"HEX_ENCODE({sql})",
        }.get(column.kind, plain)

    def key(self, column: Column) -> str:
        return self.text(column) if column.kind is Kind.OTHER else column.sql

    def epoch(self, sql: str, column: Column) -> str:
        sql = f"CAST({sql} AS TIMESTAMP_NTZ)" if column.kind is Kind.DATE else sql
        return f"({self.double(f'DATE_PART(EPOCH_MICROSECOND, {sql})')} / 1000000)"

    def has_nanoseconds(self, column: Column) -> bool:
        return column.kind is not Kind.DATE

    def count_distinct(self, keys: Sequence[str]) -> str:
        return f"COUNT(DISTINCT {', '.join(keys)})"

    def matches(self, sql: str, pattern: str) -> str:
        """REGEXP_LIKE would have to match the whole text."""
        from tablewatch.warehouses.sql.regex import SNOWFLAKE, translate

        plain = f"COLLATE({sql}, '')"  # it refuses text that has a collation
        return f"(REGEXP_INSTR({plain}, {self.literal(translate(pattern, SNOWFLAKE))}) > 0)"

    def json_array(self, texts: Sequence[str]) -> str:
        # A SQL null in an array would be written as `undefined`.
        items = (f"COALESCE(TO_VARIANT({text}), PARSE_JSON('null'))" for text in texts)
        return f"TO_JSON(ARRAY_CONSTRUCT({', '.join(items)}))"

    def hash(self, columns: Sequence[Column]) -> str:
        # As bytes, since HASH takes texts that a collation calls equal for the same.
        values = (
            f"TO_BINARY({c.sql}, 'UTF-8')" if c.kind is Kind.TEXT else self.key(c) for c in columns
        )
        return f"BITAND(HASH({', '.join(values)}), {HASH_MASK})"

    def joined(self, sql: str) -> str:
        return f"NULLIF(LISTAGG({sql}, ','), '')"

    def json_text(self, document: str, keys: Sequence[str]) -> str:
        path = ".".join(json.dumps(key, ensure_ascii=False) for key in keys)
        return f"CAST(GET_PATH({document}, {self.literal(path)}) AS VARCHAR)"
