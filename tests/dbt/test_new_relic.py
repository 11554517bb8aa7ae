import json
import shutil
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from tablewatch.clients import newrelic as client
from tablewatch.store.local import LocalStore
from tests.dbt.driver import ORDERS, UNIQUE, at
from tests.standins.dbt_cloud import build
from tests.standins.newrelic import LICENSE_KEY, QUERY_KEY
from tests.standins.server import Reply

WITH_ROWS = {
    UNIQUE: {
        "compiled_code": "SELECT * FROM range(3)",
        "meta": {"nr_config": {"alert_failed_test_rows": True}},
    }
}


def failing(models=6):
    statuses = {f"model.shop.m{n}": "success" for n in range(models)} | {UNIQUE: "fail"}
    return build(statuses, nodes=WITH_ROWS)


def tally(events):
    return Counter(json.dumps(event, sort_keys=True) for event in events)


@pytest.fixture(autouse=True)
def _configured(dbt, cloud, new_relic, monkeypatch):
    monkeypatch.setattr("urllib3.util.Retry.sleep", lambda *_: None)
    dbt.configure(cloud, new_relic)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(client, "MAX_BODY_BYTES", 6000)


@pytest.fixture
def query_key(monkeypatch):
    secret = json.dumps({"license_key": LICENSE_KEY, "query_key": QUERY_KEY})
    monkeypatch.setenv("TABLEWATCH_SECRET_OBSERVABILITY", secret)


def test_what_is_printed_is_what_is_sent_within_every_limit(dbt, cloud, new_relic):
    files = failing(models=400)
    files["run_results.json"]["results"][-1]["message"] = "é" * 9000
    cloud.finish(at(1), files, **{f"new field {n}": {"nested": [n]} for n in range(300)})
    ran = dbt.collect(10, "--send")
    assert new_relic.events == ran.json["dbt_events"]
    assert len(new_relic.requests) > 1
    assert new_relic.events[-1].items() >= {"field_1": "range: 2", "job_name": "Nightly"}.items()


def test_nothing_is_sent_until_send_is_given(dbt, cloud, new_relic):
    cloud.finish(at(1), failing())
    held = dbt.collect(10).json["dbt_events"]
    assert new_relic.requests == []
    dbt.collect(20, "--send")
    assert new_relic.events == held


def test_a_run_is_dated_by_its_arrival_so_that_a_late_one_is_stored_and_alerts(dbt, new_relic):
    for age in (timedelta(minutes=20), timedelta(days=3)):
        finished = datetime.now(UTC) - age
        dbt.ingest(build({ORDERS: "success"}, finished=finished), "--send")
        assert new_relic.events[-1]["run_finished_at"] == str(finished)
    assert not [event for event in new_relic.events if "timestamp" in event]


def test_an_ingested_run_is_sent_too(dbt, new_relic):
    ran = dbt.built(0, {ORDERS: "success"}, "--send")
    assert new_relic.events == ran.json["dbt_events"] != []


@pytest.mark.usefixtures("small_batches", "query_key")
def test_new_relic_failing_midway_stops_no_alert_and_repeats_no_event(dbt, cloud, new_relic):
    cloud.finish(at(1), failing())
    new_relic.next(None, None, None, None)  # three queries and a batch
    new_relic.down = Reply(503)
    ran = dbt.collect(10, "--send")
    assert (ran.status, ran.kinds) == (3, ["failure"])
    assert 0 < len(new_relic.events) < len(ran.json["dbt_events"])
    new_relic.down = None
    assert dbt.collect(20, "--send").status == 0
    assert new_relic.events == ran.json["dbt_events"]


@pytest.mark.usefixtures("query_key")
def test_what_the_airflow_dag_sent_is_not_sent_again(dbt, cloud, new_relic):
    done, half, new = (str(cloud.finish(at(n), failing(models=0))) for n in (1, 2, 3))
    kinds = ["dbt_job_run", "dbt_resource_run", "dbt_failed_test_row"]
    new_relic.events += [{"eventType": kind, "run_id": done} for kind in kinds]
    new_relic.events += [{"eventType": kinds[0], "run_id": half}]
    dbt.collect(10, "--send")
    ours = {(e["run_id"], e["eventType"]) for e in new_relic.events if "collector" in e}
    assert ours == {(half, kind) for kind in kinds[1:]} | {(new, kind) for kind in kinds}


class Killed(BaseException):
    """Not an `Exception`, so that nothing gets to handle it."""


@pytest.mark.slow
@pytest.mark.usefixtures("small_batches", "query_key")
def test_killed_at_any_write_it_repeats_at_most_the_batch_in_flight(
    dbt, cloud, new_relic, monkeypatch
):
    cloud.finish(at(1), failing(models=3))
    cloud.finish(at(2), failing(models=3))
    expected = tally(dbt.collect(10).json["dbt_events"])

    def fatal(write, writes, fatal_one):
        def wrapper(*arguments, **named):
            if next(writes) == fatal_one:
                raise Killed
            return write(*arguments, **named)

        return wrapper

    repeats = 0
    for point in count():
        shutil.rmtree(".tablewatch")
        new_relic.events.clear()
        new_relic.requests.clear()
        with monkeypatch.context() as patch:
            writes = count()
            for name in ("put", "write_blob", "delete_blobs"):
                patch.setattr(LocalStore, name, fatal(getattr(LocalStore, name), writes, point))
            with suppress(Killed):
                dbt.collect(10, "--send")
        if next(writes) <= point:
            break
        posts = [request.json for request in new_relic.requests if "events" in request.path]
        dbt.collect(20, "--send")
        assert tally(new_relic.events) in (expected, expected + tally(posts[-1] if posts else []))
        repeats += tally(new_relic.events) != expected
    assert repeats > 2
