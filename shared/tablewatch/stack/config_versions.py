"""Each config that a stack has had, and which one is live.

The latest to arrive is live, whether by a push or by a deploy. A push is recorded against the
deploy that it was validated with, so it stops being live when another deploy takes over, and is
live again if CloudFormation rolls that deploy back.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from msgspec import Struct

from tablewatch.model.words import moment
from tablewatch.store.base import Store
from tablewatch.store.documents import Documents, Stored

KIND = "config"
BUILD_FILE = ".build.json"
"""In the config layer: the `Source` of the build."""

_NAME = "versions"
_VERSIONS_KEPT = 50


class Source(Struct):
    """Who pushed a config or built a deploy, and from what."""

    by: str
    time: datetime
    commit: str | None = None
    """Ends in `-dirty` if there were changes that git did not have."""


class Version(Struct, kw_only=True):
    number: int
    how: Literal["push", "deploy"]
    source: Source
    files: str
    """The digest of its suites, watches and contracts."""
    deploy: str
    """The ARN of the config layer whose settings it goes with. Each new build has another."""
    undoes_to: int | None = None
    copy_of: int | None = None
    """The earlier version that it brought back."""

    def __str__(self) -> str:
        source = self.source
        how = "pushed by" if self.how == "push" else "deployed from a build by"
        commit = source.commit and source.commit[:10] + source.commit[40:]
        origin = f", from commit {commit}" if commit else ""
        copy = f", a copy of version {self.copy_of}" if self.copy_of else ""
        return f"version {self.number}, {how} {source.by} at {moment(source.time)}{origin}{copy}"


@dataclass(frozen=True)
class Versions:
    """As they stood when they were read."""

    _store: Store
    _stored: Stored[list[Version]] | None

    @classmethod
    def read(cls, store: Store) -> Self:
        return cls(store, _documents(store).get(_NAME))

    @property
    def all(self) -> list[Version]:
        """Oldest first."""
        return self._stored.value if self._stored else []

    @property
    def next_number(self) -> int:
        return self.all[-1].number + 1 if self.all else 1

    def numbered(self, number: int | None) -> Version | None:
        return next((version for version in self.all if version.number == number), None)

    def live(self, deploy: str) -> Version | None:
        """None until a function of that deploy has run."""
        return next((version for version in reversed(self.all) if version.deploy == deploy), None)

    def deployed(self, deploy: str) -> Version | None:
        """The config that came with the deploy."""
        return next((v for v in self.all if (v.deploy, v.how) == (deploy, "deploy")), None)

    def add(self, version: Version) -> None:
        """Raises `Conflict` if another has been added since they were read."""
        older, recent = self.all[: 1 - _VERSIONS_KEPT], self.all[1 - _VERSIONS_KEPT :]
        in_use = {each.deploy for each in recent}
        kept = [each for each in older if each.how == "deploy" and each.deploy in in_use]
        _documents(self._store).put(_NAME, [*kept, *recent, version], self._stored)


def _documents(store: Store) -> Documents[list[Version]]:
    return Documents(store, KIND, list[Version])
