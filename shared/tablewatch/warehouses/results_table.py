"""`<catalog>.monitoring.dq_results`: a copy of a suite's results, for SQL alerts and dashboards."""

import gzip
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from tablewatch.model.errors import Failure
from tablewatch.model.log import UnitId
from tablewatch.model.results import Result
from tablewatch.model.units import RESULTS, Export, ExportBatch
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.catalog import Column, Table, by_name
from tablewatch.warehouses.connections import Connection
from tablewatch.warehouses.dialect import Dialect
from tablewatch.warehouses.errors import QueryFailed, TransientQueryError

SCHEMA, TABLE = "monitoring", "dq_results"
ROWS_PER_STATEMENT = 2000

_TIME = "check_timestamp"
_NUMBERS = ("metric_value", "threshold_value")
_SENT = [name for name in Result.__struct_fields__ if name != _TIME]


def export(connection: Connection, unit: UnitId, catalog: str | None) -> Export:
    def send(batch: ExportBatch) -> None:
        results = msgspec.json.Decoder(Result).decode_lines(gzip.decompress(batch.data))
        if not (unsent := results[batch.position :]):
            return
        with connection.open(unit, unsent[0].run_id) as warehouse:
            table = find(warehouse, catalog) or _create(warehouse, catalog)
            position = batch.position
            for rows in _batches(unsent, warehouse):
                warehouse.write(_insert(warehouse.dialect, table, rows, unsent[0].check_timestamp))
                position += len(rows)
                batch.advance(position)

    return Export(TABLE, RESULTS, send)


def find(warehouse: Warehouse[Any], catalog: str | None) -> Table | None:
    return by_name(warehouse.describe(catalog, SCHEMA)).get(f"{SCHEMA}.{TABLE}")


def last_fed(
    warehouse: Warehouse[Any], table: Table, bundle: str, since: datetime
) -> datetime | None:
    """The time of the bundle's newest row after `since`."""
    dialect = warehouse.dialect
    column = table.column(_TIME)
    conditions = [
        _between(dialect, column, since, datetime.now(UTC)),
        f"bundle_name = {dialect.literal(bundle)}",
    ]
    newest = dialect.epoch(f"MAX({column.sql})", column)
    [(seconds,)] = warehouse.query(f"SELECT {newest} FROM {dialect.source(table, conditions)}")
    return None if seconds is None else datetime.fromtimestamp(float(seconds), UTC)


def _between(dialect: Dialect, column: Column, start: datetime, end: datetime) -> str:
    after, through = (dialect.value(time.isoformat(), column) for time in (start, end))
    return f"{column.sql} > {after} AND {column.sql} <= {through}"


def _create(warehouse: Warehouse[Any], catalog: str | None) -> Table:
    dialect = warehouse.dialect
    types = dict.fromkeys(_NUMBERS, dialect.double_type) | {_TIME: dialect.instant_type}
    columns = ", ".join(f"{n} {types.get(n, dialect.text_type)}" for n in Result.__struct_fields__)
    table = f"{warehouse.path(catalog, SCHEMA, TABLE)} ({columns}{dialect.results_table_key})"
    create = f"CREATE TABLE IF NOT EXISTS {table} {dialect.results_table_options}"
    try:
        warehouse.write(create)
    except TransientQueryError:
        raise
    except QueryFailed:
        # The schema is not created first, since even IF NOT EXISTS needs the right to create one.
        warehouse.write(f"CREATE SCHEMA IF NOT EXISTS {warehouse.path(catalog, SCHEMA)}")
        warehouse.write(create)
    if not (created := find(warehouse, catalog)):
        raise Failure(f"connection `{warehouse.name}` may not read {SCHEMA}.{TABLE}")
    return created


def _batches(results: Sequence[Result], warehouse: Warehouse[Any]) -> Iterator[list[str]]:
    rows: list[str] = []
    room = budget = warehouse.max_statement_bytes * 0.9
    for result in results:
        row = _row(result, warehouse.dialect)
        size = len(row.encode())
        if rows and (size > room or len(rows) == ROWS_PER_STATEMENT):
            yield rows
            rows, room = [], budget
        rows.append(row)
        room -= size
    yield rows


def _row(result: Result, dialect: Dialect) -> str:
    # Readers of this table may have no right to see the checked rows, so their values are removed.
    details = msgspec.json.decode(result.details)
    details.pop("private", None)
    details.pop("segment", None)
    result = msgspec.structs.replace(result, details=msgspec.json.encode(details).decode())
    values = (getattr(result, name) for name in _SENT)
    return f"({', '.join('NULL' if v is None else dialect.literal(str(v)) for v in values)})"


def _insert(dialect: Dialect, table: Table, rows: list[str], time: datetime) -> str:
    """Adds the rows that are not there yet, so it can be repeated."""
    column = table.column(_TIME)
    values = [dialect.double(f"v.{name}") if name in _NUMBERS else f"v.{name}" for name in _SENT]
    # A range is used because an existing table may store fewer digits of a second.
    second = timedelta(seconds=1)
    around = _between(dialect, column, time - second, time + second)
    present = f"SELECT check_id FROM {dialect.source(table, [around])}"
    return (
        f"INSERT INTO {table.sql} ({', '.join(_SENT)}, {_TIME})\n"
        f"SELECT {', '.join(values)}, {dialect.value(time.isoformat(), column)}\n"
        f"FROM {dialect.rows(_SENT, rows)}\n"
        f"LEFT JOIN ({present}) AS present ON present.check_id = v.check_id\n"
        "WHERE present.check_id IS NULL"
    )
