"""Breaks what happens when destinations or units leave the config."""

from contextlib import suppress

from msgspec.structs import replace

from tablewatch.lambdas.alarms import Alarms
from tablewatch.lambdas.monitor import Monitor
from tablewatch.model.errors import Failure
from tablewatch.notify.delivering import sending
from tablewatch.notify.delivering.state import DeliveryState
from tablewatch.notify.destinations import BoundPager
from tablewatch.pipeline import running
from tests.faults import scenarios
from tests.faults.sabotages import breaks


@breaks("the last word is wrong", scenarios.edits_to_a_route)
def recoveries_follow_the_routes(patch):
    due = sending.due_messages

    def only_wanted(state, entry, wanted, *rest):
        unrouted = (c.incident.id for c in entry.closed if c.incident.id not in wanted)
        for id in unrouted:
            state.told.pop(id, None)
        return due(state, entry, wanted, *rest)

    patch.setattr(sending, "due_messages", only_wanted)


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
    patch.setattr(BoundPager, "target", lambda p: replace(target(p), key_digest=""))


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
