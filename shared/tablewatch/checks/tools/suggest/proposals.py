"""Which row rules a table's profile supports. docs/suggest.md explains each."""

import re
from collections.abc import Iterator
from math import ceil, isfinite, sqrt

from tablewatch.checks.engine.column_names import is_calendar, words_of
from tablewatch.checks.time.column import DAY
from tablewatch.checks.tools.suggest.draft import Entry, Line
from tablewatch.checks.tools.suggest.profile import Profile, Value, is_named_like_a_key
from tablewatch.model.words import count, figure
from tablewatch.warehouses.catalog import Kind

_ENOUGH_ROWS = 1000
"""What never happened in fewer rows may still be common."""
_ENOUGH_ROWS_OF_A_FILE = 20
"""A file has no past for `drift` to learn from, so these rules are all that it gets."""
_ROWS_FOR_A_VALUE = 10
_LEAST_SHARE_OF_A_VALUE = 0.01
_LONGEST_VALUE = 60
_AMOUNT = re.compile("amount|price|cost|fee|qty|quantity|count|age|weight|distance|duration")
_SIGNED = re.compile(
    "temp.*|delay|delta|diff.*|change|balance|profit|margin|net|lat|latitude|lon|lng|longitude"
)


def propose(profile: Profile) -> Entry:
    if profile.trouble:
        return Entry([f"could not be profiled: {profile.trouble.cause}"])
    if profile.is_too_large:
        return Entry(["it is large and has no time column, so a row rule would read all of it"])
    entry, is_file = Entry([count(profile.rows, "row")]), profile.target.table.is_input
    enough = _ENOUGH_ROWS_OF_A_FILE if is_file else _ENOUGH_ROWS
    # `unique` is the costliest rule to run again and again, and one key shows a repeated load.
    keys = list(_keys(profile))[: None if is_file else 1]
    entry.checks += [Line({"unique": name}, "No repeats.") for name in keys]
    entry.checks += [*_never_null(profile, keys, enough), *_values(profile)]
    entry.checks += _signs(profile, enough)
    if is_file:
        entry.checks += [*_null_shares(profile), *_shape(profile)]
    elif profile.time_column and entry.checks:
        entry.settings.append(Line({"time_column": profile.time_column}))
    return entry


def _keys(profile: Profile) -> Iterator[str]:
    """In few rows, any column but the table's own id may be unique by chance."""
    table = profile.target.table
    for name, distinct in profile.distinct.items():
        is_own = name.lower() == "id" or (
            name == table.columns[0].name and is_named_like_a_key(name)
        )
        if distinct == profile.present.get(name, 0) >= max(profile.rows / 2, 1 if is_own else 1000):
            yield name


def _never_null(profile: Profile, keys: list[str], enough: int) -> Iterator[Line]:
    """A measurement is missing now and then, as when a sensor fails, so it is left to `drift`."""
    table = profile.target.table
    measurements = [c.name for c in table.columns if c.kind is Kind.FLOAT and not table.is_input]
    full = [
        name
        for name, present in profile.present.items()
        if present == profile.rows and (name not in measurements or _is_named_like_an_amount(name))
    ]
    if names := [name for name in full if name in keys or profile.rows >= enough]:
        yield Line({"not_null": names}, "Never null.")


def _values(profile: Profile) -> Iterator[Line]:
    for name, values in profile.values.items():
        if _are_settled(profile, values) and max(map(len, values)) <= _LONGEST_VALUE:
            check = {"accepted_values": {"column": name, "values": sorted(values)}}
            yield Line(check, "No others so far.")


def _are_settled(profile: Profile, values: dict[str, Value]) -> bool:
    """A rare value, or one that a list drafted halfway would have lacked, shows more to come."""
    rows = [value.rows for value in values.values()]
    if len(rows) < 2 or min(rows) < max(_ROWS_FOR_A_VALUE, _LEAST_SHARE_OF_A_VALUE * sum(rows)):
        return False
    firsts = [value.first for value in values.values() if value.first is not None]
    if not (firsts and profile.times and profile.times.hours):
        return True
    halfway = (min(firsts) + profile.times.hours[-1].newest) / 2
    return max(firsts) <= max(halfway, min(firsts) + DAY)


def _signs(profile: Profile, enough: int) -> Iterator[Line]:
    """A temperature is never negative until winter. An amount piles up at its lower end."""
    for name, (least, mean, most) in profile.numbers.items():
        words = words_of(name)
        if is_calendar(name) or any(map(_SIGNED.fullmatch, words)) or not isfinite(mean):
            continue
        is_amount = _is_named_like_an_amount(name) or mean - least < (most - least) / 4
        if least >= 0 and is_amount and profile.present.get(name, 0) >= enough:
            yield Line({"range": {"column": name, "min": 0}}, "Never negative.")


def _is_named_like_an_amount(name: str) -> bool:
    return any(map(_AMOUNT.fullmatch, words_of(name)))


def _null_shares(profile: Profile) -> Iterator[Line]:
    rows = profile.rows
    for name, present in profile.present.items():
        if present < rows:
            share = 1 - present / rows
            # Room for chance in a small file: five standard deviations, and a few rows besides.
            chance = 5 * sqrt(share * (1 - share) / rows) + 3 / rows
            if (limit := ceil(100 * max(2 * share, share + 0.05, share + chance))) < 100:
                check = {"not_null": {"column": name, "tolerance": f"{limit}%"}}
                yield Line(check, f"{figure(100 * share)}% null.")


def _shape(profile: Profile) -> Iterator[Line]:
    """They are written out, so that they hold in a run with no state."""
    if profile.rows:
        yield Line({"row_count": {"min": ceil(profile.rows / 2)}}, "Half of its rows.")
    columns = {c.name: None if c.has_no_type else c.native for c in profile.target.table.columns}
    yield Line({"schema": {"columns": columns}}, "Its columns.")
