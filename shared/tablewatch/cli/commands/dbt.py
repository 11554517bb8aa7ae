from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn

import click
from msgspec import Raw

from tablewatch import wiring
from tablewatch.cli import FAILING, note
from tablewatch.cli.options import Options, send_option, shared_options
from tablewatch.cli.output import news, print_errors
from tablewatch.cli.session import Session
from tablewatch.dbt.collector import Collector
from tablewatch.dbt.core.run import IngestOptions
from tablewatch.dbt.core.target_folder import TargetFolder
from tablewatch.dbt.events import RunEvents
from tablewatch.dbt.summary import RunSummary, summary_in
from tablewatch.model.errors import BadInput
from tablewatch.model.units import Run, Unit
from tablewatch.model.words import count, one_line, tally
from tablewatch.pipeline.attempt import Outcome
from tablewatch.pipeline.dispatch import built_for


@click.group("dbt")
def command() -> None:
    """Collect dbt runs, from dbt Cloud or from a target folder."""


@command.command()
@send_option
@shared_options
def collect(options: Options) -> None:
    """Collect the runs that dbt Cloud has finished since the last time."""
    units = [unit for unit in options.units("dbt") if isinstance(unit, Collector)]
    if not units:
        raise BadInput("the settings have no `dbt: cloud:` with a `host` and an `account_id`")
    run_collector(options, units[0])


@command.command()
@click.argument("target", type=click.Path(file_okay=False, path_type=Path))
@click.option("--project", metavar="NAME", help="[default: the manifest's]")
@click.option(
    "--dbt-env",
    "environment",
    metavar="NAME",
    help="Where dbt built. Only a pass there ends a failure.  [default: dbt's target]",
)
@click.option("--job", metavar="NAME", help="[default: dbt's command]")
@click.option("--link", metavar="URL", help="The run's page, for alerts to link to.")
@click.option(
    "--exit-status",
    type=int,
    help="dbt's own, so that a run which broke before any node alerts too.  [default: its log's]",
)
@send_option
@shared_options
def ingest(options: Options, target: Path, **given: Any) -> None:
    """Take in the last run in a dbt Core TARGET folder."""
    unit = TargetFolder(target, options.deployment, IngestOptions(now=options.now, **given))
    run_collector(options, unit, unit.failing, unit.warnings)


def run_collector(
    options: Options, unit: Collector, failing: bool = False, warnings: Iterable[str] = ()
) -> NoReturn:
    events: list[RunEvents] = []
    runs: list[RunSummary] = []
    built: list[str] = []
    started: list[dict[str, object]] = []

    def show(outcome: Outcome, run: Run) -> None:
        entry = outcome.entry
        built.extend(outcome.observation.built)
        if entry.unit != unit.id:
            changes = sum(entry.changes.counts.values()) if entry.changes else 0
            started.append(
                {"unit": str(entry.unit), "statuses": entry.statuses, "changes": changes}
            )
            if not options.as_json:
                click.echo(one_line(f"{entry.unit}: {news(entry.statuses, changes)}"))
        if summary := summary_in(outcome.entry.facts):
            runs.append(summary)
            if not options.as_json:
                click.echo(one_line(_line(summary)))
        print_errors(outcome.observation.findings)

    if options.as_json:
        unit.on_events = events.append
    options.if_changed = True
    # It is read only when the session ends.
    each_event = chain.from_iterable(map(Raw, each.whole(each.own)) for each in events)
    session = Session(options, show, dbt_events=each_event, dbt_runs=runs, started=started)
    session.run([unit])
    for warning in warnings:
        note(warning)
    if not runs and not session.status:
        note(f"{unit.id.name} has no run that is not already collected")
    # The status is about the dbt run, since a job that ingests it may be gated on that.
    status = max(session.status, FAILING * failing)
    if built and not options.stack:  # a stack's next tick starts its own
        session.run(_due_after_dbt(options))
    session.status = status
    session.finish()


def _due_after_dbt(options: Options) -> list[Unit]:
    """Only units that have run with this state, since others may lack their credentials here."""
    heads = {commit.unit: commit for commit in options.journal.heads()}
    monitors = sorted({unit.monitor for unit in heads} - {"dbt"})
    units = [unit for each in monitors for unit in wiring.units(options.deployment, each).units]
    due = built_for(options.journal, units, heads, options.time)
    return [unit for unit in units if unit.id in due]


def _line(run: RunSummary) -> str:
    nodes = tally(dict(sorted(run.counts.items())))
    where = f"{run.project}, {run.environment}, {run.job}"
    return f"{run.status.upper():9} {where} (run {run.id}): {nodes or count(0, 'node')}"
