"""The simulation notices when the product is broken on purpose."""

from contextlib import nullcontext, suppress
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from msgspec.structs import replace as replace_field

from tablewatch.api import session
from tablewatch.lambdas.alarms import Alarms
from tablewatch.lambdas.monitor import Monitor
from tablewatch.model.errors import Failure
from tablewatch.model.log import Cursor
from tablewatch.model.units import Observation, Retry
from tablewatch.notify import direct, notifier
from tablewatch.notify.channel import PartlyRefused
from tablewatch.notify.channels.email import Email
from tablewatch.notify.channels.pagerduty import PagerDuty
from tablewatch.notify.channels.slack import Slack
from tablewatch.notify.delivering import outages as outage_delivery
from tablewatch.notify.delivering import reactions, sending
from tablewatch.notify.delivering.backlog import Backlog
from tablewatch.notify.delivering.delivery import Delivery
from tablewatch.notify.delivering.outages import OutageDelivery
from tablewatch.notify.delivering.sending import Sending
from tablewatch.notify.delivering.state import DeliveryState
from tablewatch.notify.destinations import BoundPager
from tablewatch.notify.message import Audience
from tablewatch.notify.notifier import UnitDelivery
from tablewatch.notify.recipients import Mailing
from tablewatch.oncall import silences
from tablewatch.oncall.acknowledgements import Acknowledgement, Acknowledgements
from tablewatch.oncall.outages import Outages
from tablewatch.pipeline import attempt, dispatch, repair, running
from tablewatch.pipeline.attempt import Attempt
from tablewatch.store import journal
from tablewatch.store.base import Store
from tests.faults import scenarios
from tests.faults.scheduler import Pool
from tests.faults.simulation import scenario_of, simulated
from tests.faults.store import FaultyStore, MemoryStore

SABOTAGES = []


def breaks(rule, during=None):
    """The oracle must report `rule`. Only schedules of the scenario `during` are tried."""

    def register(sabotage):
        SABOTAGES.append(pytest.param(sabotage, rule, during, id=sabotage.__name__))
        return sabotage

    return register


@breaks("lost alert for everyone")
def record_before_send(patch):
    send, compose = Delivery._send, Delivery._compose

    def noting(delivery, entry, due):
        delivery.sending = entry, due
        return compose(delivery, entry, due)

    def recording_first(delivery, message):
        if not message.changes:
            ahead = deepcopy(delivery._state)
            ahead.record_sent(*delivery.sending, message, None)
            delivery._stored = delivery._states.put(delivery._name, ahead, delivery._stored)
        return send(delivery, message)

    patch.setattr(Delivery, "_compose", noting)
    patch.setattr(Delivery, "_send", recording_first)


@breaks("sent twice")
def record_only_at_the_end(patch):
    send, save = Delivery._send, Delivery._save

    def sending(delivery, message):
        thread, delivery.skips = send(delivery, message), not message.changes
        return thread

    patch.setattr(Delivery, "_send", sending)
    patch.setattr(Delivery, "_save", lambda c: vars(c).pop("skips", False) or save(c))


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


@breaks("reminded too soon")
def every_run_reminds(patch):
    due = DeliveryState.due
    patch.setattr(DeliveryState, "due", lambda *arguments: due(*arguments[:-1], timedelta(0)))


@breaks("the last word is wrong")
def backlog_is_read_backwards(patch):
    after = Backlog.after
    patch.setattr(Backlog, "after", lambda *arguments: reversed([*after(*arguments)]))


@breaks("sent twice")
def steps_of_a_send_are_forgotten(patch):
    patch.setattr(DeliveryState, "record_steps", lambda *_: None)


@breaks("the pager is wrong")
def alerts_are_never_resolved(patch):
    patch.setattr(PagerDuty, "resolve", lambda *_: None)


@breaks("lost message for slack")
def a_refused_post_counts_as_sent(patch):
    post = Slack._post_as_bot

    def hoping(*arguments):
        with suppress(Failure):
            return post(*arguments)

    patch.setattr(Slack, "_post_as_bot", hoping)


@breaks("lost message for mail")
def a_mail_that_failed_counts_as_sent(patch):
    send = Email.send

    def hoping(*arguments, **named):
        with suppress(Failure):
            send(*arguments, **named)

    patch.setattr(Email, "send", hoping)


