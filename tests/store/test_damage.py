"""Damaged state gives an error that names the place and the cure, and stops no other unit."""

import sqlite3
from contextlib import closing

import pytest

SUITE = "tables: {silver.%s: {time_column: null, checks: [row_count, schema]}}"
WATCH = """
    monitoring_title: Staff
    full_table_name: silver.staff
    controls_option: keys
    controls: [{control_name: email}]
    conditions: [role]
    monitored_changes: [modified_keys, new_keys]
"""
DAMAGES = {
    "emptied": lambda data: b"",
    "halved": lambda data: data[: len(data) // 2],
    "overwritten": lambda data: bytes(byte ^ 0x55 for byte in data),
    "deleted": None,
}


def damage(laptop, pattern, how):
    """Returns the file, and what it held."""
    path = max(laptop.folder.glob(f".tablewatch/dev/state/{pattern}"))
    data = path.read_bytes()
    path.write_bytes(DAMAGES[how](data)) if DAMAGES[how] else path.unlink()
    return path, data


def damage_record(laptop, kind, name):
    with closing(sqlite3.connect(laptop.folder / ".tablewatch/dev/records.sqlite")) as db, db:
        cut = "UPDATE records SET value = substr(value, 1, 20) WHERE kind = ? AND name LIKE ?"
        assert db.execute(cut, (kind, name)).rowcount


@pytest.fixture
def suites(laptop):
    """Suite `a` has told of a failure, and suite `b` is about to fail."""
    laptop.sql("CREATE TABLE silver.a (id INT); CREATE TABLE silver.b AS SELECT 1 AS id")
    for name in "ab":
        laptop.write(f"config/suites/{name}.yml", SUITE % name)
    assert laptop.run("check").kinds == ["failure"]
    laptop.sql("DELETE FROM silver.b; INSERT INTO silver.a VALUES (1)")


@pytest.mark.parametrize("how", DAMAGES)
@pytest.mark.parametrize("file", ["entry", "memory"])
def test_a_damaged_suite_stops_no_other_and_is_repaired(laptop, suites, file, how):
    path, _ = damage(laptop, f"checks-a-*/*-{file}", how)
    ran = laptop.run("check", minutes=5)
    said = ran.stderr + ran.stdout
    assert ran.status == 3
    assert path.name in said
    assert "tablewatch repair" in said
    assert "Traceback" not in said
    assert any("silver.b" in message["title"] for message in ran.messages)
    assert laptop.run("status").status == 3
    assert laptop.run("report").status == 0

    assert list(laptop.run("repair").json["repaired"]) == ["checks/a"]
    assert laptop.run("repair").json["repaired"] == {}
    ran = laptop.run("check", minutes=10)
    assert (ran.status, ran.kinds) == (1, ["resolved"])
    assert "silver.a: row_count recovered" in ran.messages[0]["text"]


@pytest.mark.parametrize("kind", ["commit", "ledger"])
def test_a_damaged_record_stops_no_other_suite_and_is_repaired(laptop, suites, kind):
    damage_record(laptop, kind, "checks-a-%")
    ran = laptop.run("check", minutes=5)
    assert (ran.status, ran.kinds) == (3, ["failure"])
    assert f"`{kind}` record of checks-a-" in ran.stderr
    assert list(laptop.run("repair").json["repaired"]) == ["checks/a"]
    ran = laptop.run("check", minutes=10)
    assert (ran.status, ran.stderr) == (1, "")
    assert ran.kinds[-1] == "resolved"


@pytest.mark.parametrize("kind", ["cursor", "roster"])
def test_a_record_that_can_be_rebuilt_needs_no_repair(laptop, suites, kind):
    damage_record(laptop, kind, "%")
    ran = laptop.run("check", minutes=5)
    assert (ran.status, ran.kinds) == (1, ["resolved", "failure"])


@pytest.mark.parametrize("how", DAMAGES)
@pytest.mark.parametrize("file", ["memory", "index", "rows-1"])
@pytest.mark.parametrize("cure", ["backup", "repair"])
def test_a_damaged_snapshot_is_an_error_until_it_is_cured(laptop, file, how, cure):
    laptop.sql("CREATE TABLE silver.staff AS SELECT range AS email, 'cook' AS role FROM range(200)")
    laptop.write("config/watches/staff.yml", WATCH)
    laptop.run("watch")
    laptop.sql("UPDATE silver.staff SET role = 'chef'")
    path, data = damage(laptop, f"watches-*/*-{file}", how)
    for minutes in (5, 10):
        ran = laptop.run("watch", minutes=minutes)
        assert (ran.status, ran.json["changes"]) == (3, [])
        assert path.name in ran.stderr
    path.write_bytes(data) if cure == "backup" else laptop.run("repair")
    ran = laptop.run("watch", minutes=15)
    assert "resolved" in ran.kinds
    assert len(ran.json["changes"]) == (200 if cure == "backup" else 0)
