"""A unit's reliability, by week and team. It is small, so it is kept for longer than the rest."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, date, datetime, time, timedelta

from msgspec import Struct

from tablewatch.incidents.unit_state import GRACE, blocking_incident
from tablewatch.model.findings import Ending, Severity, Status
from tablewatch.model.incidents import Closure, Incident
from tablewatch.model.log import Entry
from tablewatch.model.units import WHOLE_UNIT
from tablewatch.store.history import day_of

WEEKS = 12
_WEEK = timedelta(weeks=1)


class Week(Struct, omit_defaults=True):
    opened: int = 0
    critical: int = 0
    recoveries: dict[int, int] = {}
    """How many incidents recovered after each number of minutes."""
    covered: int = 0
    """Seconds, summed over the tables. So are the next two, which are parts of it."""
    failing: int = 0
    unknown: int = 0


class Weeks(Struct, omit_defaults=True):
    """The empty name stands for no team."""

    by_monday: dict[date, dict[str, Week]] = {}
    counted_until: datetime | None = None
    failing: dict[str, int] = {}
    """How many of each team's tables the last run left failing."""
    unknown: dict[str, int] = {}
    known_until: datetime | None = None
    """From then on, all of the unit's tables count as unknown."""

    def add(self, entry: Entry, tables: Mapping[str, int]) -> None:
        """`tables` says how many of the unit's tables each team has."""
        self.count_time(entry.time, tables)
        self.count_closed(entry.closed)
        active = [i for i in entry.open if not i.finding.lingering]
        failing = _tables(i for i in active if i.finding.status is Status.FAILED)
        self.failing = dict(Counter(team for team, _ in failing))
        self.unknown = dict(Counter(team for team, _ in _tables(active) - failing))
        late = entry.next_run and entry.next_run + GRACE
        self.known_until = entry.time if blocking_incident(entry) else late

    def count_time(self, until: datetime, tables: Mapping[str, int]) -> None:
        start = max(self.counted_until or until, until - WEEKS * _WEEK)
        self.counted_until = max(start, until)
        lapse = min(max(self.known_until or until, start), until)
        for team, count in tables.items():
            failing = min(self.failing.get(team, 0), count)
            unknown = min(self.unknown.get(team, 0), count - failing)
            for span, in_doubt in (((start, lapse), unknown), ((lapse, until), count - failing)):
                for begins, seconds in _split_by_week(*span):
                    week = self._week(begins, team)
                    week.covered += seconds * count
                    week.failing += seconds * failing
                    week.unknown += seconds * in_doubt

    def count_opened(self, incident: Incident) -> None:
        if _stops_unit(incident):
            return
        week = self._week(incident.opened_at, incident.finding.owner.team or "")
        week.opened += 1
        week.critical += incident.finding.severity is Severity.CRITICAL

    def count_closed(self, closures: Iterable[Closure]) -> None:
        """An incident's opening is stored only now, since its team and severity may change."""
        for closure in closures:
            incident = closure.incident
            self.count_opened(incident)
            if closure.ending is Ending.RECOVERED and not _stops_unit(incident):
                minutes = round((closure.closed_at - incident.opened_at).total_seconds() / 60)
                week = self._week(closure.closed_at, incident.finding.owner.team or "")
                week.recoveries[minutes] = week.recoveries.get(minutes, 0) + 1

    def forget(self, now: datetime) -> None:
        first = monday_of(now) - (WEEKS - 1) * _WEEK
        self.by_monday = {day: teams for day, teams in self.by_monday.items() if day >= first}

    def _week(self, moment: datetime, team: str) -> Week:
        return self.by_monday.setdefault(monday_of(moment), {}).setdefault(team, Week())


def monday_of(moment: datetime) -> date:
    day = day_of(moment)
    return day - timedelta(days=day.weekday())


def _stops_unit(incident: Incident) -> bool:
    """One outage gives every unit such an error, so they count only as time that is unknown."""
    return incident.finding.key.check == WHOLE_UNIT


def _tables(incidents: Iterable[Incident]) -> set[tuple[str, str]]:
    """Each with its team. An incident about a job has no table."""
    return {(i.finding.owner.team or "", r) for i in incidents if (r := i.finding.relation)}


def _split_by_week(start: datetime, end: datetime) -> Iterator[tuple[datetime, int]]:
    """Where each piece begins, and its seconds."""
    while start < end:
        stop = min(end, datetime.combine(monday_of(start) + _WEEK, time(), UTC))
        yield start, round((stop - start).total_seconds())
        start = stop
