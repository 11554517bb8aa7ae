"""The parts of a `DeliveryState`. Their field names are part of the stored format."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from tablewatch.model.findings import ERRORS, Ending, Finding, Key, Owner, Severity, Status
from tablewatch.model.incidents import Closure, Incident
from tablewatch.model.log import Entry
from tablewatch.notify.channel import PagerTarget
from tablewatch.notify.delivering.threads import FirstMessage

UNSEEN = "it ended in a run that this destination was not told of"


class EndedGroup(Struct):
    """A thread whose first message does not yet say that its incidents have ended."""

    first: FirstMessage
    label: str


class SentIncident(Struct, array_like=True, gc=False):
    """An incident as it was last sent: enough to see what is new, and to announce its end."""

    group: str
    """Empty if only an error was sent, which has ended."""
    hidden_group: str | None
    """While an error hides an earlier failure, the group that the failure was sent in."""
    severity: Severity
    parts: tuple[str, ...]
    key: Key
    noun: str
    team: str | None
    opened_at: datetime
    seen_in: int
    has_lingered: bool = False
    relapses: int = 0
    is_shared_error: bool = False
    """Whether it is an error that shared its message with a failure."""

    @classmethod
    def of(cls, incident: Incident, earlier: "SentIncident | None") -> "SentIncident":
        found, hidden = incident.finding, incident.beneath and incident.beneath.message_group
        return cls(
            incident.group,
            hidden if earlier and hidden in (earlier.group, earlier.hidden_group) else None,
            found.severity,
            found.parts,
            found.key,
            found.noun,
            found.owner.team,
            incident.opened_at,
            incident.seen_in,
            incident.has_lingered,
            incident.relapses,
            bool(found.shared_group) and found.status is Status.ERROR,
        )

    @property
    def status(self) -> Status:
        return Status.ERROR if self.group == ERRORS or self.is_shared_error else Status.FAILED

    def has_escalated(self, incident: Incident) -> bool:
        """Whether the incident has since turned critical, relapsed or passed to another team."""
        finding = incident.finding
        # It may have been a warning in between, and so not routed here.
        stayed_critical = (
            self.severity is Severity.CRITICAL and incident.worsened_in <= self.seen_in
        )
        return (
            (finding.severity is Severity.CRITICAL and not stayed_critical)
            or incident.relapses > self.relapses
            or finding.owner.team not in (self.team, None)
        )

    def without_error(self) -> "SentIncident":
        """For an error that has turned into a failure which is not routed here."""
        return replace(
            self, group=self.hidden_group or "", hidden_group=None, is_shared_error=False
        )

    def closure(self, incident_id: str, entry: Entry) -> Closure:
        """Stands in for the real closure, when that was in an entry that is no longer queued."""
        finding = Finding(
            key=self.key,
            status=Status.FAILED,
            severity=self.severity,
            summary="",
            noun=self.noun,
            owner=Owner(self.team),
        )
        opened_at = min(self.opened_at, entry.time)
        return Closure(
            incident=Incident(
                id=incident_id, opened_at=opened_at, opened_in=0, seen_in=0, finding=finding
            ),
            ending=Ending.REMOVED,
            closed_at=entry.time,
            closed_in=entry.number,
            summary=UNSEEN,
        )


class FormerAlerts(Struct):
    """Alerts that are still open at a pager to which the settings no longer point."""

    pager: PagerTarget | None
    label: str
    groups: set[str]
    since: float
    """When that was noticed."""
    paged_as: str = ""
