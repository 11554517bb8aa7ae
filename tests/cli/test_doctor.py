import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from time import monotonic

import pytest

from tablewatch import doctor, wiring
from tablewatch.cli.options import Options
from tablewatch.credentials import from_variables
from tablewatch.model.errors import Failure
from tablewatch.store.local import LocalStore
from tests.engines.standins.databricks import DatabricksService
from tests.standins.dbt_cloud import DbtCloud
from tests.standins.newrelic import ACCOUNT, NewRelic
from tests.standins.pagerduty import ROUTING_KEY, PagerDuty
from tests.standins.slack import Slack
from tests.support import tablewatch

WATCH = {
    "monitoring_title": "Orders",
    "monitors": ["orders@example.com"],
    "controls_option": "keys",
    "full_table_name": "lake.silver.orders",
    "monitored_changes": ["modified_keys"],
    "controls": [{"control_name": "id", "control_link": "equals"}],
    "conditions": ["status"],
}


def suite(tables="silver.orders: {checks: [unique: id]}", more=""):
    return f"catalog: lake\n{more}\ntables: {{'*.*': {{time_column: null}}, {tables}}}"


def settings(laptop, **sections):
    lake = {"type": "duckdb", "path": str(laptop.lake)}
    usual = {"connections": {"lake": lake}, "destinations": {"chat": {"type": "slack"}}}
    laptop.write("config/settings.yml", json.dumps(usual | sections))


def diagnosed(*arguments):
    ran = tablewatch("doctor", "--json", *arguments)
    return ran.status, {(d["kind"], d["name"]): d for d in ran.json["diagnoses"]}


def troubles(found):
    return {key: d["status"] for key, d in found.items() if d["status"] != "PASSED"}


@pytest.fixture(autouse=True)
def slack(laptop, monkeypatch):
    """A config in which everything works, though its one check fails."""
    laptop.sql("CREATE TABLE silver.orders AS SELECT 1 AS id, 'new' AS status FROM range(2)")
    settings(laptop)
    laptop.write("config/suites/daily.yml", suite())
    laptop.write("config/watches/orders.json", json.dumps(WATCH))
    with Slack() as slack:
        monkeypatch.setenv("TABLEWATCH_SECRET_CHAT", slack.webhook)
        yield slack


def test_it_tries_everything_and_neither_stores_nor_sends(laptop, slack):
    status, found = diagnosed()
    assert (status, troubles(found)) == (0, {})
    assert set(found) == {
        ("connection", "lake"),
        ("suite", "daily"),
        ("table", "silver.orders"),
        ("watch", "orders"),
        ("secret", "tablewatch/dev/chat"),
        ("destination", "chat"),
    }
    assert slack.requests
    assert not slack.messages
    assert not Options().deployment.journal.heads()


def test_a_missing_secret_names_its_variable_and_is_the_only_failure(monkeypatch):
    monkeypatch.delenv("TABLEWATCH_SECRET_CHAT")
    status, found = diagnosed()
    secret = "secret", "tablewatch/dev/chat"
    assert (status, troubles(found)) == (3, {secret: "FAILED", ("destination", "chat"): "SKIPPED"})
    assert "TABLEWATCH_SECRET_CHAT" in found[secret]["summary"]


@pytest.mark.parametrize("value", ["{url}/services/revoked-hook", '{{"token": "revoked-hook'])
def test_a_wrong_secret_is_named_and_never_shown(slack, monkeypatch, value):
    monkeypatch.setenv("TABLEWATCH_SECRET_CHAT", value.format(url=slack.url))
    status, found = diagnosed()
    assert (status, troubles(found)) == (3, {("destination", "chat"): "FAILED"})
    assert "tablewatch/dev/chat" in found["destination", "chat"]["fix"]
    assert "revoked-hook" not in str(found)


def test_a_connection_that_fails_is_reported_once(laptop):
    laptop.lake.unlink()
    status, found = diagnosed()
    assert status == 3
    assert troubles(found) == {
        ("connection", "lake"): "FAILED",
        ("suite", "daily"): "SKIPPED",
        ("watch", "orders"): "SKIPPED",
    }
    assert "connections.lake" in found["connection", "lake"]["fix"]


def test_a_connection_that_nothing_uses_is_tried_too(laptop):
    settings(laptop, connections={"spare": {"type": "duckdb", "path": "gone.duckdb"}})
    for name in ("suites/daily.yml", "watches/orders.json"):
        (laptop.folder / "config" / name).unlink()
    assert troubles(diagnosed()[1]) == {("connection", "spare"): "FAILED"}
    assert diagnosed("--duckdb", laptop.lake)[0] == 0


