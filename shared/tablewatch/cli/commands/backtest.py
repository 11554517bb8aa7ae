import sys
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import click

from tablewatch.api.options import instant
from tablewatch.checks.suites.suite import Suite
from tablewatch.checks.tools.backtest import Judged, Times, backtest
from tablewatch.cli import exit_status, note
from tablewatch.cli.options import Options, duration, files_argument, shared_options
from tablewatch.cli.output import ProgressLine, detail, message_as_json, print_json, print_table
from tablewatch.model.errors import BadInput
from tablewatch.model.findings import Status
from tablewatch.model.incidents import StateChange
from tablewatch.model.results import Result
from tablewatch.model.words import count, moment, tally
from tablewatch.notify.message import Kind, Message
from tablewatch.notify.writing.preview import Preview
from tablewatch.pipeline.results import result_rows

_USUAL_SPAN = timedelta(days=14)


@click.command("backtest")
@files_argument
@click.option("--from", "start", type=instant, metavar="ISO_TIME", help="[default: 14 days back]")
@click.option("--to", "end", type=instant, metavar="ISO_TIME", help="[default: now]")
@click.option("--every", type=duration, metavar="DURATION", help="[default: the suite's]")
@shared_options
def command(
    options: Options,
    files: tuple[Path, ...],
    start: datetime | None,
    end: datetime | None,
    every: timedelta | None,
) -> None:
    """Show the alerts that these suites would have raised. It stores and sends nothing.

    The first window ends at --from, and the last at or just before --to.
    """
    results: list[Result] = []
    messages: list[Message] = []
    turns: list[tuple[str, ...]] = []
    statuses = Counter[Status]()
    if not (suites := options.units("checks", files)):
        options.refuse_misspelt_environment()
    for suite in suites:
        assert isinstance(suite, Suite)
        last = end or (options.time if start else suite.schedule.slot(options.time))
        step = every or suite.schedule.every
        first = start or last - _USUAL_SPAN // step * step
        if first > last:
            raise BadInput(f"--from {moment(first)} is after --to {moment(last)}")
        times = Times(first, step, (last - first) // step + 1)
        preview = Preview(options.deployment.settings.repeat)
        for entry, judged in backtest(suite, times, ProgressLine(), note):
            if options.as_json:
                results += result_rows(judged, entry, suite.bundle or suite.id.name)
            statuses.update(finding.status for finding, _ in judged)
            messages += preview.messages(entry)
            turns += _turns(entry.time, judged)
    if options.as_json:
        print_json({"results": results, "messages": [message_as_json(m) for m in messages]})
    else:
        if turns:
            print_table(("BECAME", "AT", "TABLE", "CHECK", "DETAIL"), turns)
        raised = count(sum(message.kind is not Kind.RESOLVED for message in messages), "alert")
        verdicts = tally(statuses) or "nothing to check"
        click.secho(f"{raised} would have fired ({verdicts})", bold=True)
    sys.exit(exit_status(statuses))


def _turns(time: datetime, judged: Judged) -> Iterator[tuple[str, ...]]:
    for found, change in judged:
        if change in (StateChange.NEW_FAILURE, StateChange.RESOLVED):
            yield found.status, moment(time), found.key.place, found.key.check, detail(found)
