import sys
from pathlib import Path

import click

from tablewatch.checks.suites.suite import Suite
from tablewatch.checks.tools.plan import Plan, plan_run
from tablewatch.cli import HEALTHY, NOT_EVALUATED
from tablewatch.cli.options import Options, files_argument, shared_options
from tablewatch.cli.output import print_exactly, print_json
from tablewatch.model.words import count, one_line


@click.command("plan")
@files_argument
@shared_options
def command(options: Options, files: tuple[Path, ...]) -> None:
    """Show what the next `check` would read, its SQL and, on BigQuery, its cost."""
    plans = []
    if not (suites := options.units("checks", files)):
        options.refuse_misspelt_environment()
    for suite in suites:
        assert isinstance(suite, Suite)
        plans.append(made := plan_run(suite, options.dry_run(suite)))
        for error in made.errors:
            click.echo(one_line(f"error: {error}"), err=True)
        if not options.as_json:
            _print(made)
    if options.as_json:
        print_json({"plans": plans})
    sys.exit(NOT_EVALUATED if any(made.errors for made in plans) else HEALTHY)


def _print(made: Plan) -> None:
    size = f"{count(made.checks, 'check')} in {count(len(made.statements), 'statement')}"
    click.echo(one_line(f"-- {made.suite}: {size}"))
    if made.bytes_per_run is not None and made.bytes_per_month is not None:
        runs = count(made.runs_per_month, "run")
        click.echo(
            f"-- {made.bytes_per_run / 2**30:,.2f} GiB billed a run,"
            f" {made.bytes_per_month / 2**30:,.0f} GiB in a month of {runs},"
            f" about ${made.dollars_per_month:,.2f} a month at the on-demand list price"
            ", if no table is ever skipped"
        )
    for table, reads in made.reads.items():
        click.echo(one_line(f"-- {table}: {'; '.join(reads)}"))
    for table, reason in made.never_skipped.items():
        click.echo(one_line(f"-- {table} is read even when it has not changed, since {reason}"))
    for line in made.unchecked:
        click.echo(one_line(f"-- {line}"))
    print_exactly("".join(f"{sql};\n\n" for sql in made.statements))