def test_each_table_that_cannot_be_checked_or_watched_has_its_cause_and_fix(laptop):
    laptop.sql("CREATE TABLE silver.a (id INT); CREATE TABLE silver.b (id INT)")
    tables = """silver.orders: {checks: [unique: id]}, silver.gone: {checks: [unique: id]},
        silver.a: {checks: [unique: idd]}, silver.b: {where: nope > 1, checks: [unique: id]}"""
    laptop.write("config/suites/daily.yml", suite(tables))
    laptop.write("config/watches/orders.json", json.dumps(WATCH | {"conditions": ["state"]}))
    status, found = diagnosed()
    causes = {
        ("table", "silver.gone"): "does not exist",
        ("table", "silver.a"): "did you mean `id`",
        ("table", "silver.b"): "nope",
        ("watch", "orders"): "`state` does not exist",
    }
    assert (status, troubles(found)) == (3, dict.fromkeys(causes, "FAILED"))
    for key, cause in causes.items():
        assert cause in found[key]["summary"] + found[key]["detail"]
        assert found[key]["fix"]


def test_the_rows_of_the_settings_table_are_tried(laptop):
    laptop.sql(
        "CREATE TABLE silver.settings (id TEXT, settings TEXT, creation_date DATE);"
        f"INSERT INTO silver.settings VALUES ('1', '{json.dumps(WATCH)}', NULL), ('2', '{{', NULL)"
    )
    allowed = {"allowed_tables": ["lake.silver.*"], "allowed_email_domains": ["example.com"]}
    settings(laptop, watches={"settings_table": "lake.silver.settings"} | allowed)
    _, found = diagnosed()
    assert troubles(found) == {("row", "row 2"): "FAILED"}
    assert ("row", "row 1") in found


def test_dbt_cloud_is_tried_with_its_connection_and_destination(laptop, monkeypatch):
    with DbtCloud() as cloud, NewRelic() as events:
        monkeypatch.setenv("TABLEWATCH_SECRET_DBT", cloud.token)
        monkeypatch.setenv("TABLEWATCH_SECRET_EVENTS", events.license_key)
        settings(
            laptop,
            destinations={"events": {"type": "newrelic", "account_id": ACCOUNT, "url": events.url}},
            dbt={"cloud": cloud.settings | {"events_to": "events", "connection": "lake"}},
        )
        found = doctor.diagnose(Options().deployment, ["dbt"], datetime.now(UTC))
        passed = {d.kind for d in found if d.status == "PASSED"}
        assert passed == {"secret", "dbt Cloud", "connection", "destination"}
        cloud.token = "another"
        status, found = diagnosed()
    ((key, _),) = troubles(found).items()
    assert (status, key[0]) == (3, "dbt Cloud")
    assert "tablewatch/dev/dbt" in found[key]["fix"]
    assert not events.events


def test_it_warns_of_a_results_table_that_is_not_fed(laptop):
    def results_table():
        status, found = diagnosed()
        assert status == 0
        return found["results table", "daily"]

    def add_row(bundle, age):
        laptop.sql(
            f"INSERT INTO monitoring.dq_results VALUES ('{bundle}', '{datetime.now(UTC) - age}')"
        )

    laptop.write("config/suites/daily.yml", suite(more="results_table: true"))
    assert "will be created" in results_table()["summary"]
    laptop.sql(
        "CREATE SCHEMA monitoring;"
        "CREATE TABLE monitoring.dq_results (bundle_name TEXT, check_timestamp TIMESTAMPTZ)"
    )
    add_row("daily", timedelta(hours=2))
    add_row("another", timedelta(minutes=5))
    assert results_table()["status"] == "WARNING"
    add_row("daily", timedelta(minutes=5))
    assert results_table()["status"] == "PASSED"
    laptop.write("config/suites/daily.yml", suite())
    assert results_table()["status"] == "WARNING"
    assert "results_table: true" in results_table()["fix"]


def test_it_warns_when_nobody_would_be_told(laptop):
    settings(laptop, destinations={})
    status, found = diagnosed()
    assert (status, troubles(found)) == (0, {("destination", "(none)"): "WARNING"})


def test_send_greets_people_and_pages_nobody(laptop, slack, monkeypatch):
    monkeypatch.setenv("TABLEWATCH_SECRET_PAGER", ROUTING_KEY)
    with PagerDuty() as pager:
        kinds = {"chat": {"type": "slack"}, "log": {"type": "console"}}
        kinds["pager"] = {"type": "pagerduty", "url": pager.url}
        settings(laptop, destinations=kinds, default="chat")
        assert diagnosed("--send")[0] == 0
    assert len(slack.messages) == 1
    assert "A test from tablewatch doctor" in slack.titles[0]
    assert [request.json["event_action"] for request in pager.requests] == ["resolve"]


