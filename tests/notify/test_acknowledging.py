import pytest

from tablewatch.model.findings import Severity
from tablewatch.model.log import UnitId
from tablewatch.oncall.acknowledgements import all_acknowledgements, withdraw
from tests.notify.test_slack import by_bot, by_webhook
from tests.notify.world import SUITE, erring, failing, passing
from tests.standins.pagerduty import ROUTING_KEY
from tests.standins.server import HANG_UP, Reply
from tests.standins.slack import shown

DAY = 24 * 60


def holders(world, unit=SUITE):
    held = map(all_acknowledgements(world.store).holding, world.latest(unit).open)
    return [each and each.by for each in held]


def test_it_stops_reminders_until_the_incident_gets_worse(world):
    world.run(failing("a", parts=("x",)))
    world.acknowledge("a")
    world.run(failing("a", parts=("x",)), minutes=3 * DAY)
    assert len(world.take()) == 1
    world.run(failing("a", parts=("x", "y")))
    world.run(failing("a", parts=("x", "y")), minutes=300)
    assert [message.quiet for message in world.take()] == [False, True]


def test_the_rest_of_a_group_still_gets_reminders_on_its_own_schedule(world):
    both = failing("a"), failing("b", severity=Severity.WARNING)
    world.run(*both)
    world.acknowledge("a", reason="reloading")
    world.run(*both, minutes=300)
    assert len(world.take()) == 1
    world.run(*both, minutes=DAY)
    (reminder,) = world.take()
    assert [line.notes for line in reminder.lines] == [("Acknowledged by ana (reloading)",), ()]


def test_a_recovery_is_told_without_repeating_what_is_acknowledged(world):
    world.run(failing("a"), failing("b"))
    world.acknowledge("a", "b")
    world.run(failing("a"), passing("b"))
    assert world.titles()[1:] == ["b recovered"]


def test_the_first_slack_message_shows_who_has_it_and_how_it_ended(world, slack):
    def showing():
        return shown(slack.now_showing(slack.messages[0]))

    by_bot(world, slack)
    world.run(failing("a"))
    original = showing()
    world.acknowledge("a", reason="<!channel> *now*")
    world.deliver(refresh=True)
    assert showing().startswith("\N{EYES} [PROD] row_count: a failing")
    assert "Acknowledged by ana (&lt;!channel&gt; `*now*)`\n" in showing()
    world.run(failing("a"), failing("b"))
    assert "1 of 2 acknowledged by ana" in showing()
    withdraw(world.store, SUITE, world.latest().open)
    world.run(failing("a"), failing("b"))
    assert showing() == original
    world.run(passing("a"), passing("b"))
    assert showing().startswith("\N{WHITE HEAVY CHECK MARK}")
    assert "Recovered at 2026-03-10 13:00 UTC\n• `a` 0 rows" in showing()
    assert (len(slack.messages), len(slack.edits)) == (3, 4)


def test_an_error_that_turns_into_a_failure_is_not_shown_as_recovered(world, slack):
    by_bot(world, slack)
    world.run(erring("a"))
    world.run(failing("a"))
    assert "No longer an error" in shown(slack.now_showing(slack.messages[0]))


def test_an_edit_that_fails_is_retried_and_holds_up_no_alert(world, slack):
    by_bot(world, slack)
    world.run(failing("a"))
    slack.next(None, Reply(429, headers={"Retry-After": "3000"}))
    assert world.run(passing("a"))
    assert world.run(failing("b"), minutes=1) == {}
    assert (len(slack.messages), len(slack.edits), world.behind()) == (3, 1, False)


def test_a_deleted_message_is_no_trouble(world, slack):
    by_bot(world, slack)
    world.run(failing("a"))
    slack.messages.clear()
    world.poll()
    assert (world.run(passing("a")), world.behind()) == ({}, False)


@pytest.mark.parametrize(
    ("mentions", "scopes", "name"),
    [("U1", set(), "ana"), ("U2", {"users:read"}, "Ana B"), ("U2", set(), "Slack user U1")],
)
def test_eyes_acknowledge(world, slack, mentions, scopes, name):
    by_bot(world, slack, more=f"mentions: {{'@ana': {mentions}}}")
    slack.scopes |= scopes
    slack.users["U1"] = "Ana B"
    world.run(failing("a"), failing("b", "unique"))
    slack.react(slack.messages[0], "U1")
    slack.react(slack.messages[1], "U1", "cry")
    world.poll()
    assert holders(world) == [name, None]
    assert f"Acknowledged by {name}" in shown(*slack.edits)


