"""The options that commands share, and what they add up to."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime, timedelta
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tablewatch.config.fields import parse_duration
from tablewatch.credentials import from_variables
from tablewatch.model.errors import BadInput, nearest
from tablewatch.model.units import Unit, no_progress
from tablewatch.store.base import Store
from tablewatch.store.journal import Journal
from tablewatch.store.local import LocalStore

if TYPE_CHECKING:
    from tablewatch.deployment import Deployment
    from tablewatch.pipeline.attempt import Attempt
    from tablewatch.stack import Stack


def instant(text: str) -> datetime:
    """A click type. A time without a zone is UTC, whatever the host's zone is."""
    try:
        time = datetime.fromisoformat(text.strip().upper().replace(" UTC", "Z"))
    except ValueError:
        raise ValueError(f"`{text}` is not an ISO time such as 2026-01-15T12:00:00Z") from None
    if not 1900 < time.year < 9000:
        raise ValueError(f"the year of `{text}` is out of range")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def duration(text: str) -> timedelta:
    """A click type."""
    try:
        return parse_duration(text)
    except ValueError as expected:
        raise ValueError(f"`{text}` is not {expected}") from None


def environment_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,31}", text.lower()):
        raise ValueError("use up to 32 letters, digits, - and _")
    return text.lower()


@dataclass
class Options:
    config: Path | None = None
    env: str | None = None
    now: datetime | None = None
    state: Path = Path(".tablewatch")
    stack: str | None = None
    duckdb: Path | None = None
    as_json: bool = False
    send: bool = False
    if_changed: bool = False
    started: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def time(self) -> datetime:
        return self.now or self.started

    @property
    def folder(self) -> Path:
        return self.config or Path("config")

    @cached_property
    def deployed(self) -> "Stack | None":
        if not self.stack:
            return None
        from tablewatch.stack import Stack

        stack = Stack(self.stack)
        if self.env not in (None, stack.environment):
            raise BadInput(f"stack `{self.stack}` is {stack.environment}, not {self.env}")
        return stack

    @property
    def environment(self) -> str:
        return self.deployed.environment if self.deployed else self.env or "dev"

    @cached_property
    def store(self) -> Store:
        return self.deployed.store if self.deployed else LocalStore(self.state / self.environment)

    @property
    def journal(self) -> Journal:
        """For commands that need no config."""
        return Journal(self.store)

    @cached_property
    def deployment(self) -> "Deployment":
        from tablewatch import wiring  # it loads pydantic, which commands without a config skip

        fetch = self.deployed.fetch if self.deployed else from_variables
        return wiring.deployment(self.folder, self.environment, self.store, fetch, self.duckdb)

    def units(self, monitor: str, files: Sequence[Path] = ()) -> list[Unit]:
        """Raises every problem at once, before anything runs."""
        from tablewatch import wiring

        if not files and not self.folder.is_dir():
            raise BadInput(f"there is no folder `{self.folder}`; name files, or give --config")
        listing = wiring.units(self.deployment, monitor, files)
        if listing.problems:
            raise BadInput("\n".join(map(str, listing.problems)))
        return listing.units

    def dry_run(self, unit: Unit) -> "Attempt":
        """The unit's stored state, for a command that looks at it and stores nothing."""
        from tablewatch.pipeline.attempt import Attempt

        attempt = Attempt(
            unit,
            self.journal,
            environment=self.environment,
            time=self.time,
            deadline=None,
            progress=no_progress,
            delivers=False,
            if_changed=self.if_changed,
        )
        attempt.dry_run = True
        return attempt

    def refuse_misspelt_environment(self) -> None:
        """For when nothing runs in it, which would otherwise pass for health."""
        name, known = self.environment, self.deployment.settings.known_environments
        if name not in known and (hint := nearest(name, known)):
            raise BadInput(f"nothing runs in `{name}`, and the settings do not name it{hint}")


_FOLDER = click.Path(file_okay=False, path_type=Path)
_FILE = click.Path(dir_okay=False, path_type=Path)
_OPTIONS = [
    click.option(
        "--config",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="The config folder.  [default: config]",
    ),
    click.option("--env", type=environment_name, metavar="NAME", help="[default: dev]"),
    click.option("--now", type=instant, metavar="ISO_TIME", help="Run as if it were this time."),
    click.option("--state", type=_FOLDER, default=".tablewatch", show_default=True),
    click.option("--stack", metavar="NAME", help="Use a deployed stack's store."),
    click.option("--duckdb", type=_FILE, help="A DuckDB file that stands in for every connection."),
    click.option("--json", "as_json", is_flag=True, help="Print one JSON object."),
]

files_argument = click.argument("files", nargs=-1, type=_FILE)
send_option = click.option("--send", is_flag=True, help="Deliver messages, besides printing them.")

if_changed_option = click.option(
    "--if-changed", is_flag=True, help="Leave unread the tables that have not changed."
)


def shared_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds them to a command, which gets them as its first argument."""

    @wraps(command)
    def wrapper(**arguments: Any) -> Any:
        given = {f.name: arguments.pop(f.name) for f in fields(Options) if f.name in arguments}
        return command(Options(**given), **arguments)

    for option in reversed(_OPTIONS):
        option(wrapper)
    return wrapper
