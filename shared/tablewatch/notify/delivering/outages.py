"""Sends a destination one message about an outage, however many units the outage stops.

Each unit's delivery calls this, so that the unit's routes, silences and retries apply. They share
the connection's `DeliveryState`, so the first sends the message and the others find nothing due.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from time import sleep

from msgspec import structs

from tablewatch.model.findings import Ending, Finding, Key, Owner, Severity, Status
from tablewatch.model.incidents import Incident
from tablewatch.model.log import CONNECTIONS, MONITORS, Entry, UnitId
from tablewatch.model.units import WHOLE_UNIT
from tablewatch.model.words import count, one_line, some
from tablewatch.notify.delivering.backlog import Routed
from tablewatch.notify.delivering.reasons import DueMessage, Reason
from tablewatch.notify.delivering.sending import DeliveryContext, Sending
from tablewatch.notify.delivering.state import delivery_states
from tablewatch.notify.destinations import Destination
from tablewatch.notify.message import Line, Link, Message
from tablewatch.notify.routes import Routing
from tablewatch.notify.writing.text import clip
from tablewatch.oncall.outages import Outages, connection_id
from tablewatch.oncall.subjects import subject_of
from tablewatch.store.base import Conflict
from tablewatch.store.journal import Journal

_WAITS_FOR_ANOTHER_UNIT = (0.1, 0.2, 0.4, 0.8, 1.5)
"""Seconds. When a connection fails, all its units reach the destination at about the same time."""
_MAX_LISTED = 5


def tell_of_outages(
    context: DeliveryContext, destination: Destination, routed: Routed, through: int
) -> set[str]:
    """Returns the ids of the entry's incidents that an outage's messages stand for.

    `through` is the last of the unit's entries that the destination has had.
    """
    entry, covered = routed.entry, set()
    closed = [closure.incident for closure in entry.closed]
    unheard = [*entry.open, *(incident for incident in closed if incident.seen_in > through)]
    for outage, connection in entry.outages.items():
        members = [(i, routed.routings[i.id]) for i in unheard if i.finding.outage == outage]
        delivery = OutageDelivery(context, destination, connection_id(connection))
        if outage not in entry.stopped_by:
            delivery.end_if_unused(outage, entry)
        if delivery.catch_up(outage, members):
            covered |= {i.id for i in entry.open if i.finding.outage == outage}
            covered |= {i.id for i in closed if i.finding.outage == outage and not i.beneath}
    return covered


def resolve_outages_at(context: DeliveryContext, removed: Destination) -> None:
    """Resolves the outages' alerts at a pager that has left the settings."""
    for name, state in delivery_states(context.store).scan(CONNECTIONS).items():
        if name.partition("/")[2] == removed.name and (state.alerts or state.former):
            OutageDelivery(context, removed, connection_id(state.connection)).resolve_alerts()


