from datetime import UTC, datetime, timedelta

import pytest

from tests.dbt.driver import ORDERS, REVENUE, UNIQUE, at, by_name, events
from tests.standins.dbt_cloud import build
from tests.support import tablewatch

DAY = 1440
SOURCE = "source.shop.landing.orders"


def reads(*parents):
    return {"depends_on": {"nodes": list(parents)}}


def test_fail_recover_fail_is_three_messages(dbt):
    kinds = [dbt.built(n, {UNIQUE: s}).kinds for n, s in enumerate(["fail", "pass", "fail"])]
    assert kinds == [["failure"], ["resolved"], ["failure"]]


def test_the_same_failure_is_repeated_only_by_a_run_after_the_repeat_interval(dbt):
    dbt.built(0, {UNIQUE: "fail"})
    assert dbt.built(239, {UNIQUE: "fail"}).messages == []
    assert dbt.built(300, {ORDERS: "success"}, listed=[UNIQUE]).messages == []
    assert "reminder" in dbt.built(301, {UNIQUE: "fail"}).messages[0]["title"]


def test_a_new_failure_of_the_team_is_news(dbt):
    dbt.built(0, {UNIQUE: "fail"})
    (message,) = dbt.built(1, {UNIQUE: "fail", ORDERS: "error"}).messages
    assert "1 model and 1 test failing" in message["title"]


def test_a_warning_that_becomes_a_failure_is_news(dbt):
    assert dbt.built(0, {UNIQUE: "warn"}).messages[0]["severity"] == "WARNING"
    assert dbt.built(1, {UNIQUE: "fail"}).messages[0]["severity"] == "CRITICAL"


@pytest.mark.parametrize("status", ["skipped", "no-op", "reused", "invented next year"])
def test_a_status_that_is_no_verdict_is_kept_and_changes_nothing(dbt, status):
    dbt.built(0, {ORDERS: "error"})
    ran = dbt.built(1, {ORDERS: status, REVENUE: status})
    assert (ran.messages, by_name(ran)["orders"]["status"]) == ([], status)
    assert dbt.built(2, {ORDERS: "success"}).kinds == ["resolved"]


def test_a_node_that_leaves_the_manifest_closes_as_removed(dbt):
    dbt.built(0, {UNIQUE: "fail"})
    assert "no longer monitored" in dbt.built(1, {ORDERS: "success"}).messages[0]["title"]


def with_sections(minutes, statuses, **sections):
    """A run whose manifest lists these nodes outside `nodes`, as dbt's does."""
    run = build(statuses, finished=at(minutes))
    run["manifest.json"] |= {"nodes": {ORDERS: {}}, **sections}
    return run


@pytest.mark.parametrize(
    ("section", "id"),
    [
        ("macros", "macro.shop.grant"),
        ("functions", "function.shop.cents"),
        ("saved_queries", "saved_query.shop.weekly"),
        ("exposures", "exposure.shop.board"),
    ],
)
def test_a_failure_of_any_kind_of_node_outlasts_a_run_that_does_not_select_it(dbt, section, id):
    listed = {section: {id: {}}}
    assert dbt.ingest(with_sections(0, {id: "error"}, **listed)).kinds == ["failure"]
    assert dbt.ingest(with_sections(1, {ORDERS: "success"}, **listed)).messages == []
    (message,) = dbt.ingest(with_sections(2, {ORDERS: "success"})).messages
    assert "no longer monitored" in message["title"]


@pytest.mark.parametrize("freshness", [None, {"error_after": {"count": None, "period": None}}])
def test_a_stale_source_closes_as_removed_once_it_has_no_freshness_limit(dbt, freshness):
    limited = {SOURCE: {"freshness": {"error_after": {"count": 1, "period": "day"}}}}
    assert dbt.ingest(with_sections(0, {SOURCE: "error"}, sources=limited)).kinds == ["failure"]
    assert dbt.ingest(with_sections(1, {ORDERS: "success"}, sources=limited)).messages == []
    run = with_sections(2, {ORDERS: "success"}, sources={SOURCE: {"freshness": freshness}})
    (message,) = dbt.ingest(run).messages
    assert "no longer monitored" in message["title"]


