"""`settings.yml`: connections, destinations and routes, as one environment sees them."""

from datetime import UTC, time, timedelta
from pathlib import Path
from typing import Annotated, Self

from annotated_types import MinLen
from pydantic import model_validator

from tablewatch.config import files, nodes
from tablewatch.config.decoding import Section, decode, unknown_word
from tablewatch.config.fields import Link, TimeZone, in_environment, listed
from tablewatch.config.matching import Match
from tablewatch.config.nodes import Node
from tablewatch.model.errors import BadInput
from tablewatch.model.schedule import Schedule


class RouteMatch(Section):
    environment: str | list[str] | None = None
    """Globs of environments, such as `prod`."""
    monitor: str | list[str] | None = None
    """`checks`, `watches` or `dbt`."""
    unit: str | list[str] | None = None
    """Globs of the names of suites, watches or dbt units."""
    team: str | list[str] | None = None
    """Globs of the team that owns the table."""
    severity: str | list[str] | None = None
    """`CRITICAL` or `WARNING`. A watch's changes have no severity."""
    catalog: str | list[str] | None = None
    """Globs of catalogs."""
    table: str | list[str] | None = None
    """Globs of `schema.table`, `catalog.schema.table` or the name that messages show."""
    check: str | list[str] | None = None
    """Globs of check types, such as `freshness`."""

    @model_validator(mode="after")
    def _check_words(self) -> Self:
        self.as_match()
        return self

    def as_match(self) -> Match:
        return Match(**dict(self))


class Route(Section):
    match: RouteMatch | None = None
    """Which alerts take this route. All keys must match. By default, every alert."""
    to: str | list[str]
    """The destinations that get those alerts."""
    mentions: str | list[str] | None = None
    """Slack handles to notify when an incident is new or worse."""


class SummarySettings(Section):
    every: timedelta = timedelta(days=7)
    """How often it is sent, from 1h to 92d. By default, 7d, which falls on Mondays."""
    at: time = time(9)
    """The time of day. By default, 09:00."""
    timezone: TimeZone | None = None
    """The time zone of `at`, such as Europe/Berlin. By default, UTC."""
    to: str | Annotated[list[str], MinLen(1)]
    """The destinations that get it."""

    @model_validator(mode="after")
    def _check_period(self) -> Self:
        if not timedelta(hours=1) <= self.every <= timedelta(days=92):
            raise ValueError("a summary's `every` must be from 1h to 92d")
        return self

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.every, self.at, self.timezone or UTC)


class Settings(Section):
    connections: dict[str, Node] = {}
    """Warehouses by name, each with its `type`."""
    destinations: dict[str, Node] = {}
    """Places that messages go to, by name, each with its `type`. By default, the log."""
    routes: list[Route] = []
    """Which destinations get which alerts. Every route that matches applies."""
    default: str | list[str] | None = None
    """The destinations for alerts that match no route. Required if there are several."""
    repeat: timedelta | None = None
    """A fixed time between reminders. By default they come after 4, 8 and 16 hours and then daily
    if the incident is critical, and daily if it is a warning."""
    summary: SummarySettings | None = None
    """Sends each team's incidents, response times, coverage and cost on a schedule."""
    mentions: dict[str, str] = {}
    """Slack handles, each with its user id (`U...`, `W...`) or group id (`S...`)."""
    mail_watch_monitors: bool = False
    """Whether a watch's `monitors` are mailed its changes."""
    report_url: Link | None = None
    """The link in every message. By default, the stack's report."""
    watches: Node | None = None
    """Reads more watches from a table in the warehouse."""
    dbt: Node | None = None
    """How dbt runs are collected, and who owns them."""
    environments: dict[str, Node] = {}
    """Settings by environment, merged over the rest. An empty value takes a key out."""

    @property
    def known_environments(self) -> set[str]:
        return {"dev", "nonprod", "prod", *map(str.lower, self.environments)}


def load_settings(folder: Path, environment: str) -> Settings:
    found = files.named(folder, *(f"settings{suffix}" for suffix in files.SUFFIXES))
    if not found:
        return Settings.model_construct()  # with nothing to validate, no validator is built
    if len(found) > 1:
        raise BadInput(f"{folder} holds both {found[0].name} and {found[1].name}; keep one")
    root = nodes.read(found[0])
    if isinstance(root.value, dict) and (section := root.value.get("environments")):
        for name, override in decode(section, dict[str, Node], "`environments`").items():
            if name.lower() == environment and override.value is not None:
                root = _merged(root, override.holding(override.mapping(f"`{name}`")))
    settings = decode(_in_environment(root, environment), Settings, "the settings")
    _require_known_destinations(settings, root)
    return settings


def _in_environment(node: Node, environment: str) -> Node:
    """With `{env}` expanded in every value."""
    if isinstance(value := node.value, dict):
        return node.holding({key: _in_environment(n, environment) for key, n in value.items()})
    if isinstance(value, list):
        return node.holding([_in_environment(item, environment) for item in value])
    return node.holding(in_environment(value, environment)) if value and "{env}" in value else node


def _merged(base: Node, override: Node) -> Node:
    """Mappings merge. An empty value removes a key, and another `type` replaces the mapping."""
    if not (isinstance(base.value, dict) and isinstance(override.value, dict)):
        return override
    old, new = base.value, override.value
    if "type" in old and "type" in new and old["type"].value != new["type"].value:
        return override
    merged = old | {key: _merged(old[key], new[key]) if key in old else new[key] for key in new}
    removed = {key for key in new if key in old and new[key].value is None}
    return base.holding({key: node for key, node in merged.items() if key not in removed})


def _require_known_destinations(settings: Settings, root: Node) -> None:
    sections = decode(root, dict[str, Node], "the settings")
    routes = decode(sections["routes"], list[Node], "`routes`") if settings.routes else []
    uses = [(r.to, node) for r, node in zip(settings.routes, routes, strict=True)]
    if settings.summary:
        uses.append((settings.summary.to, sections["summary"]))
    for names, node in [*uses, (settings.default, sections.get("default", root))]:
        for name in listed(names):
            if name not in settings.destinations:
                raise unknown_word(node, "destination", name, settings.destinations)
    if len(settings.destinations) > 1 and not settings.default:
        cause = "`default` must name the destinations for alerts that match no route"
        raise sections["destinations"].error(cause)
