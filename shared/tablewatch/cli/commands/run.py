import sys
from collections.abc import Iterable

import click

from tablewatch.cli import NOT_EVALUATED, complain, exit_status, note
from tablewatch.cli.commands.check import checking
from tablewatch.cli.commands.dbt import run_collector
from tablewatch.cli.commands.watch import watching
from tablewatch.cli.options import Options, if_changed_option, send_option, shared_options
from tablewatch.cli.output import news, print_json
from tablewatch.dbt.collector import Collector
from tablewatch.model.errors import BadInput, Failure, nearest
from tablewatch.model.log import UnitId
from tablewatch.model.words import one_line
from tablewatch.wiring import MONITORS


@click.command("run")
@click.argument("unit")
@send_option
@if_changed_option
@shared_options
def command(options: Options, unit: str) -> None:
    """Start a suite, watch or dbt account now, such as to confirm a fix.

    UNIT is its name, or monitor/name. With --stack the stack runs it, and sends its messages.
    """
    if options.stack:
        _run_in_stack(options, unit)
        return
    units = {each.id: each for monitor in MONITORS for each in options.units(monitor)}
    found = units[_find(unit, units)]
    if isinstance(found, Collector):
        run_collector(options, found)
    session = checking(options) if found.id.monitor == "checks" else watching(options)
    session.run([found])
    session.finish()


def _run_in_stack(options: Options, name: str) -> None:
    assert options.deployed
    if options.now:
        raise BadInput("--now cannot be used to commit to a stack")
    known = [c.unit for c in options.journal.heads() if c.scheduled and not c.retired]
    monitor, _, rest = name.partition("/")
    if monitor not in MONITORS and all(unit.name != name for unit in known):
        # One that was just pushed or deployed has yet to run, so only the functions know of it.
        answers = {each: options.deployed.invoke(each, {"names": True}) for each in MONITORS}
        known = [UnitId(each, n) for each, answer in answers.items() for n in answer["names"]]
    unit = UnitId(monitor, rest) if monitor in MONITORS and rest else _find(name, known)
    request = {"unit": unit.name} | ({"if_changed": True} if options.if_changed else {})
    answer = options.deployed.invoke(unit.monitor, request)
    if answer["busy"]:
        raise Failure(f"{unit} is running already; try again when it has finished")
    for trouble in answer["troubles"]:
        complain(Failure(trouble), unit.name)
    if options.as_json:
        print_json(answer)
    else:
        click.echo(one_line(f"{unit}: {news(answer['statuses'], answer['changes'])}"))
    status = exit_status(answer["statuses"], changes=bool(answer["changes"]))
    if waiting := answer.get("waiting"):
        note(f"{unit.name}: waiting: {waiting}")
    is_unanswered = answer["troubles"] or (waiting and not options.if_changed)
    sys.exit(NOT_EVALUATED if is_unanswered else status)


def _find(name: str, units: Iterable[UnitId]) -> UnitId:
    names = {str(unit): unit for unit in units}
    found = [unit for full, unit in names.items() if name in (full, unit.name)]
    if len(found) > 1:
        raise BadInput(f"`{name}` could be {' or '.join(map(str, found))}")
    if not found:
        hint = nearest(name, [*names, *(unit.name for unit in names.values())])
        raise BadInput(f"there is no unit `{name}`{hint}")
    return found[0]
