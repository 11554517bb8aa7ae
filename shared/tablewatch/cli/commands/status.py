import sys
from collections import Counter, defaultdict
from operator import itemgetter
from typing import Any

import click

from tablewatch.cli import NOT_EVALUATED, complain, exit_status, note
from tablewatch.cli.options import Options, shared_options
from tablewatch.cli.output import print_json, print_table
from tablewatch.incidents.causes import Causes
from tablewatch.incidents.unit_state import UnitState, next_run, unit_state
from tablewatch.model.clock import is_mistaken
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Key, Severity, Status
from tablewatch.model.incidents import OUTAGE, Incident
from tablewatch.model.log import NOTIFIER, Commit, Entry, Usage
from tablewatch.model.words import count, moment, one_line
from tablewatch.oncall.outages import connection_id
from tablewatch.oncall.responses import Responses, read_responses
from tablewatch.store.base import Missing, Store
from tablewatch.store.formats import DamagedState
from tablewatch.store.journal import Cursors, slug, undelivered

Fields = dict[str, Any]


@click.command("status")
@shared_options
def command(options: Options) -> None:
    """Show the open incidents, and whether each unit has run when it should."""
    options.refuse_misspelt_state()
    journal = options.journal
    heads, entries, damaged = [], [], journal.damaged_commits()
    for commit in journal.heads():
        try:
            if not commit.retired:
                entries.append(journal.latest(commit))
                heads.append(commit)
        except (DamagedState, Missing) as damage:
            damaged.append(damage)
    for commit in heads:
        if is_mistaken(commit.time, options.time, options.store.clock):
            cause = f"the last run of {commit.unit} is dated {moment(commit.time)}, in the future"
            damaged.append(Failure(f"{cause}; its next run will put that right"))
    cursors = journal.all_cursors("")
    causes = Causes(entries, journal.lineages(heads))
    responses = read_responses(options.store, options.time)
    incidents = [_incident(e, incident, causes, responses) for e in entries for incident in e.open]
    incidents = _with_outages_merged(incidents)
    incidents.sort(key=lambda i: (i["severity"] is not Severity.CRITICAL, i["since"]))
    units = [
        {
            "unit": str(commit.unit),
            "state": unit_state(commit, entry, options.time),
            "last_run": commit.time,
            "next_run": next_run(commit, entry),
            "open": len(entry.open),
            **({"unchecked": lines} if (lines := entry.facts.get("unchecked")) else {}),
            "behind": [
                queue
                for queue in commit.queues
                if queue not in commit.held
                and undelivered(commit, cursors[slug(commit.unit)], queue)
            ],
            **_reads(entry),
            "destinations_behind": _destinations_behind(options.store, commit, cursors),
        }
        for commit, entry in zip(heads, entries, strict=True)
    ]
    config: Fields = {}
    if (stack := options.deployed) and stack.takes_pushes:
        from tablewatch.stack.config_versions import Versions

        try:
            config["config"] = Versions.read(stack.store).live(stack.deploy)
        except DamagedState as damage:
            damaged.append(damage)
    if config and not options.as_json:
        live = config["config"] or "as just deployed; the next tick records who built it"
        click.echo(one_line(f"config: {live}") + "\n")
    if options.as_json:
        print_json({"incidents": incidents, "units": units, **config})
    elif units:
        _print(incidents, units)
    elif not damaged:
        click.echo(f"nothing has run in {options.environment} yet")
    for failure in damaged:
        complain(failure)
    status = exit_status({incident["status"] for incident in incidents})
    is_overdue = any(unit["state"] is UnitState.OVERDUE for unit in units)
    sys.exit(NOT_EVALUATED if damaged or (is_overdue and not status) else status)


def _reads(entry: Entry) -> Fields:
    usage = entry.usage or Usage()
    return {
        "tables_read": usage.tables_read,
        "tables_skipped": usage.tables_skipped,
        "tables_waiting": usage.tables_waiting,
        "woke": bool(usage.wakes),
        "waiting": entry.waiting,
    }


def _incident(entry: Entry, incident: Incident, causes: Causes, responses: Responses) -> Fields:
    finding, response = incident.finding, responses.to(entry, incident)
    held = response.acknowledged
    return {
        "id": incident.id,
        "unit": str(entry.unit),
        **finding.key._asdict(),
        "status": finding.status,
        "severity": finding.severity,
        "since": incident.opened_at,
        "team": finding.owner.team,
        "summary": finding.summary,
        "details": [*finding.notes, *finding.private],
        "likely_causes": [str(cause) for cause in causes.of(entry.unit, incident)],
        "lingering": finding.lingering,
        "silenced": bool(response.silences),
        "acknowledged": held and {"by": held.by, "at": held.at, "reason": held.reason},
        "connection": finding.connection,
        "outage": finding.outage,
    }


