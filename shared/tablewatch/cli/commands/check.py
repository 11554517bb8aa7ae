from pathlib import Path

import click

from tablewatch.api.checking import run_checks
from tablewatch.cli import FAILING, HEALTHY, NOT_EVALUATED
from tablewatch.cli.options import (
    Options,
    files_argument,
    if_changed_option,
    send_option,
    shared_options,
)
from tablewatch.cli.output import print_results, write_file
from tablewatch.cli.session import Session
from tablewatch.model.errors import BadInput, Failure
from tablewatch.model.findings import Severity
from tablewatch.model.results import Result
from tablewatch.model.units import Run
from tablewatch.pipeline.attempt import Outcome


@click.command("check")
@files_argument
@click.option("--table", "tables", multiple=True, metavar="GLOB", help="Only these tables.")
@click.option("--no-state", is_flag=True, help="Judge whole tables; read and store no state.")
@click.option(
    "--fail-on",
    type=click.Choice(Severity, case_sensitive=False),
    default="warning",
    help="The least severity of a failure that exits with 1.  [default: warning]",
)
@click.option(
    "--junit",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the verdicts to this file, as JUnit XML.",
)
@click.option("--all", "everything", is_flag=True, help="List passing checks too, however many.")
@send_option
@if_changed_option
@shared_options
def command(
    options: Options,
    files: tuple[Path, ...],
    tables: tuple[str, ...],
    no_state: bool,
    fail_on: Severity,
    junit: Path | None,
    everything: bool,
) -> None:
    """Run these suites, or all under the config folder."""
    if no_state:
        if options.stack:
            raise BadInput("--no-state uses no store, so it cannot be given with --stack")
        options.state = None
    with options.opening_duckdb():
        session = checking(options, everything)
        outcome = run_checks(session, files, tables, fail_on)
    session.status = FAILING if outcome.failures else HEALTHY
    if outcome.errors or outcome.troubles:
        session.status = NOT_EVALUATED
    if junit:
        try:
            write_file(junit, outcome.junit())
        except BadInput as problem:  # its own status would say that nothing ran
            session.on_trouble(Failure(str(problem)), "--junit")
    session.exit()


def checking(options: Options, everything: bool = False) -> Session:
    results: list[Result] = []

    def show(outcome: Outcome, run: Run) -> None:
        results.extend(outcome.results)
        if outcome.results and not options.as_json:
            print_results(outcome.entry.unit.name, outcome.results, everything)

    return Session(options, show, results=results)
