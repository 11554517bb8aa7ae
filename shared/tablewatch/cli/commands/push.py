from collections.abc import Iterator
from contextlib import suppress

import click

from tablewatch.cli import note
from tablewatch.cli.options import Options, shared_options
from tablewatch.cli.output import print_json
from tablewatch.model.errors import BadInput
from tablewatch.model.words import count, one_line, some
from tablewatch.stack import git
from tablewatch.stack.config_files import read_files, settings_digest, store_files
from tablewatch.stack.config_versions import Version
from tablewatch.stack.preview import Preview, UnitChange
from tablewatch.stack.push import Push

_SIGNS = {"added": "+", "changed": "~", "removed": "-"}
_INCIDENTS_SHOWN = 20


@click.command("push")
@click.option("--dry-run", is_flag=True, help="Show what would change, and stop.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before retiring or rerouting a unit.")
@click.option("--undo", is_flag=True, help="Go back to the config before the live one.")
@click.option("--to", type=int, metavar="VERSION", help="Go back to this version.")
@click.option("--list", "only_list", is_flag=True, help="Show the versions that the stack keeps.")
@shared_options
def command(
    options: Options, dry_run: bool, yes: bool, undo: bool, to: int | None, only_list: bool
) -> None:
    """Make the config's suites, watches and contracts live in a stack by its next tick.

    Settings change only by a deploy. The next deploy of a new build replaces what was pushed.
    """
    if not options.deployed:
        raise BadInput("push needs --stack NAME; local runs read the config folder itself")
    if undo + (to is not None) + only_list > 1:
        raise BadInput("give only one of --undo, --to and --list")
    push = Push.begin(options.deployed)
    if only_list:
        _list(options, push)
        return
    earlier = push.before_live() if undo else push.version(to) if to is not None else None
    files = earlier.files if earlier else _upload(options)
    preview = push.preview(files, options.folder)
    if not earlier:
        _compare_with_checkout(options, push.live, preview)
    if preview.problems:
        raise BadInput("\n".join(preview.problems))
    lines = [f"live: {push.live}", *(line for unit in preview.units for line in _describe(unit))]
    click.echo("\n".join(map(one_line, lines)), err=options.as_json)
    pushed = None
    if files != push.live.files and not dry_run:
        if not yes:
            _confirm(preview.units)
        commit = earlier.source.commit if earlier else git.commit_of(options.folder)
        pushed = push.finish(files, commit, earlier, undo)
    if options.as_json:
        print_json({"live": pushed or push.live, "pushed": bool(pushed), "units": preview.units})
    elif pushed:
        click.echo(f"version {pushed.number} is live from the next tick; `push --undo` undoes it")
    else:
        click.echo("that config is live already" if files == push.live.files else "nothing pushed")


def _upload(options: Options) -> str:
    folder = options.folder
    if not folder.is_dir():
        raise BadInput(f"there is no folder `{folder}`; give --config")
    if not (files := read_files(folder)) and not settings_digest(folder):
        raise BadInput(f"{folder.resolve()} has no settings, suites or watches; is it the config?")
    return store_files(options.store, files)


def _compare_with_checkout(options: Options, live: Version, preview: Preview) -> None:
    if settings_digest(options.folder) not in (None, preview.settings):
        note("the settings here differ from the stack's, which only a deploy changes")
    if live.source.commit and git.lacks(options.folder, live.source.commit):
        note(f"this checkout lacks the commit of version {live.number}, and may undo its edits")


def _describe(unit: UnitChange) -> Iterator[str]:
    remarks = [
        *(["retired"] if unit.change == "removed" else []),
        *([f"renamed from {unit.renamed_from}"] if unit.renamed_from else []),
        *([f"changes {some(unit.keys)}"] if unit.keys else []),
    ]
    yield f"{_SIGNS[unit.change]} {unit.unit}: {'; '.join(remarks) or unit.change}"
    for check in unit.checks:
        yield f"    {_SIGNS[check.change]} {check.check} on {some(check.tables)}"
    for incident in unit.closes[:_INCIDENTS_SHOWN]:
        yield f"    closes incident {incident.id}: {incident.check} on {incident.table}"
    if more := unit.closes[_INCIDENTS_SHOWN:]:
        yield f"    closes {count(len(more), 'more incident')}"
    if unit.rerouted:
        yield "    a route matches only one of its names, so its alerts may go elsewhere"


def _confirm(units: list[UnitChange]) -> None:
    steps = {
        "retire": [unit.unit for unit in units if unit.change == "removed"],
        "reroute": [unit.unit for unit in units if unit.rerouted],
    }
    if not (what := " and ".join(f"{verb} {some(u)}" for verb, u in steps.items() if u)):
        return
    with suppress(click.Abort):  # nobody is there to answer
        if click.confirm(one_line(f"This will {what}. Go on?"), err=True):
            return
    hint = "; if a unit has only a new name, give it `renamed_from`" if steps["retire"] else ""
    raise BadInput(f"nothing was pushed; --yes agrees to {what}{hint}")


def _list(options: Options, push: Push) -> None:
    versions = push.versions.all[::-1]
    if options.as_json:
        deployed = push.versions.deployed(push.live.deploy)
        print_json({"live": push.live, "deployed": deployed, "versions": versions})
        return
    for version in versions:
        click.echo(one_line(f"{'*' if version == push.live else ' '} {version}"))
