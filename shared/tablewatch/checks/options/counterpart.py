"""For checks that compare a table with another."""

from dataclasses import replace

from tablewatch.checks.engine.scans import Steps
from tablewatch.checks.engine.target import Target, looks_like_sql
from tablewatch.checks.time.column import TimeColumn
from tablewatch.model.errors import Failure


def other_table(target: Target, to: str, connection: str | None, catalog: str | None) -> Target:
    """`to` is schema.table, or a schema that has a table of the same name as the target's."""
    to = to.replace("{schema}", target.table.schema)
    name = to if "." in to else f"{to}.{target.table.name}"
    return target.context.tables.find(name, connection, catalog)


def in_same_window(
    target: Target, other: Target, time_column: str | None, by: str | None, is_whole: bool
) -> Steps[tuple[Target, TimeColumn | None]]:
    """The other table with the target's window, and its time column unless both are read whole."""
    theirs = other.settings.time_column
    if is_whole:
        time_column = None
    elif time_column is None:
        usable = theirs and (other.table.find(theirs) or looks_like_sql(theirs))
        time_column = theirs if usable else target.time_column
    for name in (time_column, by):
        if name and not (other.table.find(name) or looks_like_sql(name)):
            cure = "; set `to_time_column`" if name == time_column else ""
            raise Failure(f"`{other.name}` has no column `{name}`{cure}")
    settings = replace(other.settings, window_minutes=target.settings.window_minutes)
    other = replace(other, settings=settings)
    return other, (yield from other.time_of(time_column)) if time_column else None
