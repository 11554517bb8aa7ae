"""The last 30 days of a unit, brought up to date by reading only the runs that are new."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cache, lru_cache

from msgspec import Struct, field

from tablewatch.dbt.summary import RunSummary, summary_in
from tablewatch.model.findings import Key, Status
from tablewatch.model.incidents import Closure
from tablewatch.model.log import HISTORY, Commit, Entry, Usage
from tablewatch.model.units import WHOLE_UNIT
from tablewatch.report.trends import Point, Trends, will_be_joined
from tablewatch.store.base import Missing
from tablewatch.store.formats import DamagedState, unpack_lines
from tablewatch.store.history import Filed, day_of, days, filed_on
from tablewatch.store.journal import Journal, pending, slug

SPAN = timedelta(days=30)
MAX_LISTED = 500


class Changed(Struct):
    time: datetime
    title: str
    table: str
    counts: dict[str, int]


class Day(Usage):
    runs: int = 0

    def add(self, usage: Usage) -> None:
        """Adds a run's figures, or another day's. One that is never reported stays None."""
        for name in usage.__struct_fields__:
            if (amount := getattr(usage, name)) is not None:
                setattr(self, name, (getattr(self, name) or 0) + amount)


class Digest(Struct, omit_defaults=True):
    number: int = 0
    day: date = date.min
    """When the last run that it holds was filed."""
    trends: Trends = field(default_factory=Trends)
    closed: list[Closure] = []
    dbt_runs: list[tuple[datetime, RunSummary]] = []
    changes: list[Changed] = []
    usage: dict[date, Day] = {}

    def add(self, entry: Entry, points: Iterable[Point]) -> None:
        self.number = entry.number
        self.trends.add(entry.time, (p for p in points if p.check_type != WHOLE_UNIT))
        self.closed = [*self.closed, *entry.closed][-MAX_LISTED:]
        if summary := summary_in(entry.facts):
            self.dbt_runs = [*self.dbt_runs, (entry.time, summary)][-MAX_LISTED:]
        if changes := entry.changes:
            changed = Changed(entry.time, changes.title, changes.table, changes.counts)
            self.changes = [*self.changes, changed][-MAX_LISTED:]
        if usage := entry.usage:
            day = self.usage.setdefault(entry.time.date(), Day())
            day.runs += 1
            day.add(usage)

    def forget(self, before: datetime) -> None:
        self.trends.forget(before)
        self.closed = [closure for closure in self.closed if closure.closed_at >= before]
        self.changes = [changed for changed in self.changes if changed.time >= before]
        self.usage = {day: used for day, used in self.usage.items() if day >= before.date()}


class Reader:
    """Feeds digests from the history, listing each day's folder at most once."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._cursors = journal.all_cursors("")
        self._filed = cache(lambda day: list(filed_on(journal.store, "runs", day)))

    def filed_through(self, commit: Commit) -> int:
        waiting = (pending(commit, self._cursors[slug(commit.unit)], export) for export in HISTORY)
        return min((queue[0].number - 1 for queue in waiting if queue), default=commit.number)

    def unread(self, commit: Commit, digest: Digest) -> list[Filed]:
        unit, last = slug(commit.unit), self.filed_through(commit)
        if last <= digest.number:
            return []
        return [
            filed
            for day in days(max(digest.day, day_of(commit.time - SPAN)), day_of(commit.time))
            for filed in self._filed(day)
            if filed.slug == unit and digest.number < filed.number <= last
        ]

    def feed(self, digest: Digest, unread: list[Filed]) -> Iterator[int]:
        """Add each run, and tell how many are done. Results that no chart shows stay unread."""
        entry_of = lru_cache(2)(lambda filed: self._journal.entry(filed.key("runs")))
        for done, filed in enumerate(unread, 1):
            with suppress(DamagedState):  # one run less in a chart is better than no report
                entry, left = entry_of(filed), len(unread) - done
                hidden = left and _hides(entry_of(unread[done]), entry, runs_since=left - 1)
                charted = entry.unit.monitor == "checks" and not hidden
                digest.add(entry, self._points(filed) if charted else ())
            digest.day = filed.day
            yield done

    def _points(self, filed: Filed) -> Iterable[Point]:
        try:
            return unpack_lines(self._journal.store.read_blob(filed.key("results")), Point)
        except Missing:  # a run with no results files none
            return ()


def _hides(later: Entry, earlier: Entry, runs_since: int) -> bool:
    """A later run takes an earlier one's place in old charts, except for its failures."""
    return (
        will_be_joined(earlier.time, later.time, runs_since)
        and not earlier.streaks
        and _failing(earlier) <= _failing(later)
    )


def _failing(entry: Entry) -> set[tuple[Key, Status]]:
    return {(i.finding.key, i.finding.status) for i in entry.open if i.seen_in == entry.number}
