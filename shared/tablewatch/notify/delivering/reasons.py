"""A message that a destination is owed, before it is worded."""

from enum import Enum, auto

from msgspec import Struct

from tablewatch.model.incidents import Closure, Incident


class Reason(Enum):
    """Why a message is due."""

    FLAPPED = auto()
    """Incidents opened and closed while the destination was out of reach."""
    NEWS = auto()
    SHRUNK = auto()
    """Some tables have left a group, and the others are still failing."""
    LINGERING = auto()
    """Some incidents of a group have stopped growing, so their reminders stop."""
    RESUMED = auto()
    """An error has ended, and the failure that it hid is no worse than before."""
    REMINDER = auto()
    CLOSED = auto()


class DueMessage(Struct, frozen=True):
    reason: Reason
    group: str | None = None
    members: list[Incident] = []
    news: list[Incident] = []
    """The members that are new to the group, or worse."""
    closed: list[Closure] = []
