from datetime import UTC, datetime, timedelta
from time import monotonic
from types import SimpleNamespace

import pytest

from tablewatch.cli.options import Options
from tablewatch.dbt import artifacts
from tablewatch.dbt.cloud import api as client
from tablewatch.dbt.summary import summary_in
from tablewatch.model.errors import Failure
from tablewatch.pipeline.running import Pipeline
from tests.dbt.driver import ORDERS, REVENUE, UNIQUE, at, by_name, events, run_ids
from tests.standins.dbt_cloud import CANCELLED, ERROR, TOKEN, Step, build
from tests.standins.server import HANG_UP, Reply

BUILD = "Invoke dbt with `dbt build`"
PULL_REQUEST = {"trigger": {"github_pull_request_id": 7}}


def healthy():
    return build({ORDERS: "success"})


def failing():
    return build({ORDERS: "error"})


@pytest.fixture(autouse=True)
def _configured(dbt, cloud, monkeypatch):
    monkeypatch.setattr("urllib3.util.Retry.sleep", lambda *_: None)
    dbt.configure(cloud)


def test_a_run_is_named_and_flattened_without_logs_or_connection_details(dbt, cloud):
    id = cloud.finish(at(1), failing(), invented="kept", run_duration="24:00:01")
    ran = dbt.collect(10)
    expected = {
        "run_id": str(id),
        "project_name": "Shop",
        "environment_id": "11",
        "environment_name": "Production",
        "job_name": "Nightly",
        "job_execute_steps": '["dbt build"]',
        "run_status": 20,
        "run_total_seconds": 86401,
        "run_invented": "kept",
    }
    assert all(event.items() >= expected.items() for event in ran.json["dbt_events"])
    assert cloud.runs[id]["href"] in ran.messages[0]["text"]
    assert not any(word in ran.stdout for word in ("private log", "never-to-be-kept", TOKEN))


def test_a_run_with_an_unknown_status_is_judged_by_its_nodes(dbt, cloud):
    cloud.finish(at(1), healthy(), status=40)
    ran = dbt.collect(10)
    assert (ran.messages, events(ran)[0]["run_status"]) == ([], 40)
    cloud.finish(at(11), failing(), status=40)
    assert dbt.collect(20).kinds == ["failure"]


def test_a_failure_is_reminded_of_however_busy_the_account_is(dbt, cloud):
    cloud.finish(at(1), failing())
    dbt.collect(10)
    cloud.finish(at(301), failing())
    for _ in range(15):
        cloud.finish(at(302), healthy(), environment=12)
    assert "reminder" in dbt.collect(310).messages[0]["title"]


def test_the_first_collection_starts_from_now_even_if_it_fails(dbt, cloud):
    dbt.configure(cloud, since=None)
    cloud.finish(at(5), failing())
    assert run_ids(dbt.collect(10)) == []
    later = cloud.finish(at(11), healthy())
    cloud.token = "revoked"
    refused = dbt.collect(20)
    assert (refused.status, refused.kinds) == (3, ["error"])
    cloud.token = TOKEN
    mended = dbt.collect(30)
    assert (run_ids(mended), mended.kinds) == ([later], ["resolved"])


def test_every_page_is_collected_once_and_oldest_first(dbt, cloud):
    ids = [cloud.finish(at(250 - n), healthy()) for n in range(205)]
    cloud.projects = dict.fromkeys(range(2, 150), "Other") | cloud.projects
    ran = dbt.collect(260)
    assert run_ids(ran) == ids[::-1]
    assert events(ran)[0]["project_name"] == "Shop"
    assert run_ids(dbt.collect(270)) == []


def test_a_run_that_appears_late_is_collected_without_overruling_a_newer_one(dbt, cloud):
    cloud.finish(at(50), healthy())
    dbt.collect(60)
    late = cloud.finish(at(20), failing())
    ran = dbt.collect(70)
    assert (run_ids(ran), ran.messages) == ([late], [])


