"""Shows the errors that one connection caused as one incident, as messages and `status` do."""

from collections import defaultdict
from datetime import timedelta

from msgspec.structs import replace

from tablewatch.model.findings import Ending, Finding
from tablewatch.model.incidents import OUTAGE
from tablewatch.model.words import duration
from tablewatch.report.contents.shapes import Incident


def with_outages_merged(incidents: list[tuple[Incident, Finding]]) -> list[Incident]:
    """An outage replaces the errors of whole units. Those of single checks stay, under it."""
    errors = defaultdict[tuple[str, str], list[Incident]](list)
    merged = []
    for incident, finding in incidents:
        if finding.outage and finding.connection:
            errors[finding.outage, finding.connection].append(incident)
            if incident.blocks:
                continue
            if not incident.ended:
                incident.causes = [finding.outage]
        merged.append(incident)
    return merged + [_outage(*key, members) for key, members in errors.items()]


def _outage(outage_id: str, connection: str, errors: list[Incident]) -> Incident:
    """It is open while any of its errors is, and then names only the units that it still stops."""
    current = [error for error in errors if not error.ended] or errors
    stopped = [error for error in current if error.blocks]
    # The first unit to recover shows when the connection came back.
    first = min(current, key=lambda error: (error.ending != Ending.RECOVERED, error.ended or 0))
    opened, runbooks = min(error.opened for error in errors), {error.runbook for error in current}
    lasted = timedelta(seconds=abs((first.ended or opened) - opened))
    is_silenced = all(error.silences for error in current)
    return replace(
        first,
        id=outage_id,
        aliases=[error.id for error in errors if error.blocks],
        units=sorted({unit for error in stopped or current for unit in error.units}),
        table=None,
        slot=None,
        subject=connection,
        check=OUTAGE,
        name="",
        segment=0,
        is_critical=any(error.is_critical for error in current),
        blocks=bool(stopped),
        beneath=None,
        teams=sorted({team for error in current for team in error.teams}),
        runbook=first.runbook if len(runbooks) == 1 else None,
        opened=opened,
        causes=[],
        silences=sorted({s for error in current for s in error.silences}) if is_silenced else [],
        outcome=first.ending and f"{first.ending} after {duration(lasted)}",
    )
