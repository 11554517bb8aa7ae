from pathlib import Path

import click

from tablewatch.cli.options import Options, shared_options
from tablewatch.cli.output import ProgressLine, print_json, write_file
from tablewatch.report import build

out_option = click.option(
    "-o",
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="report.html",
    show_default=True,
    help="Where to write the report.",
)


@click.command("report")
@out_option
@shared_options
def command(options: Options, out: Path) -> None:
    """Write one HTML page on incidents and their causes, tables, reliability and dbt runs."""
    options.refuse_misspelt_state()
    write_report(options, out)
    if options.as_json:
        print_json({"report": str(out)})
    else:
        click.echo(f"wrote {out}")


def write_report(options: Options, out: Path) -> None:
    page = build(
        options.journal,
        options.environment,
        options.time,
        stack=options.stack,
        remember=not options.stack,
        progress=ProgressLine(),
    )
    write_file(out, page.html)