class OutageDelivery(Sending):
    def __init__(self, context: DeliveryContext, destination: Destination, unit: UnitId) -> None:
        super().__init__(context, destination, unit)
        self._outages = Outages(context.store)
        self._stopped: list[tuple[Owner, Routing]] = []
        self._error_id: str | None = None

    def catch_up(self, outage: str, members: list[tuple[Incident, Routing]]) -> bool:
        """`members` are the unit's errors. Returns False if the outage is no longer on record."""
        self._stopped = [(i.finding.owner, r) for i, r in members if self._wants(r)]
        self._error_id = next((incident.id for incident, _ in members), None)
        wanted = {outage} if self._stopped else set()
        waits = iter(_WAITS_FOR_ANOTHER_UNIT)
        while True:
            self._load()
            is_known, entry = self._entry(outage)
            if not (entry and self._has_work(entry, wanted)):
                return is_known
            try:
                with self._leased():
                    is_known, entry = self._entry(outage)
                    if entry:
                        self._send_outage(entry, wanted)
                    return is_known
            except Conflict:
                if not (wait := next(waits, None)):
                    raise
                sleep(wait)

    def end_if_unused(self, outage: str, leaving: Entry) -> None:
        log = self._outages.of(self._unit.name)
        if log and any(incident.id == outage for incident in log.open):
            heads = Journal(self._context.store).heads()
            if not any(outage in head.outages for head in heads):
                self._outages.record_unused(log, leaving.time)

    def resolve_alerts(self) -> None:
        with self._leased():
            self._follow_pager()
            self._resolve_former_alerts()

    def _entry(self, outage: str) -> tuple[bool, Entry | None]:
        """Whether the outage is on record, and the record as it was at that outage's last change.

        There is no entry if the destination has heard of something later.
        """
        log = self._outages.of(self._unit.name) or self._empty_log()
        ended = [closure.incident.id for closure in log.closed]
        is_known = outage in ended or any(incident.id == outage for incident in log.open)
        if outage in ended:
            *_, last = closed = log.closed[: ended.index(outage) + 1]
            log = structs.replace(log, number=last.closed_in, time=last.closed_at, closed=closed)
            log.open = []
        is_stale = is_known and log.number < self._state.newest_entry
        # Messages take their ids from this, and several connections can be at the same number.
        return is_known, None if is_stale else structs.replace(log, run_id=str(self._unit))

    def _empty_log(self) -> Entry:
        """For a record that is lost. Whatever the destination believes to be open is closed."""
        context, number = self._context, self._state.newest_entry
        environment = context.secrets.environment
        return Entry(
            unit=self._unit, number=number, time=context.now, run_id="", environment=environment
        )

    def _has_work(self, entry: Entry, wanted: set[str]) -> bool:
        """Asked before taking the lease, since another unit has usually sent everything."""
        state = self._state
        if not (wanted or state.told or state.maybe_told or state.has_leftovers):
            return False
        self._correct_times(entry)
        return bool(
            self._pager_has_changed()
            or state.has_leftovers
            or self._due(entry, wanted)
            or self._new_labels(entry)
        )

    def _send_outage(self, entry: Entry, wanted: set[str]) -> None:
        self._state.connection = self._unit.name
        self._follow_pager()
        with self._noting_trouble():
            self._send_due(entry, wanted)
        self._show_acknowledgements(entry)
        self._resolve_former_alerts()

    def _compose(self, entry: Entry, due: DueMessage) -> Message:
        everyone = [*self._stopped, *self._users.values()] if due.group else []
        handles = [h for owner, routing in everyone for h in self._mentions(routing, owner)]
        message = self._composer(entry).incidents(
            due, self._state.told, self._state.threads(due), handles if due.news else []
        )
        title = (
            f"[{entry.environment.upper()}] connection {clip(self._unit.name, 100)} {_news(due)}"
        )
        links = [link._replace(url=self._at_error(link.url)) for link in message.links]
        message = replace(message, title=one_line(title), links=links)
        if not due.group:
            return message
        owners = [owner for owner, _ in everyone]
        teams = some([*dict.fromkeys(filter(None, (owner.team for owner in owners)))], _MAX_LISTED)
        runbooks = [*dict.fromkeys(filter(None, (owner.runbook for owner in owners)))]
        (line,) = message.lines
        return replace(
            message,
            lines=[Line(line.subject, line.text, (self._used_by(), *line.notes))],
            facts=message.facts + [("Team", one_line(clip(teams, 200)))] * bool(teams),
            links=[Link("Runbook", url) for url in runbooks[:_MAX_LISTED]] + message.links,
        )

    def _at_error(self, report_url: str) -> str:
        """The report finds an outage by the id of any of its errors."""
        anchor = f"#incident-{self._error_id}" if self._error_id else ""
        return report_url.rpartition("#incident-")[0] + anchor

    def _used_by(self) -> str:
        units = [*dict.fromkeys([self._context.unit, *self._users])]
        kinds = [MONITORS[unit.monitor].noun for unit in units]
        counts = " and ".join(count(kinds.count(noun), noun) for noun in sorted(set(kinds)))
        names = some([clip(unit.name, 60) for unit in units], _MAX_LISTED)
        return one_line(f"Used by {counts}: {names}")

    @cached_property
    def _users(self) -> dict[UnitId, tuple[Owner, Routing]]:
        """The connection's units that are routed here. The message names all their owners."""
        return dict(self._routed_users())

    def _routed_users(self) -> Iterator[tuple[UnitId, tuple[Owner, Routing]]]:
        context = self._context
        for head in Journal(context.store).heads():
            if not (use := head.uses) or use.connection != self._unit.name:
                continue
            error = Finding(
                key=Key(head.unit.name, WHOLE_UNIT),
                status=Status.ERROR,
                severity=Severity.CRITICAL,
                summary="",
                owner=use.owner,
                relation=use.relation,
            )
            run = structs.replace(self._empty_log(), unit=head.unit, catalog=use.catalog)
            if self._wants(routing := context.backlog.router.route(subject_of(run, error))):
                yield head.unit, (use.owner, routing)


def _news(due: DueMessage) -> str:
    if due.reason is Reason.REMINDER:
        return "is still down, a reminder"
    if due.group:
        return "is down"
    if due.reason is Reason.FLAPPED:
        return "was down while alerts were held up"
    is_back = due.closed[-1].ending is Ending.RECOVERED
    return "is back" if is_back else "no longer stops any suite or watch"
