"""Breaks the handling of a wrong clock or a mistyped time."""

from datetime import UTC, datetime

from tablewatch.notify.delivering.state import DeliveryState
from tablewatch.pipeline import attempt, dispatch, queues, running
from tests.faults import scenarios
from tests.faults.sabotages import breaks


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

    patch.setattr(queues, "_still_held", by_age_alone)