@breaks("lost change for a monitor")
def only_two_monitors_are_mailed(patch):
    recipients = Mailing.recipients
    patch.setattr(Mailing, "recipients", lambda *arguments: recipients(*arguments)[:2])


@breaks("rows were mailed to a route")
def every_mail_has_rows(patch):
    patch.setattr(Email, "audience", Audience.ROWS)


@breaks("a refused address raised no alarm", scenarios.a_destination_hangs)
def a_refused_address_is_ignored(patch):
    send = Email.send

    def ignoring(*arguments, **named):
        with suppress(PartlyRefused):
            send(*arguments, **named)

    patch.setattr(Email, "send", ignoring)


@breaks("lost alert for everyone")
def units_share_their_cursors(patch):
    def shared(journal, unit):
        return max(journal.all_cursors("").values(), key=len, default={})

    patch.setattr(journal.Journal, "cursors", shared)


@breaks("the last word is wrong", scenarios.edits_to_a_route)
def recoveries_follow_the_routes(patch):
    due = DeliveryState.due

    def only_wanted(state, entry, wanted, *rest):
        unrouted = (c.incident.id for c in entry.closed if c.incident.id not in wanted)
        for id in unrouted:
            state.told.pop(id, None)
        return due(state, entry, wanted, *rest)

    patch.setattr(DeliveryState, "due", only_wanted)


@breaks("the last word is wrong", scenarios.edits_to_a_route)
def a_removed_destination_is_forgotten(patch):
    patch.setattr(DeliveryState, "mark_removed", lambda state, last: state.told.clear())


@breaks("the pager is wrong", scenarios.edits_to_the_pager)
def a_former_pager_keeps_its_alerts(patch):
    patch.setattr(sending, "resolve_former_alerts", lambda *_: None)


@breaks("the pager is wrong", scenarios.edits_to_the_pager)
def a_renamed_pager_shares_its_alerts(patch):
    open_alert = DeliveryState.open_alert
    patch.setattr(DeliveryState, "open_alert", lambda s, group, _, to: open_alert(s, group, "", to))


@breaks("the pager is wrong", scenarios.edits_to_the_pager)
def a_new_key_goes_unnoticed(patch):
    target = BoundPager.target
    patch.setattr(BoundPager, "target", lambda p: replace_field(target(p), key_digest=""))


@breaks("the pager is wrong", scenarios.edits_to_the_pager)
def the_alarm_about_open_alerts_may_be_lost(patch):
    ensure = Alarms.ensure

    def hoping(*arguments):
        with suppress(Failure):
            ensure(*arguments)

    patch.setattr(Alarms, "ensure", hoping)


@breaks("a false alarm about open alerts", scenarios.edits_to_the_pager)
def a_former_pager_gets_one_try(patch):
    patch.setattr("tablewatch.notify.delivering.former_pager._KEEP_TRYING_SECONDS", 0)


@breaks("lost change for everyone", scenarios.units_leave_the_config)
def a_retired_unit_loses_its_memory(patch):
    observe = running.Retiring.observe

    def forgetting(unit, run):
        return (replace(observation, memory=b"") for observation in observe(unit, run))

    patch.setattr(running.Retiring, "observe", forgetting)


@breaks("all units were retired without an alarm", scenarios.units_leave_the_config)
def units_leave_without_an_alarm(patch):
    patch.setattr(Monitor, "_warn_of", lambda *_: True)


@breaks("lost alert for everyone", scenarios.units_leave_the_config)
def a_unit_retired_without_send_is_never_sent(patch):
    patch.setattr(session, "agenda", lambda *arguments, sends: dispatch.agenda(*arguments))


@breaks("lost change for everyone")
def a_run_without_send_swallows_messages(patch):
    patch.setattr(UnitDelivery, "_before_first_owed", lambda work: work._queue[-1].number)


@breaks("sent without --send")
def every_command_sends(patch):
    chosen = session.Session._destinations

    def all_of_them(self):
        self.options.send = True
        return chosen(self)

    patch.setattr(session.Session, "_destinations", all_of_them)


@breaks("a run from the future was stored", scenarios.a_mistyped_time)
def any_time_is_believed(patch):
    patch.setattr(running, "latest_plausible", lambda _: datetime.max.replace(tzinfo=UTC))


@breaks("the present state was never seen", scenarios.a_wrong_clock)
def a_time_in_the_future_stands(patch):
    for module in (attempt, dispatch):
        patch.setattr(module, "is_mistaken", lambda *_: False)


