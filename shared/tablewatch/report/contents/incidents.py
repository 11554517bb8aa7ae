"""Open and past incidents, with their causes and who has answered them."""

from collections.abc import Iterator
from heapq import nlargest

from tablewatch.incidents.causes import Causes
from tablewatch.incidents.unit_state import blocks_unit
from tablewatch.model.findings import Finding, Severity, Status
from tablewatch.model.incidents import Incident
from tablewatch.model.log import MONITORS
from tablewatch.model.words import duration
from tablewatch.oncall.responses import Responses
from tablewatch.report.contents import shapes
from tablewatch.report.contents.outages import with_outages_merged
from tablewatch.report.contents.shapes import seconds
from tablewatch.report.contents.tables import Tables
from tablewatch.report.unit_record import UnitRecord

MAX_PAST = 3000
_MAX_CAUSES = 5
_MAX_NOTE = 4000


class Incidents:
    def __init__(self, units: list[UnitRecord], tables: Tables, responses: Responses) -> None:
        self._units = units
        self._tables = tables
        self._responses = responses

    def open_and_past(self) -> tuple[list[shapes.Incident], list[shapes.Incident]]:
        """The past ones come latest first."""
        incidents = with_outages_merged([*self._open(), *self._past()])
        still_open = {incident.id: incident for incident in incidents if not incident.ended}
        for incident in still_open.values():
            # A cause may be a unit's error, which its outage has replaced.
            incident.causes = [cause for cause in incident.causes if cause in still_open]
        _find_roots(still_open)
        past = [incident for incident in incidents if incident.ended]
        return list(still_open.values()), sorted(past, key=lambda each: -(each.ended or 0))

    def _open(self) -> Iterator[tuple[shapes.Incident, Finding]]:
        lineages = [lineage for unit in self._units for lineage in unit.lineages]
        causes = Causes([unit.entry for unit in self._units], lineages)
        for place, unit in enumerate(self._units):
            for incident in unit.entry.open:
                shape = self._shape(place, incident)
                likely = causes.of(unit.commit.unit, incident)[:_MAX_CAUSES]
                shape.causes = [cause.incident.id for cause in likely]
                shape.silences = [s.id for s in self._responses.to(unit.entry, incident).silences]
                yield shape, incident.finding

    def _past(self) -> Iterator[tuple[shapes.Incident, Finding]]:
        closed = ((p, c) for p, unit in enumerate(self._units) for c in unit.digest.closed)
        for place, closure in nlargest(MAX_PAST, closed, key=lambda pair: pair[1].closed_at):
            shape = self._shape(place, closure.incident)
            lasted = abs(closure.closed_at - closure.incident.opened_at)
            shape.ended, shape.last_word = seconds(closure.closed_at), closure.summary
            shape.ending = closure.ending
            shape.outcome = f"{closure.ending} after {duration(lasted)}"
            yield shape, closure.incident.finding

    def _shape(self, place: int, incident: Incident) -> shapes.Incident:
        unit, finding = self._units[place], incident.finding
        key, monitor = finding.key, MONITORS[unit.commit.unit.monitor]
        acknowledgements = self._responses.acknowledgements
        is_blocking = blocks_unit(unit.commit.unit, finding)
        holding = acknowledgements.holding(incident)
        return shapes.Incident(
            id=incident.id,
            units=[place],
            table=self._tables.place(unit, finding.relation) if finding.relation else None,
            slot=unit.slots.get(key),
            subject=key.table,
            check=f"{monitor.builder} {key.check}" if monitor.builder else key.check,
            name=key.name if monitor.has_results else "",
            segment=unit.segment_numbers.get(key, 0),
            context=finding.headline if monitor.builder else "",
            tone="error" if finding.status is Status.ERROR else finding.severity.lower(),
            is_critical=finding.severity is Severity.CRITICAL,
            blocks=is_blocking,
            summary=finding.summary,
            beneath=incident.beneath.summary if incident.beneath else None,
            notes=[note[:_MAX_NOTE] + "…" * (len(note) > _MAX_NOTE) for note in finding.notes],
            teams=unit.all_teams if is_blocking else [finding.owner.team or ""],
            runbook=finding.owner.runbook,
            link=finding.link,
            opened=seconds(incident.opened_at),
            lingering_since=seconds(incident.lingering_since),
            acknowledgements=[
                shapes.Acknowledgement(each.by, seconds(each.at), each.reason, each is holding)
                for each in acknowledgements.history(incident.shared_id)
            ],
        )


def _find_roots(incidents: dict[str, shapes.Incident]) -> None:
    """Where causes form a circle, the first incident that is met twice is its root."""
    roots: dict[str, str] = {}
    for start in incidents.values():
        chain, current = dict[str, None](), start
        while current.id not in roots and current.id not in chain and current.causes:
            chain[current.id] = None
            current = incidents[current.causes[0]]
        root = roots.get(current.id, current.id)
        roots |= dict.fromkeys(chain, root)
        start.root = None if root == start.id else root
