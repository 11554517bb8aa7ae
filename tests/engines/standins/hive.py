"""`hive_metastore`, as a second name for `lake` that answers only to SHOW and DESCRIBE."""

import re

from tests.engines.standins.process import Rejected

MOST_FIELDS = 25  # of a struct, that DESCRIBE shows


def hive_answer(service, sql):
    if sql == "SHOW SCHEMAS IN `hive_metastore`":
        return result(["databaseName"], [[name] for name in {s for s, _ in service.tables()}])
    if asked := re.fullmatch(r"SHOW TABLES IN `hive_metastore`\.`(\w+)`", sql):
        if asked[1] in service.hidden_schemas:
            raise Rejected("[INSUFFICIENT_PERMISSIONS] User does not have USAGE on the database.")
        rows = [[*name, "false"] for name in service.tables() if name[0] == asked[1]]
        return result(["database", "tableName", "isTemporary"], rows)
    if asked := re.fullmatch(r"DESCRIBE TABLE `hive_metastore`\.`(\w+)`\.`(\w+)`", sql):
        return result(["col_name", "data_type", "comment"], described(service, *asked.groups()))
    return None


def described(service, schema, table):
    if f"{schema}.{table}" in service.lost:
        raise Rejected("[DELTA_PATH_DOES_NOT_EXIST] The path doesn't exist, or is not a table.")
    columns = [[c["name"], shortened(c["type_text"])] for c in service.tables()[schema, table]]
    rows = [*columns, ["# Partition Information", ""], ["# col_name", "data_type"], columns[0]]
    return [[*row, None] for row in rows]


def shortened(native):
    fields = native.split(",")
    if len(fields) <= MOST_FIELDS:
        return native
    return ",".join([*fields[:MOST_FIELDS], f"... {len(fields) - MOST_FIELDS} more fields>"])


def result(names, rows):
    return {"columns": [{"name": name, "type_name": "STRING"} for name in names], "rows": rows}
