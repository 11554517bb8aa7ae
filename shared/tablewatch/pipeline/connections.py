"""Tells each connection's record of outages what a run has shown about it.

That happens before the commit, so that the unit's errors can name their outage.
"""

from collections.abc import Iterable, Mapping

from tablewatch.model.findings import Finding, Key, Status
from tablewatch.model.incidents import Incident
from tablewatch.model.log import Entry
from tablewatch.model.units import Observation, Run, Unit
from tablewatch.oncall.outages import Outages


def record_connections(
    outages: Outages, unit: Unit, run: Run, observation: Observation, entry: Entry
) -> None:
    """`entry.outages` starts as those that stopped the unit last time. This run's are added."""
    findings = observation.findings
    is_stopped = any(f.failing and f.key == unit.whole for f in findings)
    # A catalog can answer while queries cannot, so a run that read nothing shows that the
    # connection works only if the outage had stopped this very unit.
    has_read = not observation.usage or observation.usage.tables_read
    is_proof = has_read or (unit.uses in entry.outages.values() and not entry.waiting)
    own = unit.uses if is_proof and not is_stopped else None
    for name in sorted(connections_reached(own, findings, run.incidents)):
        # Every unit's first run since the end reports it, in case the one that saw it died.
        ended, since = outages.record_success(name, entry.time), run.previous_time
        if ended and (ended.closed_at == entry.time or (since and since < ended.closed_at)):
            entry.outages[ended.incident.id] = name
    link_outages(outages, entry, run.incidents)
    entry.outages |= entry.stopped_by


def link_outages(outages: Outages, entry: Entry, earlier: Mapping[Key, Incident]) -> None:
    """Sets `outage` on each new error that a connection caused."""
    joined: dict[tuple[object, ...], str | None] = {}
    for incident in entry.open:
        finding = incident.finding
        if not finding.connection or incident.seen_in != entry.number:
            continue
        before = earlier[finding.key].finding if finding.key in earlier else None
        if before and before.status is Status.ERROR and not before.outage:
            continue  # it has been reported as the unit's own error, and stays that
        last_outage = before.outage if before else None
        if (alike := (finding.connection, finding.severity, last_outage)) not in joined:
            joined[alike] = outages.record_failure(entry, finding, last_outage)
        finding.outage = joined[alike]


def connections_reached(
    own: str | None, findings: Iterable[Finding], earlier: Mapping[Key, Incident]
) -> set[str]:
    """`own` is the unit's connection, if the run has shown that it works."""
    reached, failed = {own}, set()
    for finding in findings:
        failed.add(finding.connection)
        if finding.status in (Status.PASSED, Status.FAILED) and finding.key in earlier:
            reached.add(earlier[finding.key].finding.connection)
    return {name for name in reached - failed if name}
