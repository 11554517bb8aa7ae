"""A DuckDB file, opened for one statement at a time so that tablewatch can open it too."""

import json
from contextlib import contextmanager
from unittest.mock import patch

import duckdb

from tests.engines.standins.engine import Engine


class DuckDB(Engine):
    name = "duckdb"
    secret = None
    types = {"int": "BIGINT", "float": "DOUBLE", "decimal": "DECIMAL(18, 2)", "bytes": "BLOB"}

    def __init__(self, file):
        super().__init__()
        self.file = file
        self.connection = {"type": "duckdb", "path": str(file)}
        self.sql("SELECT 1")

    def sql(self, statement):
        with duckdb.connect(self.file, config={"autoinstall_known_extensions": False}) as database:
            return database.execute(statement).fetchall()

    @contextmanager
    def in_one_go(self):
        statements = []
        with patch.object(self, "sql", statements.append):
            yield
        self.sql(";".join(["BEGIN", *statements, "COMMIT"]))

    def type(self, kind):
        match kind:
            case [element]:
                return f"{self.type(element)}[]"
            case dict():
                fields = ", ".join(f"{self.quote(n)} {self.type(k)}" for n, k in kind.items())
                return f"STRUCT({fields})"
        return super().type(kind)

    def nested(self, value, kind):
        return f"CAST(CAST({self.text(json.dumps(value))} AS JSON) AS {self.type(kind)})"


@contextmanager
def start(folder):
    yield DuckDB(folder / "lake.duckdb")
