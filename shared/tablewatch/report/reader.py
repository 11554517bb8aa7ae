"""Brings digests up to date from the history."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache

from tablewatch.incidents.unit_state import blocking_incident
from tablewatch.model.findings import Key, Status
from tablewatch.model.log import HISTORY, MONITORS, Commit, Entry
from tablewatch.report.digest import SPAN, Digest
from tablewatch.report.trends import Point, will_be_joined
from tablewatch.store.base import Missing
from tablewatch.store.formats import DamagedState, unpack_lines
from tablewatch.store.history import Filed, day_of, days, filed_on
from tablewatch.store.journal import Journal, pending, slug


class Reader:
    """Lists each day's folder at most once."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._cursors = journal.all_cursors("")
        self._filed = cache(lambda day: list(filed_on(journal.store, "runs", day)))

    def filed_through(self, commit: Commit) -> int:
        """The number of the last commit that has reached the history, with all before it."""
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

    def feed(self, digest: Digest, unread: list[Filed], tables: Mapping[str, int]) -> Iterator[int]:
        """Add each run, and tell how many are done. Results that no chart shows stay unread."""
        entry_of = lru_cache(2)(lambda filed: self._journal.entry(filed.key("runs")))
        for done, filed in enumerate(unread, 1):
            with suppress(DamagedState):  # one run less in a chart is better than no report
                entry, left = entry_of(filed), len(unread) - done
                hidden = left and _hides(entry_of(unread[done]), entry, runs_since=left - 1)
                charted = MONITORS[entry.unit.monitor].has_results and not hidden
                digest.add(entry, self._points(filed) if charted else (), tables)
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
        and not (earlier.streaks or later.is_partial or blocking_incident(later))
        and later.statuses.get(Status.SKIPPED, 0) <= earlier.statuses.get(Status.SKIPPED, 0)
        and _failing(earlier) <= _failing(later)
    )


def _failing(entry: Entry) -> set[tuple[Key, Status]]:
    return {(i.finding.key, i.finding.status) for i in entry.open if i.seen_in == entry.number}