def _with_outages_merged(incidents: list[Fields]) -> list[Fields]:
    """The errors that one connection causes are listed as one incident, with their `units`."""
    outages = defaultdict[str, list[Fields]](list)
    for incident in incidents:
        if incident["outage"]:
            outages[incident["outage"]].append(incident)
    merged = [incident for incident in incidents if not incident["outage"]]
    for outage, errors in outages.items():
        first, teams = min(errors, key=itemgetter("since")), {error["team"] for error in errors}
        is_critical = any(error["severity"] is Severity.CRITICAL for error in errors)
        whole = Key(first["connection"], OUTAGE)._asdict() | {
            "id": outage,
            "unit": str(connection_id(first["connection"])),
            "units": list(dict.fromkeys(error["unit"] for error in errors)),
            "severity": Severity.CRITICAL if is_critical else Severity.WARNING,
            "team": first["team"] if len(teams) == 1 else None,
            "likely_causes": [],
            "silenced": all(error["silenced"] for error in errors),
        }
        merged.append(first | whole)
    return merged


def _destinations_behind(
    store: Store, commit: Commit, cursors: dict[str, Cursors]
) -> dict[str, str]:
    if not (queue := undelivered(commit, cursors[slug(commit.unit)], NOTIFIER)):
        return {}
    from tablewatch.notify.delivering.behind import destinations_behind  # it loads pydantic

    return destinations_behind(store, commit, queue)


def _behind(unit: Fields) -> str:
    named = [f"{name}: {why}" for name, why in unit["destinations_behind"].items()]
    return "; ".join([*(q for q in unit["behind"] if not (named and q == NOTIFIER)), *named])


def _print(incidents: list[Fields], units: list[Fields]) -> None:
    if incidents:
        header: tuple[str, ...] = "STATUS", "SEVERITY", "TABLE", "CHECK", "SINCE", "ID", "DETAIL"
        print_table(header, [_row(incident) for incident in incidents])
    states = Counter(unit["state"] for unit in units if unit["state"] is not UnitState.OK)
    doubts = (f"{count(number, 'unit')} {state}" for state, number in states.items())
    click.secho(", ".join([count(len(incidents), "open incident"), *doubts]) + "\n", bold=True)
    header = "UNIT", "STATE", "LAST RUN", "OPEN", "READ", "SKIPPED", "WAITING", "WOKE", "BEHIND"
    print_table(header, [_unit_row(unit) for unit in units])
    for reason in dict.fromkeys(unit["waiting"] for unit in units if unit["waiting"]):
        click.echo(one_line(f"waiting: {reason}"))
    for unit in (unit for unit in units if "unchecked" in unit):
        rules = count(len(unit["unchecked"]), "rule")
        note(f"{unit['unit']} has {rules} that it cannot check; `tablewatch validate` says why")


def _unit_row(unit: Fields) -> tuple[str, ...]:
    figures = (unit[name] for name in ("open", "tables_read", "tables_skipped", "tables_waiting"))
    return (
        unit["unit"],
        unit["state"],
        moment(unit["last_run"]),
        *map("{:,}".format, figures),
        "yes" if unit["woke"] else "no",
        _behind(unit),
    )


def _row(incident: Fields) -> tuple[str, ...]:
    table = incident["table"] + (f" [{incident['segment']}]" if incident["segment"] else "")
    remarks = [
        *(["lingering"] if incident["lingering"] else []),
        *(["silenced"] if incident["silenced"] else []),
        *([f"acknowledged by {held['by']}"] if (held := incident["acknowledged"]) else []),
        *([f"stops {count(len(incident['units']), 'unit')}"] if incident["outage"] else []),
        incident["summary"],
        *(incident["details"] if incident["status"] is Status.ERROR else []),
        *(f"likely cause: {cause}" for cause in incident["likely_causes"][:1]),
    ]
    grade = incident["status"], incident["severity"]
    return (
        *grade,
        table,
        incident["check"],
        moment(incident["since"]),
        incident["id"],
        "; ".join(remarks),
    )
