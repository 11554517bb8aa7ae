from pathlib import Path

import click

from tablewatch.checks.suites.suite import Suite
from tablewatch.checks.tools.accept import Choice, accept
from tablewatch.cli.options import Options, files_argument, shared_options
from tablewatch.cli.output import print_json
from tablewatch.model.words import one_line


@click.command("accept")
@files_argument
@click.option("--incident", "incidents", multiple=True, metavar="ID", help="As `status` shows it.")
@click.option("--check", "kinds", multiple=True, metavar="KIND", help="All incidents of this kind.")
@click.option("--table", "tables", multiple=True, metavar="GLOB", help="Only these tables.")
@shared_options
def command(
    options: Options,
    files: tuple[Path, ...],
    incidents: tuple[str, ...],
    kinds: tuple[str, ...],
    tables: tuple[str, ...],
) -> None:
    """Let an incident's bad rows be, or take its new level as the normal one.

    Without --incident or --check, it accepts changed schemas and segments that are gone. The next
    run closes the incidents.
    """
    suites = [unit for unit in options.units("checks", files) if isinstance(unit, Suite)]
    if not suites:
        options.refuse_misspelt_environment()
    accepted = accept(suites, options.dry_run, Choice(incidents, kinds, tables))
    if options.as_json:
        print_json({"accepted": accepted})
    elif not accepted:
        click.echo(
            "no schema or segment has changed; to accept an incident, give --incident or --check"
        )
    else:
        click.echo("\n".join(one_line(f"accepted {a.table}: {a.change}") for a in accepted))
