"""The notifier dies at each of its writes in turn, and is started again."""

from contextlib import suppress
from datetime import timedelta
from itertools import count, groupby

import pytest

from tablewatch.model.errors import TransientError
from tablewatch.model.log import NOTIFIER, Cursor
from tests.notify.world import SUITE, WATCH, World, change, erring, failing, passing, raising


class Killed(BaseException):
    pass


def backlog(world, flaps):
    world.run(failing("a"), failing("b"), failing("a", "nulls"))
    world.take()
    for _ in range(flaps):
        world.commit(failing("c"))
        world.commit(passing("c"))
    world.commit(passing("a"), erring("a", "nulls"), failing("d", "range"))


@pytest.mark.slow
@pytest.mark.parametrize("flaps", [1, 6])
@pytest.mark.parametrize("written", [True, False])
def test_nothing_is_lost_and_only_an_unrecorded_send_repeats(tmp_path_factory, flaps, written):
    calm = World(tmp_path_factory.mktemp("calm"))
    backlog(calm, flaps)
    calm.deliver()
    expected = [(message.id, message.title) for message in calm.take()]
    for fatal in count():
        world = World(tmp_path_factory.mktemp("killed"))
        backlog(world, flaps)
        put, writes = world.store.put, count()

        def dying(*arguments, put=put, writes=writes, fatal=fatal):
            dies = next(writes) == fatal
            if written or not dies:
                put(*arguments)
            if dies:
                raise Killed

        world.store.put = dying
        with suppress(Killed):
            world.deliver()
            break
        assert world.deliver() == {}
        sent = [(message.id, message.title) for message in world.take()]
        assert [message for message, _ in groupby(sent)] == expected
        assert len(sent) - len(expected) <= (0 if written else 1)
        assert not world.behind()
    assert fatal > len(expected) >= 5


@pytest.mark.parametrize("flaps", [0, 6])
def test_a_round_that_read_less_of_the_log_does_not_undo_a_later_one(world, monkeypatch, flaps):
    world.silence(600, table="hushed")
    world.run(failing("hushed"))
    world.commit(failing("hushed"))
    if not flaps:
        world.deliver()
    stale = world.journal.head(SUITE)
    for _ in range(flaps):
        world.commit(failing("c"))
        world.commit(passing("c"))
    world.commit(failing("a"), failing("b", "nulls"))
    world.down["team"] = raising(TransientError("down"), lambda message: message.group == "nulls")
    world.deliver()
    assert world.titles()[-1] == "row_count: a failing"
    world.down.clear()

    with monkeypatch.context() as patch:
        patch.setattr(world.journal, "head", lambda unit: stale)
        world.deliver()
    world.deliver()
    assert world.titles() == ["nulls: b failing"]


def test_a_round_that_read_an_old_cursor_repeats_no_change(world, monkeypatch):
    world.down["team"] = raising(TransientError("down"))
    world.watch([change("ann", None, {"role": "cook"})])
    world.watch([change("bob", None, {"role": "chef"})])
    world.down["team"] = raising(TransientError("down"), lambda message: world.inbox["team"])
    world.deliver(WATCH)
    world.journal.advance(WATCH, NOTIFIER, Cursor(1))  # as a round that saw only the first does
    world.down.clear()
    world.deliver(WATCH)

    monkeypatch.setattr(world.journal, "cursors", lambda unit: {})
    world.deliver(WATCH)
    assert len(world.take()) == 2


def lose_the_reply(world):
    def arrives(message):
        world.inbox["team"].append(message)
        raise TransientError("it timed out")

    world.down["team"] = arrives
    assert world.deliver()
    del world.down["team"]
    assert world.titles() == ["row_count: a failing"]


@pytest.mark.parametrize("since", ["silenced", "rerouted"])
def test_a_failure_that_may_have_arrived_is_closed_whatever_happened_since(world, since):
    both = "destinations: {team: {type: console}, other: {type: console}}\n"
    world.configure(both + "default: team")
    world.commit(failing("a"))
    lose_the_reply(world)
    if since == "silenced":
        world.silence(600, table="a")
    else:
        world.configure(both + "default: other")
    world.run(failing("a"))
    assert world.titles() == []
    world.run(passing("a"))
    assert world.titles() == ["a failed, then recovered, while alerts were held up"]


def test_a_failure_that_may_have_arrived_after_a_silence_is_closed(world):
    world.silence(20, table="a")
    world.run(failing("a"))
    world.now += timedelta(minutes=10)
    lose_the_reply(world)
    world.run(passing("a"))
    assert world.titles() == ["a failed, then recovered, while alerts were held up"]
