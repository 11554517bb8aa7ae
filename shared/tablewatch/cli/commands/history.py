import csv
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache
from itertools import chain, islice
from types import SimpleNamespace

import click
import msgspec

from tablewatch.api.options import instant
from tablewatch.cli import note
from tablewatch.cli.options import Options, shared_options
from tablewatch.cli.output import print_exactly, print_json, print_table
from tablewatch.config.fields import fits
from tablewatch.config.table_globs import first_unmatched, in_any_schema, nearest_table
from tablewatch.model.cells import safe_cell
from tablewatch.model.errors import BadInput
from tablewatch.model.findings import Key, Status
from tablewatch.model.results import Result
from tablewatch.model.words import moment
from tablewatch.store.history import past_results

_TABLE_ROWS = 50


def _end(text: str) -> datetime:
    """A click type. A date stands for the whole of its day."""
    whole_day = re.fullmatch(r"\d{4}-?\d\d-?\d\d", text.strip())
    return instant(text) + (timedelta(days=1, microseconds=-1) if whole_day else timedelta())


@click.command("history")
@click.option("--suite", "suites", multiple=True, metavar="GLOB")
@click.option("--table", "tables", multiple=True, metavar="GLOB", help="Only these tables.")
@click.option("--check", "checks", multiple=True, metavar="GLOB", help="A check type.")
@click.option(
    "--status", "statuses", multiple=True, type=click.Choice(Status, case_sensitive=False)
)
@click.option("--from", "start", type=instant, metavar="ISO_TIME", help="[default: 30 days before]")
@click.option("--to", "end", type=_end, metavar="ISO_TIME", help="[default: the last run]")
@click.option("--limit", type=click.IntRange(1), help="[default: 50 in a table, else all]")
@click.option("--format", "form", type=click.Choice(["table", "json", "csv"]), default="table")
@shared_options
def command(
    options: Options,
    suites: tuple[str, ...],
    tables: tuple[str, ...],
    checks: tuple[str, ...],
    statuses: tuple[Status, ...],
    start: datetime | None,
    end: datetime | None,
    limit: int | None,
    form: str,
) -> None:
    """List past check results, newest first."""
    if start and end and start > end:
        raise BadInput("--from is after --to")
    options.refuse_misspelt_state()
    heads = [commit for commit in options.journal.heads("checks") if fits(commit.unit.name, suites)]

    globs, seen = in_any_schema(tables), set[str]()

    @cache
    def wanted(table: str, check: str, status: Status) -> bool:
        seen.add(table)
        return fits(table, globs) and fits(check, checks) and fits(status, statuses)

    results = past_results(options.store, heads, start, end, wanted)
    if first := list(islice(results, 1)):
        results = chain(first, results)
    elif seen and (idle := first_unmatched(tables, seen)):
        note(f"`{idle}` matches no table with results{nearest_table(idle, seen)}")
    if options.as_json or form == "json":
        print_json({"results": list(islice(results, limit))})
    elif form == "csv":
        lines = _csv_lines(islice(results, limit))
        while batch := "".join(islice(lines, 1000)):
            print_exactly(batch)
    elif rows := [_row(result) for result in islice(results, limit or _TABLE_ROWS)]:
        print_table(("STATUS", "TIME", "TABLE", "CHECK", "CHANGE", "DETAIL"), rows)
        if next(results, None):
            note("there are more; narrow the search or raise --limit")
    elif heads:
        span = "that span" if start else f"the 30 days before {'--to' if end else 'the last run'}"
        note(f"no result matches in {span}" + "; --check takes a check type" * bool(checks))
    else:
        note(f"no {'such ' * bool(suites)}suite has run in {options.environment} yet")


def _csv_lines(results: Iterator[Result]) -> Iterator[str]:
    # Some Pythons quote a carriage return only if lines end in one, so it is taken off here.
    writer = csv.writer(SimpleNamespace(write=lambda row: f"{row[:-2]}\n"))
    yield writer.writerow(Result.__struct_fields__)
    for result in results:
        cells = msgspec.to_builtins(result).values()
        yield writer.writerow(safe_cell(c) if isinstance(c, str) else c for c in cells)


def _row(result: Result) -> tuple[str, ...]:
    details, time = msgspec.json.decode(result.details), moment(result.check_timestamp)
    place = Key(result.table_name, result.check_type, segment=details.get("segment")).place
    return result.status, time, place, result.check_type, result.state_change, details["summary"]
