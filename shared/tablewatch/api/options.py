"""What a caller has chosen, on the command line or in Python, and what that adds up to."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tablewatch.credentials import from_variables
from tablewatch.model.errors import BadInput, nearest
from tablewatch.model.units import Unit
from tablewatch.store.base import Store
from tablewatch.store.journal import Journal

if TYPE_CHECKING:
    from tablewatch.deployment import Deployment
    from tablewatch.pipeline.attempt import Attempt
    from tablewatch.stack import Stack
    from tablewatch.warehouses.inputs.database import InputDatabase

_DATA_SUFFIXES = ".parquet", ".csv", ".tsv", ".jsonl", ".ndjson"


def instant(text: str) -> datetime:
    """A time without a zone is UTC, whatever the host's zone is."""
    try:
        time = datetime.fromisoformat(text.strip().upper().replace(" UTC", "Z"))
    except ValueError:
        raise ValueError(f"`{text}` is not an ISO time such as 2026-01-15T12:00:00Z") from None
    if not 1900 < time.year < 9000:
        raise ValueError(f"the year of `{text}` is out of range")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def environment_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,31}", text.lower()):
        raise ValueError("use up to 32 letters, digits, - and _")
    return text.lower()


@dataclass
class Options:
    config: Path | None = None
    env: str | None = None
    now: datetime | None = None
    state: Path | None = Path(".tablewatch")
    """None to read and store nothing."""
    stack: str | None = None
    duckdb: Path | None = None
    inputs: "InputDatabase | None" = None
    send: bool = False
    if_changed: bool = False
    reads_settings: bool = True
    """False to run as if the config folder had no settings."""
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
        if self.state is None:
            from tablewatch.store.memory import MemoryStore

            return MemoryStore()
        if self.deployed:
            return self.deployed.store
        from tablewatch.store.local import LocalStore

        return LocalStore(self.state / self.environment)

    @property
    def journal(self) -> Journal:
        """For commands that need no config."""
        return Journal(self.store)

    @cached_property
    def deployment(self) -> "Deployment":
        from tablewatch import wiring  # it loads pydantic, which commands without a config skip

        fetch = self.deployed.fetch if self.deployed else from_variables
        folder = self.folder if self.reads_settings else None
        return wiring.deployment(
            folder, self.environment, self.store, fetch, self.inputs or self.duckdb
        )

    @contextmanager
    def reading(
        self, inputs: Sequence[tuple[str | None, object]], csv_options: Mapping[str, object]
    ) -> Iterator[None]:
        """Meanwhile these files and frames, each with any name, stand in for every connection."""
        if not inputs:
            yield
            return
        from tablewatch.warehouses.inputs.database import InputDatabase

        self.inputs = InputDatabase(inputs, csv_options, self.duckdb)
        if not self.send:  # otherwise a file that has not come is something to alert on
            self.inputs.require_files()
        with self.inputs.in_use():
            yield

    def opening_duckdb(self) -> AbstractContextManager[None]:
        """For a run: `--duckdb` is opened while the config is read, which takes about as long.

        A run that skips unchanged tables may not need to open it.
        """
        if not self.duckdb or self.inputs or self.if_changed:
            return nullcontext()
        from tablewatch.warehouses.duckdb.file import shared

        return shared(str(self.duckdb)).opened_in_background()

    def units(self, monitor: str, files: Sequence[Path] = ()) -> list[Unit]:
        """Raises every problem at once, before anything runs."""
        from tablewatch import wiring

        if data := next((f for f in files if f.suffix.lower() in _DATA_SUFFIXES), None):
            raise BadInput(f"`{data}` holds data, not config; give it with --file, or as `files`")
        if not files and not self.folder.is_dir():
            raise BadInput(f"there is no folder `{self.folder}`; name files, or give --config")
        listing = wiring.units(self.deployment, monitor, files)
        if listing.problems:
            raise BadInput("\n".join(map(str, listing.problems)))
        return listing.units

    def units_in(self, files: Sequence[Path]) -> list[Unit]:
        """Each file may be a suite or a watch."""
        from tablewatch.config import nodes
        from tablewatch.config.units import is_watch

        def monitor_of(path: Path) -> str:
            keys = nodes.read(path, is_foreign=True).mapping("the file").keys()
            return "watches" if is_watch(keys) else "checks"

        return [unit for path in files for unit in self.units(monitor_of(path), [path])]

    def dry_run(self, unit: Unit) -> "Attempt":
        """The unit's stored state, for a command that looks at it and stores nothing."""
        from tablewatch.pipeline.attempt import Attempt

        return Attempt(
            unit,
            self.journal,
            environment=self.environment,
            time=self.time,
            if_changed=self.if_changed,
            dry_run=True,
        )

    def refuse_misspelt_state(self) -> None:
        """For a command that needs no config, and would find an empty store under a wrong name."""
        name, usual = self.environment, ("dev", "nonprod", "prod")
        if self.stack or not self.state or name in usual or (self.state / name).exists():
            return
        if hint := nearest(name, [*usual, *(path.name for path in self.state.glob("*/"))]):
            raise BadInput(f"nothing has run in `{name}`{hint}")

    def refuse_misspelt_environment(self) -> None:
        """For when nothing runs in it, which would otherwise pass for health."""
        name, known = self.environment, self.deployment.settings.known_environments
        if name not in known and (hint := nearest(name, known)):
            raise BadInput(f"nothing runs in `{name}`, and the settings do not name it{hint}")
