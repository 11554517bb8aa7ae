"""Makes suites, watches and contracts live in a stack, without CloudFormation."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from msgspec import convert

from tablewatch.aws import client, explained
from tablewatch.model.errors import BadInput
from tablewatch.stack import Stack
from tablewatch.stack.config_versions import Source, Version, Versions
from tablewatch.stack.preview import IN_FOLDER, Preview
from tablewatch.store.base import Conflict

_MONITORS = ("checks", "watches")
"""Those whose units have files."""
_OVERTAKEN = "another push or a deploy came in between, so nothing was pushed; try again"


@dataclass(frozen=True)
class Push:
    """One change to the config that was live when it began."""

    stack: Stack
    versions: Versions
    live: Version

    @classmethod
    def begin(cls, stack: Stack) -> "Push":
        _require_settled(stack)
        if not (versions := Versions.read(stack.store)).live(stack.deploy):
            stack.invoke("checks", {"preview": ""})  # any invocation records a new deploy
            versions = Versions.read(stack.store)
        if not (live := versions.live(stack.deploy)):
            raise Conflict(f"stack `{stack.name}` could not record its deploy; see its log")
        return cls(stack, versions, live)

    def version(self, number: int) -> Version:
        if not (found := self.versions.numbered(number)):
            raise BadInput(f"the stack has no version {number}; `push --list` shows those it keeps")
        return found

    def before_live(self) -> Version:
        """The version that an undo goes back to. Undoing again goes further back."""
        version = self.versions.numbered(self.live.undoes_to)
        while version and version.files == self.live.files:
            version = self.versions.numbered(version.undoes_to)
        if not version:
            raise BadInput("there is nothing to undo: the stack keeps no earlier config")
        return version

    def preview(self, files: str, folder: Path) -> Preview:
        """Has the stack's own functions validate the files, with their settings and their version.

        Mistakes are given as paths in `folder`.
        """

        def ask(monitor: str) -> Preview:
            return convert(self.stack.invoke(monitor, {"preview": files}), Preview)

        with ThreadPoolExecutor() as pool:
            parts = list(pool.map(ask, _MONITORS))
        if any(part.live != self.live.number for part in parts):
            raise Conflict(_OVERTAKEN)
        problems = dict.fromkeys(problem for part in parts for problem in part.problems)
        return Preview(
            live=self.live.number,
            settings=parts[0].settings,
            problems=[problem.replace(IN_FOLDER, f"{folder}/") for problem in problems],
            units=[unit for part in parts for unit in part.units],
        )

    def finish(
        self, files: str, commit: str | None, copy_of: Version | None, undo: bool
    ) -> Version:
        """One conditional write makes it live for every function."""
        _require_settled(stack := Stack(self.stack.name))
        if stack.deploy != self.live.deploy:
            raise Conflict(_OVERTAKEN)
        with explained("ask AWS who is pushing"):
            caller = client("sts").get_caller_identity()["Arn"].split(":", 5)[-1]
        if actor := os.environ.get("GITHUB_ACTOR"):  # a workflow's role is the same for everyone
            caller = f"{actor} as {caller}"
        version = Version(
            number=self.versions.next_number,
            how="push",
            source=Source(caller, datetime.now(UTC), commit),
            files=files,
            deploy=self.live.deploy,
            undoes_to=copy_of.undoes_to if undo and copy_of else self.live.number,
            copy_of=copy_of.number if copy_of else None,
        )
        try:
            self.versions.add(version)
        except Conflict:
            raise Conflict(_OVERTAKEN) from None
        return version


def _require_settled(stack: Stack) -> None:
    if stack.is_changing:
        raise Conflict(f"stack `{stack.name}` is being deployed; push when that has finished")
