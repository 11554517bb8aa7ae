"""The statements that Snowflake answers without a warehouse, with the limits that it documents."""

import re

from tests.engines.standins.changes import key

_EPOCH = 1_700_000_000
_NAME = r'"(?:[^"]|"")+"'
_SHOW = re.compile(
    rf"SHOW (TERSE )?(TABLES|VIEWS|COLUMNS) IN (\w+) ({_NAME}(?:\.{_NAME})*)"
    r"(?: LIMIT (\d+)(?: FROM '(.*)')?)?"
)
_TOKEN = r"SYSTEM\$LAST_CHANGE_COMMIT_TIME\('((?:[^'\\]|\\.)*)'\)"
_FLAGS = ("is_external", "is_event", "is_hybrid", "is_iceberg", "is_dynamic")
_TYPES = {"created_on": "timestamp_ltz", "rows": "fixed", "bytes": "fixed", "auto_suspend": "fixed"}
_TERSE = ("created_on", "name", "kind", "database_name", "schema_name")


class Refused(Exception):
    """Its arguments are a code, a message and a SQL state."""


class Metadata:
    def __init__(self, read_catalog, changes, meter):
        self.most_rows = 10_000
        self.refuses_long_answers = False  # SHOW COLUMNS is documented to be cut, but others refuse
        self.flags = {}  # such as `is_external`, by `schema.table`
        self.without_token = set()
        self._read_catalog = read_catalog
        self._changes = changes
        self._meter = meter
        self._read_at = None

    def answer(self, sql):
        """The data of a reply, or None for a statement that is not about metadata."""
        if sql == "SHOW WAREHOUSES":
            state = "STARTED" if self._meter.is_running else "SUSPENDED"
            rows = [("BUSY", "STARTED", "N", None), ("CHECKS", state, "Y", self._meter.stops_after)]
            return result(("name", "state", "is_current", "auto_suspend"), rows)
        if re.fullmatch(f"SELECT {_TOKEN}(, {_TOKEN})*", sql):
            tokens = [
                self._token(re.sub(r"\\(.)", r"\1", name)) for name in re.findall(_TOKEN, sql)
            ]
            return result([f"T{n}" for n in range(len(tokens))], [tokens], usual="fixed")
        if not (show := _SHOW.fullmatch(sql)):
            return None
        terse, what, _, scope, limit, after = show.groups()
        path = [name[1:-1].replace('""', '"') for name in re.findall(_NAME, scope)]
        objects = [each for each in self._objects() if each["path"][: len(path)] == path]
        if len(path) == 3 and not objects:
            raise Refused("002003", f"Table {scope} does not exist or not authorized.", "42S02")
        if what == "COLUMNS":
            names = ("table_name", "schema_name", "column_name", "data_type", "null?", "kind")
            rows = [
                (each["path"][2], each["path"][1], *column, "true", "COLUMN")
                for each in objects
                for column in each["columns"]
            ]
            return result(names, self._limited(rows, None, self.refuses_long_answers))
        listed = [self._listed(each) for each in objects if f"{each['kind']}S" == what]
        listed = [row for row in listed if after is None or row["name"] > after]
        names = _TERSE if terse else (*_TERSE, "rows", "bytes", *_FLAGS)
        return result(
            names, self._limited([[row[n] for n in names] for row in listed], limit, True)
        )

    def _objects(self):
        if self._read_at != self._changes.writes and not self._changes.is_lagging:
            self._catalog = sorted(self._read_catalog(), key=lambda each: each["path"])
            self._read_at = self._changes.writes
        return self._catalog

    def _listed(self, each):
        database, schema, name = each["path"]
        lower = f"{schema}.{name}".lower()
        rows = None if self.flags.get(lower) == "is_external" else each["rows"]
        return {
            "created_on": f"{_EPOCH + self._changes.of(lower).created}.000000000",
            "name": name,
            "kind": each["kind"],
            "database_name": database,
            "schema_name": schema,
            "rows": rows,
            "bytes": rows and 512 * rows,  # so that an UPDATE shows in neither
            **{flag: "NY"[self.flags.get(lower) == flag] for flag in _FLAGS},
        }

    def _limited(self, rows, limit, refuses):
        if int(limit or 0) > self.most_rows or (
            refuses and not limit and len(rows) > self.most_rows
        ):
            said = "The result set size exceeded the max number of rows supported for SHOW."
            raise Refused("090153", said, "22000")
        return rows[: int(limit or self.most_rows)]

    def _token(self, name):
        if key(name) in self.without_token:
            raise Refused("002003", f"Object {name} does not exist or not authorized.", "02000")
        return (_EPOCH + self._changes.of(key(name)).changed) * 10**9


def result(names, rows, usual="text"):
    def column(name):
        kind = _TYPES.get(name, usual)
        sizes = {"precision": 38, "scale": 0} if kind == "fixed" else {"precision": 0, "scale": 9}
        length = {"length": 16777216, "byteLength": 16777216}
        return {"name": name, "type": kind, "nullable": True, **length, **sizes}

    return {
        "queryId": "01b00000-0000-0000-0000-000000000000",
        "queryResultFormat": "json",
        "statementTypeId": 0x1000,
        "parameters": [],
        "rowtype": [column(name) for name in names],
        "rowset": [[None if value is None else str(value) for value in row] for row in rows],
        "total": len(rows),
        "returned": len(rows),
    }
