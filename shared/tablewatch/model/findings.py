"""What a monitor saw."""

from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct

from tablewatch.model.errors import Failure, Postponed

ERRORS = "errors"
"""The group of the findings that could not be evaluated."""


class Status(StrEnum):
    PASSED = "PASSED"
    FAILED = "FAILED"
    ERROR = "ERROR"
    SKIPPED = "SKIPPED"


class Severity(StrEnum):
    WARNING = "WARNING"
    CRITICAL = "CRITICAL"


_FAILING = frozenset((Status.FAILED, Status.ERROR))


class Ending(StrEnum):
    RECOVERED = "recovered"
    """Its bad rows are fixed or gone, or its metric is back in the range that it left."""
    ACCEPTED = "accepted"
    LAPSED = "lapsed"
    """It has lingered for so long that it no longer counts."""
    REMOVED = "removed"


class Owner(Struct, frozen=True, omit_defaults=True):
    team: str | None = None
    runbook: str | None = None
    mentions: tuple[str, ...] = ()


class Key(NamedTuple):
    """What makes two findings of a unit, in different runs, findings about the same thing."""

    table: str
    check: str
    name: str = ""
    segment: str | None = None

    @property
    def place(self) -> str:
        """The table and its segment, which is a row's value."""
        return self.table if self.segment is None else f"{self.table} [{self.segment}]"


class Finding(Struct, kw_only=True, omit_defaults=True):
    """One verdict. Its text comes in three grades, by who may read it."""

    key: Key
    status: Status
    severity: Severity
    summary: str
    """Names, counts and error classes: fit for SNS and logs."""
    notes: tuple[str, ...] = ()
    """For the people alerted, on any destination."""
    private: tuple[str, ...] = ()
    """Row values and warehouse error text: for the store, and destinations that allow rows."""
    headline: str = ""
    """Titles the failure's message; the check type stands in for it."""
    group: str = ""
    """Failures of one group share a message; the check type stands in for it."""
    shared_group: str = ""
    """Takes the place of its group when it began together with other checks of its table."""
    noun: str = "table"
    """What `key.table` names."""
    parts: tuple[str, ...] = ()
    """What fails within the check, such as columns. A new part is news."""
    patience: int = 1
    """How many runs in a row it takes to open the incident, and to close it."""
    owner: Owner = Owner()
    link: str | None = None
    relation: str | None = None
    """The table that it concerns, as `lineage.relation` spells it."""
    metric_name: str | None = None
    metric_value: float | None = None
    threshold_value: float | None = None
    details: dict[str, Any] = {}
    has_two_levels: bool = False
    """True if the severity follows a metric, which may go back and forth between the levels."""
    lingering: bool = False
    """True if the fault is still there but has stopped growing, so that reminders would nag."""
    waiting: bool = False
    """True if it is SKIPPED without having been tried, as when its read was postponed or it is
    outside its active hours. That changes no incident."""
    ending: Ending | None = None
    """How the open incident ends, if not by recovering. With a failure, a new one then opens."""
    time: datetime | None = None
    """When the verdict was reached, where that is not the run's time."""
    connection: str | None = None
    """For an error: the connection that could not be used."""
    outage: str | None = None
    """The id of that connection's incident, whose messages stand for this one's."""

    @property
    def failing(self) -> bool:
        return self.status in _FAILING

    @property
    def message_group(self) -> str:
        usual = ERRORS if self.status is Status.ERROR else self.group or self.key.check
        return self.shared_group or usual


def unknown(key: Key, failure: Failure, severity: Severity, owner: Owner) -> Finding:
    """The finding for something that could not be evaluated."""
    return Finding(
        key=key,
        status=Status.ERROR,
        severity=severity,
        summary=failure.cause,
        private=(failure.detail,) if failure.detail else (),
        owner=owner,
        connection=failure.connection,
    )


def waiting(key: Key, postponed: Postponed, owner: Owner) -> Finding:
    return Finding(
        key=key,
        status=Status.SKIPPED,
        severity=Severity.WARNING,
        summary=f"waiting: {postponed.cause}",
        owner=owner,
        details={"waiting": True, "until": postponed.until},
        waiting=True,
    )


def recovery(key: Key, summary: str) -> Finding:
    """A pass whose only purpose is to close the key's incident."""
    return Finding(key=key, status=Status.PASSED, severity=Severity.CRITICAL, summary=summary)
