"""Says which destinations have yet to hear of a unit's runs, and why. It only reads."""

from tablewatch.model.log import Commit, QueueItem
from tablewatch.notify.delivering.pauses import paused_destinations
from tablewatch.notify.delivering.state import DeliveryState, delivery_states
from tablewatch.notify.destinations import is_built_in
from tablewatch.store.base import Store
from tablewatch.store.documents import Documents
from tablewatch.store.journal import slug

_NOT_TRIED = "the notifier has not got to it"


def destinations_behind(store: Store, commit: Commit, queue: list[QueueItem]) -> dict[str, str]:
    """`queue` is what the notifier has yet to let go of. Empty if it has never seen the unit."""
    unit, paused = slug(commit.unit), paused_destinations(store)
    names = Documents(store, "roster", dict[str, int]).scan(unit).get(unit, {})
    states = delivery_states(store).scan(f"{unit}/")
    reasons = {}
    for name in (name for name in names if not is_built_in(name)):
        state = states.get(f"{unit}/{name}", DeliveryState())
        is_behind = state.through < queue[-1].number and not state.removed
        if state.trouble:
            reasons[name] = state.trouble
        elif state.waiting or state.changes_wait:
            reasons[name] = "a silence holds its messages back"
        elif is_behind and (name in paused or states.get(f"{unit}/{name}")):
            reasons[name] = (
                "it is paused, after being busy or silent" if name in paused else _NOT_TRIED
            )
    return reasons
