"""Who hears of what. Knows nothing of delivery."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from tablewatch.config.fields import listed
from tablewatch.config.matching import Match
from tablewatch.config.settings import Settings
from tablewatch.oncall.subjects import Subject, TableNames, allows


def defaults(settings: Settings) -> list[str]:
    return listed(settings.default) or list(settings.destinations)


class Routing(NamedTuple):
    to: dict[str, list[str]]
    """The destinations, each with whom to mention there."""
    by_default: bool
    silenced: bool


class Router:
    """Routes thousands of incidents quickly, by matching each distinct value of a field only once.

    The routes and silences are numbered, and a set of them is an integer with one bit for each.
    """

    def __init__(self, settings: Settings, silences: Sequence[Match]) -> None:
        self.default = defaults(settings)
        self._routes = settings.routes
        routes = [route.match.as_match() if route.match else Match() for route in settings.routes]
        self._matches = [*routes, *silences]
        self._matchers: list[tuple[int, Callable[[Any], int]]] = [
            (position, cache(partial(self._allowing, field)))
            for position, field in enumerate(Subject._fields)
            if any(getattr(match, field) for match in self._matches)
        ]
        self._routing = cache(self._combined)

    def route(self, subject: Subject) -> Routing:
        bits = (1 << len(self._matches)) - 1
        for position, matcher in self._matchers:
            bits &= matcher(subject[position])
        return self._routing(bits)

    def _allowing(self, field: str, value: TableNames | str | None) -> int:
        return sum(allows(match, field, value) << n for n, match in enumerate(self._matches))

    def _combined(self, bits: int) -> Routing:
        to: dict[str, list[str]] = {}
        for n, route in enumerate(self._routes):
            for name in listed(route.to) if bits >> n & 1 else ():
                to.setdefault(name, []).extend(listed(route.mentions))
        silenced = bool(bits >> len(self._routes))
        return Routing(to or {name: [] for name in self.default}, not to, silenced)
