from pathlib import Path

import click

from tablewatch.checks.tools.importing.files import translate
from tablewatch.checks.tools.importing.suite_text import suite_text
from tablewatch.checks.tools.importing.translation import Choices, Translation
from tablewatch.cli import note
from tablewatch.cli.output import print_json, write_file
from tablewatch.model.errors import BadInput
from tablewatch.model.words import count
from tablewatch.warehouses.connections import DIALECTS

_FILE = click.Path(dir_okay=False, path_type=Path)
_REASONS_SHOWN = 20


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ValueError(f"`{text}` is not NAME=VALUE")
    return name, value


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=_FILE)
@click.option("--schema", metavar="NAME", help="The schema of tables that are named without one.")
@click.option("--catalog", metavar="NAME", help="The catalog, database or project to check.")
@click.option(
    "--engine",
    type=click.Choice(list(DIALECTS.classes), case_sensitive=False),
    help="Where the checks run, if the files do not say.",
)
@click.option("--server", metavar="NAME", help="Which of a contract's servers to check.")
@click.option(
    "--var", "variables", multiple=True, type=_variable, metavar="NAME=VALUE", help="For ${NAME}."
)
@click.option(
    "-o",
    "--out",
    "output",
    type=_FILE,
    help="Write the suite to this new file, instead of printing it.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(
    files: tuple[Path, ...],
    schema: str | None,
    catalog: str | None,
    engine: str | None,
    server: str | None,
    variables: tuple[tuple[str, str], ...],
    output: Path | None,
    as_json: bool,
) -> None:
    """Make a suite from SodaCL, ODCS contracts or dbt's tests, without connecting to anything.

    A check that would not give its source's verdict stays as a comment, with the reason.
    """
    if output and output.exists():
        raise BadInput(f"`{output}` already exists; give a new file")
    choices = Choices(schema, catalog, engine, server, variables=dict(variables))
    translation = translate(files, choices)
    suite, imported = suite_text(translation), len(translation.imported)
    if as_json:
        left_out = [
            {"check": str(e), "file": e.place.source, "line": e.place.line, "reason": e.reason}
            for e in translation.left_out
        ]
        print_json({"suite": suite, "imported": imported, "not_imported": left_out})
    elif not output and translation.entries:
        click.echo(suite.encode(), nl=False)
    _report(translation)
    if not imported:
        why = "none of its checks could be imported" if translation.left_out else "it has no checks"
        raise BadInput(f"{', '.join(map(str, files))}: {why}, so there is no suite")
    if output:
        write_file(output, suite)
        click.echo(f"wrote {output}", err=True)


def _report(translation: Translation) -> None:
    imported, left_out = translation.imported, translation.left_out
    for entry in left_out[:_REASONS_SHOWN]:
        note(f"not imported: {entry}: {entry.reason}")
    if len(left_out) > _REASONS_SHOWN:
        note("the suite's comments give the other reasons")
    if any(entry.table and not entry.table.schema for entry in imported):
        note("tables without a schema are looked for in every schema; to name one, give --schema")
    click.echo(
        f"{count(len(imported), 'check')} imported, {len(left_out):,} not imported", err=True
    )