def test_a_mistake_in_the_config_stops_it_before_anything_is_tried(laptop, slack):
    laptop.write("config/watches/orders.json", "{}")
    ran = tablewatch("doctor", "--json")
    assert (ran.status, ran.stdout, slack.requests) == (2, "", [])
    assert "orders.json" in ran.stderr


def test_a_long_report_shows_the_trouble_and_gives_each_fix_once(laptop):
    laptop.sql(";".join(f"CREATE TABLE bronze.t{n} (id INT)" for n in range(50)))
    laptop.sql("CREATE TABLE bronze.x (a INT); CREATE TABLE bronze.y (a INT)")
    laptop.write("config/suites/daily.yml", suite("bronze.*: {checks: [unique: id]}"))
    text = tablewatch("doctor").stdout
    assert [line.split()[2] for line in text.splitlines()[1:3]] == ["bronze.x", "bronze.y"]
    assert "bronze.t1" not in text
    assert text.count("Fix ") == 1
    assert text.endswith("55 passed, 2 failed\n")


class Deployed:
    """Functions that answer from the test's own config, through JSON."""

    functions = ("checks", "watches", "notifier")

    def __init__(self, laptop):
        self.folder = laptop.folder
        self.replies = {}

    def invoke(self, function, event):
        if isinstance(reply := self.replies.get(function), Failure):
            raise reply
        store = LocalStore(self.folder / function)
        deployment = wiring.deployment(self.folder / "config", "dev", store, from_variables)
        reply = reply or doctor.handle_request(deployment, [function], event["doctor"])
        return json.loads(json.dumps(reply))


@pytest.fixture
def deployed(laptop, monkeypatch):
    monkeypatch.setattr(Options, "deployed", deployed := Deployed(laptop))
    return deployed


def test_in_a_stack_each_function_tries_what_it_uses(deployed, slack):
    ran = tablewatch("doctor", "--stack", "tablewatch-dev", "--send", "--json")
    assert ran.status == 0
    assert [(d["function"], d["kind"]) for d in ran.json["diagnoses"]] == [
        ("checks", "connection"),
        ("checks", "table"),
        ("checks", "suite"),
        ("watches", "connection"),
        ("watches", "watch"),
        ("notifier", "secret"),
        ("notifier", "destination"),
    ]
    assert len(slack.messages) == 1


def test_a_function_that_does_not_answer_hides_no_other(deployed):
    deployed.replies = {"checks": Failure("it timed out"), "watches": {"version": 2}}
    status, found = diagnosed("--stack", "tablewatch-dev")
    assert status == 3
    assert set(troubles(found)) == {("function", "checks"), ("function", "watches")}
    assert ("destination", "chat") in found


def test_a_mistake_in_the_deployed_config_is_bad_input(deployed, laptop):
    laptop.write("config/suites/daily.yml", "tabels: {}")
    ran = tablewatch("doctor", "--stack", "tablewatch-dev")
    assert ran.status == 2
    assert "deployed config" in ran.stderr


def test_the_notifiers_part_needs_nothing_that_its_layer_lacks():
    program = """
import pathlib, sys
sys.modules.update(dict.fromkeys(["click", "duckdb", "sqlglot", "cryptography"]))
from tablewatch import doctor, wiring
from tablewatch.credentials import from_variables
deployment = wiring.deployment(pathlib.Path("config"), "dev", None, from_variables)
reply = doctor.handle_request(deployment, ["notifier"], {})
print(*(d["status"] for d in reply["diagnoses"]))
"""
    assert subprocess.check_output([sys.executable, "-c", program]) == b"PASSED PASSED\n"


def test_a_function_answers_in_time_though_a_warehouse_never_starts(laptop, monkeypatch):
    with DatabricksService(None).listening() as bricks:
        bricks.starting = 10**9
        monkeypatch.setenv("TABLEWATCH_SECRET_LAKE", bricks.personal_token)
        lake = {"type": "databricks", "host": bricks.url, "warehouse_id": "abc123"}
        settings(laptop, connections={"lake": lake})
        reply = doctor.handle_request(Options().deployment, ["checks"], {}, monotonic() + 1)
    (connection,) = (d for d in reply["diagnoses"] if d["kind"] == "connection")
    assert connection["summary"] == "the run reached its time limit first"
