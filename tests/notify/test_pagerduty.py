import random

import pytest

from tablewatch.model.errors import Unauthorized
from tablewatch.model.findings import Severity
from tests.notify.world import World, change, erring, failing, passing, skipped
from tests.standins.pagerduty import ROUTING_KEY, PagerDuty
from tests.standins.server import HANG_UP, Reply


def configure(world, pagerduty):
    settings = f"destinations: {{pager: {{type: pagerduty, url: '{pagerduty.url}'}}}}"
    world.configure(settings, pager=ROUTING_KEY)


@pytest.fixture(autouse=True)
def _configured(world, pagerduty):
    configure(world, pagerduty)


def actions(pagerduty):
    return [event["event_action"] for event in pagerduty.events]


def test_ten_thousand_failures_are_one_alert_until_the_last_recovers(world, pagerduty):
    tables = [f"t{n}" for n in range(10_000)]
    world.run(*map(failing, tables))
    world.run(*map(passing, tables[1:]))
    assert len(pagerduty.open) == 1
    world.run(passing("t0"))
    assert (actions(pagerduty), pagerduty.open) == (["trigger", "trigger", "resolve"], {})


def test_an_error_does_not_resolve_the_failure_beneath_it(world, pagerduty):
    world.run(failing("a", severity=Severity.WARNING))
    world.run(erring("a"))
    assert [alert["severity"] for alert in pagerduty.open.values()] == ["warning", "critical"]
    world.run(skipped("a"))
    assert [alert["severity"] for alert in pagerduty.open.values()] == ["warning"]
    world.run(passing("a"))
    assert pagerduty.open == {}


def test_a_trigger_whose_answer_was_lost_is_still_resolved(world, pagerduty):
    answer = pagerduty.answer
    pagerduty.answer = lambda request: answer(request) and HANG_UP
    assert world.run(failing("a"))
    pagerduty.answer = answer
    world.silence(60)
    world.run(passing("a"))
    assert actions(pagerduty) == ["trigger", "resolve"]


def test_a_resolve_that_fails_is_tried_again(world, pagerduty):
    world.run(failing("a"))
    pagerduty.next(Reply(429))
    assert world.run(passing("a"))
    assert world.deliver() == {}
    assert (actions(pagerduty), world.behind()) == (["trigger", "resolve"], False)


def test_a_destination_that_is_no_longer_routed_to_still_has_its_alerts_resolved(world, pagerduty):
    world.run(failing("a"))
    pager = f"pager: {{type: pagerduty, url: '{pagerduty.url}'}}"
    settings = f"{{destinations: {{{pager}, out: {{type: console}}}}, default: out}}"
    world.configure(settings, pager=ROUTING_KEY)
    world.run(failing("a"), failing("b", "nulls"))
    world.run(passing("a"), failing("b", "nulls"))
    assert (actions(pagerduty), pagerduty.open) == (["trigger", "resolve"], {})


def test_what_has_no_end_pages_nobody(world, pagerduty):
    world.watch([change("ann", {"role": "a"}, None)])
    for _ in range(6):
        world.commit(failing("a"))
        world.commit(passing("a"))
    world.deliver()
    assert (len(pagerduty.changes), pagerduty.events) == (2, [])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_whatever_happens_trouble_has_an_alert_and_health_has_none(tmp_path, seed):
    chance, world = random.Random(seed), World(tmp_path)
    keys = [(table, check) for table in "ab" for check in ("rows", "nulls")]
    with PagerDuty(calls_a_minute=10_000) as pagerduty:
        configure(world, pagerduty)
        for _ in range(25):
            verdicts = [failing, passing, passing, erring, skipped]
            world.commit(*(chance.choice(verdicts)(*key) for key in keys))
            pagerduty.next(chance.choice([None, Reply(500)]))
            if chance.random() < 0.1:
                world.silence(40, table="a")
            if chance.random() < (0.1 if seed % 2 else 0.8):
                world.deliver()
        while world.deliver(minutes=60):
            pass
        assert bool(pagerduty.open) == bool(world.journal.latest(world.journal.heads()[0]).open)
        world.commit(*(passing(*key) for key in keys))
        while world.deliver():
            pass
        assert (pagerduty.open, world.behind()) == ({}, False)


def test_a_probe_pages_nobody_and_finds_a_bad_key(world, pagerduty):
    world.probe("pager")
    assert actions(pagerduty) == ["resolve"]
    world.secrets["pager"] = "wrong"
    with pytest.raises(Unauthorized, match="routing key"):
        world.probe("pager")


def test_one_cause_pages_once_even_while_an_older_alert_of_its_kind_is_open(world, pagerduty):
    mild = {"severity": Severity.WARNING}
    world.run(failing("a", "schema", **mild))
    world.run(failing("b", "schema", **mild), erring("b"))
    assert [alert["severity"] for alert in pagerduty.open.values()] == ["warning", "critical"]
    world.run(passing("b", "schema"), failing("b"))
    world.run(passing("a", "schema"), passing("b"))
    assert pagerduty.open == {}


MILD, LINGERING = {"severity": Severity.WARNING}, {"lingering": True}


@pytest.mark.parametrize(
    ("runs", "pages"),
    [
        ([[failing("a")], [failing("a"), failing("b")]], 1),
        ([[failing("a", parts=("x",))], [failing("a", parts=("x", "y"))]], 1),
        ([[failing("a")], [failing("a", **LINGERING)], [failing("b", **LINGERING)]], 1),
        ([[failing("a"), failing("b", **MILD)], [failing("b")]], 1),
        ([[failing("a", **MILD)], [failing("a")]], 2),
        ([[failing("a", **MILD)], [failing("b")]], 2),
        ([[failing("a")], [failing("a", **LINGERING)], [failing("b")]], 2),
        ([[failing("a")], [failing("a", **LINGERING)], [failing("a")]], 2),
        ([[failing("a")], [passing("a"), failing("b")]], 2),
    ],
)
def test_news_pages_unless_something_as_severe_has_and_is_going_on(world, pagerduty, runs, pages):
    for findings in runs:
        world.run(*findings)
    assert (pagerduty.pages, len(pagerduty.open)) == (pages, 1)


def only_if_critical(world, pagerduty):
    settings = f"""
        destinations:
          pager: {{type: pagerduty, url: '{pagerduty.url}'}}
          team: {{type: console}}
        routes: [{{match: {{severity: CRITICAL}}, to: pager}}]
        default: team
    """
    world.configure(settings)


def test_an_error_is_resolved_when_it_gives_way_to_a_failure_for_others(world, pagerduty):
    only_if_critical(world, pagerduty)
    for finding in [erring("a"), failing("a", **MILD)] * 2:
        world.run(finding)
    assert (pagerduty.pages, pagerduty.open) == (2, {})
    world.run(failing("a"))
    assert pagerduty.pages == 3


def test_what_turns_critical_again_pages_again(world, pagerduty):
    only_if_critical(world, pagerduty)
    for finding in (failing("a"), failing("a", **MILD), failing("a"), failing("a")):
        world.run(finding)
    assert pagerduty.pages == 2
