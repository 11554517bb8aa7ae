"""What is remembered of the messages about a group of incidents, and how the first is labelled.

The field names of the structs are part of the stored format.
"""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from tablewatch.model.findings import ERRORS, Ending, Severity
from tablewatch.model.incidents import Closure
from tablewatch.model.log import Entry
from tablewatch.model.words import moment, some
from tablewatch.notify.channel import Posted
from tablewatch.notify.message import Kind, Label, Line, Link, Mention, Message
from tablewatch.oncall.acknowledgements import Acknowledgement

_MAX_LINES = 30
"""No chat shows more."""


class FirstMessage(Struct):
    """The message that began a thread. An edit replaces all of it, so its content is kept."""

    handle: str
    number: int
    kind: Kind
    title: str
    severity: Severity | None
    lines: list[Line]
    left_out: int
    facts: list[tuple[str, str]]
    links: list[Link]
    mentions: list[Mention]

    @classmethod
    def of(cls, message: Message, handle: str, number: int) -> "FirstMessage":
        shown = message.cut(_MAX_LINES)
        return cls(handle, number, *(getattr(shown, name) for name in cls.__struct_fields__[2:]))

    def labelled(self, entry: Entry, label: Label | None) -> Message:
        return Message(
            id=self.handle,
            unit=entry.unit,
            environment=entry.environment,
            catalog=entry.catalog,
            time=entry.time,
            label=label,
            **{name: getattr(self, name) for name in self.__struct_fields__[2:]},
        )


class SentGroup(Struct, omit_defaults=True):
    time: datetime
    """That of the last message, whose entry is `number`."""
    number: int
    thread: str | None = None
    reminders: int = 0
    """How many have been sent since the last news."""
    first: FirstMessage | None = None
    last_news: tuple[str, int] | None = None
    """The latest reply that had news, as its handle and the number of its entry."""
    last_reply: tuple[str, int] | None = None
    label: str | None = ""
    """What the destination shows of acknowledgements. None while an edit's outcome is unknown."""
    acknowledged: bool = False
    """Whether the destination may have been told that the whole group is acknowledged."""

    @property
    def messages(self) -> dict[str, int]:
        """Those that people are likely to react to, each with the number of its entry."""
        first = (self.first.handle, self.first.number) if self.first else None
        return dict(filter(None, (first, self.last_news, self.last_reply)))

    def record_post(self, posted: Posted, message: Message) -> None:
        if posted.starts_thread:
            self.first = FirstMessage.of(message, posted.handle, self.number)
            self.thread, self.last_news, self.last_reply = posted.handle, None, None
            self.label, self.acknowledged = "", False
            return
        self.last_reply = posted.handle, self.number
        if not message.quiet:
            self.last_news = self.last_reply


def acknowledged_label(acknowledgements: Sequence[Acknowledgement | None]) -> str:
    """From the one that holds for each incident of a group. Empty if there is none."""
    holding = [each for each in acknowledgements if each]
    if not holding:
        return ""
    who = some([*dict.fromkeys(map(str, holding))], 3, "; ")
    if len(holding) == len(acknowledgements):
        return f"Acknowledged by {who}"
    return f"{len(holding):,} of {len(acknowledgements):,} acknowledged by {who}"


def ended_label(group: str, entry: Entry) -> str:
    """For a group that `entry` has left without incidents."""
    closures = [closure for closure in entry.closed if group in _groups(closure)]
    if not closures:
        # An error that gives way to a failure need not be followed by a message here.
        what = "No longer an error" if group == ERRORS else "Replaced by a later message"
        return f"{what} at {moment(entry.time)}"
    last = max(closure.closed_at for closure in closures)
    verbs = {"closed" if c.ending is Ending.REMOVED else c.ending.value for c in closures}
    return f"{' or '.join(sorted(verbs)).capitalize()} at {moment(last)}"


def _groups(closure: Closure) -> tuple[str, str | None]:
    hidden = closure.incident.beneath
    return closure.incident.group, hidden.message_group if hidden else None
