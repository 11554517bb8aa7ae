"""Run the `sql` of each line of JSON on Sail, and answer in the Statement Execution API's forms."""

import base64
import json
import os
import re
import sys
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pysail.spark import SparkConnectServer
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

TYPE_NAMES = {"BIGINT": "LONG", "SMALLINT": "SHORT", "TINYINT": "BYTE"}
COLUMNS = pa.schema(
    dict.fromkeys(["table_catalog", "table_schema", "table_name", "column_name"], pa.string())
    | {"ordinal_position": pa.int32(), "full_data_type": pa.string()}
)


def text(value):
    match value:
        case None | str():
            return value
        case bytes():
            return base64.b64encode(value).decode()
        case datetime():
            # The API cuts timestamps to milliseconds.
            return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        case bool() | float():
            return json.dumps(value)
        case list() | dict():
            return json.dumps(leaves_as_text(value), separators=(",", ":"))
    return str(value)


def leaves_as_text(value):
    if isinstance(value, dict):
        return {key: leaves_as_text(item) for key, item in value.items()}
    return [leaves_as_text(item) for item in value] if isinstance(value, list) else text(value)


def describe_tables():
    """Sail has no information_schema, so its `columns` view is rebuilt after tables change."""
    rows = []
    for schema in spark.sql("SHOW SCHEMAS IN lake").collect():
        for table in spark.sql(f"SHOW TABLES IN lake.`{schema[0]}`").collect():
            fields = spark.table(f"lake.`{schema[0]}`.`{table.tableName}`").schema
            rows += [
                ("lake", schema[0], table.tableName, f.name, position, f.dataType.simpleString())
                for position, f in enumerate(fields)
            ]
    records = [dict(zip(COLUMNS.names, row, strict=True)) for row in rows]
    pq.write_table(pa.Table.from_pylist(records, COLUMNS), "columns.parquet")


def java_finds(text, pattern):
    """Sail's expressions are Rust's. Python's are much closer to Java's, which Databricks has."""
    java = {
        ".": "[^\\n\\r\x85\u2028\u2029]",
        r"\z": r"\Z",
        r"\b": r"(?u:\b)",
        r"\s": r"[ \t-\r]",
        r"\p{L}": r"(?u:[^\W\d_])",
    }
    pattern = re.sub(r"\\x\{(\w+)\}", lambda code: re.escape(chr(int(code[1], 16))), pattern)
    tokens = r"\[(?:\\.|[^\]])*\]|\\p\{L\}|\\.|\."
    pattern = re.sub(tokens, lambda token: java.get(token[0], token[0]), pattern)
    return None if text is None else bool(re.search(pattern, text, re.ASCII))


def with_java_expressions(sql):
    """Turns `(text RLIKE pattern)` into a call of `java_finds`."""
    while (end := sql.find(" RLIKE ")) >= 0:
        start = end
        while sql[start:end].count("(") <= sql[start:end].count(")"):
            start -= 1
        sql = f"{sql[:start]} java_finds{sql[start:end]}, {sql[end + 7 :]}"
    return sql


def answer(sql):
    global described
    if "information_schema" in sql.lower() and not described:
        describe_tables()
        described = True
    if sql.startswith(("CREATE", "DROP", "ALTER")):
        described = False
    table = spark.sql(with_java_expressions(sql)).toArrow()
    columns = []
    for position, field in enumerate(from_arrow_schema(table.schema, prefer_timestamp_ntz=True)):
        full = field.dataType.simpleString().upper()
        name = full.partition("(")[0].partition("<")[0]
        columns.append(
            {
                "name": field.name,
                "position": position,
                "type_name": TYPE_NAMES.get(name, name),
                "type_text": full,
            }
        )
    values = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return {"columns": columns, "rows": [[text(value) for value in row] for row in values]}


os.environ["SAIL_CATALOG__LIST"] = '[{type="memory", name="lake", initial_database=["default"]}]'
os.environ["SAIL_CATALOG__DEFAULT_CATALOG"] = "lake"
# Statistics leave NaN out, and Sail would take a column of 1.0 and NaN for a constant.
os.environ["SAIL_EXECUTION__COLLECT_STATISTICS"] = "false"
server = SparkConnectServer("127.0.0.1", 0)
server.start()
spark = (
    SparkSession.builder.remote(f"sc://127.0.0.1:{server.listening_address[1]}")
    .config("spark.sql.session.timeZone", "UTC")
    .config("spark.sql.ansi.enabled", "true")
    .config("spark.sql.warehouse.dir", str(Path("warehouse").resolve()))
    .getOrCreate()
)
spark.udf.register("java_finds", java_finds, "boolean")
describe_tables()
spark.sql("CREATE SCHEMA lake.information_schema").collect()
spark.sql(
    "CREATE TABLE lake.information_schema.columns USING parquet "
    f"LOCATION '{Path('columns.parquet').resolve()}'"
).collect()
described = False

for line in sys.stdin:
    try:
        reply = answer(**json.loads(line))
    except Exception as error:
        reply = {"error": str(error)}
    print(json.dumps(reply), flush=True)
