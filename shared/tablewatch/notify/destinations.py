"""The places that messages go to."""

from dataclasses import dataclass, replace
from functools import partial

from msgspec import Struct

from tablewatch.config import nodes
from tablewatch.config.decoding import decode
from tablewatch.config.fields import listed
from tablewatch.config.nodes import Node
from tablewatch.config.settings import Settings
from tablewatch.credentials import Secret, Secrets
from tablewatch.notify.channel import (
    Channel,
    Chat,
    ContentRefused,
    Pager,
    PagerTarget,
    Posted,
    Sender,
)
from tablewatch.notify.channels import CHANNELS
from tablewatch.notify.channels.console import Console
from tablewatch.notify.delivering.pauses import PostLimit, count_post
from tablewatch.notify.message import Audience, Message
from tablewatch.notify.routes import defaults
from tablewatch.store.base import Store

TERMINAL, _CONSOLE, _MONITORS = "(terminal)", "(console)", "(monitors)"
BUILT_IN_NAMES = (TERMINAL, _CONSOLE, _MONITORS)


class BoundPager(Struct, frozen=True):
    """A pager together with its secret."""

    channel: Pager
    secret: Secret

    def with_current_key(self) -> "BoundPager":
        """Reads the secret past any cache, and keeps to that value.

        Otherwise an alert could be recorded under one key, and opened or resolved with another.
        """
        text = self.secret.fetch(self.secret.name, True)
        return BoundPager(self.channel, Secret(self.secret.name, lambda name, fresh: text))

    def target(self) -> PagerTarget:
        return self.channel.target(self.secret)

    def send(self, message: Message) -> Posted | None:
        return self.channel.send(message, self.secret)

    def acknowledge(self, key: str) -> None:
        self.channel.acknowledge(key, self.secret)

    def resolve(self, key: str) -> None:
        self.channel.resolve(key, self.secret)


class BoundChat(Struct, frozen=True):
    """A chat together with its secret."""

    channel: Chat
    secret: Secret

    def edit(self, handle: str, message: Message) -> None:
        self.channel.edit(handle, message, self.secret)

    def reactions(self, handle: str) -> list[str]:
        return self.channel.reactions(handle, self.secret)

    def name_of(self, user: str) -> str:
        return self.channel.name_of(user, self.secret)


@dataclass(frozen=True)
class Destination:
    name: str
    send: Sender
    audience: Audience
    takes_all: bool = False
    """Whether it gets every message, whatever the routes say."""
    for_monitors: bool = False
    """Whether it stands for each watch's own recipients."""
    pager: BoundPager | None = None
    chat: BoundChat | None = None
    post_limit: PostLimit | None = None
    removed: bool = False
    """True for one that has left the settings. It is sent nothing, but may have open alerts."""

    def post(self, message: Message, store: Store) -> Posted | None:
        """Sends it within the limit of posts, and as a title and links if the rest is refused."""
        if self.post_limit:
            count_post(store, self.post_limit)
        try:
            return self.send(message)
        except ContentRefused:
            return self.send(message.brief())


def only_prints(name: str) -> bool:
    """Such a destination is owed nothing by a later run."""
    return name in (TERMINAL, _CONSOLE)


def terminal(send: Sender) -> Destination:
    return Destination(TERMINAL, send, Audience.ROWS, takes_all=True)


def removed_destination(name: str) -> Destination:
    return Destination(name, lambda message: None, Audience.LOGS, removed=True)


def channels(settings: Settings) -> dict[str, Channel]:
    found = {}
    routed = {*defaults(settings), *(name for r in settings.routes for name in listed(r.to))}
    gets_summary = listed(settings.summary.to) if settings.summary else []
    for name, node in settings.destinations.items():
        found[name] = _channel(node, f"destination `{name}`")
        if name in gets_summary and not (found[name].takes_prose and found[name].routable):
            why = "has no `to`" if found[name].takes_prose else "takes only incidents"
            raise node.error(f"destination `{name}` cannot get the summary, since it {why}")
        if name in routed and not found[name].routable:
            raise node.error(f"destination `{name}` needs `to`, since alerts can be routed to it")
    return found


def channel_from(options: str) -> Channel:
    """From the JSON of a `PagerTarget`."""
    return _channel(nodes.parse(options.encode(), "the state", is_json=True), "a former pager")


def destinations(settings: Settings, secrets: Secrets, consoles: bool = True) -> list[Destination]:
    """`consoles` is false for a caller that prints every message itself."""
    configured = channels(settings)
    if consoles and not configured:
        return [replace(destination(_CONSOLE, Console(), secrets), takes_all=True)]
    found = {
        name: destination(name, channel, secrets)
        for name, channel in configured.items()
        if consoles or not isinstance(channel, Console)
    }
    mailers = [found[name].send for name, channel in configured.items() if channel.takes_recipients]
    if not (settings.mail_watch_monitors and mailers):
        return list(found.values())
    return [*found.values(), Destination(_MONITORS, mailers[0], Audience.ROWS, for_monitors=True)]


def destination(name: str, channel: Channel, secrets: Secrets) -> Destination:
    secret = secrets.of(name, channel.secret)
    pager = BoundPager(channel, secret) if isinstance(channel, Pager) else None
    chat = (
        BoundChat(channel, secret) if isinstance(channel, Chat) and channel.gives_handles else None
    )
    send, limit = partial(channel.send, secret=secret), channel.post_limit
    return Destination(name, send, channel.audience, pager=pager, chat=chat, post_limit=limit)


def _channel(node: Node, what: str) -> Channel:
    kind, options = CHANNELS.typed(node, what)
    return decode(options, kind, what)
