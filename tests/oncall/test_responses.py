from datetime import timedelta

import pytest

from tablewatch.model.findings import Severity
from tablewatch.oncall.acknowledgements import withdraw
from tablewatch.oncall.responses import read_responses
from tests.notify.world import SUITE, World, erring, failing, passing

MILD = {"severity": Severity.WARNING, "parts": ("x", "y"), "team": "Sales"}


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


def response(world, table="a"):
    entry = world.latest()
    (incident,) = (i for i in entry.open if i.finding.key.table == table)
    return read_responses(world.store, world.now).to(entry, incident)


def test_it_says_who_has_an_incident_and_who_has_silenced_it(world):
    world.commit(failing("a"), failing("b"))
    world.acknowledge("a", reason="reloading")
    world.silence(60, table="b")
    held, earlier, silences = response(world)
    assert (held.by, held.at, held.reason) == ("ana", world.now, "reloading")
    assert (earlier, silences) == ([], [])
    held, _, (silence,) = response(world, "b")
    assert (held, silence.reason) == (None, "work")


@pytest.mark.parametrize(
    ("then", "holds"),
    [
        ({}, True),
        ({"parts": ("x",)}, True),
        ({"parts": ("x", "z")}, False),
        ({"severity": Severity.CRITICAL}, False),
        ({"team": "Finance"}, False),
    ],
)
def test_it_holds_until_the_incident_gets_worse(world, then, holds):
    world.commit(failing("a", **MILD))
    world.acknowledge("a")
    for _ in range(2):
        world.commit(failing("a", **MILD | then))
        assert (bool(response(world).acknowledged), len(response(world).earlier)) == (
            holds,
            not holds,
        )


@pytest.mark.parametrize("severity", Severity)
def test_an_error_interrupts_it_and_a_new_incident_is_not_covered(world, severity):
    world.commit(failing("a", **MILD))
    world.acknowledge("a")
    world.commit(erring("a", **MILD | {"parts": (), "severity": severity}))
    assert not response(world).acknowledged
    world.commit(failing("a", **MILD))
    assert response(world).acknowledged
    world.commit(passing("a"))
    world.commit(failing("a", **MILD))
    assert response(world) == (None, [], [])


def test_the_time_to_acknowledge_is_that_of_the_first_and_outlasts_the_incident(world):
    world.commit(failing("a"))
    world.commit(failing("a"), minutes=20)
    world.acknowledge("a")
    withdraw(world.store, SUITE, world.latest().open)
    assert not response(world).acknowledged
    world.commit(failing("a"), minutes=20)
    world.acknowledge("a", by="bo")
    assert response(world).acknowledged.by == "bo"
    world.commit(passing("a"))
    (closure,) = world.latest().closed
    waited = read_responses(world.store, world.now).time_to_acknowledge(closure.incident)
    assert waited == timedelta(minutes=20)


def test_old_ones_are_cleared_away_unless_their_incident_is_open(world):
    world.commit(failing("a"), failing("b"))
    ids = [incident.id for incident in world.latest().open]
    world.acknowledge("a")
    world.acknowledge("b")
    world.commit(passing("b"), failing("c"), minutes=101 * 24 * 60)
    world.acknowledge("c")
    kept = read_responses(world.store, world.now).acknowledgements
    assert [len(kept.history(id)) for id in ids] == [1, 0]