@breaks("the present state was never seen", scenarios.a_wrong_clock)
def a_lease_from_the_future_stands(patch):
    patch.setattr("tablewatch.store.base._LONGEST_LEASE_SECONDS", 1e12)


@breaks("a reminder never came", scenarios.a_wrong_clock)
def a_message_from_the_future_stops_reminders(patch):
    patch.setattr(DeliveryState, "correct_times", lambda *_: None)


@breaks("lost change for everyone", scenarios.a_wrong_clock)
def a_wrong_clock_ages_held_messages(patch):
    def by_age_alone(queue, since):
        return [item for item in queue if item.delivers or item.time > since]

    patch.setattr(attempt, "_still_held", by_age_alone)


@breaks("a unit missed a run", scenarios.damaged_state)
def a_damaged_record_stops_every_unit(patch):
    def strictly(journal, monitor=""):
        return [journal.commits.value(name) for name in journal.store.scan("commit", monitor)]

    patch.setattr(journal.Journal, "heads", strictly)


@breaks("no error names the damage", scenarios.damaged_state)
def errors_do_not_say_where(patch):
    patch.setattr(FaultyStore, "location", lambda *_: "a file")


@breaks("lost alert for everyone", scenarios.damaged_state)
def a_deleted_record_is_a_fresh_start(patch):
    patch.setattr(journal.Journal, "require_record", lambda *_: None)


@breaks("lost change for everyone", scenarios.damaged_state)
def damaged_memory_is_dropped_at_once(patch):
    observations = running._observations

    def forgetting(unit, run):
        for observation in observations(unit, run):
            damaged = any(attempt.DAMAGED_MEMORY in f.details for f in observation.findings)
            yield Observation(observation.findings, memory=b"") if damaged else observation

    patch.setattr(running, "_observations", forgetting)


@breaks("the last word is wrong", scenarios.damaged_state)
def a_lost_delivery_state_loses_recoveries(patch):
    patch.setattr(DeliveryState, "assume_told", lambda *_: [])


@breaks("false alert for everyone", scenarios.damaged_state)
def repair_ignores_the_history(patch):
    patch.setattr(repair._Repairs, "_restore", lambda *_: False)


@breaks("a repair changed a healthy unit", scenarios.damaged_state)
def repair_drops_every_snapshot(patch):
    patch.setattr(repair._Repairs, "_memory_is_damaged", lambda repairs: repairs.commit.memory)


@breaks("a false alarm about damage", scenarios.a_delivery_is_overtaken)
def a_harmless_race_counts_as_damage(patch):
    patch.setattr(UnitDelivery, "was_overtaken", lambda _: False)


@breaks("the present state was never seen", scenarios.outage_of_a_daily_unit)
def an_error_waits_for_tomorrow(patch):
    patch.setattr(running, "Retry", SimpleNamespace(SOON=Retry.NO, LESS_AND_LESS_OFTEN=Retry.NO))


@breaks("run again too soon", scenarios.outage_of_a_daily_unit)
def retries_do_not_back_off(patch):
    patch.setattr(attempt, "_FIRST_RETRY", timedelta(seconds=1))


@breaks("retried too late", scenarios.outage_of_a_daily_unit)
def retries_begin_late(patch):
    patch.setattr(attempt, "_FIRST_RETRY", timedelta(minutes=10))


@breaks("news was late", scenarios.silences)
def a_silence_starts_when_it_is_added(patch):
    patch.setattr(notifier, "active_silences", silences.unexpired_silences)


@breaks("sent during a silence", scenarios.silences)
def next_months_silence_deletes_todays(patch):
    def at_that_time(store, *arguments):
        with pytest.MonkeyPatch.context() as clock:
            clock.setattr(store, "clock", arguments[-1].timestamp)
            silences.add_silence(store, *arguments)

    patch.setattr("tests.faults.simulation.add_silence", at_that_time)


@breaks("news was late", scenarios.a_destination_hangs)
def a_laptop_sends_in_turn(patch):
    patch.setattr(direct, "ThreadPoolExecutor", Pool)


@breaks("an outage was told for each unit", scenarios.a_shared_outage)
def outages_are_not_grouped(patch):
    patch.setattr(attempt, "link_outages", lambda *_: None)


