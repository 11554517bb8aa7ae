"""Plays a history on an engine through the command line, and notes what tablewatch said."""

import json
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from unittest.mock import patch

from tablewatch.model.errors import TransientError
from tablewatch.model.events import events_of
from tablewatch.notify.direct import DirectTopic
from tablewatch.warehouses.catalog import Version
from tablewatch.warehouses.errors import QueryFailed
from tests.support import tablewatch
from tests.verdicts.histories import RULES, SIZES

MODES = {
    "asked": "as when someone runs `check`",
    "changing": "as a scheduled run, where no table is ever skipped",
    "exact": "as a scheduled run, with versions that are right",
    "lagging": "with versions that are a step behind",
    "stuck": "with versions that never change",
}


@dataclass
class Said:
    """What one run said."""

    results: dict = field(default_factory=dict)
    """By table and the check's name."""
    events: list = field(default_factory=list)
    """Each a table, a check's name, and NEW_FAILURE, `error` or an ending."""
    messages: list = field(default_factory=list)


def play(history, site, modes):
    """For each mode, what was said at each step, or None where no run was stored."""
    engine = site.engine
    engine.create("bronze.parents", {"v": "int"}, [(1,), (2,)])
    site.write("suite.yml", json.dumps(_suite(history, engine)))
    with site.open() as warehouse:
        kind = type(warehouse)
    said = {mode: [] for mode in modes}
    for number, step in enumerate(history.steps):
        _load(engine, history, number)
        for mode in modes:
            options = "suite.yml", "--state", mode, "--json", "--now", step.now.isoformat()
            with _versions(kind, history, number, mode):
                for table in step.accepted & _failing(said[mode]):
                    rule = next(t.rule for t in history.tables if t.name == table)
                    done = tablewatch("accept", *options, "--check", rule, "--table", table)
                    assert done.status == 0, done.stderr
                command = "check", *options, *["--if-changed"] * (mode != "asked")
                said[mode].append(None if step.run == "missed" else _run(kind, step, command))
                if step.run == "repeated":
                    again = _run(kind, step, command)
                    assert (again.events, again.messages) == ([], []), (
                        "a repeated run said something"
                    )
    return said


def _suite(history, engine):
    tables = {}
    for table in history.tables:
        checks = [{table.rule: RULES[table.rule], "name": "rule"}]
        if table.rule in ("not_null", "range"):
            checks.append({table.rule: RULES[table.rule], "name": "rate", "window_only": True})
        elif table.rule == "pattern":
            checks.append({"row_count": {"min": 2}, "name": "count"})
        elif table.rule == "expression":
            minutes = 2.5 * history.every.total_seconds() / 60
            checks.append({"freshness": {"max_minutes": minutes}, "name": "age"})
        zone = "America/New_York" if table.form == "local" else "UTC"
        tables[table.name] = {"timezone": zone, "checks": checks}
    every = f"{history.every // timedelta(minutes=1)}m"
    return {"catalog": engine.catalog, "every": every, "time_column": "ts", "tables": tables}


def _load(engine, history, number):
    with engine.in_one_go():
        for table in history.tables:
            rows, before = table.rows[number], table.rows[number - 1] if number else None
            if before and rows[: len(before)] == before:
                engine.insert(table.name, table.columns, map(table.values, rows[len(before) :]))
            else:
                engine.create(table.name, table.columns, map(table.values, rows))


def _failing(said):
    """The tables whose rule failed in its last verdict."""
    results = (each for run in said if run for each in run.results.items())
    last = {key: r["status"] for key, r in results if r["status"] != "ERROR"}
    return {table for (table, name), status in last.items() if (name, status) == ("rule", "FAILED")}


@contextmanager
def _versions(kind, history, number, mode):
    seen = {"lagging": max(number - 1, 0), "stuck": 0}.get(mode, number)

    def version(name):
        if not (table := next((t for t in history.tables if t.name == name), None)):
            return Version("parents", rows=2)
        token = str(number if mode == "changing" else hash(table.rows[seen]))
        return Version(token, proof=token if mode == "exact" else None, rows=SIZES[table.size])

    def versions(self, tables):
        return {t.sql: version(f"{t.schema}.{t.name}".lower()) for t in tables}

    with patch.object(kind, "versions", versions):
        yield


def _run(kind, step, command):
    said, publish, try_query = Said(), DirectTopic.publish, kind.try_query

    def publishing(self, entry):
        for event in events_of(entry):
            for each in event.incidents if event.state_change != "STILL_FAILING" else ():
                what = "error" if each.status == "ERROR" else event.state_change
                said.events.append((each.table, each.name, each.ending or what))
        publish(self, entry)

    def failing(self, sql, *arguments):
        if step.run == "down":
            raise TransientError("the warehouse is down")
        names = (self.dialect.quote(name.partition(".")[2]) for name in step.unreadable)
        if any(name in sql.lower() for name in names):
            raise QueryFailed("the table cannot be read")
        return try_query(self, sql, *arguments)

    with patch.object(DirectTopic, "publish", publishing), patch.object(kind, "try_query", failing):
        ran = tablewatch(*command)
    assert ran.status != 2, ran.stderr
    for result in ran.results:
        details = json.loads(result["details"])
        said.results[result["table_name"], details.get("name")] = result | {"details": details}
    said.messages = ran.messages
    return said
