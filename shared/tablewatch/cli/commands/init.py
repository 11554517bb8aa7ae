from pathlib import Path

import click

from tablewatch.api.options import environment_name
from tablewatch.cli import note
from tablewatch.model.words import one_line
from tablewatch.repository.pin import installed_source, is_only_here, requirement
from tablewatch.repository.starting import write_repository


@click.command("init")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--pin",
    metavar="SOURCE",
    help="A wheel, or a git URL that ends in @TAG.  [default: where this tablewatch came from]",
)
@click.option(
    "--env",
    "environments",
    type=environment_name,
    multiple=True,
    metavar="NAME",
    default=["dev", "nonprod", "prod"],
    show_default=True,
    help="An environment. Repeat it for each; the first gets the demo.",
)
@click.option("--name", default="tablewatch", show_default=True, help="Starts each stack's name.")
def command(folder: Path, pin: str | None, environments: tuple[str, ...], name: str) -> None:
    """Write a repository of your own, from which `sam build` and `sam deploy` work."""
    line = requirement(pin or installed_source(), folder)
    for file in write_repository(folder, line, name, list(dict.fromkeys(environments))):
        click.echo(one_line(f"wrote {folder / file}"))
    steps = [f"sam {step} --config-env {environments[0]}" for step in ("build", "deploy")]
    click.echo(one_line(f"Next, in {folder}: {' && '.join(steps)}"))
    if is_only_here(line):
        note(
            "requirements.txt pins a path on this machine. For the workflow and for others, pin a"
            " git URL, or commit a wheel beside it and pin ./NAME.whl[aws]"
        )
