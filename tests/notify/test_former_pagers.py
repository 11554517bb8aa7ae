"""Alerts at a pager that is removed, renamed, moved or given another key."""

import pytest

from tablewatch.aws import AwsFailure
from tablewatch.model.errors import TransientError
from tablewatch.notify.channel import alert_key
from tablewatch.notify.delivering.state import DeliveryState, delivery_states
from tablewatch.store.journal import slug
from tests.notify.world import SUITE, failing, passing
from tests.standins.pagerduty import ROUTING_KEY, PagerDuty
from tests.standins.server import Reply

NO_PAGER = "destinations: {out: {type: console}}"


def configure(world, pagerduty, name="pager", secret=None):
    options = f"type: pagerduty, url: '{pagerduty.url}', secret: {secret or name}"
    world.configure(f"destinations: {{{name}: {{{options}}}}}", **{secret or name: ROUTING_KEY})


@pytest.fixture(autouse=True)
def _paged(world, pagerduty):
    configure(world, pagerduty)
    world.run(failing("a"))


@pytest.fixture
def successor():
    with PagerDuty() as successor:
        yield successor


def test_removing_the_destination_resolves_its_alerts(world, pagerduty):
    world.configure(NO_PAGER)
    pagerduty.next(Reply(503))
    assert world.run(failing("a"))
    assert (world.deliver(), pagerduty.open, world.behind()) == ({}, {}, False)
    configure(world, pagerduty)
    world.run(failing("a"))
    assert (len(pagerduty.open), world.alarms) == (1, [])


def test_alerts_that_no_key_can_resolve_any_more_are_listed_once(world, pagerduty):
    (key,) = pagerduty.open
    world.configure(NO_PAGER, pager="another key")
    assert (world.run(failing("a")), world.run(failing("a")), world.behind()) == ({}, {}, False)
    (alarm,) = world.alarms
    assert key in alarm


def test_they_are_remembered_until_the_alarm_has_gone_out(world, monkeypatch):
    def unheard(*_):
        raise TransientError("the topic is down")

    world.configure(NO_PAGER, pager="another key")
    with monkeypatch.context() as patch:
        patch.setattr(world, "alarm", unheard)
        assert world.run(passing("a"))
    assert (world.deliver(), len(world.alarms), world.behind()) == ({}, 1, False)


def test_an_outage_of_the_secrets_is_waited_out(world, pagerduty, monkeypatch):
    def throttled(name, fresh):
        raise AwsFailure("read a secret", "ThrottlingException", "")

    world.configure(NO_PAGER)
    with monkeypatch.context() as patch:
        patch.setattr(world, "fetch", throttled)
        assert world.run(failing("a"))
    assert (world.deliver(), pagerduty.open, world.alarms) == ({}, {}, [])


def test_a_pager_that_is_moved_hands_its_alerts_over(world, pagerduty, successor):
    configure(world, successor)
    assert world.run(failing("a")) == {}
    assert (len(pagerduty.open), len(successor.open)) == (0, 1)


def test_a_former_pager_that_is_gone_holds_up_no_page(world, pagerduty, successor):
    (key,) = pagerduty.open
    pagerduty.down = Reply(503)
    configure(world, successor)
    world.run(failing("a"), failing("b", "nulls"))
    assert (len(successor.open), world.alarms) == (2, [])
    assert (world.deliver(minutes=180), world.behind()) == ({}, False)
    assert key in world.alarms[0]


def test_going_back_to_a_former_pager_keeps_its_alert_open(world, pagerduty, successor):
    pagerduty.down = Reply(503)
    configure(world, successor)
    world.run(failing("a"))
    pagerduty.down = None
    configure(world, pagerduty)
    assert world.run(failing("a")) == {}
    assert (len(pagerduty.open), len(successor.open)) == (1, 0)


def test_renaming_the_destination_leaves_one_alert_open(world, pagerduty):
    """Even where the old name's resolution arrives after the new name's page."""
    configure(world, pagerduty, "on-call")
    answer = pagerduty.answer
    pagerduty.answer = lambda r: Reply(503) if "payload" not in r.json else answer(r)
    world.run(failing("a"))
    pagerduty.answer = answer
    assert (world.deliver(), len(pagerduty.open)) == ({}, 1)
    world.run(passing("a"))
    assert pagerduty.open == {}


def test_moving_the_key_to_another_secret_pages_nobody(world, pagerduty):
    configure(world, pagerduty, secret="moved")
    del world.secrets["pager"]
    assert (world.run(failing("a")), len(pagerduty.events), world.alarms) == ({}, 1, [])


def test_a_key_that_is_only_cached_is_not_taken_for_a_new_one(world, pagerduty):
    world.fetch = lambda name, fresh: ROUTING_KEY if fresh else "the key before"
    assert (world.run(passing("a")), pagerduty.open, world.alarms) == ({}, {}, [])


def test_a_destination_that_becomes_a_pager_starts_from_the_open_incidents(world, successor):
    world.configure(NO_PAGER)
    world.run(failing("a"))
    configure(world, successor, "out")
    world.run(failing("a"))
    assert len(successor.open) == 1


def test_an_alert_that_the_first_version_opened_is_resolved_by_its_key(world, pagerduty):
    def as_first_stored(state):
        fields = ("through", "told", "groups", "alerts")
        return DeliveryState(**{name: getattr(state, name) for name in fields})

    delivery_states(world.store).update(f"{slug(SUITE)}/pager", as_first_stored)
    first_key = "tablewatch-4367b21d27b34e1fcc159b5e05876c69fa253a63"
    assert alert_key("prod", SUITE, "row_count", "") == first_key
    pagerduty.open = {first_key: {}}
    world.run(failing("a"), failing("b"))
    assert list(pagerduty.open) == [first_key]
    world.run(passing("a"), passing("b"))
    assert pagerduty.open == {}


def test_alerts_are_resolved_though_the_record_of_them_was_deleted(world, pagerduty):
    delivery_states(world.store).delete(f"{slug(SUITE)}/pager")
    assert (world.run(passing("a")), pagerduty.open) == ({}, {})
