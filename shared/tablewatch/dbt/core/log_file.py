"""dbt Core's `logs/dbt.log`, which tells what the artifacts leave out.

dbt writes no artifact when it breaks early, and records no flags for `source freshness`. The log
is optional, and nothing of its text is passed on unless it is an error about a node.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from tablewatch.dbt.commands import Command, parse_command

_HEADER = re.compile(r"={30} [\d:. -]+ \| ([\w-]+) ={30}")


@dataclass(frozen=True)
class LoggedCommand:
    """One invocation's part of the log."""

    id: str
    text: str

    @cached_property
    def command(self) -> Command:
        command = self._command_line if self.has_flags else self._named
        return replace(command, profiles_dir=self._flag("profiles_dir"))

    @property
    def has_flags(self) -> bool:
        """Where a program calls dbt as a library, the logged command line is that program's."""
        which = self._command_line.which
        return which is not None and self._named.which in (None, which)

    @property
    def target(self) -> str | None:
        """The one that dbt used, named or not. It is logged once the project is parsed."""
        used = re.search(r" threads \(target='(.+)'\)", self.text)
        return used[1] if used else None

    @property
    def target_path(self) -> str:
        return self._flag("target_path") or "target"

    @property
    def outcome(self) -> str | None:
        """`succeeded` or `failed`. None if dbt was killed, or is still running."""
        return self._ending[2] if self._ending else None

    @cached_property
    def _command_line(self) -> Command:
        return parse_command(self._flag("invocation_command") or "")

    @property
    def _named(self) -> Command:
        return parse_command(self._ending[1] if self._ending else "")

    @cached_property
    def _ending(self) -> re.Match[str] | None:
        return re.search(r"Command `(.+)` (succeeded|failed) at ", self.text)

    def _flag(self, name: str) -> str | None:
        value = re.search(rf"""'{name}': (['"])(.*?)\1[,}}]""", self.text[:10_000])
        return value[2] if value and value[2] != "None" else None


def fatal_error(log: str) -> str:
    """Why dbt stopped. It can quote a profile's password, so only its class may be used."""
    return log.partition("Encountered an error:")[2]


def read_log(path: Path, not_before: float = 0) -> list[LoggedCommand]:
    """Oldest first. Nothing if it was last written before `not_before`, in seconds since 1970."""
    try:
        if path.stat().st_mtime < not_before:
            return []
        _, *parts = _HEADER.split(path.read_text("utf-8", "replace"))
    except OSError:
        return []
    return [LoggedCommand(id, text) for id, text in zip(parts[::2], parts[1::2], strict=True)]
