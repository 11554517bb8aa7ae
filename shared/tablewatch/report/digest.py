"""What the report keeps of a unit's past, so that a build reads only the runs that are new."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta

from msgspec import Struct, field

from tablewatch.dbt.summary import RunSummary, summary_in
from tablewatch.model.incidents import Closure
from tablewatch.model.log import Entry, Usage
from tablewatch.model.units import WHOLE_UNIT
from tablewatch.report.trends import Point, Trends
from tablewatch.report.weeks import Weeks

SPAN = timedelta(days=30)
MAX_CLOSED = 2000
MAX_LISTED = 500
_MAX_REASONS = 20


class Changed(Struct):
    time: datetime
    title: str
    table: str
    counts: dict[str, int]


class Reason(Struct, array_like=True):
    """What a dbt run said of an incident that it opened or kept open."""

    incident: str
    name: str
    summary: str


class RecordedRun(Struct, array_like=True):
    time: datetime
    summary: RunSummary
    reasons: list[Reason] = []


class Day(Usage):
    runs: int = 0

    def add(self, usage: Usage) -> None:
        """Adds a run's figures, or another day's. One that is never reported stays None."""
        for name in usage.__struct_fields__:
            if (amount := getattr(usage, name)) is not None:
                setattr(self, name, (getattr(self, name) or 0) + amount)


class Digest(Struct, omit_defaults=True):
    """Fields are only ever added, with defaults, so that an earlier version's digest opens."""

    number: int = 0
    day: date = date.min
    """When the last run that it holds was filed."""
    trends: Trends = field(default_factory=Trends)
    closed: list[Closure] = []
    dbt_runs: list[RecordedRun] = []
    changes: list[Changed] = []
    usage: dict[date, Day] = {}
    weeks: Weeks = field(default_factory=Weeks)

    def __post_init__(self) -> None:
        if not self.weeks.counted_until and not self.weeks.by_monday:  # 0.1.0 kept no weeks
            self.weeks.count_closed(self.closed)

    def add(self, entry: Entry, points: Iterable[Point], tables: Mapping[str, int]) -> None:
        """`tables` says how many of the unit's tables each team has."""
        self.number = entry.number
        self.weeks.add(entry, tables)
        if entry.closed:
            self.closed = [*self.closed, *entry.closed][-MAX_CLOSED:]
        if summary := summary_in(entry.facts):
            self._add_run(entry, summary)
        if changes := entry.changes:
            changed = Changed(entry.time, changes.title, changes.table, changes.counts)
            self.changes = [*self.changes, changed][-MAX_LISTED:]
        if entry.usage:
            day = self.usage.setdefault(entry.time.date(), Day())
            day.runs += 1
            day.add(entry.usage)
        # Last, so that a damaged file of results costs only its points.
        of_checks = (point for point in points if point.check_type != WHOLE_UNIT)
        self.trends.add(entry.time, of_checks, entry.next_run, entry.is_partial)

    def forget(self, now: datetime) -> None:
        before = now - SPAN
        self.trends.forget(before)
        self.weeks.forget(now)
        self.closed = [closure for closure in self.closed if closure.closed_at >= before]
        self.changes = [changed for changed in self.changes if changed.time >= before]
        self.usage = {day: used for day, used in self.usage.items() if day >= before.date()}

    def _add_run(self, entry: Entry, summary: RunSummary) -> None:
        """Beyond the latest runs, it keeps the last in which each open incident failed."""
        reasons = [
            Reason(incident.id, incident.finding.key.table, incident.finding.summary)
            for incident in entry.open
            if incident.seen_in == entry.number
        ]
        runs = [*self.dbt_runs, RecordedRun(entry.time, summary, reasons[:_MAX_REASONS])]
        needed = {incident.finding.details.get("run_id") for incident in entry.open}
        older = [run for run in runs[:-MAX_LISTED] if run.summary.id in needed]
        self.dbt_runs = older + runs[-MAX_LISTED:]