def test_a_failed_model_closes_as_removed_once_it_is_ephemeral(dbt):
    dbt.built(0, {ORDERS: "error"})
    nodes = {ORDERS: {"config": {"materialized": "ephemeral"}}}
    (message,) = dbt.built(1, {REVENUE: "success"}, listed=[ORDERS], nodes=nodes).messages
    assert "no longer monitored" in message["title"]


def test_a_source_with_no_rows_is_not_said_to_be_two_thousand_years_old(dbt):
    run = build({SOURCE: "error"}, finished=at(0))
    run["run_results.json"]["results"][0] |= {
        "max_loaded_at": "0001-01-01T00:00:00+00:00",
        "max_loaded_at_time_ago_in_s": 63_900_000_000.5,
    }
    assert (
        "the source is stale, since no row has a load time" in dbt.ingest(run).messages[0]["text"]
    )


def long_run(statuses, executed):
    """It lasts from minute 0 to minute 120, and executes its nodes at the minute `executed`."""
    run = build(statuses, finished=at(120))
    run["run_results.json"]["elapsed_time"] = 120 * 60
    for result in run["run_results.json"]["results"]:
        result["timing"] = [{"name": "execute", "completed_at": at(executed).isoformat()}]
    return run


@pytest.mark.parametrize(("executed", "kinds"), [(5, []), (90, ["resolved"]), (-600, ["resolved"])])
def test_a_long_run_does_not_end_a_failure_that_came_after_its_pass(dbt, executed, kinds):
    dbt.built(60, {UNIQUE: "fail"})
    assert dbt.ingest(long_run({UNIQUE: "pass"}, executed)).kinds == kinds


def test_a_long_run_does_not_remove_a_node_that_was_added_while_it_ran(dbt):
    dbt.built(60, {UNIQUE: "fail"}, listed=[ORDERS])
    assert dbt.ingest(long_run({ORDERS: "success"}, 5)).messages == []


def test_ingesting_a_run_again_changes_nothing(dbt):
    run = build({UNIQUE: "fail"})
    dbt.ingest(run)
    again = dbt.ingest(run, "--exit-status", "1")
    assert (again.status, again.messages, again.json["dbt_events"]) == (1, [], [])


def test_a_late_run_is_collected_but_has_not_the_last_word(dbt):
    dbt.built(10, {UNIQUE: "pass", ORDERS: "error"})
    late = dbt.built(5, {UNIQUE: "fail", ORDERS: "success"})
    assert (late.messages, len(events(late))) == ([], 2)


def test_a_late_run_speaks_for_nodes_that_no_later_run_executed(dbt):
    dbt.built(10, {ORDERS: "success"}, listed=[UNIQUE])
    assert dbt.built(5, {UNIQUE: "fail"}).kinds == ["failure"]


def test_a_late_run_neither_revives_a_removed_node_nor_removes_a_new_one(dbt):
    dbt.built(10, {ORDERS: "error"})
    assert dbt.built(5, {UNIQUE: "fail"}).messages == []


def test_a_pass_in_another_dbt_environment_or_project_ends_nothing(dbt):
    dbt.built(0, {UNIQUE: "fail"}, "--dbt-env", "prod")
    assert dbt.built(1, {UNIQUE: "pass"}, "--dbt-env", "ci").messages == []
    assert dbt.built(2, {UNIQUE: "pass"}, "--dbt-env", "prod", "--project", "other").messages == []
    assert dbt.built(3, {UNIQUE: "pass"}, "--dbt-env", "prod").kinds == ["resolved"]


@pytest.mark.parametrize("status", [1, 2])
def test_dbt_core_breaking_before_any_node_alerts_until_it_succeeds(dbt, status):
    dbt.built(0, {ORDERS: "success"})
    broke = dbt.ingest("target", "--exit-status", status, "--link", "https://example.com/ci/7")
    assert (broke.status, broke.kinds) == (1, ["failure"])
    assert "failed before any node ran" in broke.messages[0]["text"]
    assert "https://example.com/ci/7" in broke.messages[0]["text"]
    assert dbt.ingest(build({ORDERS: "success"})).kinds == ["resolved"]


