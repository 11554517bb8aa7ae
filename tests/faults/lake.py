"""The warehouse: DuckDB in memory, asked each question only once about each state of its tables."""

import re
from functools import cache

import duckdb
from greenlet import getcurrent

from tablewatch.model.errors import Failure
from tablewatch.model.results import Result
from tablewatch.warehouses.duckdb import DuckDB
from tablewatch.warehouses.errors import QueryFailed
from tests.faults.faults import faults

OK, EMPTY, BROKEN = "ok", "empty", "broken"
TABLES = ("silver.orders", "silver.refunds", "gold.revenue")
STAFF = "hr.staff"

_VIEWS = {
    OK: "SELECT 1 AS id",
    EMPTY: "SELECT 1 AS id WHERE false",
    BROKEN: "SELECT range AS id FROM range(2) WHERE CAST('x' || range AS INT) > 0",
}
_TABLE = re.compile(r'"?(silver|gold|hr)"?\."?(\w+)')
_ROW = re.compile(r"\('([0-9a-f-]{36})', '\w+', '([\w.]+)'")


class Lake(DuckDB):
    """A connection sees the tables as they were at its first statement."""

    tables = {}
    witness = None
    _snapshot = None

    def _execute(self, sql, seconds=None):
        def query():
            process = getcurrent().process
            self._snapshot = self._snapshot or dict(Lake.tables)
            read = tuple((table, self._snapshot[table]) for table in _tables_in(sql))
            process.seen = process.seen or {}
            if isinstance(rows := _answer(sql, read), str):
                raise QueryFailed("the query failed", rows)
            process.seen.update(read)
            return rows

        yield from self._call("query warehouse", query)

    def write(self, sql):
        time = re.search(r"\d{4}-\d\d-\d\d[ T][\d:]{8}", sql.partition("\nSELECT")[2])[0]
        rows = {"time": time, "rows": _ROW.findall(sql)}
        self._call("insert", lambda: self.witness.received("dq_results", rows))
        return []

    def _call(self, point, effect):
        if not self._snapshot:
            self.secret.use(lambda credential: None)
        return faults.call("warehouse", point, "", effect, Failure)


@cache
def _tables_in(sql):
    return tuple(dict.fromkeys(".".join(name) for name in _TABLE.findall(sql)))


@cache
def _answer(sql, tables):
    database = _database()
    for table, state in tables:
        database.execute(f"CREATE OR REPLACE VIEW {table} AS {_view(table, state)}")
    try:
        rows = database.execute(sql).fetchall()
    except duckdb.ConversionException as error:
        return str(error)
    return [[column[0] for column in database.description], *rows]


def _view(table, state):
    if table != STAFF:
        return _VIEWS[state]
    return f"SELECT * FROM (VALUES {', '.join(map(str, state))}) AS staff(name, project)"


@cache
def _database():
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    for schema in ("silver", "gold", "hr", "monitoring"):
        database.execute(f"CREATE SCHEMA {schema}")
    for table, state in [*((table, OK) for table in TABLES), (STAFF, [("", "")])]:
        database.execute(f"CREATE VIEW {table} AS {_view(table, state)}")
    types = {"check_timestamp": "TIMESTAMPTZ"}
    columns = ", ".join(f"{name} {types.get(name, 'TEXT')}" for name in Result.__struct_fields__)
    database.execute(f"CREATE TABLE monitoring.dq_results ({columns})")
    return database
