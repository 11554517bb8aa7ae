"""What a laptop's runs with and without `--send` leave for each other."""

import json
import os
import subprocess
import sys
import threading

import pytest

from tablewatch.notify.direct import DirectTopic
from tablewatch.store.base import Store
from tablewatch.store.local import LocalStore
from tests.dbt.driver import ORDERS, Dbt
from tests.standins.pagerduty import ROUTING_KEY
from tests.standins.server import Reply, StandIn
from tests.support import NOW

SUITE = "tables: {silver.orders: {time_column: null, checks: [row_count]}}"
WATCH = """
    monitoring_title: Staff moves
    full_table_name: silver.staff
    controls_option: keys
    controls: [{control_name: email}]
    conditions: [role]
    monitored_changes: [modified_keys]
"""


@pytest.fixture(autouse=True)
def _watching(laptop, receiver, monkeypatch):
    laptop.sql("CREATE TABLE silver.staff AS SELECT 'ann' AS email, 'cook' AS role")
    laptop.write("config/watches/staff.yml", WATCH)
    hook = f"{{type: webhook, url: '{receiver.url}', rows: true}}"
    laptop.write("config/settings.yml", f"destinations: {{hook: {hook}}}")
    monkeypatch.setenv("TABLEWATCH_SECRET_HOOK", "signing-key")
    laptop.run("watch", "--send")
    laptop.sql("UPDATE silver.staff SET role = 'chef'")


def roles(receiver):
    return [c["after"]["role"] for request in receiver.requests for c in request.json["changes"]]


def test_a_run_that_only_prints_keeps_what_a_failed_send_left(laptop, receiver):
    receiver.next(Reply(503))
    failed = laptop.run("watch", "--send", minutes=5)
    assert (failed.status, failed.kinds) == (3, ["change"])
    receiver.requests.clear()
    for minutes in (5, 10, 15):
        assert laptop.run("watch", minutes=minutes).kinds == []
    assert roles(receiver) == []
    for minutes in (20, 25):
        assert laptop.run("watch", "--send", minutes=minutes).kinds == []
    assert roles(receiver) == ["chef"]


def test_a_change_that_was_only_printed_is_sent_by_the_next_run_that_sends(laptop, receiver):
    assert laptop.run("watch", minutes=5).kinds == ["change"]
    assert laptop.run("status", minutes=5).json["units"][0]["behind"] == []
    for minutes in (10, 15):
        assert laptop.run("watch", "--send", minutes=minutes).kinds == []
    assert roles(receiver) == ["chef"]


def kinds(receiver):
    return [request.json["kind"] for request in receiver.requests]


@pytest.mark.parametrize("settings_in_sight", [True, False])
def test_a_recovery_that_a_plain_check_saw_is_still_sent(laptop, receiver, settings_in_sight):
    laptop.sql("CREATE TABLE silver.orders (id INT); CREATE SCHEMA elsewhere")
    laptop.write("empty/readme.txt", "")
    assert laptop.check(SUITE, "--send").kinds == ["failure"]
    laptop.sql("INSERT INTO silver.orders VALUES (1)")
    config = () if settings_in_sight else ("--config", "empty")
    assert laptop.check(None, *config, minutes=5).kinds == ["resolved"]
    laptop.check(None, *config, minutes=6)
    for minutes in (10, 15):
        assert laptop.check(None, "--send", minutes=minutes).kinds == []
    assert kinds(receiver) == ["failure", "resolved"]


@pytest.mark.parametrize("configured_before", [True, False])
def test_a_dbt_failure_that_was_only_printed_is_sent_by_a_repeat(
    laptop, receiver, configured_before
):
    settings = laptop.folder / "config/settings.yml"
    text = settings.read_text()
    settings.write_text(text if configured_before else "{}")
    assert Dbt(laptop).built(0, {ORDERS: "error"}).kinds == ["failure"]
    settings.write_text(text)
    for _ in range(2):
        laptop.run("dbt", "ingest", "target", "--send")
    assert kinds(receiver) == ["failure"]


def test_the_first_run_that_sends_starts_from_the_open_incidents(laptop, receiver):
    laptop.sql("CREATE TABLE silver.orders (id INT)")
    laptop.check(SUITE)
    laptop.sql("INSERT INTO silver.orders VALUES (1)")
    laptop.check(minutes=5)
    laptop.sql("DELETE FROM silver.orders")
    laptop.check(minutes=10)
    laptop.check(None, "--send", minutes=15)
    assert kinds(receiver) == ["failure"]


@pytest.mark.parametrize("flags", [(), ("--json",)], ids=["text", "json"])
@pytest.mark.parametrize("closed", [["stdout"], ["stdout", "stderr"]], ids="+".join)
def test_alerts_are_delivered_when_nobody_reads_the_output(laptop, receiver, closed, flags):
    laptop.sql("CREATE TABLE silver.orders (id INT)")
    for name in ("a", "b"):
        laptop.write(f"config/suites/{name}.yml", SUITE)
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "tablewatch", "check", "--send", "--duckdb", laptop.lake]
    streams = {"stderr": subprocess.PIPE} | dict.fromkeys(closed, writer)
    done = subprocess.run([*command, *flags], **streams)
    os.close(writer)
    assert (done.returncode, done.stderr or b"") == (1, b"")
    assert kinds(receiver) == ["failure", "failure"]


