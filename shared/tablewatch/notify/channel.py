"""What a kind of destination is: its options in the settings, and a way to send."""

from hashlib import sha1
from typing import ClassVar, Protocol

from msgspec import Struct

from tablewatch.config.decoding import Section
from tablewatch.config.fields import Name
from tablewatch.credentials import Secret
from tablewatch.model.errors import Failure
from tablewatch.model.log import UnitId
from tablewatch.notify.message import Audience, Message


class ContentRefused(Failure):
    """The destination works, but will not take this message as it is."""


class PartlyRefused(Failure):
    """Some recipients were refused for good. The rest have the message, so it counts as sent."""


class Sender(Protocol):
    def __call__(self, message: Message) -> str | None:
        """May give a handle, which later messages about the same group carry in `threads`."""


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
    takes_test_message: ClassVar[bool] = True

    @property
    def audience(self) -> Audience:
        return Audience.ROWS if self.rows else Audience.PEOPLE

    @property
    def routable(self) -> bool:
        """False where it has no recipients of its own."""
        return True

    def send(self, message: Message, secret: Secret) -> str | None:
        """Raises `TransientError` for trouble that may pass; any other `Failure` needs a person."""
        raise NotImplementedError

    def probe(self, secret: Secret) -> str:
        """Try the destination without alerting anyone, and say what that showed."""
        return "nothing to try"


class Pager(Channel):
    """Keeps an alert open for each group that it is sent, until told to resolve it."""

    takes_test_message = False  # it would wake somebody

    def target(self, secret: Secret) -> PagerTarget:
        raise NotImplementedError

    def resolve(self, key: str, secret: Secret) -> None:
        raise NotImplementedError
