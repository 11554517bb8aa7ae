"""A connection that is down is one incident, and one message for each destination."""

from datetime import timedelta

import pytest

from tablewatch.model.errors import Failure, TransientError
from tablewatch.model.events import events_of
from tablewatch.model.findings import Key, Owner, Severity, Status, unknown
from tablewatch.model.log import UnitId, Usage
from tablewatch.model.schedule import Schedule
from tablewatch.model.units import Listing, Observation, Unit
from tablewatch.pipeline.dispatch import agenda
from tablewatch.pipeline.running import Pipeline
from tests.notify.test_slack import by_bot
from tests.notify.world import NoTopic, failing, passing, raising
from tests.standins.pagerduty import ROUTING_KEY
from tests.standins.slack import pinged, shown

DOWN, BACK = "connection db is down", "connection db is back"
TWO = """
    destinations: {team: {type: console}, other: {type: console}}
    routes: [{match: {unit: s3}, to: other}]
    default: team
"""


def unavailable(connection="db"):
    failure = TransientError(f"connection `{connection}` is unavailable", "host ... refused")
    failure.connection = connection
    return failure


class Suite(Unit):
    schedule = Schedule(timedelta(days=1))

    def __init__(self, name, outcome=(), uses="db", usage=None):
        self.id, self.uses, self._outcome = UnitId("checks", name), uses, outcome
        self._usage = usage
        self.owner = Owner(f"Team {name}", mentions=(f"@{name}",))

    def observe(self, run):
        if isinstance(self._outcome, Failure):
            raise self._outcome
        yield Observation(list(self._outcome), usage=self._usage)


def tick(world, names, outcome=(), minutes=15, delivers=True, **how):
    world.now += timedelta(minutes=minutes)
    troubles = {}
    for suite in (Suite(name, outcome, **how) for name in names.split()):
        assert Pipeline(world.journal, NoTopic(), "prod").run(suite, world.now).commits == 1
        troubles |= world.deliver(suite.id) if delivers else {}
    return troubles


def deliver(world, names, **how):
    for name in names.split():
        assert world.deliver(UnitId("checks", name), **how) == {}


def test_it_is_one_message_at_once_and_one_for_its_return(world):
    tick(world, "s1 s2 s3")
    tick(world, "s1", unavailable())
    (message,) = world.inbox["team"]
    assert (message.kind, message.severity) == ("error", Severity.CRITICAL)
    assert message.lines == [
        ("db", "connection `db` is unavailable", ("Used by 3 suites: s1, s2, s3",))
    ]
    tick(world, "s2 s3", unavailable(), minutes=0)
    tick(world, "s3 s2 s1", unavailable())
    tick(world, "s2 s1 s3")
    assert world.titles() == [DOWN, BACK]
    assert not any(world.behind(UnitId("checks", name)) for name in ("s1", "s2", "s3"))


def test_each_connection_has_its_own(world):
    tick(world, "s1 s2", unavailable())
    tick(world, "s3", unavailable("lake"), uses="lake")
    tick(world, "s3", uses="lake")
    messages = world.take()
    assert [m.title[7:] for m in messages] == [
        DOWN,
        "connection lake is down",
        "connection lake is back",
    ]
    assert len({message.id for message in messages}) == 3


def test_a_destination_that_only_a_later_unit_routes_to_hears_of_both(world):
    world.configure(TWO)
    tick(world, "s1 s2", unavailable())
    assert not world.inbox["other"]
    tick(world, "s3", unavailable())
    tick(world, "s1")
    assert world.titles("other") == world.titles() == [DOWN, BACK]


def test_the_one_message_mentions_everyone_who_is_routed_there(world, slack):
    by_bot(world, slack, more="mentions: {s1: U1, s2: U2, s3: U3, s4: U4}")
    tick(world, "s1 s2 s3")
    tick(world, "s4", uses="lake")
    world.silence(600, unit="s3")
    tick(world, "s1 s2 s3 ", unavailable())
    assert pinged(*slack.messages) == {"@U1", "@U2"}