def test_skips_are_counted_once_for_each_failure_above_them(dbt):
    names = {name: f"model.shop.{name}" for name in ("left", "right", "inline", "both", "apart")}
    nodes = {
        names["left"]: reads(ORDERS),
        names["right"]: reads(ORDERS, REVENUE),
        names["inline"]: reads(names["left"]) | {"config": {"materialized": "ephemeral"}},
        names["both"]: reads(names["inline"], names["right"]),
    }
    statuses = dict.fromkeys(names.values(), "skipped") | {ORDERS: "error", REVENUE: "error"}
    text = dbt.built(0, statuses, nodes=nodes).messages[0]["text"]
    assert "orders: model ended in an error; 3 nodes skipped" in text
    assert "revenue: model ended in an error; 2 nodes skipped" in text


def flagged(minutes, statuses, nodes=None, **flags):
    run = build(statuses, finished=at(minutes), nodes=nodes)
    run["run_results.json"]["args"] |= flags
    return run


@pytest.mark.parametrize(
    ("failed", "passed", "ends"),
    [
        ({"empty": True}, {"empty": True}, True),
        ({"empty": True}, {"sample": "3 days"}, True),
        ({"sample": "3 days"}, {"empty": True}, False),
        ({"which": "clone"}, {"which": "clone"}, True),
        ({"which": "clone"}, {}, True),
        ({}, {"which": "invented next year"}, False),
        ({}, {"full_refresh": True}, True),
        ({"full_refresh": True}, {}, True),  # a table is rebuilt whole every time
        ({}, {"defer": True}, True),
    ],
)
def test_a_pass_ends_a_failure_if_it_tried_at_least_as_much(dbt, failed, passed, ends):
    assert dbt.ingest(flagged(0, {ORDERS: "error"}, **failed)).kinds == ["failure"]
    assert dbt.ingest(flagged(1, {ORDERS: "success"}, **passed)).kinds == ["resolved"] * ends


def test_failing_again_on_less_data_does_not_lower_what_it_takes_to_recover(dbt):
    dbt.built(0, {UNIQUE: "fail"})
    for minutes, status in enumerate(["error", "pass"], 1):
        assert dbt.ingest(flagged(minutes, {UNIQUE: status}, empty=True)).messages == []


def test_a_unit_test_needs_no_rows_to_recover(dbt):
    dbt.built(0, {(id := "unit_test.shop.keeps_every_order"): "fail"})
    assert dbt.ingest(flagged(1, {id: "pass"}, empty=True)).kinds == ["resolved"]


def test_an_empty_build_does_not_silence_a_real_failure_that_arrives_late(dbt):
    dbt.ingest(flagged(10, {UNIQUE: "pass"}, empty=True))
    assert dbt.built(5, {UNIQUE: "fail"}).kinds == ["failure"]


@pytest.mark.parametrize("config", [{"materialized": "table"}, {"full_refresh": True}])
def test_a_failed_full_refresh_is_ended_by_a_rebuild_that_needs_no_flag(dbt, config):
    model = reads(REVENUE) | {"config": {"materialized": "incremental"}}
    dbt.ingest(flagged(0, {ORDERS: "error"}, {ORDERS: model}, full_refresh=True))
    model["config"] |= config
    assert dbt.built(1, {ORDERS: "success"}, nodes={ORDERS: model}).kinds == ["resolved"]


def test_a_failure_that_is_never_tried_again_is_closed_but_not_as_recovered(dbt):
    nodes = {ORDERS: {"config": {"materialized": "incremental"}}}
    dbt.ingest(flagged(0, {ORDERS: "error"}, nodes, full_refresh=True))
    assert dbt.built(13 * DAY, {ORDERS: "success"}, nodes=nodes).messages == []
    (message,) = dbt.built(14 * DAY, {ORDERS: "success"}, nodes=nodes).messages
    assert "no longer monitored" in message["title"]


