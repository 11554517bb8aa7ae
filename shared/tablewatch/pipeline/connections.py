"""Tells each connection's record of outages what a run has shown about it.

That happens before the commit, so that the unit's errors can name their outage.
"""

from collections.abc import Iterable, Mapping

from tablewatch.model.findings import Finding, Key, Status
from tablewatch.model.incidents import Incident
from tablewatch.model.log import Entry
from tablewatch.oncall.outages import Outages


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
