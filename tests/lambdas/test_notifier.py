import json

import pytest

from tablewatch import aws
from tablewatch.lambdas import notifier
from tablewatch.model.log import UnitId
from tablewatch.store.journal import Journal, slug
from tests.lambdas.template import resources
from tests.standins.server import Reply
from tests.standins.slack import Slack


@pytest.fixture
def slacks(functions, laptop):
    laptop.write(
        "config/settings.yml",
        """
        connections: {lake: {type: duckdb, path: lake.duckdb}}
        destinations: {first: {type: slack}, second: {type: slack}}
        default: [first, second]
        """,
    )
    with Slack() as first, Slack() as second:
        for name, slack in (("first", first), ("second", second)):
            secrets = aws.client("secretsmanager")
            secrets.create_secret(Name=f"tablewatch/dev/{name}", SecretString=slack.webhook)
        functions.tick()
        yield first, second


@pytest.fixture
def pauses(monkeypatch):
    asked = []

    class Queue:
        def change_message_visibility(self, **call):
            asked.append(call["VisibilityTimeout"])

    monkeypatch.setattr(notifier, "client", lambda service: Queue())
    return asked


def test_with_no_destination_it_prints(functions, capsys):
    functions.tick()
    assert functions.notify(functions.queued()) == []
    assert "bronze.orders" in capsys.readouterr().out


def test_a_destination_that_is_down_is_retried_and_the_other_is_not(functions, slacks, account):
    first, second = slacks
    first.down = Reply(503)
    records = functions.queued()
    assert functions.notify(records) == records
    first.down = None
    assert functions.notify(records) == []
    assert len(first.messages) == len(second.messages) == 1
    assert account.alarms() == []


@pytest.mark.parametrize(
    ("reply", "receives", "pause"),
    [
        (Reply(503), 1, 2),
        (Reply(503), 5, 32),
        (Reply(503), 11, 900),
        (Reply(429, headers={"Retry-After": "120"}), 1, 120),
    ],
)
def test_pauses_double_and_honour_retry_after(functions, slacks, pauses, reply, receives, pause):
    slacks[0].down = reply
    (record,) = functions.queued()
    record["attributes"]["ApproximateReceiveCount"] = str(receives)
    functions.notify([record])
    assert pauses == [pause]


def test_an_hours_outage_raises_an_alarm_that_names_the_destination(
    functions, slacks, pauses, account
):
    slacks[0].down = Reply(503)
    (record,) = functions.queued()
    tries = int(resources()["Queue"]["Properties"]["RedrivePolicy"]["maxReceiveCount"])
    for receives in range(1, tries + 1):
        assert account.alarms() == []
        record["attributes"]["ApproximateReceiveCount"] = str(receives)
        functions.notify([record])
    (alarm,) = account.alarms()
    assert "destination `first` is down" in alarm
    assert round(sum(pauses) / 3600, 1) == 1
    assert "for an hour" in resources()["DeadLettersAlarm"]["Properties"]["AlarmDescription"]


def test_an_outage_does_not_pile_up_wake_ups(functions, slacks):
    slacks[0].down = Reply(503)
    (event,) = functions.queued()
    functions.tick(1)
    (wake,) = functions.queued()
    assert functions.notify([event, wake]) == [event]


def test_a_held_claim_is_never_acknowledged(functions, slacks, account):
    functions.tick(1)
    records = functions.queued()
    with account.store.lease(f"{slug(UnitId('checks', 'lake'))}/first", 60):
        assert functions.notify(records) == records
    assert account.alarms() == []


def test_a_refusal_raises_one_alarm_and_loses_nothing(functions, slacks, account):
    first, second = slacks
    first.down = Reply(404, "channel_is_archived")
    for minute in (1, 2, 3):
        assert functions.notify(functions.queued()) == []
        functions.tick(minute)
    (alarm,) = account.alarms()
    assert "destination `first` refuses messages" in alarm
    assert "channel_is_archived" in alarm
    assert "hook-secret" not in alarm
    first.down = None
    functions.notify(functions.queued())
    assert len(first.messages) == len(second.messages) == 1
    assert functions.tick(4) == []


def test_a_message_that_is_no_event_fails_alone(functions, slacks):
    (event,) = functions.queued()
    strays = [
        event | {"messageId": body, "body": body} for body in ("hello", json.dumps({"unit": 1}))
    ]
    assert functions.notify([*strays, event]) == strays
    assert len(slacks[0].messages) == 1


@pytest.mark.parametrize("deleted", [False, True])
def test_a_damaged_entry_raises_an_alarm_that_says_so(functions, slacks, account, deleted):
    blob = Journal(account.store).head(UnitId("checks", "lake")).value.entry
    account.store.delete_blobs([blob]) if deleted else account.store.write_blob(blob, b"")
    functions.notify(functions.queued())
    (alarm,) = account.alarms()
    assert "the stored state is damaged" in alarm
    assert blob in alarm