def test_a_destination_that_hangs_delays_no_other(laptop, receiver, monkeypatch):
    """The slow one answers only once the other has heard of every suite."""
    laptop.sql("CREATE TABLE silver.orders (id INT)")
    for name in "abc":
        laptop.write(f"config/suites/{name}.yml", SUITE)
    heard_all, waited = threading.Event(), []
    receiver.answer = lambda _: (len(receiver.requests) == 3 and heard_all.set()) or Reply()
    with StandIn() as slow:
        slow.answer = lambda _: waited.append(heard_all.wait(8)) or Reply()
        hooks = {"slow": slow, "hook": receiver}
        listed = {name: {"type": "webhook", "url": hook.url} for name, hook in hooks.items()}
        settings = {"destinations": listed, "default": list(hooks)}
        laptop.write("config/settings.yml", json.dumps(settings))
        monkeypatch.setenv("TABLEWATCH_SECRET_SLOW", "signing-key")
        assert laptop.run("check", "--send").status == 1
    assert waited == [True] * 3


def test_a_redrive_says_what_it_delivered(laptop, receiver):
    receiver.down = Reply(503)
    laptop.run("watch", "--send", minutes=5)
    assert "0 runs delivered, 1 still waiting" in laptop.run("dead-letters", "--redrive").stderr
    receiver.down = None
    assert "1 run delivered, 0 still waiting" in laptop.run("dead-letters", "--redrive").stderr


def test_the_end_of_a_suite_that_a_plain_check_retired_is_still_sent(laptop, receiver):
    laptop.sql("CREATE TABLE silver.orders (id INT)")
    suite = laptop.write("config/suites/a.yml", SUITE)
    laptop.run("check", "--send")
    suite.unlink()
    assert laptop.run("check", minutes=5).kinds == ["resolved"]
    laptop.run("check", "--send", minutes=10)
    assert kinds(receiver) == ["failure", "resolved"]


def test_messages_that_a_destination_chokes_on_hold_up_no_other_suite(laptop, receiver):
    laptop.sql("CREATE TABLE silver.orders (id INT)")
    for name in "abc":
        laptop.write(f"config/suites/{name}.yml", SUITE)
    receiver.answer = lambda request: Reply(200 if request.json["unit"] == "c" else 500)
    laptop.run("check", "--send")
    assert [request.json["unit"] for request in receiver.requests] == ["a", "b", "c"]


def test_a_failure_whose_send_never_began_outlasts_runs_that_only_print(
    laptop, receiver, monkeypatch
):
    laptop.sql("CREATE TABLE silver.orders (id INT)")
    with monkeypatch.context() as killed:
        killed.setattr(DirectTopic, "wake", lambda *_: None)
        laptop.check(SUITE, "--send")
    laptop.sql("INSERT INTO silver.orders VALUES (1)")
    laptop.check(minutes=5)
    laptop.check(None, "--send", minutes=10)
    assert kinds(receiver) == ["failure", "resolved"]


def test_a_wrong_clock_drops_no_change_that_waits_to_be_sent(laptop, receiver, monkeypatch):
    laptop.run("watch", minutes=5)
    laptop.sql("UPDATE silver.staff SET role = 'owner'")
    laptop.run("watch", minutes=10)
    future = NOW.replace(year=2072)
    with monkeypatch.context() as patch:
        patch.setattr(Store, "clock", staticmethod(future.timestamp))
        laptop.run("watch", now=future)
    laptop.run("watch", "--send", minutes=15)
    assert roles(receiver) == ["chef", "owner"]


def test_a_pagers_alerts_that_cannot_be_resolved_are_listed_once(laptop, pagerduty, monkeypatch):
    laptop.sql("CREATE TABLE silver.orders (id INT)")
    pager = f"destinations: {{pager: {{type: pagerduty, url: '{pagerduty.url}'}}}}"
    laptop.write("config/settings.yml", pager)
    monkeypatch.setenv("TABLEWATCH_SECRET_PAGER", ROUTING_KEY)
    laptop.check(SUITE, "--send")
    laptop.write("config/settings.yml", "{}")
    monkeypatch.delenv("TABLEWATCH_SECRET_PAGER")
    ran = laptop.check(None, "--send", minutes=5)
    assert (ran.status, next(iter(pagerduty.open)) in ran.stderr) == (3, True)
    assert laptop.check(None, "--send", minutes=10).stderr == ""


def test_a_destination_keeps_its_place_when_the_list_of_destinations_is_lost(laptop, receiver):
    laptop.sql("CREATE TABLE silver.orders (id INT)")
    laptop.check(SUITE, "--send")
    store = LocalStore(laptop.folder / ".tablewatch/dev")
    for name, record in store.scan("roster").items():
        store.delete("roster", name, record.version)
    laptop.sql("INSERT INTO silver.orders VALUES (1)")
    laptop.check(minutes=5)
    laptop.sql("DELETE FROM silver.orders")
    laptop.check(None, "--send", minutes=10)
    assert "silver.orders recovered" in receiver.requests[1].json["title"]
