"""Seeded histories of tables and of the runs that check them. None of this uses tablewatch."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, time, timedelta
from itertools import pairwise
from random import Random
from zoneinfo import ZoneInfo

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
SCHEDULES = (5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY, DAY, 7 * DAY)
CLOCK_CHANGES = (datetime(2025, 11, 2, 6, tzinfo=UTC), datetime(2025, 3, 9, 7, tzinfo=UTC))
NEW_YORK = ZoneInfo("America/New_York")

RULES = {
    "not_null": "v",
    "range": {"column": "v", "min": 0},
    "accepted_values": {"column": "v", "values": [1, 2]},
    "pattern": {"column": "v", "regex": "^[0-9]+$"},
    "expression": "v > 0",
    "references": {"column": "v", "to": "bronze.parents"},
    "sql": "SELECT v FROM {rows} AS r WHERE v < 0",
    "unique": "v",
}
TIME_TYPES = {
    "instant": "timestamptz",
    "utc": "timestamp",
    "local": "timestamp",
    "date": "date",
    "epoch": "int",
    "text": "text",
}
SIZES = {"small": 1000, "medium": 5_000_000, "large": 50_000_000}
"""The number of rows that the engine is made to report, since tablewatch reads each differently."""


@dataclass(frozen=True)
class Row:
    id: int
    time: datetime | None
    """When it counts as added. For a date that is the start of its day."""
    is_bad: bool = False
    repeats: int | None = None
    """For `unique`: the row whose key it has."""


@dataclass
class Table:
    name: str
    rule: str
    form: str
    size: str
    rows: list[tuple[Row, ...]] = field(default_factory=list)
    """What it holds at each step."""

    @property
    def columns(self):
        return {"v": "int", "ts": TIME_TYPES[self.form]}

    def values(self, row):
        if self.rule == "unique":
            value = row.repeats if row.is_bad else row.id
        else:
            value = (None if self.rule == "not_null" else -1) if row.is_bad else 1 + row.id % 2
        return value, row.time and self._stored(row.time)

    def _stored(self, time):
        return {
            "instant": time,
            "utc": time.replace(tzinfo=None),
            "local": time.astimezone(NEW_YORK).replace(tzinfo=None),
            "date": time.date(),
            "epoch": int(time.timestamp() * 1000),
            "text": time.isoformat(),
        }[self.form]


@dataclass(frozen=True)
class Step:
    """The tables change, then someone may accept bad rows, and then there may be a run."""

    now: datetime
    run: str
    """`normal`, `missed`, `repeated`, or `down` when the warehouse is."""
    unreadable: frozenset[str] = frozenset()
    accepted: frozenset[str] = frozenset()


@dataclass
class History:
    every: timedelta
    steps: list[Step]
    tables: list[Table]

    @property
    def window(self):
        return max(self.every, 30 * MINUTE)


def history(seed, tables, steps):
    """The tables share their runs, and each has its own rows."""
    rng = Random(seed)
    every = SCHEDULES[seed % len(SCHEDULES)]
    names = [f"silver.t{number}" for number in range(tables)]
    now = rng.choice(CLOCK_CHANGES) - rng.randrange(1, steps) * every + rng.randrange(60) * MINUTE
    made = [Step(now, "normal")]
    while len(made) < steps:
        now += every * rng.choices([1, 3, 30], [30, 2, 1])[0] if every < 7 * DAY else every
        run = rng.choices(["normal", "missed", "repeated", "down"], [16, 2, 1, 1])[0]
        unreadable, accepted = (frozenset(n for n in names if rng.random() < 0.03) for _ in "ab")
        made.append(Step(now + rng.randrange(20) * timedelta(seconds=1), run, unreadable, accepted))
    return History(every, made, [_table(rng, name, made, every) for name in names])


def _table(rng, name, steps, every):
    choices = (rng.choice(list(options)) for options in (RULES, TIME_TYPES, SIZES))
    table = Table(name, *choices)
    writer = _Writer(rng, table, steps[0].now)
    for days in (500, 40, 9, 2, 1.5, 1):
        writer.add(steps[0].now - 8 * every - days * DAY, is_bad=rng.random() < 0.1)
    writer.add(steps[0].now - 2 * MINUTE)
    table.rows.append(tuple(writer.rows))
    busy, faulty = rng.choice([0.2, 0.6, 1]), rng.choice([0.15, 0.4])
    for before, step in pairwise(steps):
        if rng.random() < busy:
            writer.change(before.now, step.now, every, faulty)
        table.rows.append(tuple(writer.rows))
    return table


class _Writer:
    def __init__(self, rng, table, start):
        self.rows = []
        self._rng, self._table, self._start, self._next_id = rng, table, start, 1

    def change(self, before, now, every, faulty):
        rng, bad = self._rng, [row for row in self.rows if row.is_bad]
        if bad and rng.random() < 0.35:
            for row in bad if rng.random() < 0.6 else [rng.choice(bad)]:
                self.rows.remove(row)
                self.rows += [replace(row, is_bad=False)] * (rng.random() < 0.6)
        originals = {row.repeats for row in self.rows if row.is_bad}
        others = [row for row in self.rows if not row.is_bad and row.id not in originals]
        if len(others) > 3 and rng.random() < 0.1:
            self.rows.remove(rng.choice(others))
        for _ in range(rng.randrange(3)):
            self.add(before + (now - before) * rng.random())
        if rng.random() < 0.6:
            times = {
                "on time": before + (now - before) * rng.random(),
                "at the run": now,
                "late": before - 3 * every * rng.random(),
                "backfilled": self._start - rng.choice([1, 9, 40, 500]) * DAY * rng.uniform(1, 1.1),
                "in the future": now + 4 * every * rng.random(),
                "undated": None,
            }
            (when,) = rng.choices(list(times), [6, 1, 3, 2, 2, 1])
            self.add(times[when], is_bad=rng.random() < faulty * 1.5)

    def add(self, when, is_bad=False):
        table, repeats = self._table, None
        if when and table.form == "date":
            when = datetime.combine(when.date(), time(), UTC)
        elif when:
            digits = 0 if table.form in ("epoch", "text") else when.microsecond
            when = when.replace(microsecond=digits)
        if is_bad and table.rule == "unique":
            taken = {row.repeats for row in self.rows if row.is_bad}
            free = [row for row in self.rows if not row.is_bad and row.id not in taken and row.time]
            is_bad, repeats = bool(free), self._rng.choice(free).id if free else None
        self.rows.append(Row(self._next_id, when, is_bad, repeats))
        self._next_id += 1
