import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise
from pathlib import Path
from time import monotonic

import msgspec
import pytest

from tablewatch import aws
from tablewatch.lambdas.alarms import Alarms
from tablewatch.model.changes import ChangeSet
from tablewatch.model.errors import TransientError
from tablewatch.model.events import Event, EventChanges, EventIncident, events_of
from tablewatch.model.findings import Ending, Finding, Key, Owner, Severity, Status
from tablewatch.model.incidents import Closure, Incident
from tablewatch.model.log import Entry, UnitId
from tablewatch.pipeline.sns import readable, subject, title
from tablewatch.store.local import LocalStore
from tests.lambdas.account import drain, subscribed_queue
from tests.support import NOW


def incident(table, *, opened_in=2, team="Platform", severity=Severity.CRITICAL, **finding):
    finding = {"key": Key(table, "row_count"), "summary": "no rows"} | finding
    failing = Finding(status=Status.FAILED, severity=severity, owner=Owner(team), **finding)
    return Incident(id=table[:16], opened_at=NOW, opened_in=opened_in, seen_in=2, finding=failing)


def closure(ended):
    return Closure(
        incident=ended, ending=Ending.RECOVERED, closed_at=NOW, closed_in=2, summary="9 rows"
    )


def entry(name="lake", **news):
    unit = UnitId("checks", name)
    return Entry(unit=unit, number=2, time=NOW, run_id="run", environment="prod", **news)


MIXED = entry(
    open=[
        incident("a"),
        incident("b"),
        incident("old", opened_in=1),
        incident("minor", severity=Severity.WARNING),
        incident("theirs", team="Payments"),
        incident("nobodys", team=None),
    ],
    closed=[closure(incident("fixed", opened_in=1))],
)


def tables(url):
    return [[i["table"] for i in json.loads(m["Body"])["incidents"]] for m in drain(url)]


def test_a_filter_gets_exactly_its_incidents(account):
    wanted = {"team": ["Platform"], "severity": ["CRITICAL"], "environment": ["prod"]}
    wanted |= {"monitor": ["checks"], "state_change": ["NEW_FAILURE", "RESOLVED"]}
    url = subscribed_queue(account.topic.arn, "ours", RawMessageDelivery=True, FilterPolicy=wanted)
    account.topic.publish(MIXED)
    assert sorted(tables(url)) == [["a", "b"], ["fixed"]]
    assert len(tables(account.topic.queue_url)) == 6


@pytest.fixture
def published(account):
    """Each call to SNS's Publish, with when it was made."""
    calls = []
    aws.client("sns").meta.events.register(
        "provide-client-params.sns.Publish",
        lambda params, **_: calls.append(params | {"at": monotonic()}),
    )
    return calls


def test_mail_is_text_and_both_topics_get_plain_messages_with_attributes(account, published):
    wanted = {"team": ["Payments"]}
    url = subscribed_queue(
        account.topic.mail_arn, "mail", RawMessageDelivery=True, FilterPolicy=wanted
    )
    account.topic.publish(entry(open=[incident("a"), incident("theirs", team="Payments")]))
    (mail,) = drain(url)
    assert mail["Body"].startswith("[prod] 1 new failure (CRITICAL) in checks/lake\n\n- theirs, ")
    # SNS sends attributes only with a message that has no structure. moto sends them regardless.
    assert [("MessageStructure" in c, "MessageAttributes" in c) for c in published] == [
        (False, True)
    ] * 4


def test_nothing_goes_to_a_mail_topic_without_subscribers(account, published):
    account.topic.publish(MIXED)
    assert {call["TopicArn"] for call in published} == {account.topic.arn}


