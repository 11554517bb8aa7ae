"""The globs that people type after `--table`, which often leave out the schema."""

from collections.abc import Iterable

from tablewatch.config.fields import fits
from tablewatch.model.errors import nearest


def in_any_schema(globs: Iterable[str]) -> list[str]:
    """Adds `*.orders` for `orders`. The bare name stays, since a dbt node has no schema."""
    widened = []
    for glob in globs:
        is_bare = "." not in glob and not glob.startswith("*")
        widened += [glob, f"*.{glob}"] if is_bare else [glob]
    return widened


def first_unmatched(globs: Iterable[str], tables: Iterable[str]) -> str | None:
    names = set(tables)
    return next((g for g in globs if not any(fits(n, in_any_schema([g])) for n in names)), None)


def nearest_table(glob: str, tables: Iterable[str]) -> str:
    """A "did you mean". It compares the tables' own names, so a long schema cannot mislead it."""
    from difflib import get_close_matches

    own_names = {table: _own_name(table) for table in sorted(tables)}
    close = get_close_matches(_own_name(glob), own_names.values(), n=1)
    if not (namesakes := [table for table, own in own_names.items() if own in close]):
        return ""
    return nearest(glob, namesakes) or f"; did you mean `{namesakes[0]}`?"


def hint_at_table(globs: Iterable[str], tables: Iterable[str]) -> str:
    """The nearest table to the first glob that matches none."""
    names = set(tables)
    return nearest_table(glob, names) if (glob := first_unmatched(globs, names)) else ""


def _own_name(table: str) -> str:
    return table.rpartition(".")[2].casefold()
