"""The API cannot set a session's time zone, so nothing here depends on it."""

from collections.abc import Sequence

from tablewatch.warehouses.catalog import Column, Kind
from tablewatch.warehouses.dialect import HASH_MASK, Dialect
from tablewatch.warehouses.sql.syntax import with_backslashes

_CLOCK = "yyyy-MM-dd HH:mm:ss.SSSSSS"
_WHOLE_JSON = (
    "map('ignoreNullFields', 'false', 'timeZone', 'UTC',"
    f" 'timestampFormat', '{_CLOCK}xxx', 'timestampNTZFormat', '{_CLOCK}')"
)


class DatabricksDialect(Dialect):
    name = "databricks"
    double_type = "DOUBLE"
    single_types = ("FLOAT",)
    text_type = "STRING"
    timestamp_type = "TIMESTAMP_NTZ"
    instant_type = "TIMESTAMP"
    json_types = ("VARIANT",)
    kinds = {
        Kind.NESTED: "struct|array|map|variant",
        Kind.TEXT: "string|varchar|char",
        Kind.INTEGER: "(tiny|small|big)?int$|long|short|byte",
        Kind.DECIMAL: "decimal",
        Kind.FLOAT: "float|double",
        Kind.BOOLEAN: "boolean",
        Kind.DATE: "date",
        Kind.TIMESTAMP: "timestamp_ntz",
        Kind.INSTANT: "timestamp",
        Kind.BINARY: "binary",
    }
    results_table_options = (
        "USING DELTA PARTITIONED BY (check_type) TBLPROPERTIES"
        " ('delta.autoOptimize.optimizeWrite' = 'true', 'delta.autoOptimize.autoCompact' = 'true')"
    )

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def literal(self, text: str) -> str:
        # Spark fills in ${variables} before it parses, even between quotes.
        return with_backslashes(text).replace("${", r"$\u007B")

    def text(self, column: Column) -> str:
        sql = column.sql
        return {
            Kind.NESTED: f"to_json({sql}, {_WHOLE_JSON})",
            Kind.INSTANT: f"date_format({sql}, '{_CLOCK}xxx')",
            Kind.BINARY: f"hex({sql})",
        }.get(column.kind, super().text(column))

    def key(self, column: Column) -> str:
        return self.comparable(column)

    def epoch(self, sql: str, column: Column) -> str:
        if column.kind is Kind.INSTANT:
            return f"(unix_micros({sql}) / 1e6)"
        seconds = f"unix_date(CAST({sql} AS DATE)) * 864e2"
        if column.kind is Kind.TIMESTAMP:
            seconds += f" + hour({sql}) * 3600 + minute({sql}) * 60 + extract(SECOND FROM {sql})"
        return f"({seconds})"

    def is_nan(self, sql: str) -> str:
        return f"isnan({sql})"

    def summable(self, column: Column) -> str:
        return (
            f"CAST({column.sql} AS DECIMAL(38, 0))" if column.kind is Kind.INTEGER else column.sql
        )

    def count_distinct(self, keys: Sequence[str]) -> str:
        return f"COUNT(DISTINCT {', '.join(keys)})"

    def matches(self, sql: str, pattern: str) -> str:
        from tablewatch.warehouses.sql.regex import JAVA, translate

        return f"({sql} RLIKE {self.literal(translate(pattern, JAVA))})"

    def json_array(self, texts: Sequence[str]) -> str:
        return f"to_json(array({', '.join(texts)}))"

    def hash(self, columns: Sequence[Column]) -> str:
        # xxhash64 follows collations, and passes over nulls without marking their place.
        plain = (
            f"CAST({c.sql} AS BINARY)" if c.kind is Kind.TEXT else self.key(c) for c in columns
        )
        values = ", ".join([*plain, *(f"{column.sql} IS NULL" for column in columns)])
        return f"(xxhash64({values}) & {HASH_MASK})"

    def joined(self, sql: str) -> str:
        return f"NULLIF(array_join(collect_list({sql}), ','), '')"

    def json_text(self, document: str, keys: Sequence[str]) -> str:
        path = "$" + "".join(f"['{key}']" for key in keys)
        return f"get_json_object(to_json({document}), {self.literal(path)})"
