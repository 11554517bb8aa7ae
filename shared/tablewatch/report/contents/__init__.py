"""Gathers what the page says. How it looks is up to the page's script."""

from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import asdict, replace

from tablewatch.config.fields import fits, listed
from tablewatch.incidents.unit_state import GRACE
from tablewatch.model.lineage import split_relation
from tablewatch.oncall.responses import Responses
from tablewatch.oncall.silences import Silence
from tablewatch.oncall.subjects import Subject, TableNames, matches
from tablewatch.report.contents import shapes
from tablewatch.report.contents.incidents import MAX_PAST, Incidents
from tablewatch.report.contents.shapes import Contents, seconds
from tablewatch.report.contents.tables import Tables
from tablewatch.report.contents.units import unit_shape
from tablewatch.report.digest import MAX_CLOSED, MAX_LISTED
from tablewatch.report.unit_record import UnitRecord


def gather(
    units: list[UnitRecord], responses: Responses, environment: str, now: datetime
) -> Contents:
    tables, digests = Tables(units), [unit.digest for unit in units]
    still_open, past = Incidents(units, tables, responses).open_and_past()
    closed = [len(digest.closed) for digest in digests]
    return Contents(
        environment=environment,
        built=seconds(now),
        grace=int(GRACE.total_seconds()),
        units=[unit_shape(unit, tables, now) for unit in units],
        tables=tables.all,
        open=still_open,
        past=past,
        is_past_cut=sum(closed) > MAX_PAST or MAX_CLOSED in closed,
        runs=sorted(_runs(units), key=lambda run: -run.time),
        are_runs_cut=any(len(digest.dbt_runs) >= MAX_LISTED for digest in digests),
        changes=sorted(_changes(units), key=lambda change: -change.time),
        are_changes_cut=any(len(digest.changes) >= MAX_LISTED for digest in digests),
        silences=[_silence(silence, units) for silence in responses.silences],
    )


def _runs(units: list[UnitRecord]) -> Iterator[shapes.Run]:
    for place, unit in enumerate(units):
        # An incident also names its last run, which covers those that have no `reasons` stored.
        last_failures: dict[object, dict[str, tuple[str, str, str]]] = {}
        for incident in (*(closure.incident for closure in unit.digest.closed), *unit.entry.open):
            finding = incident.finding
            reasons = last_failures.setdefault(finding.details.get("run_id"), {})
            reasons[incident.id] = incident.id, finding.key.table, finding.summary
        for run in unit.digest.dbt_runs:
            reasons = {r.incident: (r.incident, r.name, r.summary) for r in run.reasons}
            reasons = last_failures.get(run.summary.id, {}) | reasons
            yield shapes.Run(place, seconds(run.time), run.summary, list(reasons.values()))


def _changes(units: list[UnitRecord]) -> Iterator[shapes.Change]:
    for place, unit in enumerate(units):
        for change in unit.digest.changes:
            yield shapes.Change(
                place, seconds(change.time), change.title, change.table, change.counts
            )


def _silence(silence: Silence, units: list[UnitRecord]) -> shapes.Silence:
    given = {field: globs for field, globs in asdict(silence.match).items() if globs}
    return shapes.Silence(
        id=silence.id,
        match=", ".join(f"{field} {' or '.join(listed(globs))}" for field, globs in given.items()),
        by=silence.by,
        reason=silence.reason,
        starts=seconds(silence.starts),
        ends=seconds(silence.ends),
        teams=sorted(_silenced_teams(silence, units)),
    )


def _silenced_teams(silence: Silence, units: list[UnitRecord]) -> set[str]:
    """Those with a table on which it could hold back an alert."""
    of_unit = replace(silence.match, team=None, table=None, check=None, severity=None)
    teams, tables, found = listed(silence.match.team), listed(silence.match.table), set[str]()
    for unit in units:
        entry = unit.entry
        subject = Subject(entry.environment, *entry.unit, entry.catalog, None, TableNames("", None))
        for name, team in unit.teams.items() if matches(of_unit, subject) else ():
            names = TableNames(split_relation(name)[1], name)
            if team not in found and fits(team, teams) and names.fit(tables):
                found.add(team)
    return found
