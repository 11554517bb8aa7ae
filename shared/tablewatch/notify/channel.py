"""What a kind of destination is: its options in the settings, and a way to send."""

from hashlib import sha1
from typing import ClassVar, NamedTuple, Protocol

from msgspec import Struct

from tablewatch.config.decoding import Section
from tablewatch.config.fields import Name
from tablewatch.credentials import Secret
from tablewatch.model.errors import Failure
from tablewatch.model.log import UnitId
from tablewatch.notify.delivering.pauses import PostLimit
from tablewatch.notify.message import Audience, Message


class ContentRefused(Failure):
    """The destination works, but will not take this message as it is."""


class PartlyRefused(Failure):
    """Some recipients were refused for good. The rest have the message, so it counts as sent."""


class MessageGone(Failure):
    """A message that was posted can no longer be found."""


class Posted(NamedTuple):
    handle: str
    """If it starts a thread, later messages about the same group carry it in `threads`."""
    starts_thread: bool = True


class Sender(Protocol):
    def __call__(self, message: Message) -> Posted | None: ...


class PagerTarget(Struct, frozen=True):
    """Where a pager's alerts were opened. It is stored with them."""

    options: str
    """The destination's settings, as JSON."""
    secret: str
    """The secret's name."""
    key_digest: str
    """Shows whether the secret still holds the same key, without revealing it."""

    @property
    def place(self) -> str:
        """Equal for two targets that reach the same alerts, whatever their secrets are called."""
        return f"{self.options}/{self.key_digest}"


def alert_key(environment: str, unit: UnitId, group: str, label: str) -> str:
    """Identifies a group's alert at a pager. Alerts that version 0.1.0 opened have no label."""
    parts = (environment, *unit, group, *([label] if label else []))
    return "tablewatch-" + sha1(repr(parts).encode()).hexdigest()


class Channel(Section):
    secret: Name | None = None
    """The name of its secret. By default, `tablewatch/{env}/<name>`."""
    rows: bool = False
    """Whether it may be shown row values, segment values and the warehouse's error text."""

    takes_recipients: ClassVar[bool] = False
    """Whether it can send to a message's `recipients`."""
    takes_prose: ClassVar[bool] = True
    """False if it takes only incidents and changes, and so no summary."""
    takes_test_message: ClassVar[bool] = True
    post_limit: ClassVar[PostLimit | None] = None

    @property
    def audience(self) -> Audience:
        return Audience.ROWS if self.rows else Audience.PEOPLE

    @property
    def routable(self) -> bool:
        """False where it has no recipients of its own."""
        return True

    def send(self, message: Message, secret: Secret) -> Posted | None:
        """Raises `TransientError` for trouble that may pass; any other `Failure` needs a person."""
        raise NotImplementedError

    def probe(self, secret: Secret) -> str:
        """Try the destination without alerting anyone, and say what that showed."""
        return "nothing to try"


class Chat(Channel):
    """Its messages can be edited, and people can react to them. A `handle` is from `Posted`."""

    @property
    def gives_handles(self) -> bool:
        """False if its settings already show that it cannot."""
        return True

    def edit(self, handle: str, message: Message, secret: Secret) -> None:
        raise NotImplementedError

    def reactions(self, handle: str, secret: Secret) -> list[str]:
        """The ids of the users whose reaction says that they are looking into it."""
        raise NotImplementedError

    def name_of(self, user: str, secret: Secret) -> str:
        raise NotImplementedError


class Pager(Channel):
    """Keeps an alert open for each group that it is sent, until told to resolve it."""

    takes_prose = takes_test_message = False  # it would wake somebody

    def target(self, secret: Secret) -> PagerTarget:
        raise NotImplementedError

    def acknowledge(self, key: str, secret: Secret) -> None:
        raise NotImplementedError

    def resolve(self, key: str, secret: Secret) -> None:
        raise NotImplementedError
