"""Says which destinations have yet to hear of a unit's runs, and why. It only reads."""

from tablewatch.model.log import Commit, QueueItem
from tablewatch.notify.delivering.pauses import PAUSED, paused_destinations
from tablewatch.notify.delivering.state import DeliveryState, delivery_states, destination_starts
from tablewatch.notify.destinations import only_prints
from tablewatch.store.base import Store
from tablewatch.store.journal import slug

_NOT_TRIED = "the notifier has not got to it"


def destinations_behind(store: Store, commit: Commit, queue: list[QueueItem]) -> dict[str, str]:
    """`queue` is what the notifier has yet to finish. Empty if it has never seen the unit."""
    unit, paused = slug(commit.unit), paused_destinations(store)
    names = destination_starts(store, disposable=False).scan(unit).get(unit, {})
    states = delivery_states(store).scan(f"{unit}/")
    reasons = {}
    for name in (name for name in names if not only_prints(name)):
        state = states.get(f"{unit}/{name}", DeliveryState())
        is_behind = state.through < queue[-1].number and not state.removed
        if state.trouble:
            reasons[name] = state.trouble
        elif state.waiting or state.changes_wait:
            reasons[name] = "a silence holds its messages back"
        elif is_behind and (name in paused or states.get(f"{unit}/{name}")):
            reasons[name] = PAUSED if name in paused else _NOT_TRIED
    return reasons
