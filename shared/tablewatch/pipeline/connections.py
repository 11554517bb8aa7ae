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
    own = unit.uses if _has_reached(unit, run, observation, entry) else None
    for name in sorted(connections_reached(own, observation.findings, run.incidents)):
        # Every unit's first run since the end reports it, in case the one that saw it died.
        ended, since = outages.record_success(name, entry.time), run.previous_time
        if ended and (ended.closed_at == entry.time or (since and since < ended.closed_at)):
            entry.outages[ended.incident.id] = name
    link_outages(outages, entry, run.incidents)
    entry.outages |= entry.stopped_by


def _has_reached(unit: Unit, run: Run, observation: Observation, entry: Entry) -> bool:
    """Whether the run shows that the unit's own connection works."""
    if any(f.failing and f.key == unit.whole for f in observation.findings):
        return False
    if not observation.usage or observation.usage.tables_read:
        return True
    # A catalog can answer while queries cannot. So a run that read nothing counts only if the
    # outage had stopped this very unit, and everything that it stopped has been tried again.
    untried = (run.incidents.get(f.key) for f in observation.findings if f.waiting)
    is_waiting = entry.waiting or any(i and i.finding.outage for i in untried)
    return unit.uses in entry.outages.values() and not is_waiting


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
