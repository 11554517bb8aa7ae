"""Runs real dbt's tests on each state of the data, in dbt's own environment and one process."""

import json
import sys
from pathlib import Path

import duckdb
from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.cli.main import dbtRunner

QUIET = ["--quiet", "--log-level-file", "none"]


def invoke(runner, *command):
    done = runner.invoke([*command, *QUIET])
    if done.exception:
        raise done.exception
    return done.result


runner, outcomes = dbtRunner(invoke(dbtRunner(), "parse")), {}
for state, statements in json.load(sys.stdin).items():
    Path("lake.duckdb").unlink(missing_ok=True)
    with duckdb.connect("lake.duckdb", config={"autoinstall_known_extensions": False}) as database:
        database.execute(statements)
    results = [
        *invoke(runner, "test", "--no-write-json"),
        *invoke(runner, "source", "freshness", "--no-write-json"),
    ]
    outcomes[state] = {r.node.name: (r.status.value, r.message) for r in results}
    DuckDBConnectionManager._ENV.close()
    DuckDBConnectionManager._ENV = None
Path("outcomes.json").write_text(json.dumps(outcomes))
