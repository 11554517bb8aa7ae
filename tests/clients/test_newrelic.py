import json
import time
from decimal import Decimal

import pytest

from tablewatch.clients.newrelic import Account, as_json, batches, flat
from tablewatch.credentials import Secret
from tablewatch.model.errors import Failure
from tests.standins.newrelic import ACCOUNT, LICENSE_KEY, QUERY_KEY, NewRelic

BOTH_KEYS = json.dumps({"license_key": LICENSE_KEY, "query_key": QUERY_KEY})


@pytest.fixture
def newrelic():
    with NewRelic() as newrelic:
        yield newrelic


def send(newrelic, events, secret=LICENSE_KEY):
    account = Account(ACCOUNT, "us", newrelic.url, Secret("nr", lambda *_: secret))
    for batch in batches(as_json(flat(event)) for event in events):
        account.post(batch)
    assert newrelic.dropped == []
    return account


def test_awkward_values_are_stored(newrelic):
    given = {"long": "€" * 2000, "a b": True, "inf": float("inf"), "list": [Decimal(1)], "no": None}
    send(newrelic, [{"eventType": "t", "timestamp": 1_600_000_000} | given])
    assert newrelic.events == [
        {"eventType": "t", "long": "€" * 1365, "a_b": "true", "inf": "inf", "list": '["1"]'}
    ]


def test_a_recent_timestamp_is_kept_and_surplus_attributes_are_not(newrelic):
    stamp = int(time.time() * 1000)
    send(newrelic, [{"timestamp": stamp} | {f"a{n}": n for n in range(300)} | {"eventType": "t"}])
    assert newrelic.events[0]["timestamp"] == stamp


def test_events_are_batched_by_bytes_in_order(newrelic):
    send(newrelic, [{"eventType": "t", "n": n, "text": "x" * 4000} for n in range(600)])
    assert [event["n"] for event in newrelic.events] == list(range(600))
    assert len(newrelic.requests) == 3


def test_a_query_takes_a_query_key(newrelic):
    nrql = "SELECT uniques(id) FROM t"
    assert send(newrelic, [{"eventType": "t", "id": "7"}]).query(nrql) is None
    assert send(newrelic, [], BOTH_KEYS).query(nrql) == [{"uniques.id": ["7"]}]
    with pytest.raises(Failure, match="refused the query"):
        send(newrelic, [], BOTH_KEYS).query("SELEKT")
