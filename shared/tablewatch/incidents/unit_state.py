"""Whether a unit's last run still tells how its tables are."""

from datetime import datetime, timedelta
from enum import StrEnum

from tablewatch.model.findings import Finding, Status
from tablewatch.model.incidents import Incident
from tablewatch.model.log import NOUNS, Commit, Entry, UnitId
from tablewatch.model.units import WHOLE_UNIT

GRACE = timedelta(minutes=30)
"""How late a run may be: the longest tick, and then the longest run."""

_ASSUMED_INTERVAL = timedelta(days=7)
"""For a run that version 0.1.0 stored, which does not say when the next is due."""


class UnitState(StrEnum):
    OK = "ok"
    WAITING = "waiting"
    """It has put off reading some tables."""
    UNKNOWN = "unknown"
    """It could not run, as when its connection is down."""
    OVERDUE = "overdue"


def next_run(commit: Commit, entry: Entry) -> datetime | None:
    """None for a unit that has no schedule."""
    if commit.retired or not commit.scheduled:
        return None
    return entry.next_run or commit.time + _ASSUMED_INTERVAL


def blocks_unit(unit: UnitId, finding: Finding) -> bool:
    """Whether it is an error that keeps the whole unit from running."""
    is_about_unit = finding.key.check == WHOLE_UNIT or finding.noun == NOUNS[unit.monitor]
    return is_about_unit and finding.status is Status.ERROR


def blocking_incident(entry: Entry) -> Incident | None:
    return next((i for i in entry.open if blocks_unit(entry.unit, i.finding)), None)


def unit_state(commit: Commit, entry: Entry, now: datetime) -> UnitState:
    if (due := next_run(commit, entry)) and now > due + GRACE:
        return UnitState.OVERDUE
    if blocking_incident(entry):
        return UnitState.UNKNOWN
    return UnitState.WAITING if entry.waiting else UnitState.OK
