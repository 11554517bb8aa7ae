import sys
from datetime import timedelta

import click
from msgspec.structs import replace

from tablewatch.cli import HEALTHY, NOT_EVALUATED, complain, note, tolerating_closed_output
from tablewatch.cli.options import Options, duration, shared_options
from tablewatch.cli.output import ProgressLine, print_json, print_message
from tablewatch.config.settings import SummarySettings, load_settings
from tablewatch.model.clock import latest_plausible
from tablewatch.model.errors import BadInput, nearest
from tablewatch.notify.destinations import destinations
from tablewatch.notify.summary.figures import Summary, Tally
from tablewatch.notify.summary.sending import SummarySender, summarize
from tablewatch.notify.summary.wording import messages

_USUAL_SPAN = timedelta(days=7)
_LONGEST_SPAN = timedelta(days=400)


@click.command("summary")
@click.option("--since", type=duration, metavar="DURATION", help="[default: `every`, or 7d]")
@click.option("--team", "teams", multiple=True, metavar="NAME", help="Show only these teams.")
@click.option("--send", is_flag=True, help="Send it, unless this period's has been sent.")
@shared_options
def command(options: Options, since: timedelta | None, teams: tuple[str, ...]) -> None:
    """Sum up incidents, response times, coverage and cost for each team, from stored runs."""
    options.refuse_misspelt_state()
    settings = load_settings(options.folder, options.environment).summary
    if options.send:
        if since or teams or options.stack:
            raise BadInput("--send goes with none of --since, --team and --stack")
        if not settings:
            raise BadInput("--send needs `summary: {to: ...}` in the settings")
        _send(options, settings)
    span = since or (settings.every if settings else _USUAL_SPAN)
    if span > _LONGEST_SPAN:
        raise BadInput(f"--since takes at most {_LONGEST_SPAN.days}d")
    tally = Tally(start=options.time - span, end=options.time)
    summary = summarize(options.journal, options.environment, tally, ProgressLine())
    _show(options, _of_teams(summary, teams) if teams else summary)


def _of_teams(summary: Summary, names: tuple[str, ...]) -> Summary:
    known = {team.team.casefold(): team for team in summary.teams if team.team}
    for name in names:
        if name.casefold() not in known:
            hint = nearest(name, (str(team.team) for team in known.values()))
            raise BadInput(f"no team `{name}` has anything in this period{hint}")
    return replace(summary, teams=[known[name] for name in dict.fromkeys(map(str.casefold, names))])


def _send(options: Options, settings: SummarySettings) -> None:
    def report() -> bytes:
        from tablewatch.report import build

        return build(options.journal, options.environment, options.time)[0].encode()

    if options.time > latest_plausible(options.store.clock):
        raise BadInput(
            "--now is more than a day in the future, which would hold up later summaries"
        )
    deployment = options.deployment
    sender = SummarySender(
        options.journal,
        options.environment,
        settings,
        destinations(deployment.settings, deployment.secrets, consoles=False),
        report,
        deployment.settings.report_url,
    )
    troubles = sender.send_due(options.time, until_now=True)
    _show(options, sender.made)
    for name, failure in troubles.items():
        complain(failure, f"destination `{name}`")
    sys.exit(NOT_EVALUATED if troubles else HEALTHY)


@tolerating_closed_output()
def _show(options: Options, summary: Summary | None) -> None:
    if options.as_json:
        print_json({"summary": summary})
    elif summary:
        for message in messages(summary, None):
            print_message(message)
    else:
        note("no new summary is due; without --send, one is shown at any time")
