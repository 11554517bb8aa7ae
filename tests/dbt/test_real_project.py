"""On the artifacts that dbt-duckdb writes for the project beside this file."""

import json
import shutil
from pathlib import Path

import pytest

from tablewatch.dbt.artifacts import Manifest, decode
from tablewatch.dbt.project import Project
from tests.dbt.driver import at, by_name, events, files
from tests.standins.dbt_cloud import ERROR, Step
from tests.standins.slack import Slack

pytestmark = pytest.mark.slow


@pytest.fixture
def broken(dbt, shop):
    # The compiled SQL names the catalog `shop`, which this file is not called.
    dbt.laptop.sql(
        f"ATTACH '{shop}/shop.duckdb' (READ_ONLY); CREATE TABLE orders AS FROM shop.orders"
    )
    return dbt.ingest(shop / "broken", "--duckdb", dbt.laptop.lake)


def message_of(ran, team):
    (message,) = (m for m in ran.messages if f"Team: {team}" in m["text"])
    return message


def test_each_team_gets_one_message_about_its_own_failures(broken):
    assert (broken.status, broken.kinds) == (1, ["failure"] * 3)
    payments = message_of(broken, "Payments")["text"]
    assert "test of orders failed with 3 results; 2 nodes skipped because of it" in payments
    assert "Refunds belong in their own table." in payments
    assert "id: 3, customer_id: 9, amount: -5, note: @here <b>refund</b>" in payments
    rest = message_of(broken, "unassigned")["text"]
    assert "revenue: model ended in an error; 1 node skipped because of it" in rest
    assert 'Referenced column "price" not found' in rest
    assert message_of(broken, "Support")["severity"] == "WARNING"


def test_events_come_in_order_with_every_node(broken):
    kinds = [event["eventType"] for event in broken.json["dbt_events"]]
    assert kinds == ["dbt_job_run"] + ["dbt_resource_run"] * 14 + ["dbt_failed_test_row"] * 2
    assert {name: event["status"] for name, event in by_name(broken).items()} == {
        "raw_orders": "success",
        "orders": "success",
        "customers.v1": "success",
        "customers.v2": "success",
        "large_orders": "None",
        "revenue": "error",
        "revenue_report": "skipped",
        "orders_history": "skipped",
        "finance_dashboard": "skipped",
        "relationships_orders_history_id__id__ref_orders_": "skipped",
        "unique_raw_orders_id": "pass",
        "keeps_every_order": "pass",
        "no_negative_amounts": "fail",
        "not_null_orders_note": "warn",
    }


def test_a_test_belongs_to_the_node_that_declares_it(broken):
    tests = {
        n: (e["test_model_name"], e["team"])
        for n, e in by_name(broken).items()
        if "test" in e["resource_type"]
    }
    assert tests == {
        "relationships_orders_history_id__id__ref_orders_": ("orders_history", "Archive"),
        "unique_raw_orders_id": ("raw_orders", "unassigned"),
        "keeps_every_order": ("orders", "Payments"),
        "no_negative_amounts": ("orders", "Payments"),
        "not_null_orders_note": ("orders", "Support"),
    }


def test_failed_rows_are_read_only_for_the_test_that_asks(broken):
    rows = events(broken, "dbt_failed_test_row")
    assert [(row["name"], row["field_1"], row["field_4"]) for row in rows] == [
        ("no_negative_amounts", "id: 3", "note: @here <b>refund</b>"),
        ("no_negative_amounts", "id: 4", "note: =1+1"),
    ]


def test_generating_docs_executes_nothing_and_ends_no_failure(dbt, shop, broken):
    ran = dbt.ingest(shop / "docs")
    assert {event["status"] for event in events(ran)} == {"None"}
    assert (ran.status, ran.messages) == (0, [])


def test_source_freshness_left_in_the_folder_is_taken_once(dbt, shop):
    target = shutil.copytree(shop / "stale", Path("target"))
    shutil.copy(shop / "mended/run_results.json", target)
    first = dbt.ingest(target)
    assert "landing.raw_orders: the source is stale, last loaded 3d" in first.messages[0]["text"]
    shutil.copy(shop / "docs/run_results.json", target)
    assert "source" not in {event["resource_type"] for event in events(dbt.ingest(target))}


def test_lineage_passes_through_ephemeral_models(shop):
    project = Project(decode("", (shop / "broken/manifest.json").read_bytes(), Manifest))
    lineage = project.lineage("dev")
    assert lineage.parents["shop.main.revenue"] == ["shop.main.raw_orders"]
    assert lineage.parents["shop.main.orders"] == ["shop.main.raw_orders"]
    assert "shop.main.large_orders" not in lineage.parents
    assert "shop.main.customers_v2" in lineage.parents
    assert lineage.exposures == {"finance_dashboard": ["shop.main.revenue_report"]}
    assert project.relation("test.shop.no_negative_amounts") == "shop.main.orders"


def test_dbt_cloud_is_read_step_by_step_though_docs_come_last(dbt, cloud, shop):
    def job(minutes, freshness, built, status):
        cloud.finish(
            at(minutes),
            Step("Invoke dbt with `dbt source freshness`", files(shop / freshness), status),
            files(shop / built),
            Step("Invoke dbt with `dbt docs generate`", files(shop / "docs")),
        )

    dbt.configure(cloud)
    job(1, "stale", "broken", ERROR)
    failed = dbt.collect(10)
    assert by_name(failed)["revenue"]["status"] == "error"
    assert "1 source and 1 model failing" in message_of(failed, "unassigned")["title"]
    job(11, "fresh", "mended", 10)
    mended = dbt.collect(20)
    assert (mended.status, mended.kinds) == (0, ["resolved"])
    assert all(name in mended.messages[0]["text"] for name in ("revenue", "landing.raw_orders"))


def test_the_history_keeps_a_summary_of_the_run(broken):
    (run,) = broken.json["dbt_runs"]
    assert (run["project"], run["job"], run["status"]) == ("shop", "dbt build", "error")
    assert run["counts"] == {
        "success": 4,
        "pass": 2,
        "error": 1,
        "fail": 1,
        "warn": 1,
        "skipped": 4,
    }
    assert run["failed"] == [
        ["revenue", "error"],
        ["no_negative_amounts", "fail"],
        ["not_null_orders_note", "warn"],
    ]
    seconds = [seconds for _, seconds in run["slowest"]]
    assert (len(seconds), seconds) == (4, sorted(seconds, reverse=True))


@pytest.mark.parametrize("rows", [False, True])
def test_slack_gets_real_mentions_and_rows_only_where_allowed(dbt, shop, monkeypatch, rows):
    dbt.laptop.sql("CREATE TABLE orders AS SELECT 3 AS id, -5 AS amount, 'row value' AS note")
    with Slack() as slack:
        monkeypatch.setenv("TABLEWATCH_SECRET_PAYMENTS", slack.webhook)
        settings = {
            "destinations": {
                "payments": {"type": "slack", "rows": rows},
                "rest": {"type": "console"},
            },
            "routes": [{"match": {"team": "Payments"}, "to": "payments"}],
            "default": "rest",
            "mentions": {"business_users": "S0123ABCD"},
        }
        dbt.configure(settings=settings)
        dbt.ingest(shop / "broken", "--send", "--duckdb", dbt.laptop.lake)
    (sent,) = (json.dumps(request.json) for request in slack.requests)
    assert all(text in sent for text in ("<!channel>", "<!subteam^S0123ABCD>", "nobody", "Refunds"))
    assert ("row value" in sent) == rows
