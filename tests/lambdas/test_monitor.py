import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from time import monotonic

import pytest
from botocore.client import BaseClient

from tablewatch import aws, wiring
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Finding, Key, Severity, Status
from tablewatch.model.log import UnitId
from tablewatch.model.units import Observation
from tablewatch.store.journal import Journal, slug
from tests.support import NOW

LAKE = UnitId("checks", "lake")


def events(functions):
    return [json.loads(record["body"]) for record in functions.queued()]


def test_each_due_suite_is_its_own_invocation_and_a_slot_runs_once(functions, laptop):
    laptop.write("config/suites/hourly.yml", "{catalog: lake, bronze_tables: [orders], every: 1h}")
    assert [run["unit"] for run in functions.tick(1)] == ["checks/hourly", "checks/lake"]
    functions.notify(functions.queued())
    assert functions.tick(2) == []
    assert [(run["unit"], run["commits"]) for run in functions.tick(16)] == [("checks/lake", 1)]


def test_a_contract_is_started_like_a_suite(functions, laptop):
    rules = "[{metric: rowCount, mustBeGreaterThan: 0}, {type: text}]"
    contract = (
        f"{{kind: DataContract, apiVersion: v3.1.0, schema: [{{name: orders, quality: {rules}}}]}}"
    )
    laptop.write("config/contracts/orders.odcs.yaml", contract)
    runs = {run["unit"]: run["statuses"] for run in functions.tick(1)}
    assert runs["checks/orders"] == {"FAILED": 1, "SKIPPED": 1}


def test_a_repeated_invocation_commits_and_publishes_nothing(functions):
    run = {"unit": "lake", "time": NOW.isoformat()}
    assert functions.checks(**run)["statuses"]["FAILED"] == 1
    assert functions.checks(**run)["commits"] == 0
    assert [event["kind"] for event in events(functions)] == ["failure", "wake"]


def test_a_unit_can_be_run_at_the_present_instant(functions, account):
    before = datetime.now(UTC)
    assert functions.checks(unit="lake")["commits"] == 1
    assert Journal(account.store).head(LAKE).value.time >= before


def test_a_unit_that_is_already_running_is_no_error(functions, account):
    with account.store.lease(slug(LAKE), 60):
        assert functions.checks(unit="lake")["busy"]
    assert account.alarms() == []


def test_a_suite_that_leaves_the_config_is_retired(functions, laptop, account):
    functions.tick()
    functions.notify(functions.queued())
    (laptop.folder / "config/suites/lake.yml").unlink()
    functions.tick(1)
    (event,) = events(functions)
    assert [incident["ending"] for incident in event["incidents"]] == ["removed"]
    functions.tick(2)
    (alarm,) = account.alarms()
    assert "1 suite left the config" in str(alarm)


def test_damaged_state_raises_an_alarm_and_is_repaired_by_the_function(functions, account):
    functions.tick()
    account.store.write_blob(Journal(account.store).head(LAKE).value.entry, b"")
    with pytest.raises(Failure, match="tablewatch repair"):
        functions.checks(unit="lake")
    assert "s3://" in str(account.alarms())
    assert list(functions.checks(repair=True)["repaired"]) == ["checks/lake"]
    assert functions.checks(unit="lake")["commits"] == 1


def test_a_suite_that_came_back_since_the_tick_is_not_retired(functions):
    functions.tick()
    assert functions.checks(unit="lake", retire=True)["commits"] == 0


def test_an_unreadable_suite_raises_one_alarm_and_stops_no_other(functions, laptop, account):
    laptop.write("config/suites/broken.yml", "bronze_tabels: [orders]")
    assert [run["commits"] for run in functions.tick()] == [1]
    functions.tick(1)
    (alarm,) = account.alarms()
    assert "broken.yml:1: unknown key `bronze_tabels`" in alarm


def test_trouble_after_a_commit_is_raised_once_in_each_repeat(functions, account, monkeypatch):
    monkeypatch.setenv("TABLEWATCH_EVENTS_TOPIC", account.topic.arn + "-gone")
    for minute in range(3):
        assert functions.tick(minute)[0]["troubles"]
    (alarm,) = account.alarms()
    assert "publishing: cannot publish to the events topic: NotFound" in alarm
    later = (datetime.now(UTC) + timedelta(hours=4, seconds=1)).timestamp()
    monkeypatch.setattr(type(account.store), "clock", staticmethod(lambda: later))
    functions.tick(3)
    assert len(account.alarms()) == 1
    monkeypatch.setenv("TABLEWATCH_EVENTS_TOPIC", account.topic.arn)
    functions.tick(4)
    assert [event["state_change"] for event in events(functions)] == ["NEW_FAILURE"]


