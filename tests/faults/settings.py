"""A schedule's config, as plain values for the oracle and as a file for the product."""

from fnmatch import fnmatch
from typing import NamedTuple

WEBHOOKS = ("everyone", "team")
MAIL_LIST = "list@example.com"

_URL = "http://127.0.0.1:1"


class Pager(NamedTuple):
    name: str = "pager"
    address: str = "pager"
    secret: str = "pager"


class Settings(NamedTuple):
    """The webhook `everyone` is always there, and is routed everything."""

    units: tuple[str, ...] = ()
    team: tuple[str, ...] | None = None
    """The globs of the tables that are routed to the webhook `team`, if there is one."""
    slack: bool = False
    mail: bool = False
    pager: Pager | None = None
    repeat_seconds: int = 3600

    def routes(self, to, names):
        """Whether a webhook is to hear of a table that has these names."""
        return to == "everyone" or matches(names, self.team or ())

    def as_file(self):
        destinations = {"everyone": _webhook("everyone")}
        if self.slack:
            destinations["slack"] = {"type": "slack", "channel": "#alerts", "url": f"{_URL}/slack"}
        if self.mail:
            destinations["mail"] = {"type": "email", "from": "tw@example.com", "to": MAIL_LIST}
        if pager := self.pager:
            url = f"{_URL}/{pager.address}"
            destinations[pager.name] = {"type": "pagerduty", "url": url, "secret": pager.secret}
        routes = [{"to": list(destinations)}]
        if self.team:
            destinations["team"] = _webhook("team")
            routes.append({"match": {"table": self.team}, "to": "team"})
        return {
            "destinations": destinations,
            "routes": routes,
            "default": "everyone",
            "repeat": f"{self.repeat_seconds // 60}m",
            "mail_watch_monitors": True,
        }


def matches(names, globs):
    return any(fnmatch(name, glob) for name in names for glob in globs)


def _webhook(name):
    return {"type": "webhook", "url": f"{_URL}/{name}", "rows": True}
