"""A watch's monitors: the people who get its changes by mail."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from tablewatch.model.changes import ChangeSet
from tablewatch.store.base import Store
from tablewatch.store.documents import Documents


class MonitorEdits(Struct):
    """What operators have changed about a watch's own list."""

    added: list[str] = []
    removed: list[str] = []

    def applied_to(self, addresses: Iterable[str]) -> list[str]:
        return _without([*addresses, *self.added], self.removed)

    def adding(self, addresses: Collection[str]) -> "MonitorEdits":
        added = _without([*self.added, *addresses], ())
        return MonitorEdits(added, _without(self.removed, addresses))

    def removing(self, addresses: Collection[str]) -> "MonitorEdits":
        removed = _without([*self.removed, *addresses], ())
        return MonitorEdits(_without(self.added, addresses), removed)


def _without(addresses: Iterable[str], unwanted: Iterable[str]) -> list[str]:
    """Each address once, whatever its letter case."""
    gone = {address.lower() for address in unwanted}
    return [a for folded, a in {a.lower(): a for a in addresses}.items() if folded not in gone]


def stored_edits(store: Store) -> Documents[MonitorEdits]:
    """By the watch's slug."""
    return Documents(store, "monitors", MonitorEdits)


class Mailing(Struct, frozen=True):
    edits: MonitorEdits
    enabled: bool
    possible: bool
    delivers: bool

    def recipients(self, changes: ChangeSet) -> list[str]:
        return self.edits.applied_to(changes.monitors)

    def obstacle(self, changes: ChangeSet) -> str | None:
        """Why there are monitors who get no mail."""
        if self.possible or not self.recipients(changes):
            return None
        if not self.enabled:
            return "mail_watch_monitors is off"
        return "there is no email destination" if self.delivers else "--send was not given"
