from pathlib import Path

import click

from tablewatch.checks.tools.suggest import suggest
from tablewatch.cli.options import Options, shared_options
from tablewatch.cli.output import ProgressLine, print_json, write_file
from tablewatch.model.errors import BadInput


@click.command("suggest")
@click.argument("patterns", nargs=-1, metavar="[SCHEMA_OR_GLOB]...")
@click.option("--connection", metavar="NAME", help="A connection in the settings.")
@click.option("--catalog", metavar="NAME", help="The catalog, database or project.")
@click.option(
    "-o",
    "--out",
    "output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the suite to this new file, instead of printing it.",
)
@click.option(
    "--backtest/--no-backtest",
    default=True,
    help="Replay two weeks, and leave out what would have kept alerting.  [default: backtest]",
)
@shared_options
def command(
    options: Options,
    patterns: tuple[str, ...],
    connection: str | None,
    catalog: str | None,
    output: Path | None,
    backtest: bool,
) -> None:
    """Profile tables, such as `silver` or `silver.order*`, and draft a suite for them."""
    if output and output.exists():
        raise BadInput(f"`{output}` already exists; give a new file")
    heading = {
        key: name for key, name in (("connection", connection), ("catalog", catalog)) if name
    }
    suite = suggest(options.deployment, heading, patterns, options.time, ProgressLine(), backtest)
    if output:
        write_file(output, suite)
        click.echo(f"wrote {output}", err=True)
    if options.as_json:
        print_json({"suite": suite})
    elif not output:
        click.echo(suite.encode(), nl=False)