def test_a_run_near_its_time_limit_commits_what_it_has(functions, laptop):
    laptop.sql(
        """CREATE VIEW bronze.endless AS SELECT TIMESTAMP '2026-03-10 11:59:00'
        + to_seconds(hash(range) % 9) AS bronze_processed_timestamp FROM range(1e13::BIGINT)"""
    )
    laptop.sql(";".join(f"CREATE TABLE bronze.a{n} AS FROM bronze.orders" for n in range(80)))
    laptop.write("config/suites/lake.yml", '{catalog: lake, bronze_tables: ["*"]}')
    functions.seconds, started = 8, monotonic()
    (run,) = functions.tick()
    assert monotonic() - started < 60
    assert run["commits"] == 1
    summaries = {i["table"]: i["summary"] for e in events(functions) for i in e["incidents"]}
    assert run["statuses"]["FAILED"] > 0
    assert summaries["bronze.endless"] == "the run reached its time limit first"


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ({"unit": "laek"}, "there is no suite `laek` in dev; did you mean `lake`?"),
        ({"suite": "lake"}, "unknown field `suite`"),
        ({"unit": "lake", "time": "2026-03-10T12:00:00"}, "timezone"),
        ({"unit": "lake", "time": "2999-01-01T00:00:00Z"}, "in the future"),
        ({"ticks": ["2999-01-01T00:00:00Z"]}, "in the future"),
    ],
)
def test_a_bad_event_is_refused_with_its_cause(functions, account, event, cause):
    with pytest.raises(Failure) as refusal:
        functions.checks(**event)
    assert cause in str(refusal.value)
    assert Journal(account.store).heads() == []


def test_a_crash_shows_the_runtime_nothing_of_its_words(functions, monkeypatch):
    def crash(*_):
        raise ValueError("alice@example.com")

    monkeypatch.setattr(wiring, "units", crash)
    with pytest.raises(Failure, match="unexpected ValueError in crash") as raised:
        functions.checks()
    assert "alice" not in str(raised.value)
    assert raised.value.__context__ is None


def test_a_tick_counts_as_a_heartbeat(functions, capsys):
    functions.checks()
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    (metric,) = (line for line in lines if "Ticks" in line)
    (declared,) = metric["_aws"]["CloudWatchMetrics"]
    assert (declared["Namespace"], declared["Dimensions"]) == ("tablewatch", [["service"]])


def test_a_healthy_run_makes_the_same_calls_for_10_tables_as_for_10_000(
    functions, laptop, monkeypatch
):
    calls, call = Counter(), BaseClient._make_api_call

    def counted(client, operation, arguments):
        calls[operation] += 1
        return call(client, operation, arguments)

    def second_run(tables, minutes):
        passes = [
            Finding(
                key=Key(f"bronze.t{n}", "row_count"),
                status=Status.PASSED,
                severity=Severity.CRITICAL,
                summary=f"{n} rows",
            )
            for n in range(tables)
        ]
        monkeypatch.setattr(
            "tablewatch.checks.suites.suite.Suite.observe",
            lambda *_: [Observation(findings=passes)],
        )
        for minute in (minutes, minutes + 15):
            calls.clear()
            run = functions.checks(unit="lake", time=str(NOW + timedelta(minutes=minute)))
        assert run["statuses"] == {"PASSED": tables}
        return dict(calls)

    monkeypatch.setattr(BaseClient, "_make_api_call", counted)
    few, many = second_run(10, 0), second_run(10_000, 30)
    assert few == many
    assert sum(many.values()) <= 24, many
    assert "Publish" not in many
    assert len(aws.client("s3").list_objects_v2(Bucket="blobs", Prefix="results/")["Contents"]) == 4


def test_an_edited_unit_runs_at_the_next_tick_and_then_keeps_to_its_schedule(functions, laptop):
    def commits(*ticks):
        return [sum(run["commits"] for run in functions.tick(minutes)) for minutes in ticks]

    assert commits(0, 1) == [1, 0]
    laptop.write("config/suites/lake.yml", "{catalog: lake, bronze_tables: [orders], team: Sales}")
    assert commits(2, 3, 15) == [1, 0, 1]


def test_a_renamed_unit_runs_at_the_next_tick_and_the_old_name_is_not_retired(
    functions, laptop, account
):
    functions.tick()
    functions.queued()
    (laptop.folder / "config/suites/lake.yml").unlink()
    suite = "{catalog: lake, bronze_tables: [orders], renamed_from: lake}"
    laptop.write("config/suites/sales.yml", suite)
    assert [(run["unit"], run["commits"]) for run in functions.tick(1)] == [("checks/sales", 1)]
    events = [json.loads(record["body"]) for record in functions.queued()]
    assert [(e["unit"], e["state_change"]) for e in events] == [("sales", "STILL_FAILING")]
    assert account.alarms() == []


def test_a_rename_that_was_cut_short_is_finished_though_the_config_no_longer_says_so(
    functions, laptop, account, monkeypatch
):
    functions.tick()
    functions.queued()
    suite = (laptop.folder / "config/suites/lake.yml").rename("config/suites/sales.yml")
    text = suite.read_text()
    suite.write_text(text.replace("}", ", renamed_from: lake}"))
    with monkeypatch.context() as patch:
        patch.delattr("tablewatch.renaming._copy_commit")
        with pytest.raises(Failure):
            functions.tick(1)
    suite.write_text(text)
    assert [run["unit"] for m in (2, 3) for run in functions.tick(m)] == [
        "checks/lake",
        "checks/sales",
    ]
    changes = [json.loads(record["body"]).get("state_change") for record in functions.queued()]
    assert (changes, account.alarms()) == (["STILL_FAILING"], [])
