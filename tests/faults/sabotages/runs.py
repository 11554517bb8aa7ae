"""Breaks how a run commits, exports and is retried."""

from contextlib import nullcontext
from datetime import timedelta
from types import SimpleNamespace

from tablewatch.model.log import Cursor
from tablewatch.model.units import Retry
from tablewatch.pipeline import attempt, running
from tablewatch.pipeline.attempt import Attempt
from tablewatch.store import journal
from tablewatch.store.base import Store
from tests.faults import scenarios
from tests.faults.sabotages import breaks
from tests.faults.store import FaultyStore, MemoryStore


@breaks("published before its commit")
def publish_before_commit(patch):
    begin, commit = running.Pipeline._attempt, Attempt._commit

    def with_topic(pipeline, *arguments):
        made = begin(pipeline, *arguments)
        made.topic = pipeline.topic
        return made

    def publishing_first(attempt, outcome, *rest):
        attempt.topic.publish(outcome.entry)
        return commit(attempt, outcome, *rest)

    patch.setattr(running.Pipeline, "_attempt", with_topic)
    patch.setattr(Attempt, "_commit", publishing_first)


@breaks("lost export")
def cursor_before_export(patch):
    export_item = running.export_item

    def advancing_first(journal, unit, export, item, cursor):
        journal.advance(unit, export.name, Cursor(item.number))
        return export_item(journal, unit, export, item, cursor)

    patch.setattr(running, "export_item", advancing_first)


@breaks("a blob in use is gone")
def sweep_before_commit(patch):
    commit = journal.Journal.commit

    def sweeping_first(journal, new, previous):
        journal.sweep(new)
        return commit(journal, new, previous)

    patch.setattr(journal.Journal, "commit", sweeping_first)


@breaks("a late run overwrote a newer one")
def commit_ignores_its_condition(patch):
    put = MemoryStore.put

    def overwriting(store, kind, name, record, replaces):
        stored = store.get(kind, name)
        put(store, kind, name, record, stored and stored.version if kind == "commit" else replaces)

    patch.setattr(MemoryStore, "put", overwriting)


@breaks("a late run overwrote a newer one")
def late_runs_commit(patch):
    patch.setattr(Attempt, "is_superseded", lambda *_: False)


@breaks("sent twice")
def no_lease(patch):
    patch.setattr(Store, "lease", lambda *_: nullcontext())


@breaks("never quiet")
def lease_never_expires(patch):
    lease = Store.lease
    patch.setattr(Store, "lease", lambda store, name, seconds: lease(store, name, 1e9))
    patch.setattr(Store, "_in_force", lambda *_: True)


@breaks("false alert for everyone")
def an_error_counts_as_health(patch):
    observations = running._observations

    def forgetting(unit, run):
        for observation in observations(unit, run):
            if any(f.key == unit.whole and f.failing for f in observation.findings):
                observation.removed = [key for key in run.incidents if key != unit.whole]
            yield observation

    patch.setattr(running, "_observations", forgetting)


@breaks("lost change for everyone")
def nobody_wakes_the_notifier(patch):
    patch.setattr("tablewatch.pipeline.sns.SnsTopic.wake", lambda *_: None)


@breaks("a blob leaked")
def spills_are_not_swept(patch):
    patch.setattr(journal, "sweep_spills", lambda *_: None)


@breaks("a lease was left behind")
def lease_is_not_released(patch):
    patch.setattr(FaultyStore, "delete", lambda *_: None)


@breaks("a lease outlasts its function's timeout")
def lease_is_too_long(patch):
    patch.setattr(running, "_LEASE_MARGIN_SECONDS", 600)


@breaks("a run threw away what it saw")
def some_runs_do_not_commit(patch):
    record = Attempt.record

    def giving_up(attempt, observation, **how):
        attempt.dry_run = attempt.time.minute == 15
        return record(attempt, observation, **how)

    patch.setattr(Attempt, "record", giving_up)


@breaks("lost alert for everyone")
def units_share_their_cursors(patch):
    def shared(journal, unit):
        return max(journal.all_cursors("").values(), key=len, default={})

    patch.setattr(journal.Journal, "cursors", shared)


@breaks("the present state was never seen", scenarios.outage_of_a_daily_unit)
def an_error_waits_for_tomorrow(patch):
    patch.setattr(running, "Retry", SimpleNamespace(SOON=Retry.NO, LESS_AND_LESS_OFTEN=Retry.NO))


@breaks("run again too soon", scenarios.outage_of_a_daily_unit)
def retries_do_not_back_off(patch):
    patch.setattr(attempt, "_FIRST_RETRY", timedelta(seconds=1))


@breaks("retried too late", scenarios.outage_of_a_daily_unit)
def retries_begin_late(patch):
    patch.setattr(attempt, "_FIRST_RETRY", timedelta(minutes=10))
