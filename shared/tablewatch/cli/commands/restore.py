from dataclasses import replace as with_fields
from pathlib import Path

import click

from tablewatch.api.options import environment_name
from tablewatch.backup.archive import opened
from tablewatch.backup.restoring import restore
from tablewatch.cli import note
from tablewatch.cli.options import Options, shared_options
from tablewatch.cli.output import ProgressLine, print_json
from tablewatch.model.errors import BadInput
from tablewatch.model.words import count, moment, one_line
from tablewatch.stack import Stack
from tablewatch.stack.config_versions import Versions


@click.command("restore")
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Discard the state that the store already has.")
@shared_options
def command(options: Options, path: Path, replace: bool) -> None:
    """Put the backup PATH into the local store, or into a stack whose schedules are paused.

    Without --env or --stack, it goes to the environment that it was taken from.
    """
    if (stack := options.deployed) and not stack.takes_pushes:
        raise BadInput(f"stack `{stack.name}` is too old to read this state; deploy this version")
    if stack and not stack.is_paused:
        raise BadInput(
            f"stack `{stack.name}` is running; deploy it with Schedules=DISABLED, restore, and"
            " then enable them again"
        )
    with opened(path) as (archive, manifest):
        if not (options.env or stack):
            options = with_fields(options, env=environment_name(manifest.environment))
        restore(archive, manifest, options.store, replace, ProgressLine())
    environment, units = options.environment, sum(r[0] == "commit" for r in manifest.records)
    if manifest.environment != environment:
        note(f"the backup is of {manifest.environment}, whose tables may not be {environment}'s")
    if stack:
        _mention_pushed_config(stack)
    if options.as_json:
        print_json({"environment": environment, "units": units, "time": manifest.time})
    else:
        where = f"stack `{stack.name}`" if stack else f"the local store, for --env {environment}"
        what = f"{count(units, 'unit')} as of {moment(manifest.time)}"
        click.echo(one_line(f"restored {what} to {where}"))


def _mention_pushed_config(stack: Stack) -> None:
    versions = Versions.read(stack.store)
    last = versions.all[-1] if versions.all else None
    if last and last.how == "push" and last != versions.live(stack.deploy):
        note(
            f"the backup's config was {last}. This stack runs the one that it was deployed with;"
            f" if that lacks any pushed edits, run `tablewatch push --to {last.number}`"
        )