def test_a_daily_unit_neither_holds_it_open_nor_repeats_it(world):
    tick(world, "daily", unavailable())
    tick(world, "frequent", minutes=0.5)
    assert world.titles() == [DOWN, BACK]
    now = world.now + timedelta(seconds=10)  # before its own retry is due
    assert [*agenda(world.journal, "checks", Listing([Suite("daily")]), now).start] == [
        Suite("daily").id
    ]
    deliver(world, "daily", minutes=600, refresh=True)
    tick(world, "daily")
    assert world.titles() == []


def test_a_retry_is_not_put_off_by_an_outage_that_has_only_just_ended(world):
    tick(world, "daily", unavailable())
    tick(world, "frequent", minutes=10)
    for later in (0, 0.5, 1, 30):
        now = world.now + timedelta(seconds=later)
        assert agenda(world.journal, "checks", Listing([Suite("daily")]), now).start


def test_reminders_are_one_for_all_units(world):
    world.configure(TWO)
    for _ in range(14):
        tick(world, "s1 s2 s3", unavailable(), minutes=60)
    reminder = "connection db is still down, a reminder"
    assert world.titles() == world.titles("other") == [DOWN, reminder, reminder]


def test_a_unit_that_then_fails_for_its_own_reason_is_reported(world):
    tick(world, "s1 s2 s3", unavailable())
    tick(world, "s1")
    tick(world, "s2", Failure("table `x` does not exist"))
    tick(world, "s3", [failing("a")])
    tick(world, "s2")
    assert world.titles() == [
        DOWN,
        BACK,
        "1 suite could not be checked (s2)",
        "row_count: a failing (s3)",
        "1 suite recovered (s2)",
    ]


def test_a_unit_that_alone_loses_the_connection_does_not_flap_it(world):
    for _ in range(4):
        tick(world, "heavy", unavailable(), minutes=1)
        tick(world, "light", minutes=1)
    assert world.titles() == [DOWN, BACK, "1 suite could not be checked (heavy)"]


def test_several_such_units_flap_it_only_twice(world):
    for order in ("h1 h2 h3", "h2 h3 h1", "h3 h1 h2", "h1 h2 h3"):
        tick(world, order, unavailable(), minutes=1)
        tick(world, "light", minutes=1)
    titles = world.titles()
    assert titles[:4] == [DOWN, BACK] * 2
    assert sorted(titles[4:]) == [f"1 suite could not be checked (h{n})" for n in (1, 2, 3)]


def test_another_units_run_that_read_nothing_does_not_end_it(world):
    tick(world, "s1", unavailable())
    tick(world, "unchanged", usage=Usage(tables_skipped=3))
    assert world.titles() == [DOWN]
    tick(world, "s1", usage=Usage(tables_skipped=3))
    assert world.titles() == [BACK]


def test_a_run_that_did_not_try_the_stopped_checks_does_not_end_it(world):
    tick(world, "s1", [unknown(Key("a", "row_count"), unavailable(), Severity.CRITICAL, Owner())])
    tick(world, "s1", [failing("a", status=Status.SKIPPED, waiting=True)], usage=Usage())
    assert world.titles() == [DOWN]
    tick(world, "s1", [passing("a")])
    assert world.titles() == [BACK]


def test_a_run_that_began_earlier_neither_ends_it_nor_starts_another(world):
    tick(world, "s1", unavailable())
    tick(world, "slow", minutes=-1)
    assert world.titles() == [DOWN]
    tick(world, "s1", minutes=3)
    tick(world, "late", unavailable(), minutes=-1)
    assert world.titles() == [BACK]


def test_an_error_that_was_reported_as_the_units_own_stays_so(world):
    """As is one that an earlier version reported, if the upgrade comes during an outage."""
    tick(world, "s1", Failure("connection `db` is unavailable"))
    tick(world, "s1", unavailable())
    tick(world, "s1")
    assert world.titles() == ["1 suite could not be checked (s1)", "1 suite recovered (s1)"]


