import sys
from pathlib import Path

import click

from tablewatch.api.coverage import Covered, coverage
from tablewatch.checks.suites.chosen import ChosenTables
from tablewatch.checks.suites.suite import Suite
from tablewatch.cli import HEALTHY, NOT_EVALUATED, complain, note
from tablewatch.cli.options import Options, files_argument, shared_options
from tablewatch.cli.output import print_json, print_table
from tablewatch.config.table_globs import nearest_table
from tablewatch.model.errors import BadInput, Failure, nearest
from tablewatch.model.words import count
from tablewatch.warehouses.connections import Connection
from tablewatch.watches.watch import Watch


@click.command("coverage")
@files_argument
@click.option("--table", "globs", multiple=True, metavar="GLOB", help="Only these tables.")
@click.option("--connection", metavar="NAME", help="Only this connection.")
@click.option("--catalog", metavar="NAME", help="[default: those that suites and watches name]")
@shared_options
def command(
    options: Options,
    files: tuple[Path, ...],
    globs: tuple[str, ...],
    connection: str | None,
    catalog: str | None,
) -> None:
    """List each table with the suites and watches that cover it, the unmonitored first."""
    connections, units = _connections(options, connection), _units(options, files)
    chosen, tables, errors = ChosenTables(globs), list[Covered](), list[dict[str, str]]()
    for each in connections:
        try:
            own = [unit for unit in units if unit.connection.name == each.name]
            tables += coverage(each, own, catalog)
        except Failure as failure:
            complain(failure, each.name)
            errors.append({"connection": each.name, "error": failure.cause})
    names = {covered.table for covered in tables}
    if not errors and (idle := chosen.unmatched(names)):
        raise BadInput(f"`{idle[0]}` matches no table{nearest_table(idle[0], names)}")
    tables = [covered for covered in tables if covered.table in chosen]
    tables.sort(key=lambda t: (t.monitored, t.connection, t.catalog or "", t.table))
    if options.as_json:
        print_json({"tables": tables, "errors": errors})
    else:
        _print(tables)
    sys.exit(NOT_EVALUATED if errors else HEALTHY)


def _connections(options: Options, name: str | None) -> list[Connection]:
    connections = options.deployment.connections
    if connections.stand_in:
        return [connections.stand_in]
    if not connections.declared:
        raise BadInput("there is no connection; add one to settings.yml, or use --duckdb or --file")
    if name and name not in connections.declared:
        raise BadInput(f"there is no connection `{name}`{nearest(name, connections.declared)}")
    return [each for each in connections.declared.values() if name in (None, each.name)]


def _units(options: Options, files: tuple[Path, ...]) -> list[Suite | Watch]:
    if files:
        units = options.units_in(files)
    elif options.folder.is_dir():
        units = [*options.units("checks"), *options.units("watches")]
    else:
        note(f"there is no folder `{options.folder}`; name files, or give --config")
        return []
    if not units:
        options.refuse_misspelt_environment()
    return [unit for unit in units if isinstance(unit, Suite | Watch)]


def _print(tables: list[Covered]) -> None:
    has_several = len({covered.connection for covered in tables}) > 1
    rows = []
    for covered in tables:
        by = [f"suite {name} ({', '.join(kinds)})" for name, kinds in covered.suites.items()]
        by += [f"watch {name}" for name in covered.watches]
        name = ".".join(filter(None, (covered.catalog, covered.table)))
        rows.append((*[covered.connection] * has_several, name, "; ".join(by) or "nothing"))
    if rows:
        print_table((*["CONNECTION"] * has_several, "TABLE", "MONITORED BY"), rows)
    monitored = sum(covered.monitored for covered in tables)
    click.secho(f"{monitored:,} of {count(len(tables), 'table')} monitored", bold=True)