def test_widening_the_overlap_collects_no_run_twice(dbt, cloud):
    cloud.finish(at(1), healthy())
    dbt.collect(300)
    dbt.configure(cloud, overlap="1d")
    assert run_ids(dbt.collect(310)) == []


def test_a_backlog_is_worked_off_over_as_many_invocations_as_it_needs(dbt, cloud):
    ids = [str(cloud.finish(at(1 + 30 * n), healthy())) for n in range(24)]
    dbt.configure(cloud, parallel=2)
    cloud.latency, collected, invocations = 0.02, [], 0
    options, topic = Options(), SimpleNamespace(publish=lambda _: None, wake=lambda _: None)
    while len(collected) < len(ids):
        invocations += 1
        assert invocations < 30
        Pipeline(
            options.deployment.journal,
            topic,
            "dev",
            deadline=monotonic() + 1,
            on_outcome=lambda o, _: collected.extend(filter(None, [summary_in(o.entry.facts)])),
        ).run(*options.units("dbt"), at(1440))
    assert invocations > 1
    assert sorted(run.id for run in collected) == ids


@pytest.mark.parametrize("reply", [Reply(503), Reply(403), Reply(400), HANG_UP], ids=str)
def test_an_unreadable_run_is_reported_and_retried_and_holds_up_no_other(dbt, cloud, reply):
    files = failing()
    stuck = cloud.finish(at(1), Step(BUILD, files | {"run_results.json": reply}, ERROR))
    other = cloud.finish(at(2), healthy(), environment=12)
    first = dbt.collect(10)
    assert (first.status, run_ids(first), first.messages) == (3, [other], [])
    assert f"run {stuck}" in first.stderr
    assert dbt.collect(20).kinds == ["error"]
    cloud.steps[stuck][-1].files = files
    mended = dbt.collect(600)
    assert (run_ids(mended), sorted(mended.kinds)) == ([stuck], ["failure", "resolved"])


def test_a_secret_that_turns_unreadable_midway_loses_no_failure(dbt, cloud, monkeypatch):
    def answer(request, answer=cloud.answer):
        monkeypatch.delenv("TABLEWATCH_SECRET_DBT", raising=False)
        return answer(request)

    cloud.finish(at(1), failing())
    cloud.answer = answer
    ran = dbt.collect(10)
    assert (ran.kinds, by_name(ran)["orders"]["status"]) == (["failure"], "error")


def test_after_a_day_a_run_is_collected_without_what_cannot_be_had(dbt, cloud):
    stuck = cloud.finish(at(1), Step(BUILD, failing() | {"manifest.json": Reply(500)}, ERROR))
    dbt.collect(10)
    ran = dbt.collect(10 + 1440)
    assert (run_ids(ran), by_name(ran)["orders"]["status"]) == ([stuck], "error")


def test_an_outage_of_artifacts_does_not_turn_the_whole_backlog_into_errors(dbt, cloud):
    step = Step(BUILD, {"run_results.json": Reply(502)})
    ids = [cloud.finish(at(n), step) for n in range(1, 60)]
    assert dbt.collect(100).stderr.count("HTTP 502") < 20
    step.files = healthy()
    assert sorted(run_ids(dbt.collect(110))) == ids


def test_a_429_stops_the_collection_and_loses_nothing(dbt, cloud):
    dbt.configure(cloud, parallel=1)
    first = cloud.finish(at(1), healthy())
    step = Step(BUILD, {"run_results.json": Reply(429, headers={"Retry-After": 300})})
    rest = [cloud.finish(at(n), step) for n in (2, 3, 4)]
    throttled = dbt.collect(10)
    assert (throttled.status, run_ids(throttled), throttled.messages) == (3, [first], [])
    assert str(rest[0]) in cloud.requests[-1].path
    assert dbt.collect(20).kinds == ["error"]
    step.files = healthy()
    ran = dbt.collect(30)
    assert (ran.status, run_ids(ran), ran.kinds) == (0, rest, ["resolved"])


