"""Each unit's state, checks, trends and use of the warehouse."""

from copy import deepcopy
from datetime import datetime
from functools import cache

from tablewatch.incidents.unit_state import blocking_incident, next_run
from tablewatch.model.log import MONITORS
from tablewatch.report.contents.shapes import Check, Unit, seconds
from tablewatch.report.contents.tables import Tables
from tablewatch.report.digest import Day
from tablewatch.report.unit_record import UnitRecord
from tablewatch.report.weeks import Week


def unit_shape(unit: UnitRecord, tables: Tables, now: datetime) -> Unit:
    commit, entry, usage = unit.commit, unit.entry, Day()
    for day in unit.digest.usage.values():
        usage.add(day)
    blocking = blocking_incident(entry)
    return Unit(
        id=str(commit.unit),
        name=commit.unit.name,
        label=MONITORS[commit.unit.monitor].label,
        catalog=entry.catalog,
        teams=unit.all_teams,
        tables={tables.place(unit, name): team for name, team in unit.teams.items()},
        only_table=tables.place(unit, entry.relation) if entry.relation else None,
        last_run=seconds(commit.time),
        next_run=seconds(next_run(commit, entry)),
        blocked_by=blocking.id if blocking else None,
        waiting=entry.waiting,
        is_retired=commit.retired,
        usage=usage,
        checks=_checks(unit, tables),
        frames=[(seconds(f.time), f.columns, f.data) for f in unit.digest.trends.frames],
        weeks=_weeks(unit, now),
    )


def _checks(unit: UnitRecord, tables: Tables) -> list[Check | None]:
    trends, checks = unit.digest.trends, list[Check | None]()
    place = cache(lambda table: tables.place(unit, unit.relation(table), table))
    for series in trends.series:
        is_current = trends.is_current(series) and not unit.commit.retired
        key, loads = series.key, (series.habit, seconds(series.last_load), seconds(series.load_due))
        if not (is_current or trends.has_points(series)):
            checks.append(None)
            continue
        check = Check(
            table=place(key.table),
            kind=key.check,
            name=key.name,
            segment=unit.segment_numbers.get(key, 0),
            status=series.status if is_current else "",
            summary=series.summary,
            metric=series.metric,
            next_run=None if series.next_run == unit.entry.next_run else seconds(series.next_run),
            loads=loads if any(loads) else None,
        )
        checks.append(check)
    return checks


def _weeks(unit: UnitRecord, now: datetime) -> list[tuple[str, str, Week]]:
    """What the digest has counted, and then the open incidents and the time since the last run."""
    weeks = deepcopy(unit.digest.weeks)
    if unit.digest.number >= unit.commit.number:
        weeks.count_time(now, unit.tables_by_team)
    for incident in unit.entry.open:
        weeks.count_opened(incident)
    weeks.forget(now)
    return [
        (monday.isoformat(), team, week)
        for monday, teams in weeks.by_monday.items()
        for team, week in teams.items()
    ]
