"""State that version 0.1.0 stored. Running this module with that version wrote the archive."""

import contextlib
import json
import os
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.dbt.driver import ORDERS, REVENUE, UNIQUE, Dbt, at, run_ids
from tests.standins.dbt_cloud import TOKEN, DbtCloud, build
from tests.standins.slack import Slack
from tests.support import Laptop, tablewatch

ARCHIVE = Path(__file__).with_name("state-0.1.0.tar.gz")
VALUE = "a@example.com"
FUTURE = datetime(2072, 1, 2, tzinfo=UTC)
SOURCE = "source.shop.landing.orders"
PROFILE = "shop: {target: dev, outputs: {dev: {}, prod: {}}}"


def run(minutes, statuses, **flags):
    files = build(statuses, finished=at(minutes), listed=[ORDERS, REVENUE, UNIQUE, SOURCE])
    files["run_results.json"]["args"] |= flags
    for result in files["run_results.json"]["results"]:
        result["message"] = f"Could not convert string '{VALUE}' to INT32"
    return files


def leave_state(dbt):
    dbt.ingest(run(0, {ORDERS: "error", REVENUE: "error"}))
    dbt.ingest(run(1, {REVENUE: "success"}))
    dbt.ingest({}, "--project", "broken", "--exit-status", 1, "--now", at(2))
    dbt.ingest(build({UNIQUE: "fail"}, finished=FUTURE), "--project", "ahead")
    dbt.laptop.run("report", minutes=3)
    with DbtCloud() as cloud:
        dbt.configure(cloud)
        cloud.finish(at(1), build({ORDERS: "success"}))
        dbt.laptop.run("dbt", "collect", now=FUTURE)


@pytest.fixture(autouse=True)
def _released(dbt):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(filter="data")


def test_stored_error_text_reaches_neither_slack_nor_the_report(dbt, monkeypatch):
    dbt.laptop.run("report", minutes=5)
    assert "revenue" in (page := Path("report.html").read_text())
    assert VALUE not in page
    with Slack() as slack:
        monkeypatch.setenv("TABLEWATCH_SECRET_TEAM", slack.webhook)
        dbt.configure(settings={"destinations": {"team": {"type": "slack"}}, "default": "team"})
        dbt.ingest(run(10, {UNIQUE: "fail"}), "--send")
    assert "1 model" in (sent := json.dumps([request.json for request in slack.requests]))
    assert VALUE not in sent
    assert VALUE in tablewatch("status", "--json").stdout


@pytest.mark.parametrize("flags", [{}, {"target": "dev"}])
def test_an_incident_of_the_default_environment_carries_on_under_its_real_name(dbt, flags):
    dbt.laptop.write("profiles.yml", PROFILE)
    assert dbt.ingest(run(10, {ORDERS: "success"}, target="prod")).messages == []
    assert dbt.ingest(run(11, {ORDERS: "error"}, **flags)).messages == []
    assert dbt.ingest(run(12, {ORDERS: "success"}, target="dev")).kinds == ["resolved"]


def test_a_broken_job_that_was_put_in_the_default_environment_ends_with_a_good_build(dbt):
    again = dbt.ingest("target", "--project", "broken", "--exit-status", 2, "--now", at(5))
    assert again.messages == []
    good = run(10, {ORDERS: "success"}, target="prod")
    assert dbt.ingest(good, "--project", "broken").kinds == ["resolved"]


def test_a_project_that_holds_a_future_time_heals(dbt):
    assert "reminder" not in str(dbt.built(5, {UNIQUE: "fail"}, "--project", "ahead").messages)
    assert "reminder" in str(dbt.built(300, {UNIQUE: "fail"}, "--project", "ahead").messages)
    (message,) = dbt.built(310, {UNIQUE: "pass"}, "--project", "ahead").messages
    assert "recovered" in message["title"]
    assert "after -" not in message["text"]
    assert dbt.built(320, {ORDERS: "error"}, "--project", "ahead").kinds == ["failure"]


def test_an_account_whose_cursor_is_in_the_future_collects_what_it_missed_once(dbt, cloud):
    dbt.configure(cloud)
    cloud.finish(at(1), build({ORDERS: "success"}))
    missed = cloud.finish(at(20), build({ORDERS: "error"}))
    ran = dbt.collect(3000)
    assert (run_ids(ran), ran.kinds) == ([missed], ["failure"])


if __name__ == "__main__":
    os.environ["TABLEWATCH_SECRET_DBT"] = TOKEN
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        (laptop := Laptop(Path(folder))).sql("SELECT 1")
        leave_state(Dbt(laptop))
        with tarfile.open(ARCHIVE, "x:gz") as new:
            new.add(".tablewatch")
