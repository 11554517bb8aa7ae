"""Which checks a table's profile supports, with enough room that ordinary days pass."""

import re
from collections.abc import Iterator
from datetime import timedelta
from itertools import pairwise
from math import ceil, sqrt

from tablewatch.checks.tools.suggest.draft import Entry, Line
from tablewatch.checks.tools.suggest.profile import STEP, Profile
from tablewatch.model.words import count, duration, figure
from tablewatch.warehouses.catalog import Kind

_MINUTE, _HOUR, _DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
_KEY_NAME = re.compile(r"(?i:(^|[_ ])(id|key|uuid|guid|code|number|no|sku|email))$|[a-z]Id$")
_ROWS_FOR_A_KEY = 20
_ROWS_FOR_ANY_KEY = 1000
_ROWS_FOR_A_VALUE = 10
_LONGEST_VALUE = 60


def propose(profile: Profile) -> Entry:
    schema = Line({"schema": {"columns": profile.columns}}, "Its columns now.")
    if profile.trouble:
        return Entry(f"Could not be profiled: {profile.trouble.cause}", [], [schema])
    entry = Entry(count(profile.rows, "row"))
    if profile.time_column:
        rows = _timing(profile, entry)
    else:
        rows = profile.rows
        reason = "No column shows rows arriving lately, so each run reads the whole table."
        entry.settings.append(Line({"time_column": None}, reason))
        if profile.rows:
            least = {"row_count": {"min": ceil(profile.rows / 2)}}
            entry.checks.append(Line(least, "Half of the rows that it has now."))
            entry.checks.append(Line({"anomaly": "row_count"}, "Learns from its first runs."))
    if profile.profiled_rows:
        keys = list(_keys(profile))
        entry.checks += [_unique(name, profile) for name in keys]
        entry.checks += [*_nulls(profile, rows), *_values(profile), *_signs(profile, keys)]
    entry.checks.append(schema)
    return entry


def _timing(profile: Profile, entry: Entry) -> float:
    """Adds the window, freshness and volume, and gives the rows in a quiet window."""
    assert profile.time_column
    arrivals = profile.arrivals
    loads = [step for step, rows in enumerate(arrivals) if rows]
    gaps = sorted((after - before) * STEP for before, after in pairwise(loads)) or [_DAY]
    hourly = gaps[len(gaps) * 9 // 10] <= _HOUR and profile.time_column.kind is not Kind.DATE
    window = _HOUR if hourly else _DAY
    # In weeks of history, a pause that happened only once was probably an outage.
    weeks = (loads[-1] - loads[0]) * STEP > 21 * _DAY
    pause = gaps[-2] if weeks and len(gaps) > 1 else gaps[-1]
    if profile.time_column.kind is Kind.DATE:
        pause = max(pause, _DAY)
    reason = f"Its longest usual pause is at most {duration(pause)}."
    if profile.age > 1.5 * pause + STEP:
        pause, reason = profile.age, f"{reason} Its newest row is {duration(profile.age)} old!"
    entry.settings += [
        Line(
            {"time_column": profile.time_column.name}, "When rows arrive, as far as one can tell."
        ),
        Line({"thresholds": {"window_minutes": window // _MINUTE}}),
    ]
    entry.checks += [
        Line({"freshness": {"max_minutes": ceil((1.5 * pause + STEP) / _HOUR) * 60}}, reason),
        Line({"anomaly": "row_count"}, "Volume, against its own daily and weekly cycles."),
    ]
    steps = window // STEP
    if profile.time_column.kind is Kind.DATE:
        steps = 1  # each step already counts its whole day
    totals = sorted(
        filter(None, (sum(arrivals[i : i + steps]) for i in range(0, len(arrivals), steps)))
    )
    return totals[len(totals) // 10]


def _keys(profile: Profile) -> Iterator[str]:
    """Unique by design rather than by chance, going by the name or by the number of rows."""
    rows = profile.profiled_rows
    for place, (name, distinct) in enumerate(profile.distinct.items()):
        named = bool(_KEY_NAME.search(name))
        needed = (1 if place == 0 else _ROWS_FOR_A_KEY) if named else _ROWS_FOR_ANY_KEY
        if distinct == rows - profile.nulls.get(name, 0) >= max(needed, rows / 2):
            yield name


def _unique(name: str, profile: Profile) -> Line:
    reason = f"No repeats in {count(profile.profiled_rows, 'row')}."
    return Line({"unique": name}, reason)


def _nulls(profile: Profile, window_rows: float) -> Iterator[Line]:
    clock = profile.time_column and profile.time_column.name
    if never := [name for name, nulls in profile.nulls.items() if not nulls and name != clock]:
        yield Line({"not_null": never}, "Never null so far.")
    for name, nulls in profile.nulls.items():
        share = nulls / profile.profiled_rows
        # Room for chance in a small window: five standard deviations, and a few rows besides.
        chance = 5 * sqrt(share * (1 - share) / window_rows) + 3 / window_rows
        limit = ceil(100 * max(1.5 * share, share + chance))
        if nulls and name != clock and limit < 100:
            check = {"not_null": {"column": name, "tolerance": f"{limit}%"}}
            yield Line(check, f"{figure(100 * share)}% null so far.")


def _values(profile: Profile) -> Iterator[Line]:
    """A value seen only once suggests that there are more to come."""
    for name, counts in profile.values.items():
        rows = sum(counts.values())
        settled = rows >= _ROWS_FOR_A_VALUE * len(counts) and min(counts.values(), default=0) > 1
        if settled and max(map(len, counts)) <= _LONGEST_VALUE:
            check = {"accepted_values": {"column": name, "values": sorted(counts)}}
            yield Line(check, f"All that occur in {count(rows, 'row')}.")


def _signs(profile: Profile, keys: list[str]) -> Iterator[Line]:
    for name, least in profile.least.items():
        identifies = name in keys or _KEY_NAME.search(name)
        enough = profile.profiled_rows - profile.nulls.get(name, 0) >= _ROWS_FOR_A_KEY
        if least is not None and least >= 0 and enough and not identifies:
            yield Line({"range": {"column": name, "min": 0}}, "Never negative so far.")
