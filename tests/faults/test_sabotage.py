"""The simulation notices when the product is broken on purpose."""

from contextlib import nullcontext, suppress
from copy import deepcopy
from datetime import timedelta

import pytest

from tablewatch.model.errors import Failure
from tablewatch.model.log import Cursor
from tablewatch.notify.backlog import Backlog
from tablewatch.notify.channels.pagerduty import PagerDuty
from tablewatch.notify.channels.slack import Slack
from tablewatch.notify.delivery import Delivery
from tablewatch.notify.delivery_state import DeliveryState
from tablewatch.pipeline import running
from tablewatch.pipeline.attempt import Attempt
from tablewatch.store import journal
from tablewatch.store.base import Store
from tests.faults.simulation import simulated
from tests.faults.store import FaultyStore, MemoryStore


def record_before_send(patch):
    send, due, notices = Delivery._send, DeliveryState.due, {}

    def noting(state, entry, *rest):
        for notice in due(state, entry, *rest):
            notices[id(state)] = entry, notice
            yield notice

    def recording_first(delivery, message):
        if not message.changes:
            ahead = deepcopy(delivery._state)
            ahead.record_sent(*notices[id(delivery._state)], None)
            delivery._stored = delivery._states.put(delivery._name, ahead, delivery._stored)
        return send(delivery, message)

    patch.setattr(DeliveryState, "due", noting)
    patch.setattr(Delivery, "_send", recording_first)


def record_only_at_the_end(patch):
    send, save = Delivery._send, Delivery._save

    def sending(delivery, message):
        thread, delivery.skips = send(delivery, message), not message.changes
        return thread

    patch.setattr(Delivery, "_send", sending)
    patch.setattr(Delivery, "_save", lambda c: vars(c).pop("skips", False) or save(c))


def publish_before_commit(patch):
    attempt, commit = running.Pipeline._attempt, Attempt._commit

    def with_topic(pipeline, *arguments):
        made = attempt(pipeline, *arguments)
        made.topic = pipeline.topic
        return made

    def publishing_first(attempt, outcome, *rest):
        attempt.topic.publish(outcome.entry)
        return commit(attempt, outcome, *rest)

    patch.setattr(running.Pipeline, "_attempt", with_topic)
    patch.setattr(Attempt, "_commit", publishing_first)


def cursor_before_export(patch):
    export_item = running.export_item

    def advancing_first(journal, unit, export, item, cursor):
        journal.advance(unit, export.name, Cursor(item.number))
        return export_item(journal, unit, export, item, cursor)

    patch.setattr(running, "export_item", advancing_first)


def sweep_before_commit(patch):
    commit = journal.Journal.commit

    def sweeping_first(journal, new, previous):
        journal.sweep(new)
        return commit(journal, new, previous)

    patch.setattr(journal.Journal, "commit", sweeping_first)


def commit_ignores_its_condition(patch):
    put = MemoryStore.put

    def overwriting(store, kind, name, record, replaces):
        stored = store.get(kind, name)
        put(store, kind, name, record, stored and stored.version if kind == "commit" else replaces)

    patch.setattr(MemoryStore, "put", overwriting)


def late_runs_commit(patch):
    patch.setattr(Attempt, "is_superseded", lambda *_: False)


def no_lease(patch):
    patch.setattr(Store, "lease", lambda *_: nullcontext())


def lease_never_expires(patch):
    lease = Store.lease
    patch.setattr(Store, "lease", lambda store, name, seconds: lease(store, name, 1e9))
    patch.setattr(Store, "_in_force", lambda *_: True)


def an_error_counts_as_health(patch):
    observations = running._observations

    def forgetting(unit, run):
        for observation in observations(unit, run):
            if any(f.key == unit.whole and f.failing for f in observation.findings):
                observation.removed = [key for key in run.incidents if key != unit.whole]
            yield observation

    patch.setattr(running, "_observations", forgetting)


def nobody_wakes_the_notifier(patch):
    patch.setattr("tablewatch.pipeline.sns.SnsTopic.wake", lambda *_: None)


def spills_are_not_swept(patch):
    patch.setattr(journal, "sweep_spills", lambda *_: None)


def lease_is_not_released(patch):
    patch.setattr(FaultyStore, "delete", lambda *_: None)


def lease_is_too_long(patch):
    patch.setattr(running, "_LEASE_MARGIN_SECONDS", 600)


def some_runs_do_not_commit(patch):
    record = Attempt.record

    def giving_up(attempt, observation, **how):
        attempt.dry_run = attempt.time.minute == 15
        return record(attempt, observation, **how)

    patch.setattr(Attempt, "record", giving_up)


def every_run_reminds(patch):
    due = DeliveryState.due
    patch.setattr(DeliveryState, "due", lambda *arguments: due(*arguments[:-1], timedelta(0)))


def backlog_is_read_backwards(patch):
    after = Backlog.after
    patch.setattr(Backlog, "after", lambda *arguments: reversed([*after(*arguments)]))


def steps_of_a_send_are_forgotten(patch):
    note = Delivery._note
    patch.setattr(Delivery, "_note", lambda c, failure: c._state.done.clear() or note(c, failure))


def alerts_are_never_resolved(patch):
    patch.setattr(PagerDuty, "resolve", lambda *_: None)


def a_refused_post_counts_as_sent(patch):
    post = Slack._post_as_bot

    def hoping(*arguments):
        with suppress(Failure):
            return post(*arguments)

    patch.setattr(Slack, "_post_as_bot", hoping)


@pytest.mark.parametrize(
    ("sabotage", "rule"),
    [
        (record_before_send, "lost alert for everyone"),
        (record_only_at_the_end, "sent twice"),
        (publish_before_commit, "published before its commit"),
        (cursor_before_export, "lost export"),
        (sweep_before_commit, "a blob in use is gone"),
        (commit_ignores_its_condition, "a late run overwrote a newer one"),
        (late_runs_commit, "a late run overwrote a newer one"),
        (no_lease, "sent twice"),
        (lease_never_expires, "never quiet"),
        (an_error_counts_as_health, "false alert for everyone"),
        (nobody_wakes_the_notifier, "lost change for everyone"),
        (spills_are_not_swept, "a blob leaked"),
        (lease_is_not_released, "a lease was left behind"),
        (lease_is_too_long, "a lease outlasts its function's timeout"),
        (some_runs_do_not_commit, "a run threw away what it saw"),
        (every_run_reminds, "reminded too soon"),
        (backlog_is_read_backwards, "the last word is wrong"),
        (steps_of_a_send_are_forgotten, "sent twice"),
        (alerts_are_never_resolved, "the pager is wrong"),
        (a_refused_post_counts_as_sent, "lost message for slack"),
    ],
)
def test_it_is_caught(sabotage, rule):
    def broken(seed):
        return rule in dict(simulation.run(seed).violations)

    with simulated() as simulation:
        with pytest.MonkeyPatch.context() as patch:
            sabotage(patch)
            seed = next(filter(broken, range(3000)), None)
        assert seed is not None
        assert not broken(seed)
