"""Past runs and their results, by day, for as long as retention allows."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, timedelta
from functools import cache
from heapq import merge
from typing import NamedTuple

from tablewatch.model.findings import Status
from tablewatch.model.log import Commit
from tablewatch.model.results import Result
from tablewatch.store.base import Store
from tablewatch.store.formats import unpack_lines
from tablewatch.store.journal import slug

_SUFFIX = ".json.gz"
_KEY = re.compile(r"\w+/day=(\d{4}-\d\d-\d\d)/(.+)-(\d+)" + re.escape(_SUFFIX))
_USUAL_SPAN = timedelta(days=30)
_LONGEST_SPAN = timedelta(days=3660)


class Filed(NamedTuple):
    """Where a commit stands in the history."""

    day: date
    slug: str
    number: int

    @classmethod
    def parse(cls, key: str) -> "Filed | None":
        """None for a file that someone else has put there."""
        found = _KEY.fullmatch(key)
        return cls(date.fromisoformat(found[1]), found[2], int(found[3])) if found else None

    def key(self, kind: str) -> str:
        return f"{_folder(kind, self.day)}{self.slug}-{self.number:010}{_SUFFIX}"


def day_of(time: datetime) -> date:
    return time.astimezone(UTC).date()


def days(first: date, last: date) -> list[date]:
    return [first + timedelta(days=n) for n in range((last - first).days + 1)]


def filed_on(store: Store, kind: str, day: date) -> Iterator[Filed]:
    """`kind` is `results` or `runs`. A unit's files come in the order of its commits."""
    return filter(None, map(Filed.parse, store.list_blobs(_folder(kind, day))))


def past_results(
    store: Store,
    heads: list[Commit],
    start: datetime | None,
    end: datetime | None,
    wanted: Callable[[str, str, Status], bool],
) -> Iterator[Result]:
    """Those of these units that are `wanted`, by table, check type and status. Newest first."""
    if not heads:
        return
    latest = max(commit.time for commit in heads)
    end = min(end or latest, latest)
    start = max(start or end - _USUAL_SPAN, end - _LONGEST_SPAN)

    def newest_first(unit: str) -> Iterator[Result]:
        for day in reversed(days(day_of(start), day_of(end))):
            for filed in reversed([filed for filed in listing(day) if filed.slug == unit]):
                key = filed.key("results")
                for result in unpack_lines(store.read_blob(key), Result, store.location(key)):
                    if not start <= result.check_timestamp <= end:
                        break
                    if wanted(result.table_name, result.check_type, result.status):
                        yield result

    listing = cache(lambda day: list(filed_on(store, "results", day)))
    each = [newest_first(slug(commit.unit)) for commit in heads]
    yield from merge(*each, key=lambda result: result.check_timestamp, reverse=True)


def _folder(kind: str, day: date) -> str:
    return f"{kind}/day={day.isoformat()}/"
