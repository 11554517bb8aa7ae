from pathlib import Path

import click

from tablewatch.cli.options import (
    Options,
    files_argument,
    if_changed_option,
    send_option,
    shared_options,
)
from tablewatch.cli.output import print_findings
from tablewatch.cli.session import Session
from tablewatch.model.errors import BadInput
from tablewatch.model.results import Result
from tablewatch.model.units import Run
from tablewatch.pipeline.attempt import Outcome


@click.command("check")
@files_argument
@click.option("--all", "everything", is_flag=True, help="List passing checks too, however many.")
@click.option("--no-state", is_flag=True, help="Judge whole tables; read and store no state.")
@send_option
@if_changed_option
@shared_options
def command(options: Options, files: tuple[Path, ...], everything: bool, no_state: bool) -> None:
    """Run these suites, or all under the config folder."""
    if no_state:
        if options.stack:
            raise BadInput("--no-state uses no store, so it cannot be given with --stack")
        options.state = None
    session = checking(options, everything)
    session.run_monitor("checks", files)
    session.finish()


def checking(options: Options, everything: bool = False) -> Session:
    results: list[Result] = []

    def show(outcome: Outcome, run: Run) -> None:
        results.extend(outcome.results)
        if outcome.results and not options.as_json:
            print_findings(outcome.entry.unit.name, outcome.observation.findings, everything)

    return Session(options, show, results=results)
