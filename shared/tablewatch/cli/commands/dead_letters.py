from collections import Counter
from dataclasses import replace

import click

from tablewatch.cli import note
from tablewatch.cli.options import Options, shared_options
from tablewatch.cli.output import print_json, print_table
from tablewatch.cli.session import Session
from tablewatch.model.log import NOTIFIER
from tablewatch.model.words import count
from tablewatch.stack.dead_letters import dead_letters
from tablewatch.store.journal import slug, undelivered


@click.command("dead-letters")
@click.option("--redrive", is_flag=True, help="Try to deliver them again.")
@shared_options
def command(options: Options, redrive: bool) -> None:
    """Show the alerts that are undelivered, and the wake-ups that a stack has given up on.

    Alerts wait in the store, not in the queue, so none is lost with a dead letter.
    """
    if redrive and not options.stack:
        session = Session(replace(options, send=True))
        before = _waiting(options).total()
        for commit in options.journal.heads():
            session.topic.wake(commit.unit)
        session.topic.finish()
        left = _waiting(options).total()
        note(f"{count(before - left, 'run')} delivered, {left:,} still waiting")
        session.finish()
    letters, waiting = (
        Counter(dead_letters(options.deployed, redrive) if options.deployed else ()),
        _waiting(options),
    )
    if options.as_json:
        print_json({"undelivered": waiting, "dead_letters": letters, "redriven": redrive})
        return
    if units := sorted({*waiting, *letters}):
        rows = [(unit, str(waiting[unit]), str(letters[unit])) for unit in units]
        print_table(("UNIT", "UNDELIVERED RUNS", "DEAD LETTERS"), rows)
    click.echo(count(letters.total(), "dead letter") + (" redriven" if redrive else ""))


def _waiting(options: Options) -> Counter[str]:
    """How many of each unit's runs are undelivered."""
    cursors = options.journal.all_cursors("")
    return Counter(
        str(commit.unit)
        for commit in options.journal.heads()
        for _ in undelivered(commit, cursors[slug(commit.unit)], NOTIFIER)
    )
