"""Reads what dbt Core left behind: the artifacts in a `target/` folder, and its log."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from hashlib import sha1
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import TypeVar

import msgspec

from tablewatch.dbt import artifacts
from tablewatch.dbt.artifacts import Invocation, Manifest, Metadata, Result
from tablewatch.dbt.commands import FRESHNESS, Command
from tablewatch.dbt.core.checkout import Checkout
from tablewatch.dbt.core.log_file import LoggedCommand, read_log
from tablewatch.dbt.project import Project
from tablewatch.model.errors import BadInput, Failure

T = TypeVar("T")


@dataclass(eq=False)
class Execution:
    """One dbt command that was run."""

    id: str
    finished: datetime
    command: Command
    artifact: Invocation | None = None
    """None if it broke before it wrote results."""
    log: LoggedCommand | None = None

    @property
    def started(self) -> datetime:
        seconds = self.artifact.elapsed_time if self.artifact else None
        return self.finished - timedelta(seconds=seconds or 0)

    @property
    def results(self) -> list[Result]:
        return self.artifact.results if self.artifact and not self.command.only_compiles else []

    @property
    def flags_known(self) -> bool:
        """Whether a flag that `command` lacks was really not given."""
        recorded = self.artifact and self.artifact.command.profiles_dir
        return bool(recorded or (self.log and self.log.has_flags))

    @property
    def log_text(self) -> str:
        return self.log.text if self.log else ""

    @property
    def logged_outcome(self) -> str | None:
        return self.log.outcome if self.log else None


class TargetFiles:
    def __init__(self, folder: Path) -> None:
        self.problems: list[BadInput] = []
        """One for each file that is there but cannot be read."""
        self.project = Project(self._read(folder / "manifest.json", Manifest))
        self.checkout = Checkout(folder, self.project.name)
        self.run_results = self._execution(folder / "run_results.json", Command())
        sources = self._execution(folder / "sources.json", Command(which=FRESHNESS))
        self.executions = [each for each in (self.run_results, sources) if each]
        # The manifest shows which came last even if a wrong clock dated the other.
        self.newest = max(
            self.executions, key=lambda e: (e.id == self.manifest_id, e.finished), default=None
        )
        self.broken: LoggedCommand | None = None
        """The last command in the log, if it neither succeeded nor wrote results."""
        self._add_log(folder)

    @property
    def manifest_id(self) -> str | None:
        """Of the command that wrote it. Any command that parses the project does."""
        return (self.project.manifest.metadata or Metadata()).invocation_id

    def _add_log(self, folder: Path) -> None:
        path = self.checkout.log(self.run_results.command if self.run_results else Command())
        # A log that is older than the results does not end with the latest command.
        log = read_log(path, not_before=self.newest.finished.timestamp() - 2 if self.newest else 0)
        written = {each.id: each for each in self.executions}
        for logged in log:
            if execution := written.get(logged.id):
                execution.log = logged
                execution.command = execution.command.completed_by(logged.command)
        for logged in reversed(log):
            if logged.id in written:
                break
            if (self.checkout.root / logged.target_path).resolve() == folder.resolve():
                self.broken = None if logged.outcome == "succeeded" else logged
                break

    def _execution(self, path: Path, command: Command) -> Execution | None:
        if (artifact := self._read(path, Invocation)) is None:
            return None
        metadata = artifact.metadata or Metadata()
        try:
            finished = artifacts.instant(metadata.generated_at or "")
        except (ValueError, OverflowError):
            finished = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        id = metadata.invocation_id or sha1(msgspec.json.encode(artifact)).hexdigest()
        return Execution(id, finished, command.completed_by(artifact.command), artifact)

    def _read(self, path: Path, kind: type[T]) -> T | None:
        try:
            with path.open("rb") as file:
                artifacts.require_size(str(path), size := path.stat().st_size)
                # Mapping spares a copy, which takes as long as decoding. An empty file has no map.
                data = memoryview(mmap(file.fileno(), 0, access=ACCESS_READ) if size else b"")
            return artifacts.decode(str(path), data, kind)
        except FileNotFoundError:
            pass
        except OSError as error:
            self.problems.append(BadInput(f"{path}: cannot be read: {error.strerror}"))
        except Failure as failure:
            self.problems.append(BadInput(failure.cause))
        return None
