"""With --if-changed, a watch leaves a table unread until it changes, or for a day."""

import json

import pytest

from tablewatch.warehouses.duckdb.engine import DuckDB

WATCH = {"table": "main.people", "key": "id", "every": "1h"}


@pytest.fixture
def run(laptop):
    laptop.sql("CREATE TABLE main.people AS SELECT 1 AS id, 'a' AS name")
    laptop.write("config/watches/people.yml", json.dumps(WATCH))

    def run(hours, command=("watch", "--if-changed")):
        ran = laptop.run(*command, minutes=60 * hours).json
        (watch,) = ran["watches"]
        return watch["skipped"], watch["rows"], len(ran["changes"])

    return run


def test_it_reads_after_a_change_or_an_edit_and_when_a_person_asks(laptop, run):
    assert (run(0), run(1)) == ((False, 1, 0), (True, 1, 0))
    laptop.sql("INSERT INTO main.people VALUES (2, 'b')")
    assert (run(2), run(3, ["run", "people", "--if-changed"])) == ((False, 2, 1), (True, 2, 0))
    assert run(4, ["watch"]) == (False, 2, 0)
    laptop.write("config/watches/people.yml", json.dumps(WATCH | {"where": "id < 9"}))
    assert (run(5), run(6)) == ((False, 2, 0), (True, 2, 0))


@pytest.mark.parametrize(("where", "skipped"), [("id > 0", True), ("id < year(now())", False)])
def test_a_condition_that_reads_the_clock_is_never_skipped(laptop, run, where, skipped):
    laptop.write("config/watches/people.yml", json.dumps(WATCH | {"where": where}))
    assert (run(0), run(1)) == ((False, 1, 0), (skipped, 1, 0))


def test_a_version_that_sticks_delays_a_change_by_a_day_at_most(laptop, run, monkeypatch):
    monkeypatch.setattr(DuckDB, "_file_version", lambda self: "stuck")
    run(0)
    laptop.sql("INSERT INTO main.people VALUES (2, 'b')")
    assert (run(23), run(24)) == ((True, 1, 0), (False, 2, 1))
