"""What the events topic carries: names, counts and error classes, never values."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from hashlib import sha1
from typing import Literal

from msgspec import Struct, json

from tablewatch.model.findings import Ending, Severity, Status
from tablewatch.model.incidents import Incident, StateChange
from tablewatch.model.log import Entry

VERSION = 1
CHANGED = "CHANGED"
"""The `state_change` of a watch's changes."""

MAX_INCIDENTS = 100
_MAX_INCIDENT_BYTES = 50_000
_MAX_TEXT = 500

Kind = Literal["failure", "resolution", "change"]


class EventIncident(Struct, kw_only=True):
    id: str
    table: str
    check: str
    name: str | None = None
    status: Status
    summary: str
    opened_at: datetime
    ending: Ending | None = None
    runbook: str | None = None
    connection: str | None = None
    outage: str | None = None


class EventChanges(Struct, kw_only=True):
    title: str
    table: str
    counts: dict[str, int]


class Event(Struct, kw_only=True):
    version: int = VERSION
    id: str
    kind: Kind
    state_change: str
    environment: str
    monitor: str
    unit: str
    commit: int
    run_id: str
    time: datetime
    catalog: str | None = None
    team: str | None = None
    severity: Severity
    count: int
    incidents: list[EventIncident] = []
    left_out: int = 0
    changes: EventChanges | None = None


def events_of(entry: Entry) -> Iterator[Event]:
    """One for each state change, team and severity, so that a filter on them is exact."""
    groups = defaultdict[tuple[StateChange, str | None, Severity], list[EventIncident]](list)
    for closure in entry.closed:
        finding = closure.incident.finding
        member = _member(closure.incident, closure.summary, closure.ending)
        groups[StateChange.RESOLVED, finding.owner.team, finding.severity].append(member)
    for incident in entry.open:
        finding, new = incident.finding, incident.is_new_or_worse_in(entry.number)
        state = StateChange.NEW_FAILURE if new else StateChange.STILL_FAILING
        groups[state, finding.owner.team, finding.severity].append(
            _member(incident, finding.summary)
        )
    for (state, team, severity), members in groups.items():
        kind: Kind = "resolution" if state is StateChange.RESOLVED else "failure"
        event = _event(entry, kind, state, team, severity, len(members))
        event.incidents = list(_those_that_fit(members))
        event.left_out = len(members) - len(event.incidents)
        yield event
    if changes := entry.changes:
        total = sum(changes.counts.values())
        event = _event(entry, "change", CHANGED, changes.owner.team, Severity.WARNING, total)
        event.changes = EventChanges(
            title=_cut(changes.title), table=_cut(changes.table), counts=changes.counts
        )
        yield event


def _event(
    entry: Entry, kind: Kind, state: str, team: str | None, severity: Severity, count: int
) -> Event:
    identity = json.encode([entry.run_id, entry.number, state, team, severity])
    return Event(
        id=sha1(identity).hexdigest()[:32],
        kind=kind,
        state_change=state,
        environment=entry.environment,
        monitor=entry.unit.monitor,
        unit=entry.unit.name,
        commit=entry.number,
        run_id=entry.run_id,
        time=entry.time,
        catalog=entry.catalog,
        team=team and _cut(team),
        severity=severity,
        count=count,
    )


def _member(incident: Incident, summary: str, ending: Ending | None = None) -> EventIncident:
    finding = incident.finding
    return EventIncident(
        id=incident.id,
        table=_cut(finding.key.table),
        check=finding.key.check,
        name=_cut(finding.key.name) or None,
        status=finding.status,
        summary=_cut(summary),
        opened_at=incident.opened_at,
        ending=ending,
        runbook=finding.owner.runbook,
        connection=finding.connection,
        outage=finding.outage,
    )


def _those_that_fit(members: list[EventIncident]) -> Iterator[EventIncident]:
    room = _MAX_INCIDENT_BYTES
    for member in members[:MAX_INCIDENTS]:
        if (room := room - len(json.encode(member))) < 0:
            return
        yield member


def _cut(text: str) -> str:
    return text if len(text) <= _MAX_TEXT else text[: _MAX_TEXT - 1] + "…"
