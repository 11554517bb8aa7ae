import sys
from pathlib import Path

import click

from tablewatch.backup.saving import save
from tablewatch.cli import NOT_EVALUATED, complain
from tablewatch.cli.options import Options, shared_options
from tablewatch.cli.output import ProgressLine, print_json
from tablewatch.model.errors import BadInput, Failure
from tablewatch.model.words import count, one_line, some


@click.command("backup")
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--no-history", is_flag=True, help="Leave out past results, which are most of it.")
@click.option(
    "--from-table",
    metavar="NAME",
    help="Read a point-in-time copy of the stack's table, and the files that were there then.",
)
@shared_options
def command(options: Options, path: Path, no_history: bool, from_table: str | None) -> None:
    """Copy the store's whole state to the file PATH. Runs may go on meanwhile."""
    store = options.store
    if from_table:
        if not options.deployed:
            raise BadInput("--from-table needs --stack NAME")
        from tablewatch.store.aws import PastStore

        store = PastStore(from_table, options.deployed.store.bucket)
    saved = save(store, options.environment, path, not no_history, ProgressLine())
    units = sum(kind == "commit" for kind, *_ in saved.manifest.records)
    files, size = len(saved.manifest.blobs), path.stat().st_size
    if options.as_json:
        print_json({"environment": options.environment, "units": units, "files": files})
    else:
        held = f"{count(units, 'unit')} of {options.environment}, {count(files, 'file')}"
        click.echo(one_line(f"wrote {path}: {held}, {size / 1e6:,.1f} MB"))
    if saved.missing:
        complain(Failure(f"the store, and so the backup, lacks {some(saved.missing, 3)}"))
        sys.exit(NOT_EVALUATED)
