"""The one shape of message that every channel renders. All its text is plain, never markup."""

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import IntEnum, StrEnum
from typing import NamedTuple, TypeVar
from urllib.parse import quote

from tablewatch.model.changes import Change, ChangeSet
from tablewatch.model.findings import Severity
from tablewatch.model.log import UnitId

T = TypeVar("T")


class Kind(StrEnum):
    FAILURE = "failure"
    ERROR = "error"
    RESOLVED = "resolved"
    CHANGE = "change"
    SUMMARY = "summary"


class Audience(IntEnum):
    """Which grades of a finding's text a destination may be shown."""

    LOGS = 0
    PEOPLE = 1
    ROWS = 2


class Line(NamedTuple):
    subject: str
    text: str
    notes: tuple[str, ...] = ()


class Link(NamedTuple):
    label: str
    url: str

    @property
    def href(self) -> str | None:
        """Safe within markup. None where it is no web address, as a runbook need not be."""
        if not self.url.lower().startswith(("https://", "http://")):
            return None
        return quote(self.url, safe="%/:?#[]@!$&()*+,;=~", errors="replace")


class Mention(NamedTuple):
    handle: str
    id: str | None
    """None for a handle that the settings do not know."""


class Label(NamedTuple):
    """Says what has become of the incidents in an earlier message."""

    text: str
    has_ended: bool = False


Transition = dict[str, str | float | None]
"""An incident opening or closing, as flat fields for a machine."""


@dataclass(frozen=True, kw_only=True)
class Message:
    """Holds nothing that its destination may not see."""

    id: str
    """The same on every try."""
    kind: Kind
    title: str
    unit: UnitId
    environment: str
    catalog: str | None
    time: datetime
    severity: Severity | None = None
    intro: str = ""
    lines: list[Line] = field(default_factory=list)
    left_out: int = 0
    """How many lines there would be beyond `lines`."""
    facts: list[tuple[str, str]] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)
    group: str | None = None
    alert_key: str | None = None
    """For a pager: the alert that the message opens or updates."""
    quiet: bool = False
    """Whether it tells of nothing new or worse, as a reminder does."""
    label: Label | None = None
    threads: list[str] = field(default_factory=list)
    """What the channel returned for the first messages of the groups that this one follows up."""
    transitions: Callable[[], Iterable[Transition]] = tuple
    """Those that the destination hears of for the first time. They are never cut."""
    changes: ChangeSet | None = None
    rows: Callable[[], Iterator[Change]] | None = None
    report: Callable[[], bytes | None] | None = None
    """Gives the report's page, for a channel that can attach it."""
    recipients: list[str] = field(default_factory=list)
    """In place of the destination's own."""
    done: set[str] = field(default_factory=set)
    """A channel that sends in steps names each here as it succeeds, and skips it on a retry."""

    def cut(self, lines: int) -> "Message":
        left_out = self.left_out + max(len(self.lines) - lines, 0)
        return replace(self, lines=self.lines[:lines], left_out=left_out)

    def fitted(self, render: Callable[["Message"], T], size: Callable[[T], int], limit: int) -> T:
        """Rendered with as many of its lines as fit."""
        if size(whole := render(self)) <= limit:
            return whole
        fitting = bisect(range(1, len(self.lines)), limit, key=lambda n: size(render(self.cut(n))))
        return render(self.cut(fitting))

    def brief(self) -> "Message":
        """A title and links, for a destination that refused the rest."""
        return replace(self.cut(0), intro="", facts=[], threads=[], rows=None, report=None)
