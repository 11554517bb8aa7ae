"""The warehouse: DuckDB in memory, asked each question only once about each state of its tables."""

import re
from functools import cache

import duckdb
from greenlet import getcurrent

from tablewatch.model.errors import Failure, TransientError
from tablewatch.model.results import Result
from tablewatch.warehouses.duckdb.engine import DuckDB
from tablewatch.warehouses.errors import QueryFailed
from tests.faults.faults import faults
from tests.faults.worlds import BROKEN, EMPTY, OK, SUITES, WATCHES

_VIEWS = {
    OK: "SELECT 1 AS id",
    EMPTY: "SELECT 1 AS id WHERE false",
    BROKEN: "SELECT range AS id FROM range(2) WHERE CAST('x' || range AS INT) > 0",
}
_RESULTS_SCHEMA = "monitoring"
_RESULT_ROW = re.compile(r"\('([0-9a-f-]{36})', '\w+', '([\w.]+)'")


class Lake(DuckDB):
    """A connection sees its unit's tables as they were at its first statement.

    A suite's connection fails at that statement or never. So the truth does not depend on which
    statements the checks send, or on what they make of losing a connection half-way.
    """

    recorder = None
    _snapshot = None

    def _execute(self, sql, seconds=None):
        def query():
            if _RESULTS_SCHEMA in sql:
                return _answer(sql, ())
            if self.tags["unit"] == self.recorder.broken_unit:
                getcurrent().progress.failed = True
                return "it is broken"
            if not self._snapshot:
                getcurrent().progress.seen = tables = self.recorder.worlds[self.tags["unit"]].tables
                self._snapshot = tuple(tables.items())
            return _answer(sql, self._snapshot)

        is_first, is_export = not self._snapshot, _RESULTS_SCHEMA in sql
        try:
            rows = self._call("query warehouse", query)
        except Failure:
            if not is_export:
                self.recorder.contacted(getcurrent(), self.tags["unit"], worked=False)
            raise
        if is_first and self._snapshot:
            self.recorder.contacted(getcurrent(), self.tags["unit"], worked=True)
        if isinstance(rows, str):
            raise QueryFailed("the query failed", rows)
        yield from rows

    def write(self, sql):
        time = re.search(r"\d{4}-\d\d-\d\d[ T][\d:]{8}", sql.partition("\nSELECT")[2])[0]
        rows = {"time": time, "rows": _RESULT_ROW.findall(sql)}
        self._call("insert", lambda: self.recorder.received("dq_results", rows))
        return []

    def _call(self, point, effect):
        if not self._snapshot:
            self.secret.use(lambda credential: None)
        may_fail = not self._snapshot or self.tags["monitor"] != "checks"
        return faults.call("warehouse", point, "", effect, TransientError, may_fail=may_fail)


@cache
def _answer(sql, tables):
    """The column names and the rows, or the text of an error."""
    database = _database()
    for table, state in tables:
        database.execute(f"CREATE OR REPLACE VIEW {table} AS {_view(state)}")
    try:
        rows = database.execute(sql).fetchall()
    except duckdb.ConversionException as error:
        return str(error)
    return [[column[0] for column in database.description], *rows]


def _view(state):
    if state in _VIEWS:
        return _VIEWS[state]
    return f"SELECT * FROM (VALUES {', '.join(map(str, state))}) AS staff(name, project)"


@cache
def _database():
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    for schema in ("silver", "gold", "hr", _RESULTS_SCHEMA):
        database.execute(f"CREATE SCHEMA {schema}")
    states = {table: OK for tables in SUITES.values() for table in tables}
    for table, state in (states | dict.fromkeys(WATCHES.values(), (("", ""),))).items():
        database.execute(f"CREATE VIEW {table} AS {_view(state)}")
    types = {"check_timestamp": "TIMESTAMPTZ"}
    columns = ", ".join(f"{name} {types.get(name, 'TEXT')}" for name in Result.__struct_fields__)
    database.execute(f"CREATE TABLE {_RESULTS_SCHEMA}.dq_results ({columns})")
    return database
