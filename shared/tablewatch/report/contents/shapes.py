"""The data that the page embeds, which `assets/script/data.js` reads.

It holds no row values, segment values or warehouse error text. Times are seconds since 1970.
Tables and units are referred to by their place in their lists.
"""

from datetime import datetime
from typing import overload

from msgspec import Struct

from tablewatch.dbt.summary import RunSummary
from tablewatch.report.digest import Day
from tablewatch.report.weeks import Week


@overload
def seconds(time: datetime) -> int: ...
@overload
def seconds(time: datetime | None) -> int | None: ...
def seconds(time: datetime | None) -> int | None:
    return None if time is None else int(time.timestamp())


class _Shape(Struct, omit_defaults=True, rename="camel", gc=False):
    pass


class Table(_Shape):
    name: str
    catalog: str = ""
    teams: list[str] = []
    parents: list[int] = []
    exposures: list[str] = []


class Check(Struct, array_like=True, gc=False):
    table: int
    kind: str
    name: str
    segment: int
    """Its number among the check's segments, or 0."""
    status: str
    """A letter as in `trends.Series`, or nothing for a check that has left its suite."""
    summary: str
    metric: str | None
    next_run: int | None
    """Where that is not the unit's, because later runs covered only other tables."""
    loads: tuple[str | None, int | None, int | None] | None
    """The table's habit, its last load, and when the next is due."""


class Unit(_Shape, kw_only=True):
    id: str
    name: str
    label: str
    catalog: str | None = None
    teams: list[str]
    tables: dict[int, str]
    """Those that it covers, each with its team."""
    only_table: int | None = None
    last_run: int
    next_run: int | None = None
    blocked_by: str | None = None
    waiting: str | None = None
    is_retired: bool = False
    usage: Day
    checks: list[Check | None]
    """By slot."""
    frames: list[tuple[int, int, bytes]]
    """The time, columns and data of each `trends.Frame`."""
    weeks: list[tuple[str, str, Week]]
    """Each with its Monday and its team."""


class Acknowledgement(_Shape):
    by: str
    at: int
    reason: str
    holds: bool


class Incident(_Shape, kw_only=True):
    id: str
    aliases: list[str] = []
    """For a connection that is down: the ids of the errors that it stands for."""
    units: list[int]
    table: int | None = None
    slot: int | None = None
    subject: str
    check: str
    name: str = ""
    segment: int = 0
    context: str = ""
    tone: str
    """`critical`, `warning` or `error`."""
    is_critical: bool = False
    blocks: bool = False
    """Whether it keeps its units from running."""
    summary: str
    beneath: str | None = None
    notes: list[str] = []
    teams: list[str]
    runbook: str | None = None
    link: str | None = None
    opened: int
    lingering_since: int | None = None
    causes: list[str] = []
    root: str | None = None
    """Where its chain of likeliest causes ends."""
    acknowledgements: list[Acknowledgement] = []
    silences: list[str] = []
    ended: int | None = None
    ending: str | None = None
    outcome: str | None = None
    """Such as `recovered after 30m`."""
    last_word: str | None = None


class Run(_Shape):
    unit: int
    time: int
    summary: RunSummary
    reasons: list[tuple[str, str, str]]
    """An incident's id, its subject, and what this run said of it."""


class Change(_Shape):
    unit: int
    time: int
    title: str
    table: str
    counts: dict[str, int]


class Silence(_Shape):
    id: str
    match: str
    by: str
    reason: str
    starts: int
    ends: int
    teams: list[str]


class Contents(_Shape, kw_only=True):
    environment: str
    built: int
    grace: int
    stack: str | None = None
    is_complete: bool = False
    damage: list[str] = []
    """Why any units are missing."""
    units: list[Unit]
    tables: list[Table]
    open: list[Incident]
    past: list[Incident]
    is_past_cut: bool
    runs: list[Run]
    are_runs_cut: bool
    changes: list[Change]
    are_changes_cut: bool
    silences: list[Silence]
