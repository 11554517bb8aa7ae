"""Reads BigQuery's description of a table, which its API gives without running a job."""

from dataclasses import replace
from typing import Any

from tablewatch.warehouses.catalog import Table, Version
from tablewatch.warehouses.dialects.bigquery import BigQueryDialect

Resource = dict[str, Any]

_STANDARD_NAMES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}
_ARRIVAL = "_PARTITIONTIME"


def table_of(resource: Resource, path: tuple[str, str, str], dialect: BigQueryDialect) -> Table:
    fields = resource["schema"]["fields"]
    table = Table(
        *path[1:],
        sql=dialect.path(*path),
        columns=tuple(dialect.column(field["name"], _type_name(field)) for field in fields),
        version=_version(resource),
        descend=dialect.field,
    )
    if partitioning := resource.get("timePartitioning") or resource.get("rangePartitioning"):
        if (name := partitioning.get("field", _ARRIVAL)) == _ARRIVAL:
            table = replace(table, hidden=(dialect.column(_ARRIVAL, "TIMESTAMP"),))
        if resource.get("requirePartitionFilter") or partitioning.get("requirePartitionFilter"):
            table = replace(table, required=dialect.every_partition(table.column(name)))
    if not table.hidden and any(c.name.lower() == table.name.lower() for c in table.columns):
        # BigQuery would read a column with the table's name as the whole row.
        table = replace(table, sql=f"(SELECT * FROM {table.sql})")
    return table


def _version(resource: Resource) -> Version:
    if (kind := resource.get("type", "TABLE")).endswith("VIEW"):
        return Version(why_unknown="it is a view")
    if kind not in ("TABLE", "SNAPSHOT") or "biglakeConfiguration" in resource:
        return Version(why_unknown="its data is kept outside BigQuery")
    rows = int(resource["numRows"]) if "numRows" in resource else None
    if (buffer := resource.get("streamingBuffer")) is not None:
        rows = (rows or 0) + int(buffer.get("estimatedRows", 0))
        return Version(why_unknown="rows are being streamed into it", rows=rows)
    if "lastModifiedTime" not in resource:
        return Version(rows=rows)
    # The count is part of it, since partitions expire without anyone modifying the table.
    token = f"{resource.get('creationTime')} {resource['lastModifiedTime']} {rows}"
    return Version(token, rows=rows, rows_are_exact=rows is not None)


def _type_name(field: Resource) -> str:
    """As INFORMATION_SCHEMA spells it, which is what schema checks and snapshots have stored."""
    name = str(_STANDARD_NAMES.get(field["type"], field["type"]))
    if name == "STRUCT":
        name += f"<{', '.join(map(_declaration, field.get('fields', ())))}>"
    elif name == "RANGE":
        name += f"<{field['rangeElementType']['type']}>"
    elif sizes := [str(field[key]) for key in ("maxLength", "precision", "scale") if key in field]:
        name += f"({', '.join(sizes)})"
    return f"ARRAY<{name}>" if field.get("mode") == "REPEATED" else name


def _declaration(field: Resource) -> str:
    name = field["name"]
    name = name if name.isidentifier() and name.isascii() else f"`{name}`"
    return f"{name} {_type_name(field)}{' NOT NULL' * (field.get('mode') == 'REQUIRED')}"