def test_old_eyes_do_not_cover_what_has_got_worse_but_new_ones_do(world, slack):
    by_bot(world, slack)
    world.run(failing("a", parts=("x",)))
    slack.react(slack.messages[0], "U1")
    world.poll()
    world.run(failing("a", parts=("x", "y")))
    world.poll()
    world.poll()
    assert holders(world) == [None]
    world.run(failing("a", parts=("x", "y")), minutes=300)
    slack.react(slack.messages[1], "U1")
    world.poll()
    assert holders(world) == ["Slack user U1"]


def test_eyes_from_before_a_turn_for_the_worse_do_not_cover_it(world, slack):
    by_bot(world, slack)
    world.run(failing("a", parts=("x",)), failing("b"))
    slack.react(slack.messages[0], "U1")
    world.run(failing("a", parts=("x", "y")), failing("b"), failing("c"))
    world.poll()
    assert holders(world) == [None, "Slack user U1", None]


def test_polling_keeps_within_slacks_limit_and_reaches_every_message(world, slack):
    by_bot(world, slack)
    world.run(*(failing("a", f"check-{n}") for n in range(60)))
    slack.react(slack.messages[-1], "U1")
    world.poll()
    world.poll(minutes=0.5)
    assert len(slack.calls("reactions.get")) == 40
    world.poll(minutes=0.5)
    assert holders(world)[-1]


def test_polling_slows_after_an_hour_and_asks_nothing_when_nothing_is_open(world, slack):
    by_bot(world, slack)
    world.run(failing("a"))
    world.poll(minutes=60)
    for _ in range(10):
        world.poll()
    assert len(slack.calls("reactions.get")) == 3
    world.run(passing("a"))
    slack.requests.clear()
    world.secrets.clear()
    world.poll()
    assert slack.requests == []


def test_without_the_scope_it_asks_hourly_and_alerts_go_on(world, slack):
    by_bot(world, slack)
    slack.scopes = {"chat:write"}
    assert "without the reactions:read scope" in world.probe("chat")
    slack.requests.clear()
    world.run(failing("a"))
    slack.react(slack.messages[0], "U1")
    for _ in range(5):
        world.poll()
    assert len(slack.calls("reactions.get")) == 1
    assert world.run(failing("a"), unit=UnitId("checks", "other")) == {}
    slack.scopes.add("reactions:read")
    world.poll(minutes=60)
    assert holders(world)[0]
    assert "scope" not in world.probe("chat")


def test_a_webhook_is_neither_polled_nor_edited(world, slack):
    by_webhook(world, slack, "channel: '#unused'")
    world.run(failing("a"))
    world.acknowledge("a")
    world.poll()
    world.run(passing("a"))
    assert len(slack.requests) == 2


@pytest.fixture
def paged(world, pagerduty):
    world.configure(
        f"destinations: {{pd: {{type: pagerduty, url: '{pagerduty.url}'}}}}", pd=ROUTING_KEY
    )
    world.run(failing("a"), failing("b"))
    return pagerduty


def test_pagerduty_stops_escalating_once_the_whole_alert_is_acknowledged(world, paged):
    world.acknowledge("a")
    world.deliver(refresh=True)
    assert not paged.acknowledged
    world.acknowledge("b")
    world.deliver(refresh=True)
    world.run(failing("a"), failing("b"), minutes=DAY)
    assert [event["event_action"] for event in paged.events] == ["trigger", "acknowledge"]
    assert paged.acknowledged == paged.open.keys()
    world.run(passing("a"), passing("b"))
    assert not paged.open


@pytest.mark.parametrize("reply_is_lost", [False, True])
def test_pagerduty_pages_again_when_it_gets_worse(world, paged, reply_is_lost):
    world.acknowledge("a", "b")
    answer = paged.answer
    if reply_is_lost:
        paged.answer = lambda request: answer(request) and HANG_UP
    world.deliver(refresh=True)
    paged.answer = answer
    world.run(failing("a"), failing("b"), failing("c"))
    assert (paged.pages, len(paged.open), paged.acknowledged) == (2, 1, set())
