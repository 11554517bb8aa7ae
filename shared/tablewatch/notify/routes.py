"""Who hears of what. Knows nothing of delivery."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from tablewatch.config.fields import fits, listed
from tablewatch.config.matching import Match
from tablewatch.model.changes import ChangeSet
from tablewatch.model.findings import Finding
from tablewatch.model.lineage import relation, split_relation
from tablewatch.model.log import Entry

if TYPE_CHECKING:  # `status` matches silences without loading pydantic
    from tablewatch.config.settings import Settings


class TableNames(NamedTuple):
    """The names that a glob can know a table by, whichever monitor reports on it."""

    reported: str
    """As messages spell it. For a dbt node that is the node's name."""
    relation: str | None

    def fit(self, globs: Sequence[str]) -> bool:
        if fits(self.reported, globs):
            return True
        catalog, name = split_relation(self.relation or ".")
        # Only a glob of three parts sees the catalog, or `sales.*` would match a catalog `sales`.
        in_full = [glob for glob in globs if glob.count(".") >= 2]
        return bool(name) and (
            fits(name, globs) or bool(in_full and fits(f"{catalog}.{name}", in_full))
        )


class Subject(NamedTuple):
    """What routes and silences match on: the fields of `Match`."""

    environment: str
    monitor: str
    unit: str
    catalog: str | None
    team: str | None
    table: TableNames
    severity: str | None = None
    check: str | None = None


def subject_of(entry: Entry, about: Finding | ChangeSet) -> Subject:
    context = entry.environment, *entry.unit, entry.catalog, about.owner.team
    if isinstance(about, ChangeSet):
        parts = about.table.split(".")
        in_lineage = relation(".".join(parts[:-2]), ".".join(parts[-2:]))
        return Subject(*context, TableNames(about.table, in_lineage))
    table = TableNames(about.key.table, about.relation)
    return Subject(*context, table, about.severity, about.key.check)


def matches(match: Match, subject: Subject) -> bool:
    pairs = zip(Subject._fields, subject, strict=True)
    return all(_allows(match, field, value) for field, value in pairs)


def _allows(match: Match, field: str, value: TableNames | str | None) -> bool:
    globs = listed(getattr(match, field))
    return value.fit(globs) if isinstance(value, TableNames) else fits(value or "", globs)


def defaults(settings: "Settings") -> list[str]:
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

    def __init__(self, settings: "Settings", silences: Sequence[Match]) -> None:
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
        return sum(_allows(match, field, value) << n for n, match in enumerate(self._matches))

    def _combined(self, bits: int) -> Routing:
        to: dict[str, list[str]] = {}
        for n, route in enumerate(self._routes):
            for name in listed(route.to) if bits >> n & 1 else ():
                to.setdefault(name, []).extend(listed(route.mentions))
        silenced = bool(bits >> len(self._routes))
        return Routing(to or {name: [] for name in self.default}, not to, silenced)