def test_one_cooldown_is_no_alert_however_often_runs_are_collected(dbt, cloud):
    dbt.configure(cloud, every="2m")
    cloud.down = Reply(429, headers={"Retry-After": 300})
    assert [dbt.collect(minutes).kinds for minutes in (10, 12, 14, 16)] == [[], [], [], ["error"]]


def test_requests_wait_for_the_minute_to_pass(monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(client, "monotonic", lambda: clock.now)
    monkeypatch.setattr(client, "sleep", lambda seconds: setattr(clock, "now", clock.now + seconds))
    limiter, starts = client.RateLimiter(per_minute=2), []
    for _ in range(5):
        limiter.wait()
        starts.append(clock.now)
    assert starts == [0, 0, 60, 60, 120]


@pytest.mark.parametrize("manifest", [b'{"nodes": {', b" " * 5000], ids=["cut short", "too large"])
def test_a_bad_manifest_is_reported_and_the_failure_still_alerts(dbt, cloud, manifest, monkeypatch):
    monkeypatch.setattr(artifacts, "MAX_BYTES", 4000)
    cloud.finish(at(1), failing() | {"manifest.json": manifest})
    ran = dbt.collect(10)
    assert (ran.status, sorted(ran.kinds)) == (3, ["error", "failure"])
    assert ("not valid JSON" if manifest.strip() else "larger than the limit") in ran.stderr
    cloud.finish(at(11), healthy())
    assert dbt.collect(20).kinds == ["resolved"]


def test_a_run_whose_artifacts_are_still_on_their_way_is_waited_for(dbt, cloud):
    id = cloud.finish(at(9), Step(BUILD, status=ERROR))
    ran = dbt.collect(10)
    assert (ran.status, run_ids(ran)) == (0, [])
    cloud.steps[id][-1].files = failing()
    assert by_name(dbt.collect(20))["orders"]["status"] == "error"


def test_without_run_results_the_discovery_api_is_asked_page_by_page(dbt, cloud):
    manifest = build({}, listed=[ORDERS, UNIQUE])["manifest.json"]
    id = cloud.finish(at(1), Step(BUILD, {"manifest.json": manifest}, ERROR))
    cloud.discoverable[id] = [
        *({"uniqueId": f"model.shop.m{n}", "status": "success"} for n in range(600)),
        {"uniqueId": ORDERS, "status": None},
        {"uniqueId": UNIQUE, "status": "3", "state": "fail", "error": "Got 3 results"},
    ]
    ran = dbt.collect(10)
    statuses = {name: event["status"] for name, event in by_name(ran).items()}
    assert (statuses["orders"], statuses["m599"], len(statuses)) == ("None", "success", 602)
    assert "unique_orders_id failing" in ran.messages[0]["title"]


@pytest.mark.parametrize("limit", [100, 60])
def test_every_list_of_the_discovery_api_is_read_to_its_end(dbt, cloud, limit):
    id, cloud.page_limit = cloud.finish(at(1), Step(BUILD, status=ERROR)), limit
    cloud.discoverable[id] = [
        {"uniqueId": f"{kind}.shop.{kind}{n}", "status": "error" if n == 200 else "success"}
        for kind in ("model", "seed", "snapshot", "test")
        for n in range(201)
    ]
    ran = dbt.collect(10)
    assert len(events(ran)) == 804
    assert "1 model and 1 seed and 1 snapshot and 1 test failing" in ran.messages[0]["title"]


def test_a_success_of_which_nothing_can_be_learned_is_an_error(dbt, cloud):
    id = cloud.finish(at(1), Step(BUILD))
    ran = dbt.collect(10)
    assert (run_ids(ran), ran.kinds) == ([id], ["error"])


def test_a_run_that_fails_before_any_node_alerts_until_its_job_succeeds(dbt, cloud):
    cloud.finish(at(1), Step(BUILD, status=ERROR), status_message="Compilation Error")
    (message,) = dbt.collect(10).messages
    assert "Nightly: failed before any node ran" in message["text"]
    assert "Compilation Error" in message["text"]
    cloud.finish(at(11), healthy(), job=102)
    assert dbt.collect(20).messages == []
    cloud.jobs[101]["name"] = "Renamed"
    cloud.finish(at(21), failing())
    assert dbt.collect(30).kinds == ["failure"]
    cloud.finish(at(31), healthy())
    assert "1 job and 1 model recovered" in dbt.collect(40).messages[0]["title"]


def test_an_earlier_steps_failure_does_not_hide_the_one_that_ended_the_job(dbt, cloud):
    stale = {"results": [{"unique_id": "source.shop.landing.orders", "status": "error"}]}
    freshness = Step("Invoke dbt with `dbt source freshness`", {"sources.json": stale}, ERROR)
    cloud.finish(at(1), freshness, Step(BUILD, status=ERROR))
    assert "1 source and 1 job failing" in dbt.collect(10).messages[0]["title"]


@pytest.mark.parametrize("flag", ["--log-level debug", "--log-format=debug", "--debug"])
def test_a_flag_before_the_command_does_not_hide_its_results(dbt, cloud, flag):
    stale = {"results": [{"unique_id": "source.shop.landing.orders", "status": "warn"}]}
    step = Step(f"Invoke dbt with `dbt {flag} source freshness`", {"sources.json": stale})
    cloud.finish(at(1), step, healthy())
    assert dbt.collect(10).kinds == ["failure"]


def test_a_later_step_neither_skips_away_a_verdict_nor_repeats_a_stale_file(dbt, cloud):
    first = build({ORDERS: "success", UNIQUE: "warn"})
    cloud.finish(
        at(1), first, build({ORDERS: "skipped", REVENUE: "success", UNIQUE: "pass"}), first
    )
    assert {event["status"] for event in events(dbt.collect(10))} == {"success", "pass"}


@pytest.mark.parametrize("gone", ["job", "environment"])
def test_what_can_never_run_again_closes_as_removed(dbt, cloud, gone):
    cloud.finish(at(1), Step(BUILD, status=ERROR) if gone == "job" else failing())
    dbt.collect(10)
    assert dbt.collect(20).messages == []
    cloud.jobs[101]["state"], cloud.environments[1] = 2, {12: "Staging"}
    assert "no longer monitored" in dbt.collect(30).messages[0]["title"]


@pytest.mark.parametrize(
    ("fields", "option"),
    [({"status": CANCELLED}, "alert_on_cancelled"), (PULL_REQUEST, "alert_on_pull_requests")],
)
def test_cancelled_and_pull_request_runs_alert_only_if_asked(dbt, cloud, fields, option):
    id = cloud.finish(at(1), failing(), **fields)
    ran = dbt.collect(10)
    assert (ran.status, run_ids(ran), ran.messages) == (0, [id], [])
    dbt.configure(cloud, **{option: True})
    cloud.finish(at(11), failing(), **fields)
    assert dbt.collect(20).kinds == ["failure"]


@pytest.mark.parametrize("alerting", [False, True])
def test_a_pull_request_neither_mends_nor_removes_a_real_failure(dbt, cloud, alerting):
    dbt.configure(cloud, alert_on_pull_requests=alerting)
    cloud.finish(at(1), build({ORDERS: "error", UNIQUE: "fail"}))
    cloud.finish(at(2), healthy(), **PULL_REQUEST)
    assert dbt.collect(10).kinds == ["failure"]


def test_a_merge_job_is_no_pull_request(dbt, cloud):
    cloud.jobs[101]["job_type"] = "merge"
    cloud.finish(at(1), failing(), **PULL_REQUEST)
    assert dbt.collect(10).kinds == ["failure"]


def test_a_slow_run_with_an_older_manifest_does_not_remove_a_newer_node(dbt, cloud):
    cloud.finish(at(8), build({ORDERS: "success", REVENUE: "error"}))
    cloud.finish(at(9), healthy(), job=102, started_at=str(at(1)))
    assert dbt.collect(10).kinds == ["failure"]


def test_the_first_rule_that_matches_gives_the_team(dbt, cloud):
    teams = [
        {"match": {"project": 1, "environment": ["staging", 99]}, "team": "Platform"},
        {"match": {"job_name": "Hour*"}, "team": "Streams"},
        {"match": {"run_git_branch": "release/*"}, "team": "Release"},
    ]
    dbt.configure(cloud, teams=teams, default_team="Data")
    for fields in ({"environment": 12, "job": 102}, {"job": 102}, {"git_branch": "release/2"}, {}):
        cloud.finish(at(1), healthy(), **fields)
    found = [event["team"] for event in events(dbt.collect(10))]
    assert found == ["Platform", "Streams", "Release", "Data"]


def test_the_probe_tells_a_good_token_from_a_bad_one(cloud):
    cloud.finish(at(1), healthy())
    (account,) = Options().units("dbt")
    assert account.probe() == "sees 1 run and 1 project"
    cloud.token = "revoked"
    with pytest.raises(Failure, match="`tablewatch/dev/dbt` needs a token"):
        account.probe()


def test_a_run_that_dbt_cloud_cancels_for_taking_too_long_alerts(dbt, cloud):
    cloud.jobs[101]["execution"] = {"timeout_seconds": 3600}
    cloud.finish(at(1), Step(BUILD, status=CANCELLED), run_duration="00:10:00")
    assert dbt.collect(10).messages == []
    cloud.finish(at(11), Step(BUILD, status=CANCELLED), run_duration="01:00:04")
    assert "it ran past the job's timeout" in dbt.collect(20).messages[0]["text"]
    cloud.finish(at(21), healthy())
    assert dbt.collect(30).kinds == ["resolved"]


def test_a_flag_that_only_the_steps_name_shows_counts(dbt, cloud):
    cloud.finish(at(1), failing())
    cloud.finish(at(2), Step("Invoke dbt with `dbt build -s orders --empty`", healthy()))
    id = cloud.finish(at(3), Step("Invoke dbt with `dbt run --sample='3 days'`"))
    cloud.discoverable[id] = [{"uniqueId": ORDERS, "status": "success"}]
    assert dbt.collect(10).kinds == ["failure"]


def test_a_later_step_on_no_rows_does_not_hide_a_warning(dbt, cloud):
    empty = Step("Invoke dbt with `dbt build --empty`", build({UNIQUE: "pass"}))
    cloud.finish(at(1), build({UNIQUE: "warn"}), empty)
    assert dbt.collect(10).kinds == ["failure"]


def test_a_collection_for_some_hours_ahead_skips_no_run_that_finishes_before_then(dbt, cloud):
    now = datetime.now(UTC)
    dbt.laptop.run("dbt", "collect", now=now + timedelta(hours=4))
    cloud.finish(now + timedelta(hours=1), failing())
    assert dbt.laptop.run("dbt", "collect", now=now + timedelta(hours=5)).kinds == ["failure"]


def test_a_run_that_is_listed_while_the_clock_is_wrong_is_collected(dbt, cloud, monkeypatch):
    cloud.finish(at(8), healthy())
    with monkeypatch.context() as patch:
        patch.setattr("tablewatch.store.base.Store.clock", staticmethod(at(600).timestamp))
        dbt.collect(600)
    late = cloud.finish(at(5), failing())
    assert run_ids(dbt.collect(20)) == [late]


def test_a_since_in_the_future_is_an_error_and_is_not_stored(dbt, cloud):
    dbt.configure(cloud, since="2072-01-02")
    assert "`since` under `dbt.cloud` is in the future" in dbt.collect(10).messages[0]["text"]
    dbt.configure(cloud)
    id = cloud.finish(at(1), healthy())
    assert run_ids(dbt.collect(20)) == [id]
