"""The contract between a monitor, which only observes, and the pipeline, which does the rest."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import datetime, timedelta
from enum import Enum
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct, field

from tablewatch.model.changes import ChangeSet
from tablewatch.model.errors import BadInput
from tablewatch.model.findings import Finding, Key, Owner
from tablewatch.model.incidents import Incident
from tablewatch.model.lineage import Lineage
from tablewatch.model.log import UnitId, Usage
from tablewatch.model.schedule import Schedule

Progress = Callable[[int, int], None]
"""Told how many steps are done, and of how many."""

WHOLE_UNIT = "run"
UNCHECKED = "unchecked"
"""The check type of a result about a contract's rule that has no translation."""

RESULTS = "results"
"""The attachment that the pipeline makes itself: `Result` rows, as gzipped JSON lines."""


def no_progress(done: int, total: int) -> None:
    pass


class Run(Protocol):
    """What a unit may use while it observes. It follows each commit that the unit makes."""

    id: str
    time: datetime
    deadline: float | None
    """When to stop and yield what is known, on `time.monotonic`'s clock."""
    progress: Progress
    if_changed: bool
    """Whether a table that has not changed may be left unread."""
    dry_run: bool
    """Whether nothing of it will be stored."""

    @property
    def previous_time(self) -> datetime | None:
        """That of the unit's last commit."""

    @property
    def incidents(self) -> Mapping[Key, Incident]:
        """The open ones."""

    @property
    def memory(self) -> bytes | None:
        """What the unit last asked to have remembered."""

    @property
    def longest_read(self) -> int:
        """As `Store.longest_read`."""

    def read(self, blob: str, start: int = 0, end: int | None = None) -> bytes: ...

    def location(self, blob: str) -> str:
        """Where a person would find the blob."""

    def write(self, name: str, data: bytes) -> str:
        """Store a blob and give its key. It lasts while a commit refers to it."""


class Retry(Enum):
    """Whether to run again before the next slot. The value is the longest wait between tries."""

    NO = None
    AT_ONCE = timedelta(minutes=1)
    """For a run that made progress, and has more to do."""
    SOON = timedelta(hours=1)
    """For an outage that stopped the run before it read anything, which makes a try cheap."""
    LESS_AND_LESS_OFTEN = timedelta(days=7)


class Observation(Struct):
    """Everything that one commit records."""

    findings: list[Finding] = []
    removed: Collection[Key] = ()
    """Open incidents about things that are known to be no longer monitored."""
    changes: ChangeSet | None = None
    memory: bytes | None = None
    """Replaces the unit's memory; None leaves it, and the blobs that it keeps, as they are."""
    keeps: list[str] = []
    """The blobs that the new memory refers to."""
    attachments: dict[str, str] = {}
    """Gzipped blobs for the unit's exports. Each is written under the name that they ask for."""
    lineage: Lineage | None = None
    usage: Usage | None = None
    facts: dict[str, Any] = {}
    time: datetime | None = None
    """When it happened, where that is not the run's time."""
    final: bool = True
    """False while more is to follow. Only the last shows that the unit as a whole works."""
    retry: Retry = Retry.NO
    waiting: str | None = None
    """Why reads were postponed, if any were."""
    resume_at: datetime | None = None
    """When they can go ahead. The unit runs then, whatever its schedule."""
    held_exports: list[str] = []
    """Those that should wait for a later commit, by name."""
    built: list[str] = []
    """The tables that the observed job built, as `lineage.relation` spells them."""


class ExportBatch(Struct, frozen=True):
    """One commit's attachment on its way out. It may be handed over more than once."""

    number: int
    time: datetime
    data: bytes
    position: int
    """How many steps of it are already done."""
    advance: Callable[[int], None]
    """Records the number of steps done."""


class Export(Struct, frozen=True):
    """Copies an attachment of each commit somewhere, after the commit and in order."""

    name: str
    attachment: str
    send: Callable[[ExportBatch], None]
    delivery: bool = False
    """Whether it goes to a destination. A run that may not deliver holds it for a later one."""


class Outline(Struct):
    """What a unit checks, as far as that can be told without connecting."""

    checks: dict[Key, object] = {}
    """Each with a value that differs when the check is edited."""
    side_keys: dict[Key, list[Key]] = {}
    """The keys of the other incidents that each check can have."""
    selections: set[Key] = field(default_factory=set)
    """The keys of errors about names and globs that select nothing."""


class Unit(ABC):
    """One suite, one watch or one dbt account."""

    id: UnitId
    schedule: Schedule = Schedule(every=timedelta(days=1))
    owner: Owner = Owner()
    catalog: str | None = None
    relation: str | None = None
    """Set by a unit that reads one table, so that routes and silences on it cover its errors."""
    uses: str | None = None
    """The name of the connection that each of its runs reads from."""
    bundle: str | None = None
    """Set by units whose findings are rows of `dq_results`."""
    ordered_by_time: bool = True
    """False where the unit's own memory tells a repeated or late run from a new one."""
    scheduled: bool = True
    """False for a unit that is in no config, so that its absence there does not retire it."""
    part: str = ""
    """Names the part of the unit that this run covers, where that is not all of it."""
    after_dbt: bool = False
    """Whether it also runs when dbt has built a table that it `covers`."""
    lists_units: bool = False
    """True where its memory defines other units, which must then be listed after it has run."""
    renamed_from: Collection[str] = ()
    path: Path | None = None
    """The file that defines it."""
    definition: str | None = None
    """A digest of that file. When it changes, the unit runs without waiting for its slot."""

    @property
    def whole(self) -> Key:
        """The key of an error about all of the unit, such as a failed login."""
        return Key(self.id.name, WHOLE_UNIT)

    def covers(self, relations: Collection[str]) -> bool:
        """Whether it monitors any of these tables."""
        return False

    @abstractmethod
    def observe(self, run: Run) -> Iterator[Observation]:
        """Each observation is committed before the next is asked for.

        An exception becomes one error about the whole unit, and leaves its memory alone.
        """

    def outline(self, run: Run | None) -> Outline:
        return Outline()

    def exports(self) -> list[Export]:
        return []


class Listing(Struct):
    """A monitor's units. While there are problems, no unit can be known to be gone."""

    units: list[Unit] = []
    problems: list[BadInput] = []
    of_some_files: bool = False

    @property
    def is_complete(self) -> bool:
        return not (self.problems or self.of_some_files)
