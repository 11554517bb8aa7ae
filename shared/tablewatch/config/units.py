"""What the files of suites and watches have in common."""

import re
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, time, timedelta
from hashlib import sha1
from pathlib import Path
from typing import Annotated

from pydantic import Field

from tablewatch.config import nodes
from tablewatch.config.decoding import Section, decode, unknown_word
from tablewatch.config.fields import Link, Name, TimeZone, listed
from tablewatch.config.files import files_under
from tablewatch.model.errors import BadInput
from tablewatch.model.findings import Owner
from tablewatch.model.schedule import Schedule
from tablewatch.model.units import Listing, Unit


class Owned(Section):
    """The keys that say who is responsible for a suite, a table or a watch."""

    team: Name | None = None
    """The team that owns it, for routes and messages."""
    runbook: Link | None = None
    """A link that its alerts carry."""
    mentions: str | list[str] | None = None
    """Slack handles to notify when an incident is new or worse."""

    def owner(self, inherited: Owner) -> Owner:
        mentions = inherited.mentions if self.mentions is None else tuple(listed(self.mentions))
        return Owner(self.team or inherited.team, self.runbook or inherited.runbook, mentions)


class UnitFile(Owned):
    name: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    """Identifies its stored state, so a new name starts afresh. By default, the file's stem."""
    renamed_from: Name | list[Name] | None = None
    """Its earlier name, or names. It takes over that name's state, incidents and silences."""
    connection: Name | None = None
    """A connection in the settings. By default, the only one."""
    every: timedelta | None = None
    """How often it runs. By default, 15m for a suite and 1d for a watch."""
    at: time | None = None
    """A time of day that the schedule is anchored to. Without `every`, it means daily."""
    timezone: TimeZone | None = None
    """The time zone of the schedule, such as Europe/Berlin. By default, UTC."""
    environments: list[Name] | None = None
    """The environments in which it runs. By default, all."""
    after_dbt: bool = True
    """Whether it also runs when a collected dbt run has built one of its tables."""

    def schedule(self, usual: timedelta) -> Schedule:
        every = self.every or (usual if self.at is None else timedelta(days=1))
        return Schedule(every, self.at or time(), self.timezone or UTC)

    def runs_in(self, environment: str) -> bool:
        return self.environments is None or environment in map(str.lower, self.environments)


def is_watch(keys: Collection[str]) -> bool:
    """Whether a file with these keys is meant as a watch, rather than as a suite."""
    inherited = "full_table_name", "controls_option", "controls"
    return ("table" in keys and "key" in keys) or any(key in keys for key in inherited)


def list_units(
    files: Sequence[Path], folders: Sequence[Path], load: Callable[[Path], Unit | None]
) -> Listing:
    """The units in `files`, or else all those under `folders`.

    `load` gives None for a unit that does not run in this environment.
    """
    listing, paths_by_name = Listing(of_some_files=bool(files)), dict[str, Path]()
    try:
        files = files or [path for folder in folders for path in files_under(folder)]
    except BadInput as problem:
        listing.problems.append(problem)
    for path in dict.fromkeys(files):
        try:
            if unit := load(path):
                if re.search("[\ud800-\udfff]", unit.id.name):
                    raise BadInput(f"{path}: the file's name is not UTF-8; rename it")
                if (other := paths_by_name.setdefault(unit.id.name, path)) != path:
                    raise BadInput(f"{path}: `{unit.id.name}` is also the name of {other}")
                unit.path = path
                if path.is_file():  # a pipe can be read only once
                    unit.definition = sha1(path.read_bytes()).hexdigest()[:16]
                listing.units.append(unit)
        except BadInput as problem:
            listing.problems.append(problem)
    for unit in listing.units:
        assert unit.path
        for name in unit.renamed_from:
            if paths_by_name.setdefault(name, unit.path) != unit.path:
                cause = f"`renamed_from` names `{name}`, which {paths_by_name[name]} also uses"
                listing.problems.append(BadInput(f"{unit.path}: {cause}"))
    return listing


def require_known_environments(config: Path, known: set[str]) -> None:
    """A unit that is limited to a misspelt environment would never run, without any alert."""
    for path in (*files_under(config / "suites"), *files_under(config / "watches")):
        if (node := nodes.read(path).mapping("the file").get("environments")) and node.value:
            for name in decode(node, list[str], "`environments`"):
                if name.lower() not in known:
                    raise unknown_word(node, "environment", name, sorted(known))
