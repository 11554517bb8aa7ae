"""Drives the command line as a user does, on a DuckDB file."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from textwrap import dedent

import duckdb
from click.testing import CliRunner

from tablewatch.cli import main

NOW = datetime(2026, 3, 10, 12, tzinfo=UTC)


@dataclass
class Ran:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        def refuse(word):
            raise ValueError(f"{word} is not JSON")

        return json.loads(self.stdout, parse_constant=refuse)

    @property
    def results(self):
        return self.json["results"]

    @property
    def messages(self):
        return self.json["messages"]

    @property
    def kinds(self):
        return [message["kind"] for message in self.messages]

    @property
    def verdicts(self):
        return {(r["table_name"], r["check_type"]): r["status"] for r in self.results}

    def result(self, check_type, table=None):
        (found,) = (
            r
            for r in self.results
            if r["check_type"] == check_type and table in (None, r["table_name"])
        )
        return found | {"details": json.loads(found["details"])}


def tablewatch(*arguments):
    done = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
    return Ran(done.exit_code, done.stdout, done.stderr)


@cache
def _engine():
    """Attaching a file takes a fraction of the time that starting DuckDB does."""
    return duckdb.connect(config={"autoinstall_known_extensions": False})


@dataclass
class Laptop:
    """A working directory with a lake in it."""

    folder: Path

    @property
    def lake(self):
        return self.folder / "lake.duckdb"

    def sql(self, statements):
        with _engine().cursor() as db:
            db.execute(f"ATTACH '{self.lake}' AS lake; USE lake; SET TimeZone = 'UTC'")
            try:
                return db.execute(statements).fetchall()
            finally:
                files = "USE memory; SELECT database_name FROM duckdb_databases() WHERE path > ''"
                for (name,) in db.execute(files).fetchall():
                    db.execute(f'DETACH "{name}"')

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        return path

    def run(self, *arguments, minutes=0, now=NOW):
        time = (now + timedelta(minutes=minutes)).isoformat()
        return tablewatch(*arguments, "--duckdb", self.lake, "--now", time, "--json")

    def check(self, suite=None, *arguments, **when):
        """Runs `suite`, or the last one given."""
        if suite is not None:
            self.write("suite.yml", suite)
        return self.run("check", "suite.yml", *arguments, **when)
