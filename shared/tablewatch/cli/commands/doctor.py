import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import click

from tablewatch import doctor
from tablewatch.cli import HEALTHY, NOT_EVALUATED
from tablewatch.cli.options import Options, shared_options
from tablewatch.cli.output import print_json, print_table
from tablewatch.doctor.diagnosis import Diagnosis, Health
from tablewatch.model.errors import BadInput
from tablewatch.model.words import one_line, tally

if TYPE_CHECKING:
    from tablewatch.stack import Stack

_SHORT_LIST = 40


@click.command("doctor")
@click.option("--send", is_flag=True, help="Also send a test message to Slack, email and webhooks.")
@shared_options
def command(options: Options) -> None:
    """Try every secret, connection, table and destination, and say how to fix what fails.

    It runs each suite once and stores nothing. With --stack, it runs inside the functions.
    """
    found = _in_stack(options.deployed, options.send) if options.deployed else _locally(options)
    found.sort(key=lambda diagnosis: list(Health).index(diagnosis.status))
    if options.as_json:
        print_json({"diagnoses": found})
    else:
        _print(found)
    sys.exit(NOT_EVALUATED if any(d.status is Health.FAILED for d in found) else HEALTHY)


def _locally(options: Options) -> list[Diagnosis]:
    if not options.folder.is_dir():
        raise BadInput(f"there is no folder `{options.folder}`; give --config")
    return doctor.diagnose(options.deployment, doctor.LOCAL_PARTS, options.time, send=options.send)


def _in_stack(stack: "Stack", send: bool) -> list[Diagnosis]:
    functions = [name for name in doctor.FUNCTIONS if name in stack.functions]
    with ThreadPoolExecutor() as pool:
        answers = pool.map(
            lambda name: doctor.diagnose_function(name, stack.invoke, send), functions
        )
    return [diagnosis for answer in answers for diagnosis in answer]


def _print(found: list[Diagnosis]) -> None:
    """A long list leaves out the tables that passed. Each fix is given once, by number."""
    long = len(found) > _SHORT_LIST
    shown = [d for d in found if not (long and d.kind == "table" and d.status is Health.PASSED)]
    fixes = {fix: n for n, fix in enumerate(dict.fromkeys(d.fix for d in shown if d.fix), 1)}
    rows = [
        (
            d.status,
            f"{d.kind} (in {d.function})" if d.function else d.kind,
            d.name,
            str(fixes.get(d.fix, "")),
            ": ".join(filter(None, (d.summary, d.detail))),
        )
        for d in shown
    ]
    print_table(("STATUS", "WHAT", "NAME", "FIX", "DETAIL"), rows)
    click.echo()
    for fix, number in fixes.items():
        click.echo(one_line(f"Fix {number}: {fix}"))
    counts = Counter(d.status for d in found)
    verdicts = tally({health: counts[health] for health in reversed(Health)})
    click.secho(f"doctor: {verdicts}", bold=True)
