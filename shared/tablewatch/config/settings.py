"""`settings.yml`: connections, destinations and routes, as one environment sees them."""

from datetime import timedelta
from pathlib import Path
from typing import Self

from pydantic import model_validator

from tablewatch.config import files, nodes
from tablewatch.config.decoding import Section, decode, unknown_word
from tablewatch.config.fields import Link, listed
from tablewatch.config.matching import Match
from tablewatch.config.nodes import Node
from tablewatch.model.errors import BadInput


class RouteMatch(Section):
    environment: str | list[str] | None = None
    monitor: str | list[str] | None = None
    unit: str | list[str] | None = None
    team: str | list[str] | None = None
    severity: str | list[str] | None = None
    catalog: str | list[str] | None = None
    table: str | list[str] | None = None
    check: str | list[str] | None = None

    @model_validator(mode="after")
    def _check_words(self) -> Self:
        self.as_match()
        return self

    def as_match(self) -> Match:
        return Match(**dict(self))


class Route(Section):
    match: RouteMatch | None = None
    to: str | list[str]
    mentions: str | list[str] | None = None


class Settings(Section):
    connections: dict[str, Node] = {}
    destinations: dict[str, Node] = {}
    routes: list[Route] = []
    default: str | list[str] | None = None
    repeat: timedelta = timedelta(hours=4)
    mentions: dict[str, str] = {}
    mail_watch_monitors: bool = False
    report_url: Link | None = None
    watches: Node | None = None
    dbt: Node | None = None
    environments: dict[str, Node] = {}

    @property
    def known_environments(self) -> set[str]:
        return {"dev", "nonprod", "prod", *map(str.lower, self.environments)}


def load_settings(folder: Path, environment: str) -> Settings:
    found = files.named(folder, *(f"settings{suffix}" for suffix in files.SUFFIXES))
    if not found:
        return Settings()
    if len(found) > 1:
        raise BadInput(f"{folder} holds both {found[0].name} and {found[1].name}; keep one")
    root = nodes.read(found[0])
    if isinstance(root.value, dict) and (section := root.value.get("environments")):
        for name, override in decode(section, dict[str, Node], "`environments`").items():
            if name.lower() == environment and override.value is not None:
                root = _merged(root, override.holding(override.mapping(f"`{name}`")))
    settings = decode(root, Settings, "the settings")
    _require_known_destinations(settings, root)
    return settings


def _merged(base: Node, override: Node) -> Node:
    """Mappings merge, an empty value takes a key out, and a new `type` starts afresh."""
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
    for names, node in [*uses, (settings.default, sections.get("default", root))]:
        for name in listed(names):
            if name not in settings.destinations:
                raise unknown_word(node, "destination", name, settings.destinations)
    if len(settings.destinations) > 1 and not settings.default:
        cause = "`default` must name the destinations for alerts that match no route"
        raise sections["destinations"].error(cause)
