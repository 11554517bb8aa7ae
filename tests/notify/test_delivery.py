from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from threading import Event
from time import monotonic

import pytest

from tablewatch.model.errors import Failure, TransientError
from tablewatch.notify.channel import ContentRefused
from tests.notify.world import WATCH, failing, passing, raising

TWO = """
    destinations: {team: {type: console}, other: {type: console}}
    default: [team, other]
"""


@pytest.mark.parametrize("trouble", [TransientError("down"), Failure("refused"), KeyError("bug")])
def test_a_destination_in_trouble_catches_up_and_repeats_nothing_elsewhere(world, trouble):
    world.configure(TWO)
    world.down["other"] = raising(trouble)
    assert list(world.run(failing("a"))) == ["other"]
    world.run(passing("a"))
    assert world.behind()
    world.down.clear()
    assert world.deliver() == {}
    assert world.titles("other") == world.titles() == ["row_count: a failing", "a recovered"]
    assert not world.behind()


def test_a_slow_destination_delays_no_other(world):
    world.configure(TWO)
    served, waited = Event(), []
    world.down = {"team": lambda _: waited.append(served.wait(20)), "other": lambda _: served.set()}
    world.run(failing("a"))
    assert waited == [True]


def test_a_failure_between_two_messages_repeats_neither(world):
    world.down["team"] = raising(TransientError("down"), lambda message: message.group == "nulls")
    world.run(failing("a"), failing("a", "nulls"))
    world.down.clear()
    world.deliver()
    assert world.titles() == ["row_count: a failing", "nulls: a failing"]


def test_a_message_keeps_its_id_across_tries(world):
    tried = []
    world.down["team"] = raising(TransientError("down"), lambda m: not tried.append(m.id))
    world.run(failing("a"))
    world.down.clear()
    world.deliver(minutes=5)
    assert [message.id for message in world.take()] == tried


def test_a_pause_that_was_asked_for_is_kept_by_every_unit(world):
    world.down["team"] = raising(TransientError("busy", retry_after=120))
    world.run(failing("a"))
    world.down.clear()
    assert world.deliver(minutes=1)["team"].retry_after == 60
    assert world.run(failing("b"), unit=WATCH, minutes=0)
    assert world.take() == []
    assert world.deliver(minutes=1) == {}
    assert len(world.take()) == 1


def test_refused_content_is_resent_as_a_title_and_links(world):
    world.down["team"] = raising(ContentRefused("too long"), lambda message: message.lines)
    assert world.run(failing("a", runbook="https://example.com/r")) == {}
    (message,) = world.take()
    assert (message.lines, message.left_out, len(message.links)) == ([], 1, 1)


def test_nothing_is_begun_after_the_deadline(world):
    world.commit(failing("a"))
    assert isinstance(world.deliver(deadline=monotonic() - 1)["team"], TransientError)
    assert (world.take(), world.behind()) == ([], True)


def test_overlapping_rounds_send_each_message_once(world):
    for finding in (failing, passing, failing):
        world.commit(finding("a"))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: world.deliver(), range(4))) == [{}] * 4
    assert len(world.take()) == 3


def test_a_new_destination_starts_from_the_open_incidents(world):
    world.down["team"] = raising(TransientError("down"))
    world.run(failing("a"), failing("b"))
    world.commit(passing("a"), failing("b"))
    world.configure(TWO)
    world.deliver()
    assert world.titles("other") == ["row_count: b failing"]


def test_a_destination_that_was_away_is_not_told_of_a_recovery_it_cannot_know(world):
    world.configure(TWO)
    world.run(failing("a"))
    world.configure("destinations: {team: {type: console}}")
    world.run(passing("a"))
    world.configure(TWO)
    world.run(failing("b", "nulls"))
    assert world.titles("other")[1:] == ["nulls: b failing", "row_count closed for a"]


def test_a_destination_that_comes_back_is_not_told_again_what_it_knows(world):
    world.configure(TWO)
    world.run(failing("a"))
    world.configure("destinations: {team: {type: console}}")
    world.run(failing("a"), failing("b", "nulls"))
    world.configure(TWO)
    world.run(failing("a"), failing("b", "nulls"))
    world.run(passing("a"), passing("b", "nulls"))
    assert world.titles("other")[1:] == ["nulls: b failing", "2 tables recovered"]


def test_routing_around_a_broken_destination_does_not_wait_for_the_next_run(world):
    world.configure(TWO.replace("[team, other]", "team"))
    world.down["team"] = raising(Failure("refused"))
    world.run(failing("a"))
    world.configure(TWO.replace("[team, other]", "other"))
    assert (world.deliver(), world.titles("other")) == ({}, ["row_count: a failing"])


def test_an_entry_that_an_overlapping_delivery_let_go_of_is_no_trouble(world):
    def overtake(blob, *arguments):
        del world.store.read_blob
        assert world.deliver() == {}
        world.commit(passing("a"))
        return world.store.read_blob(blob, *arguments)

    world.commit(failing("a"))
    world.store.lease = lambda *_: nullcontext()
    world.store.read_blob = overtake
    assert (world.deliver(), world.behind()) == ({}, False)
    assert world.titles() == ["row_count: a failing", "a recovered"]


def test_with_no_destination_messages_are_printed_without_private_text(world, capsys):
    world.configure("repeat: 1h")
    assert world.run(failing("a", notes=("a note",), private=("a value",))) == {}
    printed = capsys.readouterr().out
    assert "a: 0 rows" in printed
    assert "a note" not in printed
    assert "a value" not in printed
