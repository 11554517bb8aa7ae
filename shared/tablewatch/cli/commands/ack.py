from collections import defaultdict

import click

from tablewatch.cli.oncall import by_option, match_of, matcher_options, who
from tablewatch.cli.options import Options, send_option, shared_options
from tablewatch.cli.output import print_json, print_table
from tablewatch.config.table_globs import hint_at_table
from tablewatch.model.errors import BadInput, nearest
from tablewatch.model.incidents import OUTAGE, Incident
from tablewatch.model.log import Entry, UnitId
from tablewatch.model.words import count
from tablewatch.oncall.acknowledgements import Acknowledgement, acknowledge, withdraw
from tablewatch.oncall.outages import connection_id
from tablewatch.oncall.subjects import matches, subject_of

_MAX_REASON = 300

Open = list[tuple[Entry, Incident]]


@click.command("ack")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@matcher_options
@click.option("--reason", default="", help="What is being done about it.")
@by_option
@click.option("--undo", is_flag=True, help="Give the incidents back, so that reminders go on.")
@send_option
@shared_options
def command(
    options: Options,
    ids: tuple[str, ...],
    reason: str,
    by: str | None,
    undo: bool,
    **matchers: tuple[str, ...],
) -> None:
    """Say that you are dealing with incidents, which stops their reminders until they get worse.

    Give ids, as messages and `status` show them, or matchers, as for a silence. It covers only
    incidents that are open now.
    """
    if bool(ids) == any(matchers.values()):
        raise BadInput("give either an incident's id, or matchers such as --table 'silver.*'")
    if len(reason) > _MAX_REASON:
        raise BadInput(f"--reason takes at most {_MAX_REASON} characters")
    if options.stack and (options.send or options.now):
        raise BadInput(
            "--send and --now are for local state; a stack tells its destinations itself"
        )
    options.refuse_misspelt_state()
    journal = options.journal
    entries = filter(None, map(journal.latest_if_readable, journal.heads()))
    everything = [(entry, incident) for entry in entries for incident in entry.open]
    chosen = _with_ids(everything, ids) if ids else _matching(everything, matchers)
    by = who(options, by)
    for unit, members in _by_record(chosen).items():
        incidents, entry = [incident for _, incident in members], members[0][0]
        if undo:
            withdraw(options.store, unit, incidents)
            continue
        statuses = {incident.shared_id: incident.finding.status for incident in incidents}
        new = Acknowledgement(
            by=by, at=options.time, reason=reason, incidents=statuses, number=entry.number
        )
        acknowledge(options.store, unit, new, entry.open)
    _show(options, chosen, by, undo)
    # One of an outage's units is enough to deliver it.
    _tell_destinations(options, {members[0][0].unit for members in _by_record(chosen).values()})


def _with_ids(everything: Open, ids: tuple[str, ...]) -> Open:
    wanted = {text.strip().lower() for text in ids}
    known = {text for _, incident in everything for text in (incident.id, incident.shared_id)}
    for unknown in sorted(wanted - known):
        raise BadInput(f"no open incident has the id `{unknown}`{nearest(unknown, known)}")
    return [(entry, i) for entry, i in everything if not wanted.isdisjoint((i.id, i.shared_id))]


def _matching(everything: Open, matchers: dict[str, tuple[str, ...]]) -> Open:
    match = match_of(matchers)
    if not (found := [(e, i) for e, i in everything if matches(match, subject_of(e, i.finding))]):
        hint = hint_at_table(matchers["table"], (i.finding.key.table for _, i in everything))
        raise BadInput(f"no open incident matches{hint or '; `tablewatch status` lists them'}")
    return found


def _by_record(chosen: Open) -> dict[UnitId, Open]:
    """An outage is acknowledged under its connection, for all the units that it stops."""
    found = defaultdict[UnitId, Open](list)
    for entry, incident in chosen:
        connection = incident.finding.outage and incident.finding.connection
        found[connection_id(connection) if connection else entry.unit].append((entry, incident))
    return found


def _show(options: Options, chosen: Open, by: str, undo: bool) -> None:
    rows = {}
    for _, incident in chosen:
        finding = incident.finding
        place = (finding.connection, OUTAGE) if finding.outage else None
        table, check = place or (finding.key.place, finding.key.check)
        rows[incident.shared_id] = incident.shared_id, str(table), check
    if options.as_json:
        listed = [dict(zip(("id", "table", "check"), row, strict=True)) for row in rows.values()]
        print_json({"withdrawn" if undo else "acknowledged": listed, "by": by})
        return
    print_table(("ID", "TABLE", "CHECK"), list(rows.values()))
    click.echo(f"{count(len(rows), 'incident')} {'given back' if undo else 'acknowledged'}")


def _tell_destinations(options: Options, units: set[UnitId]) -> None:
    """Otherwise they hear with the unit's next run that sends."""
    if options.deployed:
        for unit in sorted(units):
            options.deployed.topic.refresh(unit)
    elif options.send:
        from tablewatch.cli.session import Session

        session = Session(options)
        session.refresh(sorted(units))
        session.finish_sending()
        raise SystemExit(session.status)
