"""What a run leaves in the store."""

from datetime import datetime
from typing import Any, NamedTuple

from msgspec import Struct

from tablewatch.model.changes import ChangeSet
from tablewatch.model.findings import Key, Owner
from tablewatch.model.incidents import Closure, Incident


class Monitor(NamedTuple):
    """What the shared layers need to know of a monitor, so that none of them tests its name."""

    noun: str
    """What it calls its units."""
    label: str
    """Stands before a unit's name in a message."""
    builder: str | None = None
    """The tool, if its findings are about the jobs that build tables rather than the tables."""
    several_checks: bool = False
    """Whether a table stays monitored when one of its findings is removed."""
    has_results: bool = False
    """Whether its findings are kept as rows of `dq_results`."""


MONITORS = {
    "checks": Monitor("suite", "Suite", several_checks=True, has_results=True),
    "watches": Monitor("watch", "Watch"),
    "dbt": Monitor("account", "dbt", builder="dbt"),
}
NOUNS = {name: monitor.noun for name, monitor in MONITORS.items()}

CONNECTIONS = "connections"
"""Takes the place of a monitor's name, in the messages about a connection that is down."""


def monitor_named(name: str) -> Monitor:
    return Monitor("connection", "Connection") if name == CONNECTIONS else MONITORS[name]


class UnitId(NamedTuple):
    monitor: str
    name: str

    def __str__(self) -> str:
        return f"{self.monitor}/{self.name}"


class Usage(Struct):
    """What a run asked of the warehouse."""

    statements: int = 0
    seconds: float = 0.0
    bytes_scanned: int | None = None
    tables_read: int = 0
    tables_skipped: int = 0
    """Those that had not changed."""
    tables_waiting: int = 0
    """Those with a read that was postponed."""
    wakes: int = 0
    """How many stopped warehouses it started."""
    bytes_billed: int | None = None


class Entry(Struct, kw_only=True):
    """What one commit says of its unit. It lists all open incidents, so it stands alone."""

    unit: UnitId
    number: int
    time: datetime
    run_id: str
    environment: str
    catalog: str | None = None
    team: str | None = None
    relation: str | None = None
    """The table of a unit that reads only one."""
    next_run: datetime | None = None
    """When its schedule next calls for a run."""
    is_partial: bool = False
    """Whether the run covered only some of the unit's tables."""
    open: list[Incident] = []
    closed: list[Closure] = []
    streaks: list[tuple[Key, int]] = []
    """Runs in a row that disagreed with a key's state, where too few yet to change it."""
    changes: ChangeSet | None = None
    statuses: dict[str, int] = {}
    usage: Usage | None = None
    waiting: str | None = None
    """Why reads were postponed, if any were."""
    facts: dict[str, Any] = {}
    """What else the monitor wants kept in the run's history. No row values."""
    outages: dict[str, str] = {}
    """The outages that stop the unit, did so last time, or have just ended: connections by id."""
    tables: dict[str, int] = {}
    """How many tables it looked at, by team. Those without one are under the empty name."""

    @property
    def stopped_by(self) -> dict[str, str]:
        """Those of `outages` that cause its open errors."""
        findings = (incident.finding for incident in self.open)
        return {f.outage: f.connection for f in findings if f.outage and f.connection}

    @property
    def has_news(self) -> bool:
        return bool(self.open or self.closed or self.changes)


class QueueItem(Struct, array_like=True):
    """A commit's blob, kept until the consumer whose queue holds it has dealt with it."""

    number: int
    time: datetime
    blob: str
    refers_to: list[str] = []
    delivers: bool = True
    """False for a local run without `--send`, which waits for a later run that has it."""


class ConnectionUse(Struct, array_like=True):
    """A unit's connection, and what routes would know of the unit if that were down."""

    connection: str
    owner: Owner
    catalog: str | None
    relation: str | None


class Commit(Struct, kw_only=True):
    """A unit's one mutable record. Replacing it is what makes a run count."""

    unit: UnitId
    number: int
    time: datetime
    entry: str
    memory: str | None = None
    keeps: list[str] = []
    queues: dict[str, list[QueueItem]] = {}
    lineage: dict[str, str] = {}
    """A blob for each scope."""
    scheduled: bool = True
    parts: list[str] = []
    """If the runs for `time` have covered only some parts of the unit, which."""
    retired: bool = False
    retry_at: datetime | None = None
    """When to run again without waiting for the schedule, after an error or a postponement."""
    retries: int = 0
    """How many runs in a row have met such an error."""
    held: list[str] = []
    """The exports that wait for a later commit."""
    repaired: bool = False
    """Whether a repair may have dropped the end of an incident. The notifier then gets the next
    entry even if it has no news, and closes what it still believes to be open."""
    definition: str | None = None
    """The unit's `definition` when it ran, which shows whether it has been edited since."""
    open_incidents: int = 0
    uses: ConnectionUse | None = None
    outages: dict[str, str] = {}
    """Its entry's `stopped_by`."""
    renamed_to: UnitId | None = None
    """Where its state has gone. Until it is also `retired`, the move is not finished."""

    @property
    def blobs(self) -> set[str]:
        """The keys of all that it refers to."""
        items = [item for queue in self.queues.values() for item in queue]
        queued = [blob for item in items for blob in (item.blob, *item.refers_to)]
        memory = [self.memory] if self.memory else []
        return {self.entry, *memory, *self.keeps, *self.lineage.values(), *queued}


class Cursor(Struct, order=True, frozen=True):
    """A consumer has finished commit `number`, and `position` steps of the next one it holds."""

    number: int = 0
    position: int = 0


TOPIC = "topic"
NOTIFIER = "notifier"
HISTORY = ("results", "runs")
"""The exports that every unit has, each named for the folder that it fills."""
