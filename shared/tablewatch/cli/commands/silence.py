from datetime import datetime, timedelta

import click
import msgspec

from tablewatch.api.options import instant
from tablewatch.cli import note
from tablewatch.cli.oncall import by_option, match_of, matcher_options, who
from tablewatch.cli.options import Options, duration, shared_options
from tablewatch.cli.output import print_json, print_table
from tablewatch.config.fields import listed
from tablewatch.config.table_globs import in_any_schema, nearest_table
from tablewatch.model.errors import BadInput, nearest
from tablewatch.model.lineage import split_relation
from tablewatch.model.words import count, moment
from tablewatch.oncall.silences import Silence, add_silence, stored_silences, unexpired_silences
from tablewatch.oncall.subjects import TableNames, matches, subject_of

_LONGEST = timedelta(days=366)


@click.group("silence")
def command() -> None:
    """Hold back alerts for a while.

    Recoveries still reach those who were told of the failure, and whatever outlasts the silence
    is announced when it ends.
    """


@command.command("add")
@matcher_options
@click.option("--from", "start", type=instant, metavar="ISO_TIME", help="[default: now]")
@click.option("--for", "span", type=duration, metavar="DURATION", help="Such as 2h.")
@click.option("--until", type=instant, metavar="ISO_TIME")
@click.option("--reason", required=True)
@by_option
@shared_options
def add(
    options: Options,
    start: datetime | None,
    span: timedelta | None,
    until: datetime | None,
    reason: str,
    by: str | None,
    **matchers: tuple[str, ...],
) -> None:
    """Silence the alerts that match every matcher given."""
    options.refuse_misspelt_state()
    start = start or options.time
    if (span is None) == (until is None):
        raise BadInput("give either --for or --until")
    end = until or start + (span or timedelta())
    if end <= max(start, options.time) or end - start > _LONGEST:
        raise BadInput("a silence must end in the future, after its start and within a year of it")
    if not any(matchers.values()):
        raise BadInput("say what to silence, such as --table 'silver.*'; for all, --unit '*'")
    match, by = match_of(matchers), who(options, by)
    _show(options, [add_silence(options.store, match, reason, start, end, options.time, by)])
    if matchers["table"]:
        _note_unknown_tables(options, matchers["table"])


def _note_unknown_tables(options: Options, globs: tuple[str, ...]) -> None:
    """It is no error, since a silence may be for a table that is about to be made."""
    journal = options.journal
    heads = journal.heads()
    relations = {name for lineage in journal.lineages(heads) for name in lineage.teams}
    known = set[TableNames]()
    for entry in filter(None, map(journal.latest_if_readable, heads)):
        relations.update(filter(None, [entry.relation]))
        known.update(subject_of(entry, incident.finding).table for incident in entry.open)
    known.update(TableNames(split_relation(name)[1], name) for name in relations)
    for glob in globs:
        if not any(table.fit(in_any_schema([glob])) for table in known):
            hint = nearest_table(glob, (table.reported for table in known))
            note(f"`{glob}` matches no table that has been monitored so far{hint}")


@command.command("list")
@shared_options
def list_(options: Options) -> None:
    """Show the silences in force, and those that have yet to start."""
    options.refuse_misspelt_state()
    _show(options, unexpired_silences(options.store, options.time))


@command.command("end")
@click.argument("id")
@shared_options
def end(options: Options, id: str) -> None:
    """End a silence now."""
    stored = stored_silences(options.store)
    if not stored.get(id):
        raise BadInput(f"there is no silence `{id}`{nearest(id, stored.scan())}")
    stored.delete(id)
    _show(options, unexpired_silences(options.store, options.time))


def _show(options: Options, silences: list[Silence]) -> None:
    if options.as_json:
        print_json({"silences": silences})
        return
    if not silences:
        click.echo("no silence is in force")
        return
    entries = filter(None, map(options.journal.latest_if_readable, options.journal.heads()))
    subjects = [subject_of(entry, i.finding) for entry in entries for i in entry.open]
    rows = []
    for silence in silences:
        fields = msgspec.to_builtins(silence.match).items()
        match = " ".join(f"{field}={','.join(listed(globs))}" for field, globs in fields)
        covered = count(sum(matches(silence.match, s) for s in subjects), "open incident")
        span = moment(silence.starts), moment(silence.ends)
        rows.append((silence.id, *span, match, covered, silence.by, silence.reason))
    print_table(("ID", "STARTS", "ENDS", "MATCH", "COVERS", "BY", "REASON"), rows)
