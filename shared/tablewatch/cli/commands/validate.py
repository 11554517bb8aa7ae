from dataclasses import replace
from pathlib import Path

import click

from tablewatch.checks.suites.suite import Suite
from tablewatch.cli import note
from tablewatch.cli.options import Options, files_argument, shared_options
from tablewatch.cli.output import print_json
from tablewatch.config.settings import Settings
from tablewatch.config.units import require_known_environments
from tablewatch.model.errors import BadInput
from tablewatch.model.log import NOUNS
from tablewatch.model.units import Unit
from tablewatch.model.words import count
from tablewatch.notify.destinations import channels
from tablewatch.wiring import MONITORS


@click.command("validate")
@files_argument
@shared_options
def command(options: Options, files: tuple[Path, ...]) -> None:
    """Find mistakes in the config, or in these files, without connecting to anything.

    Without --env, it validates each environment that the settings name, and dev if it can run.
    """
    if settings := [path for path in files if _is_settings(path)]:
        options = replace(options, config=settings[0].parent)
        files = tuple(path for path in files if path not in settings)
    named = [name.lower() for name in options.deployment.settings.environments]
    valid = {}
    # With connections only under other names, nothing could run in dev.
    usual = (
        ["dev"] if options.deployment.settings.connections or options.duckdb or not named else []
    )
    for environment in [options.env] if options.env else dict.fromkeys([*usual, *named]):
        try:
            valid[environment] = _units(replace(options, env=environment), files)
        except BadInput as error:
            raise BadInput(f"{error} (in {environment})") if named else error from None
    if not files:
        known = options.deployment.settings.known_environments
        require_known_environments(options.deployment.config, {*known, *valid})
    if not any(valid.values()):
        options.refuse_misspelt_environment()
    suites = (unit for units in valid.values() for unit in units if isinstance(unit, Suite))
    for line in dict.fromkeys(f"{s.path}: {line}" for s in suites for line in s.unchecked_lines):
        note(line)
    if options.as_json:
        print_json({"units": {env: [str(u.id) for u in units] for env, units in valid.items()}})
        return
    for environment, units in valid.items():
        monitors = [unit.id.monitor for unit in units]
        tally = ", ".join(count(monitors.count(m), NOUNS[m]) for m in dict.fromkeys(monitors))
        click.echo(f"{environment}: valid ({tally or 'nothing runs'})")


def _units(options: Options, files: tuple[Path, ...]) -> list[Unit]:
    settings = options.deployment.settings
    if not settings.connections and (files or settings == Settings()):  # it is for --duckdb
        options = replace(options, duckdb=Path("unopened"))
    channels(settings)
    if not files:
        return [unit for monitor in MONITORS for unit in options.units(monitor)]
    return options.units_in(files)


def _is_settings(path: Path) -> bool:
    named = path.stem.lower() == "settings" and path.is_file()
    return named and not {"suites", "watches", "contracts"} & set(path.parts)