def test_a_second_connection_of_some_checks_is_grouped_too(world):
    tick(world, "s1", [failing("a")])
    for name in ("s1", "s2"):
        error = unknown(Key("a", "row_count"), unavailable("far"), Severity.WARNING, Owner())
        tick(world, name, [error])
    tick(world, "s2", [passing("a")])
    tick(world, "s1", [failing("a")])
    tick(world, "s1", [passing("a")])
    assert world.titles()[1:] == [
        "connection far is down",
        "connection far is back",
        "a recovered (s1)",
    ]


def test_a_silence_covers_only_its_units_and_loses_nothing(world):
    world.configure(TWO)
    world.silence(60, unit="s3")
    tick(world, "s1 s3", unavailable())
    assert (world.titles(), world.titles("other")) == ([DOWN], [])
    deliver(world, "s3", minutes=60)
    assert world.titles("other") == [DOWN]


def test_what_ends_within_a_silence_is_never_told(world):
    world.silence(20, unit="*")
    tick(world, "s1 s2", unavailable())
    tick(world, "s1 s2")
    assert world.titles() == []


@pytest.mark.parametrize("runs", [1, 6], ids=["short", "summarized"])
def test_a_destination_that_was_out_of_reach_hears_once_of_each(world, runs):
    tick(world, "s1 s2")
    world.down["team"] = raising(TransientError("down"))
    for outcome in (unavailable(), (), unavailable()):
        for _ in range(runs):
            tick(world, "s1 s2", outcome)
    world.down.clear()
    deliver(world, "s2 s1")
    assert world.titles() == ["connection db was down while alerts were held up", DOWN]


def test_it_ends_when_its_last_unit_leaves_the_config(world):
    tick(world, "s1 s2", unavailable())
    for name, titles in (
        ("s1", [DOWN]),
        ("s2", ["connection db no longer stops any suite or watch"]),
    ):
        Pipeline(world.journal, NoTopic(), "prod").retire(UnitId("checks", name), world.now)
        deliver(world, name)
        assert world.titles() == titles


def test_without_its_record_nothing_stays_open_or_goes_unreported(world):
    tick(world, "s1 s2", unavailable())
    ((name, record),) = world.store.scan("outage").items()
    world.store.delete("outage", name, record.version)
    tick(world, "s1 s2", unavailable())
    tick(world, "s1 s2")
    kinds = [message.kind for message in world.take()]
    assert kinds == ["error", "resolved", "error", "resolved"]


def test_it_is_one_alert_at_a_pager_which_is_resolved_even_if_the_pager_is_removed(
    world, pagerduty
):
    pager = f"destinations: {{pd: {{type: pagerduty, url: '{pagerduty.url}'}}}}"
    world.configure(pager, pd=ROUTING_KEY)
    tick(world, "s1 s2", unavailable())
    tick(world, "s1 s2")
    assert [event["event_action"] for event in pagerduty.events] == ["trigger", "resolve"]
    tick(world, "s1 s2", unavailable())
    world.configure("destinations: {team: {type: console}}")
    tick(world, "s1 s2", unavailable())
    assert (pagerduty.open, world.titles()) == ({}, [DOWN])


def test_eyes_acknowledge_it_for_all_its_units(world, slack):
    by_bot(world, slack)
    tick(world, "s1", unavailable())
    slack.react(slack.messages[0], "U1")
    world.poll()
    assert "Acknowledged by" in shown(*slack.edits)
    tick(world, "s1 s2", unavailable(), minutes=600)
    assert len(slack.messages) == 1
    tick(world, "s1")
    assert "Recovered at" in shown(slack.edits[-1])
    tick(world, "s2", Failure("table `x` does not exist"))
    tick(world, "s2", Failure("table `x` does not exist"), minutes=600)
    assert "a reminder" in slack.titles[-1]


def test_subscribers_get_each_units_event_with_the_outages_id(world):
    tick(world, "s1 s2", unavailable())
    events = [e for name in ("s1", "s2") for e in events_of(world.latest(UnitId("checks", name)))]
    assert [(event.unit, event.team) for event in events] == [("s1", "Team s1"), ("s2", "Team s2")]
    (opened,) = world.take()[0].transitions()
    shared = {(i.connection, i.outage) for event in events for i in event.incidents}
    assert shared == {("db", opened["incident_id"])}
