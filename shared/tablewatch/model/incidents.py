"""A failure from the run that found it to the run that saw it end."""

from datetime import datetime, timedelta
from enum import StrEnum

from msgspec import Struct

from tablewatch.model.findings import Ending, Finding

UNMONITORED = "no longer monitored"
"""The summary of a closure whose check has left. After any other, the table is still checked."""
OUTAGE = "connection"
"""The check type of the incident that stands for a connection being down."""
TURNED_CRITICAL = "turned_critical"
"""In the `details` of a critical error, in the run in which it first hides a warning."""
LAPSES_AFTER = timedelta(days=14)
"""How long an incident may linger."""


class StateChange(StrEnum):
    NEW_FAILURE = "NEW_FAILURE"
    STILL_FAILING = "STILL_FAILING"
    RESOLVED = "RESOLVED"
    STILL_OK = "STILL_OK"


class Incident(Struct, kw_only=True, omit_defaults=True):
    id: str
    opened_at: datetime
    opened_in: int
    """The number of the commit that opened it."""
    seen_in: int
    """The number of the last commit that found it failing."""
    finding: Finding
    beneath: Finding | None = None
    """The failure that the present error hides. It stands again if the error just clears."""
    lingering_since: datetime | None = None
    has_lingered: bool = False
    relapses: int = 0
    """How often it has come back after lingering, counting only those times that are news."""
    active_in: int = 0
    """Once it has lingered: the number of the last commit that found it failing anew."""
    worsened_in: int = 0
    """The number of the last commit in which it relapsed, turned critical or changed team."""
    grew_in: int = 0
    """The number of the last commit in which another part of it failed, such as a column."""
    critical_at: datetime | None = None
    """For a check with two levels: when a run last found it critical."""

    def __post_init__(self) -> None:
        # Version 0.1.0 stored dbt's error text, which can quote rows, as a finding's first note.
        # Those findings are the only ones with exactly these details.
        finding = self.finding
        if finding.notes and finding.details.keys() == {"run_id", "job"}:
            finding.private = finding.notes[:1] + finding.private
            finding.notes = finding.notes[1:]
            finding.details = finding.details | {"scope": finding.key.name.rpartition("|")[0]}

    def is_new_or_worse_in(self, number: int) -> bool:
        turned_critical = self.seen_in == number and TURNED_CRITICAL in self.finding.details
        return turned_critical or number in (self.opened_in, self.worsened_in)

    @property
    def shared_id(self) -> str:
        """The id that people know it by: its outage's, if it belongs to one."""
        return self.finding.outage or self.id

    @property
    def group(self) -> str:
        return self.finding.message_group


class Closure(Struct, kw_only=True):
    incident: Incident
    ending: Ending
    closed_at: datetime
    closed_in: int
    summary: str
