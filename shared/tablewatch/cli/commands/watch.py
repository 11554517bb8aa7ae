from collections.abc import Iterator
from pathlib import Path

import click
from msgspec import structs

from tablewatch.cli import note
from tablewatch.cli.options import (
    Options,
    files_argument,
    if_changed_option,
    send_option,
    shared_options,
)
from tablewatch.cli.output import print_errors
from tablewatch.cli.session import Session
from tablewatch.model.changes import Change, ChangeSet
from tablewatch.model.units import Run
from tablewatch.model.words import count, one_line, some
from tablewatch.pipeline.attempt import Outcome
from tablewatch.store.formats import unpack_lines

_KEYS_NAMED = 20


@click.command("watch")
@files_argument
@send_option
@if_changed_option
@shared_options
def command(options: Options, files: tuple[Path, ...]) -> None:
    """Report the rows that changed, for these watches or all in the config."""
    with options.opening_duckdb():
        session = watching(options)
        session.run_monitor("watches", files)
    session.finish()


def watching(options: Options) -> Session:
    # Not imported at the top, so that a DuckDB file can be opened meanwhile.
    from tablewatch.watches.refresh import keys_not_found

    changes: list[dict[str, object]] = []
    watches: list[dict[str, object]] = []

    def show(outcome: Outcome, run: Run) -> None:
        entry, name = outcome.entry, outcome.entry.unit.name
        print_errors(outcome.observation.findings)
        if entry.waiting:
            if run.if_changed:  # otherwise the session reports it as trouble
                note(f"{name}: waiting: {entry.waiting}")
            watches.append({"name": name, "waiting": True})
        if "rows" not in entry.facts or not run.memory:
            return
        not_found = keys_not_found(run.memory)
        for column, values in not_found.items():
            named = some(["null" if value is None else value for value in values], _KEYS_NAMED)
            note(f"{name}: not found in `{column}`: {named}")
        if entry.changes and entry.changes.unlisted:
            note(f"{name}: {count(entry.changes.unlisted, 'change')} counted but not listed")
        skipped = bool(entry.usage and entry.usage.tables_skipped)
        if options.as_json:
            watches.append(
                {"name": name, **entry.facts, "skipped": skipped, "not_found": not_found}
            )
            changes.extend(_as_json(name, entry.changes, run) if entry.changes else ())
            return
        found = count(sum(entry.changes.counts.values()) if entry.changes else 0, "change")
        news = "first snapshot" if entry.facts["first_snapshot"] else found
        news += " (not read, since its table has not changed)" * skipped
        click.secho(f"{one_line(name)}: {count(entry.facts['rows'], 'row')}, {news}\n", bold=True)

    return Session(options, show, changes=changes, watches=watches)


def _as_json(watch: str, changes: ChangeSet, run: Run) -> Iterator[dict[str, object]]:
    """`before` and `after` hold the reported columns alone, so a filter's columns go apart."""
    for change in unpack_lines(run.read(changes.blob), Change):
        sides = {"controls_before": change.before, "controls_after": change.after}
        controls = {
            side: row and {c: row.pop(c) for c in changes.filter_columns if c in row}
            for side, row in sides.items()
            if changes.filter_columns
        }
        yield {**structs.asdict(change), **controls, "watch": watch}