def test_so_is_a_broken_job_that_is_never_run_again(dbt):
    dbt.ingest("target", "--exit-status", 2, "--project", "shop", "--now", at(0))
    assert dbt.ingest(flagged(13 * DAY, {UNIQUE: "pass"}, which="test")).messages == []
    (message,) = dbt.ingest(flagged(15 * DAY, {UNIQUE: "pass"}, which="test")).messages
    assert "no longer monitored" in message["title"]


def test_a_named_job_that_never_builds_recovers_by_its_own_command(dbt):
    dbt.ingest("target", "--exit-status", 2, "--project", "shop", "--job", "docs", "--now", at(0))
    assert dbt.built(1, {ORDERS: "success"}).messages == []
    docs = flagged(2, {ORDERS: "success"}, which="generate")
    assert dbt.ingest(docs, "--job", "docs").kinds == ["resolved"]


def test_failed_nodes_do_not_account_for_a_crash(dbt):
    ran = dbt.built(0, {UNIQUE: "fail"}, "--exit-status", 137)
    assert "dbt exited with status 137" in ran.messages[-1]["text"]


def test_a_crash_alerts_even_if_it_left_a_file_half_written(dbt):
    dbt.laptop.write("dbt_project.yml", "name: 'shop'\nmodels: [not: valid")
    ran = dbt.ingest({"manifest.json": b'{"nodes": {"mod'}, "--exit-status", 137)
    assert (ran.kinds, "manifest.json is not valid JSON" in ran.stderr) == (["failure"], True)
    assert dbt.ingest(build({ORDERS: "success"})).kinds == ["resolved"]


def test_a_crash_that_left_no_file_at_all_belongs_to_the_only_project_known(dbt):
    assert "give --project" in dbt.ingest("elsewhere", "--exit-status", 2).stderr
    dbt.built(0, {ORDERS: "success"})
    assert "(shop)" in dbt.ingest("elsewhere", "--exit-status", 2).messages[0]["title"]


def test_a_default_target_that_comes_from_a_variable_is_understood(dbt, monkeypatch):
    profile = "shop: {target: \"{{ env_var('STAGE', 'dev') }}\", outputs: {dev: {}, prod: {}}}"
    dbt.laptop.write("profiles.yml", profile)
    dbt.ingest(flagged(0, {UNIQUE: "fail"}, target="prod"))
    assert dbt.built(1, {UNIQUE: "pass"}).messages == []
    monkeypatch.setenv("STAGE", "prod")
    assert dbt.built(2, {UNIQUE: "pass"}).kinds == ["resolved"]


@pytest.mark.parametrize("ahead", [timedelta(hours=9), timedelta(days=16_000)])
@pytest.mark.parametrize("status", ["pass", "fail"])
def test_a_run_dated_in_the_future_holds_up_no_later_run(dbt, ahead, status):
    ran = dbt.ingest(build({UNIQUE: status}, finished=datetime.now(UTC) + ahead))
    assert (ran.kinds, "in the future" in ran.stderr) == (["failure"] * (status == "fail"), True)
    assert str((datetime.now(UTC) + timedelta(days=16_000)).year) not in tablewatch("status").stdout
    dbt.built(0, {UNIQUE: "fail"})
    assert dbt.built(1, {UNIQUE: "pass"}).kinds == ["resolved"]
    assert dbt.built(2, {UNIQUE: "pass", ORDERS: "error"}).kinds == ["failure"]


def test_a_future_file_left_in_the_folder_does_not_claim_later_exit_statuses(dbt):
    fresh = build({SOURCE: "pass"}, finished=at(50 * 365 * DAY))
    dbt.ingest({"sources.json": fresh["run_results.json"], "manifest.json": fresh["manifest.json"]})
    (message,) = dbt.built(0, {UNIQUE: "fail"}, "--exit-status", 1).messages
    assert "unique_orders_id failing" in message["title"]
