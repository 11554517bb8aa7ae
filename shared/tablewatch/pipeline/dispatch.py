"""Decides, at each tick, which of a monitor's units need starting."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec import Struct

from tablewatch.model.clock import is_mistaken
from tablewatch.model.log import HISTORY, NOTIFIER, NOUNS, TOPIC, Commit, UnitId
from tablewatch.model.units import Listing, Unit
from tablewatch.model.words import count, some
from tablewatch.oncall.outages import Outages
from tablewatch.pipeline.renames import renames
from tablewatch.store.builds import recent_builds
from tablewatch.store.journal import Journal, pending, slug, undelivered

KEEP_RETIRED = timedelta(days=35)
"""How long a unit that has left the config keeps its state, in case it comes back."""

_ON_TIME = timedelta(minutes=5)
_MANY_UNITS = 3


class Start(NamedTuple):
    time: datetime
    """The time that the run judges the data at."""
    due: datetime
    """If a run at or after this time has been committed, only its leftovers are finished."""


class Agenda(Struct, frozen=True):
    start: dict[UnitId, Start]
    retire: list[UnitId]
    """Units that are in no config, and have incidents to close, leftovers or expired state."""
    lost: list[UnitId]
    """The units that have just left the config, if they are so many that it may be a mistake."""
    open_incidents: int = 0


def agenda(
    journal: Journal, monitor: str, listing: Listing, now: datetime, sends: bool = False
) -> Agenda:
    """`sends` is for a local run with `--send`, which owes what earlier runs only printed."""
    left_over = pending if sends else undelivered
    heads = {commit.unit: commit for commit in journal.heads(monitor)}
    cursors = journal.all_cursors(monitor)
    listed = {unit.id: unit for unit in listing.units}
    unfinished = {
        unit
        for unit, commit in heads.items()
        # Only its own config could finish a unit's own exports.
        for consumer in (commit.queues if unit in listed else (TOPIC, NOTIFIER, *HISTORY))
        if consumer not in commit.held and left_over(commit, cursors[slug(unit)], consumer)
    }
    moves = renames(heads, cursors, listing)
    renamed = {new: old for old, new in moves.items() if new not in heads or heads[new].retired}
    start, after_builds = {}, built_for(journal, listing.units, heads, now)
    ends = _ends_of_outages(journal, heads.values())
    for unit in listing.units:
        head = heads.get(renamed.get(unit.id, unit.id))
        if head and head.time < now and (unit.id in renamed or _was_edited(unit, head)):
            start[unit.id] = Start(now, min(now, head.time + timedelta(seconds=1)))
        elif built := after_builds.get(unit.id):
            start[unit.id] = Start(now, max(built, unit.schedule.slot(now)))
        elif due := _due(journal, unit, heads.get(unit.id), now, ends):
            # A run that is late says what holds now, not what held at a slot long past.
            time = due if now - due <= _ON_TIME else now.replace(microsecond=0)
            start[unit.id] = Start(time, due)
        elif unit.id in unfinished:
            start[unit.id] = Start(slot := unit.schedule.slot(now), slot)
    open_incidents = sum(commit.open_incidents for commit in heads.values())
    if listing.problems:
        return Agenda(start, [], [], open_incidents)
    # A new name's run moves the state. A move that was cut short is finished by retiring the old
    # name, since the config may no longer mention it.
    for new in (new for new, old in renamed.items() if heads[old].renamed_to and old not in listed):
        start.pop(new, None)
    moving = {old for new, old in renamed.items() if new in start}
    absent = [c for unit, c in heads.items() if unit not in listed and unit not in moving]
    leaving = [commit.unit for commit in absent if commit.scheduled and not commit.retired]
    others = [c.unit for c in absent if c.unit in unfinished or has_expired(c, now)]
    lost = [unit for unit in leaving if unit not in moves]
    many = len(lost) >= _MANY_UNITS or not listed
    retire = list(dict.fromkeys([*leaving, *others]))
    return Agenda(start, retire, lost if many else [], open_incidents)


def built_for(
    journal: Journal, units: Sequence[Unit], heads: Mapping[UnitId, Commit], now: datetime
) -> dict[UnitId, datetime]:
    """The units that have not run since dbt built one of their tables, each with when it did."""
    followers = [unit for unit in units if unit.after_dbt and unit.id in heads]
    builds = recent_builds(journal.store, now) if followers else []
    return {
        unit.id: build.finished
        for unit in followers
        for build in reversed(builds)
        if build.finished > heads[unit.id].time and unit.covers(build.relations)
    }


def describe_lost(units: list[UnitId]) -> str:
    names, noun = [unit.name for unit in units], NOUNS[units[0].monitor]
    return (
        f"{count(len(units), noun)} left the config and will no longer run: {some(names, 20)}."
        f" If that is a mistake, undo it within {KEEP_RETIRED.days} days and nothing is lost"
    )


def has_expired(commit: Commit, now: datetime) -> bool:
    """Whether a retired unit's state has been kept for long enough."""
    keeps_some = commit.memory or commit.queues.keys() - {TOPIC, NOTIFIER, *HISTORY}
    return commit.retired and bool(keeps_some) and now - commit.time > KEEP_RETIRED


def _was_edited(unit: Unit, head: Commit) -> bool:
    return head.definition is not None and head.definition != unit.definition


def _ends_of_outages(journal: Journal, heads: Iterable[Commit]) -> dict[str, datetime]:
    logs = Outages(journal.store).all() if any(head.outages for head in heads) else []
    return {closure.incident.id: closure.closed_at for log in logs for closure in log.closed}


def _due(
    journal: Journal, unit: Unit, head: Commit | None, now: datetime, ends: dict[str, datetime]
) -> datetime | None:
    """The time for which the unit owes a run, if it does."""
    slot = unit.schedule.slot(now)
    if not head or head.time < slot or is_mistaken(head.time, now, journal.store.clock):
        return slot
    # A unit that is back in the config does not wait for its next slot.
    again = head.time + timedelta(seconds=1) if head.retired else head.retry_at
    # Nor does one whose connection has come back.
    for end in (ends[outage] for outage in head.outages if outage in ends):
        if head.time <= end <= now - timedelta(seconds=1):
            again = end + timedelta(seconds=1)
    return again if again and again <= now else None