@breaks("lost outage for team", scenarios.a_shared_outage)
def only_the_first_units_routes_count(patch):
    catch_up = OutageDelivery.catch_up

    def for_the_first(delivery, outage, members):
        opened = delivery._outages.of(delivery._unit.name).open
        is_first = not opened or opened[0].finding.details["opened_by"] == str(
            delivery._context.unit
        )
        return catch_up(delivery, outage, members if is_first else [])

    patch.setattr(OutageDelivery, "catch_up", for_the_first)


@breaks("sent twice", scenarios.a_shared_outage)
def each_unit_tells_of_the_outage(patch):
    load = OutageDelivery._load

    def own_record(delivery):
        delivery._name = f"connections-{delivery._context.unit.name}/{delivery._destination.name}"
        load(delivery)

    patch.setattr(OutageDelivery, "_load", own_record)


@breaks("a return was told late", scenarios.a_shared_outage)
def a_return_waits_for_every_unit(patch):
    record_success = Outages.record_success

    def for_the_last(outages, connection, time):
        stopped = [head for head in journal.Journal(outages._store.memory).heads() if head.outages]
        return record_success(outages, connection, time) if len(stopped) < 2 else None

    patch.setattr(Outages, "record_success", for_the_last)


@breaks("a false outage or return")
def a_failed_run_counts_as_a_return(patch):
    patch.setattr(attempt, "connections_reached", lambda *_: {"db"})


@breaks("a unit's own error was hidden by an outage", scenarios.a_shared_outage)
def an_error_stays_with_its_outage(patch):
    link = attempt.link_outages

    def keeping(outages, entry, earlier):
        link(outages, entry, earlier)
        for finding in (incident.finding for incident in entry.open):
            if finding.key in earlier and (before := earlier[finding.key].finding).outage:
                finding.connection, finding.outage = before.connection, before.outage

    patch.setattr(attempt, "link_outages", keeping)


@breaks("an outage never ended", scenarios.a_shared_outage)
def an_outage_outlasts_its_units(patch):
    patch.setattr(Outages, "record_unused", lambda *_: None)


@breaks("the pager is wrong", scenarios.a_shared_outage)
def a_removed_pager_keeps_an_outage(patch):
    patch.setattr(outage_delivery, "let_go_of_outages", lambda *_: None)


@breaks("reminded of what is acknowledged", scenarios.acknowledgements)
def acknowledgements_are_ignored(patch):
    patch.setattr(Acknowledgements, "holding", lambda *_: None)


@breaks("reminded of what is acknowledged", scenarios.acknowledgements)
def reactions_are_ignored(patch):
    patch.setattr(reactions, "acknowledge", lambda *_: None)


@breaks("nobody is paged for what is not acknowledged", scenarios.acknowledgements)
def an_acknowledgement_covers_the_whole_unit(patch):
    def any_of_them(acknowledgements, incident):
        return next((each[0] for each in acknowledgements._by_incident.values()), None)

    patch.setattr(Acknowledgements, "holding", any_of_them)


@breaks("nobody is paged for what is not acknowledged", scenarios.acknowledgements)
def an_acknowledged_error_covers_the_failure_after_it(patch):
    patch.setattr(Acknowledgement, "holds_for", lambda *_: True)


@breaks("nobody is paged for what is not acknowledged", scenarios.acknowledgements)
def news_joins_an_acknowledged_alert(patch):
    patch.setattr(Sending, "_page_afresh_if_acknowledged", lambda *_: None)


@breaks("the pager was not told of an acknowledgement", scenarios.acknowledgements)
def telling_the_pager_gets_one_try(patch):
    acknowledge = BoundPager.acknowledge

    def hoping(*arguments):
        with suppress(Failure):
            acknowledge(*arguments)

    patch.setattr(BoundPager, "acknowledge", hoping)


@breaks("a message was not marked as ended", scenarios.acknowledgements)
def an_edit_gets_one_try(patch):
    edit = Sending._edit

    def hoping(*arguments):
        with suppress(Failure):
            edit(*arguments)

    patch.setattr(Sending, "_edit", hoping)


@pytest.mark.parametrize(("sabotage", "rule", "during"), SABOTAGES)
def test_it_is_caught(sabotage, rule, during):
    def broken(seed):
        return rule in dict(simulation.run(seed).violations)

    seeds = (seed for seed in range(50_000) if during in (None, scenario_of(seed).script))
    with simulated() as simulation:
        with pytest.MonkeyPatch.context() as patch:
            sabotage(patch)
            seed = next(filter(broken, seeds), None)
        assert seed is not None
        assert not broken(seed)
