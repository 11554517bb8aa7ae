"""Damaged state gives an error that names the place and the cure, and stops no other unit."""

import shutil
import sqlite3
from contextlib import closing, nullcontext

import pytest

from tablewatch.model.errors import Failure
from tablewatch.store.base import Conflict, Record
from tablewatch.store.local import LocalStore
from tests.faults.store import MemoryStore
from tests.standins.server import StandIn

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


def edit_records(laptop, statement, *values):
    with closing(sqlite3.connect(laptop.folder / ".tablewatch/dev/records.sqlite")) as db, db:
        assert db.execute(f"{statement} WHERE kind = ? AND name LIKE ?", values).rowcount


def damage_record(laptop, kind, name):
    edit_records(laptop, "UPDATE records SET value = substr(value, 1, 20)", kind, name)


def delete_record(laptop, kind, name):
    edit_records(laptop, "DELETE FROM records", kind, name)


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


@pytest.mark.slow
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


def test_a_deleted_record_is_an_error_rather_than_a_fresh_start(laptop, suites):
    """A fresh start would number its runs from 1 again, and consumers would skip them as done."""
    delete_record(laptop, "commit", "checks-a-%")
    for command in ("check", "status"):
        ran = laptop.run(command, minutes=5)
        assert (ran.status, "`commit` record of checks-a-" in ran.stderr) == (3, True)
    assert list(laptop.run("repair").json["repaired"]) == ["checks/a"]
    assert laptop.run("check", minutes=10).kinds == ["resolved"]


def test_a_record_from_an_older_backup_is_brought_up_to_date(laptop, suites):
    store = LocalStore(laptop.folder / ".tablewatch/dev")
    ((name, old),) = store.scan("commit", "checks-b").items()
    files = {blob: store.read_blob(blob) for blob in store.list_blobs(f"state/{name}/")}
    for minutes in (5, 10, 15):
        laptop.run("check", minutes=minutes)
    store.put("commit", name, old, store.get("commit", name).version)
    for blob, data in files.items():
        store.write_blob(blob, data)
    laptop.sql("INSERT INTO silver.b VALUES (1)")
    assert "tablewatch repair" in laptop.run("check", minutes=20).stderr
    laptop.run("repair")
    assert laptop.run("check", minutes=25).kinds == ["resolved"]


def test_a_recovery_is_sent_though_the_record_of_the_failure_was_deleted(laptop, monkeypatch):
    with StandIn() as hook:
        settings = f"destinations: {{hook: {{type: webhook, url: '{hook.url}'}}}}"
        laptop.write("config/settings.yml", settings)
        monkeypatch.setenv("TABLEWATCH_SECRET_HOOK", "signing-key")
        laptop.sql("CREATE TABLE silver.a (id INT)")
        laptop.check(SUITE % "a", "--send")
        delete_record(laptop, "ledger", "%/hook")
        laptop.sql("INSERT INTO silver.a VALUES (1)")
        laptop.check(None, "--send", minutes=5)
    assert [request.json["kind"] for request in hook.requests] == ["failure", "resolved"]


def test_an_incident_that_a_repair_forgot_is_closed_by_the_next_run(laptop, suites):
    damage(laptop, "checks-a-*/*-entry", "deleted")
    shutil.rmtree(laptop.folder / ".tablewatch/dev/runs")
    assert "forgot its open incidents" in laptop.run("repair").stdout
    titles = [message["title"] for message in laptop.run("check", minutes=5).messages]
    assert "[DEV] row_count closed for silver.a (a)" in titles


def test_one_repair_is_enough_when_all_files_are_gone(laptop, suites):
    shutil.rmtree(laptop.folder / ".tablewatch/dev/state")
    laptop.run("repair")
    ran = laptop.run("check", minutes=5)
    assert (ran.status, ran.kinds) == (1, ["resolved", "failure"])


def test_a_unit_that_is_running_stops_the_repair_of_no_other(laptop, suites, monkeypatch):
    def lease(store, name, seconds):
        if name.startswith("checks-a"):
            raise Conflict("another run is at work")
        return nullcontext()

    damage(laptop, "checks-b-*/*-entry", "halved")
    monkeypatch.setattr(LocalStore, "lease", lease)
    said = laptop.run("repair").stdout
    assert "it is running" in said
    assert "restored" in said


@pytest.fixture
def staff(laptop):
    """The watch has run twice, and the table has changed since."""
    laptop.sql("CREATE TABLE silver.staff AS SELECT 1 AS email, 'cook' AS role")
    laptop.write("config/watches/staff.yml", WATCH)
    for minutes in (-5, 0):
        laptop.run("watch", minutes=minutes)
    laptop.sql("UPDATE silver.staff SET role = 'chef'")


def test_repair_keeps_a_snapshot_that_has_been_put_back(laptop, staff):
    path, data = damage(laptop, "watches-*/*-index", "halved")
    assert laptop.run("watch", minutes=5).status == 3
    path.write_bytes(data)
    assert laptop.run("repair").json["repaired"] == {}
    assert len(laptop.run("watch", minutes=10).json["changes"]) == 1


@pytest.mark.parametrize("how", DAMAGES)
def test_a_watch_loses_no_change_with_the_file_of_all_records(laptop, staff, how):
    damage(laptop, "../records.sqlite", how)
    ran = laptop.run("watch", minutes=5)
    assert (ran.status, "tablewatch repair" in ran.stderr) == (3, True)
    assert "watches/staff" in laptop.run("repair").json["repaired"]
    assert len(laptop.run("watch", minutes=10).json["changes"]) == 1


def test_repair_ignores_what_an_unfinished_attempt_left(laptop, staff, monkeypatch):
    def dying(store, key, data, write=LocalStore.write_blob):
        if key.endswith("-entry"):
            raise Failure("killed")
        write(store, key, data)

    with monkeypatch.context() as patch:
        patch.setattr(LocalStore, "write_blob", dying)
        assert laptop.run("watch", minutes=5).status == 3
    damage_record(laptop, "commit", "%")
    laptop.run("repair")
    assert len(laptop.run("watch", minutes=10).json["changes"]) == 1


@pytest.mark.parametrize("value", [b"", b"garbled", b"9e18"], ids=["empty", "garbled", "far off"])
def test_a_lease_that_could_never_end_is_not_in_force(value):
    store = MemoryStore()
    store.put("lease", "a", Record(value, "1"), None)
    with store.lease("a", 60):
        assert store.leases("") == {"a": True}


def test_a_rebuilt_record_still_exports_what_was_waiting(laptop, monkeypatch):
    def down(*_):
        raise Failure("it is down")

    laptop.sql("CREATE TABLE silver.a (id INT)")
    with monkeypatch.context() as patch:
        patch.setattr("tablewatch.warehouses.results_table.find", down)
        laptop.check(f"results_table: true\n{SUITE % 'a'}")
    damage_record(laptop, "commit", "%")
    laptop.run("repair")
    laptop.check(minutes=5)
    assert laptop.sql("SELECT count(DISTINCT run_id) FROM monitoring.dq_results") == [(2,)]


def test_a_damaged_file_is_not_exported_as_if_it_were_empty(laptop, monkeypatch):
    laptop.sql("CREATE TABLE silver.a (id INT)")
    with monkeypatch.context() as patch:
        patch.setattr("tablewatch.pipeline.running.export_item", lambda *arguments: arguments[-1])
        laptop.check(SUITE % "a")
    path, _ = damage(laptop, "checks-*/*-results", "emptied")
    assert path.name in laptop.check(minutes=5).stderr
