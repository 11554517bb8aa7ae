"""A summary as messages, with one line and its notes for each team."""

from datetime import datetime, timedelta
from hashlib import sha1

from tablewatch.model.log import UnitId
from tablewatch.model.words import count, duration, moment, one_line, some, tally
from tablewatch.notify.message import Kind, Line, Link, Message
from tablewatch.notify.summary.figures import Cost, OpenIncident, Summary, TeamSummary, Waits
from tablewatch.notify.writing.text import clip
from tablewatch.notify.writing.wording import line

SUMMARY = UnitId("summary", "summary")

_MOST_CHARACTERS = 5000
"""Of the teams in one message. With its markup, that fits in any chat."""
_MAX_LISTED = 3
_MAX_NAME = 60


def messages(summary: Summary, report_url: str | None) -> list[Message]:
    """There are several if the teams do not fit in one, so that none is cut off."""
    pages: list[list[Line]] = [[]]
    for team in summary.teams:
        lines = [*pages[-1], _team_line(team, summary.end)]
        if len(lines) > 1 and len(repr(lines).encode()) > _MOST_CHARACTERS:
            pages.append(lines[-1:])
        else:
            pages[-1] = lines
    span = f"{summary.start:%Y-%m-%d} to {summary.end:%Y-%m-%d}"
    title = f"[{summary.environment.upper()}] Summary of {span}"
    return [
        Message(
            id=sha1(repr((title, summary.end.timestamp(), number)).encode()).hexdigest()[:32],
            kind=Kind.SUMMARY,
            title=title + f" ({number} of {len(pages)})" * (len(pages) > 1),
            unit=SUMMARY,
            environment=summary.environment,
            catalog=None,
            time=summary.end,
            intro=_overview(summary) if number == 1 else "",
            lines=lines,
            facts=[("From", moment(summary.start)), ("To", moment(summary.end))],
            links=[Link("Report", report_url)] if report_url else [],
            quiet=True,
        )
        for number, lines in enumerate(pages, 1)
    ]


def _overview(summary: Summary) -> str:
    runs = f"{count(summary.runs, 'run')}." if summary.runs else "Nothing ran in this period."
    if summary.unreadable_runs:
        return f"{runs} {summary.unreadable_runs:,} more could not be read from the history."
    return runs


def _team_line(team: TeamSummary, now: datetime) -> Line:
    ended = f"{sum(team.ended.values()):,} ended" + f" ({tally(team.ended)})" * bool(team.ended)
    text = f"{count(team.opened, 'incident')} opened, {ended}, {len(team.open):,} still open"
    noisy = [f"{_name(n.table)} {n.check} ({n.opened:,} times)" for n in team.noisiest]
    notes = {
        "Open": _listed([i for i in team.open if not i.lingering], now),
        "Lingering": _listed([i for i in team.open if i.lingering], now),
        "Time to acknowledge": _time_to_acknowledge(team),
        "Time to recover": team.time_to_recover and _waits(team.time_to_recover),
        "Noisiest": ", ".join(noisy),
        "Coverage": _coverage(team),
        "Cost": _cost(team.cost),
    }
    shown = tuple(f"{label}: {note}" for label, note in notes.items() if note)
    return line(team.team or "No team", text, shown)


def _listed(incidents: list[OpenIncident], now: datetime) -> str:
    def described(incident: OpenIncident) -> str:
        age = duration(max(now - incident.since, timedelta()))
        taken = f", with {_name(by)}" if (by := incident.acknowledged_by) else ""
        return f"{_name(incident.table)} {incident.check} for {age}{taken}"

    return some(list(map(described, incidents)), _MAX_LISTED, "; ")


def _time_to_acknowledge(team: TeamSummary) -> str:
    if waits := team.time_to_acknowledge:
        return f"{_waits(waits)}; {waits.count:,} of {team.opened:,} acknowledged"
    return "none was acknowledged" if team.opened else ""


def _waits(waits: Waits) -> str:
    usual, longest = (duration(timedelta(seconds=s)) for s in (waits.median, waits.longest))
    return usual if waits.count == 1 else f"median {usual}, longest {longest}"


def _coverage(team: TeamSummary) -> str:
    cost, parts = team.cost, []
    if team.tables_checked:
        parts.append(f"{count(team.tables_checked, 'table')} checked")
    if cost.tables_read or cost.tables_skipped:
        parts.append(count(round(cost.tables_read), "read"))
        parts.append(f"{cost.tables_skipped:,.0f} skipped as unchanged")
    return ", ".join(parts)


def _cost(cost: Cost) -> str:
    if not cost.statements:
        return ""
    time = duration(timedelta(seconds=cost.seconds)) if cost.seconds >= 1 else "under 1s"
    scanned = "" if cost.bytes_scanned is None else f", {_size(cost.bytes_scanned)} scanned"
    return f"{count(round(cost.statements), 'statement')}, {time} of warehouse time{scanned}"


def _size(size: float) -> str:
    unit, power = ("TiB", 40) if size >= 2**40 else ("GiB", 30) if size >= 2**30 else ("MiB", 20)
    return f"{size / 2**power:,.1f} {unit}"


def _name(text: str) -> str:
    return one_line(clip(text, _MAX_NAME))