def test_functions_together_mail_fewer_than_ten_messages_a_second(account, published, tmp_path):
    store = LocalStore(tmp_path)  # moto's table loses concurrent updates
    topic, alarms = replace(account.topic, store=store), account.alarms_arn
    subscribed_queue(topic.mail_arn, "mail")
    sound = Alarms(store, alarms, "prod", timedelta(hours=4)).sound
    with ThreadPoolExecutor(12) as pool:
        calls = [pool.submit(topic.publish, entry(open=[incident("a")])) for _ in range(6)]
        calls += [pool.submit(sound, "trouble", cause) for cause in "uvwxyz"]
    assert [call.exception() for call in calls] == [None] * 12
    times = sorted(call["at"] for call in published if call["TopicArn"] != topic.arn)
    assert len(times) == 12
    assert min(later - earlier for earlier, later in pairwise(times)) > 0.1


def test_an_alarm_that_gets_no_turn_is_not_taken_for_sent(account, monkeypatch):
    monkeypatch.setattr("tablewatch.pipeline.sns._SECONDS_TO_WAIT_FOR_A_TURN", 0.1)
    alarms = Alarms(account.store, account.alarms_arn, "prod", timedelta(hours=4))
    with account.store.lease("sns-mail", 60), pytest.raises(TransientError):
        alarms.sound("trouble", "cause")
    alarms.sound("trouble", "cause")
    assert len(account.alarms()) == 1


def test_ids_tell_a_repeat_from_another_event():
    ids = [event.id for event in events_of(MIXED)]
    assert len(set(ids)) == 6
    assert ids == [event.id for event in events_of(MIXED)]


def test_a_wake_up_reaches_only_the_notifier(account):
    url = subscribed_queue(account.topic.arn, "ours")
    account.topic.wake(UnitId("checks", "lake"))
    assert (len(drain(account.topic.queue_url)), drain(url)) == (1, [])


def test_values_stay_out_of_events():
    key = Key("orders", "row_count", "", "secret segment")
    telling = incident("orders", key=key, notes=("secret note",), private=("secret row",))
    telling.finding.details = {"sample": "secret sample"}
    (event,) = events_of(entry(open=[telling]))
    assert "secret" not in msgspec.json.encode(event).decode() + readable(event)


def test_a_long_list_is_cut_with_its_count():
    (event,) = events_of(entry(open=[incident(f"t{n}") for n in range(10_000)]))
    assert (event.count, len(event.incidents), event.left_out) == (10_000, 100, 9_900)
    assert "- and 9,900 more" in readable(event)
    assert title(event) == "[prod] 10,000 new failures (CRITICAL) in checks/lake"


def test_the_worst_text_still_fits_sns(account):
    text = '"\\\n😀' * 1000
    worst = [incident(f"{n}{text}", team=text, summary=text) for n in range(200)]
    account.topic.publish(entry("Größe\r\n😀" * 25, open=worst))
    (message,) = drain(account.topic.queue_url)
    assert len(json.dumps(message).encode()) < 256 * 1024
    event = msgspec.json.decode(message["Body"], type=Event)
    assert len(event.incidents) + event.left_out == 200
    line = subject(title(event))
    assert line.isprintable()
    assert len(line.encode()) < 100


def test_a_change_is_counted_and_readable():
    counts = {"modified_keys": 2, "new_keys": 1}
    changes = ChangeSet(
        title="Moves", table="gold.people", key_columns=[], columns=[], counts=counts, blob="b"
    )
    (event,) = events_of(entry(changes=changes))
    assert (event.kind, event.state_change, event.count) == ("change", "CHANGED", 3)
    assert "Moves (gold.people)\n- modified keys: 2\n- new keys: 1" in readable(event)


def test_the_docs_give_every_field_and_a_valid_example():
    page = (Path(__file__).parents[2] / "docs/events.md").read_text()
    example = re.search(r"```json\n(.*?)```", page, re.DOTALL)[1]
    assert msgspec.to_builtins(msgspec.json.decode(example, type=Event)) == json.loads(example)
    for shape in (Event, EventIncident, EventChanges):
        assert [name for name in shape.__struct_fields__ if f"`{name}`" not in page] == []
