"""Brings one destination up to date on one unit: under a lease, send and record each message."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from time import monotonic

from tablewatch.config.settings import Settings
from tablewatch.credentials import Secrets
from tablewatch.model.changes import Change, ChangeSet
from tablewatch.model.clock import is_mistaken
from tablewatch.model.errors import Failure, NoAnswer, TransientError
from tablewatch.model.incidents import Incident
from tablewatch.model.log import Entry, QueueItem, UnitId
from tablewatch.notify.backlog import Backlog, Routed
from tablewatch.notify.channel import ContentRefused, PartlyRefused, alert_key
from tablewatch.notify.compose import Composer
from tablewatch.notify.delivery_state import DeliveryState, Reason
from tablewatch.notify.destinations import BoundPager, Destination
from tablewatch.notify.former_pager import AlertsLeftOpen, resolve_former_alerts
from tablewatch.notify.hints import Hints
from tablewatch.notify.message import Message
from tablewatch.notify.recipients import Mailing
from tablewatch.notify.routes import Routing
from tablewatch.oncall.subjects import subject_of
from tablewatch.store.base import Store
from tablewatch.store.documents import Documents, Stored
from tablewatch.store.formats import unpack_lines
from tablewatch.store.journal import slug

_UNTIMED_LEASE_SECONDS = 300
_LEASE_MARGIN_SECONDS = 45
_LONGEST_PAUSE_SECONDS = 3660

ReportLeftOpen = Callable[[UnitId, str, AlertsLeftOpen], None]
"""Tells a person of a destination's alerts. They are forgotten only once it has returned."""


def delivery_states(store: Store) -> Documents[DeliveryState]:
    """Each is named `<the unit's slug>/<the destination's name>`."""
    return Documents(store, "ledger", DeliveryState)


@dataclass(frozen=True)
class DeliveryContext:
    """What all destinations share while one unit's log is delivered."""

    store: Store
    unit: UnitId
    backlog: Backlog
    mailing: Mailing
    hints: Hints
    settings: Settings
    secrets: Secrets
    report_url: str | None
    deadline: float | None
    pause_after_timeout: float
    report_left_open: ReportLeftOpen


class Delivery:
    def __init__(self, context: DeliveryContext, destination: Destination) -> None:
        self.refusal: PartlyRefused | None = None
        """It needs a person, but holds up no message."""
        self._context = context
        self._destination = destination
        self._name = f"{slug(context.unit)}/{destination.name}"
        self._states = delivery_states(context.store)
        self._pauses = Documents(context.store, "pause", float, disposable=True)
        self._stored: Stored[DeliveryState] | None = None
        self._state = DeliveryState()

    def catch_up(self, delivered: int, added_after: int) -> int:
        """Send what the queue calls for. Returns the last entry that needs no more.

        `delivered` is the last entry that all destinations had finished with, and `added_after`
        the last from before this one was added.
        """
        store, deadline = self._context.store, self._context.deadline
        last, removed = self._context.backlog.queue[-1].number, self._destination.removed
        if not removed:
            self._require_no_pause()
        elif (known := self._states.value(self._name)) and known.removed and not known.former:
            return last
        seconds = deadline - monotonic() if deadline else _UNTIMED_LEASE_SECONDS
        with store.lease(self._name, seconds + _LEASE_MARGIN_SECONDS):
            self._stored = self._states.get(self._name)
            state = self._state = self._stored.value if self._stored else DeliveryState()
            if state.newest_entry > last:
                return 0  # an overlapping delivery that saw more of the log has been here
            self._follow_pager()
            if removed:
                state.mark_removed(last)
                self._save()
                reached = last
            else:
                is_new = not self._stored
                state.start_after(max(delivered, added_after) if is_new else delivered)
                reached = self._send_all(last, state_was_lost=is_new and added_after < delivered)
            # This comes last, so that a former pager that is gone cannot hold up its successor.
            self._resolve_former_alerts()
        return reached

    def _send_all(self, last: int, state_was_lost: bool) -> int:
        try:
            # The last entry is read again, since a silence may have ended or a route changed.
            for routed in self._context.backlog.after(min(self._state.through, last - 1)):
                self._send_incidents(routed, state_was_lost)
                state_was_lost = False
            held = self._send_changes()
        except Failure as failure:
            self._note(failure)
            raise
        return held.number - 1 if held else last - self._state.waiting

    @cached_property
    def _pager(self) -> BoundPager | None:
        pager = self._destination.pager
        return pager.with_current_key() if pager else None

    def _follow_pager(self) -> None:
        """Alerts stay open at a pager until resolved, even if the settings no longer name it."""
        if self._state.alerts or self._state.told:
            target = self._pager.target() if self._pager else None
            if self._state.follow_pager(target, self._context.store.clock()):
                self._save()

    def _resolve_former_alerts(self) -> None:
        context = self._context
        for former in list(self._state.former):
            self._require_time()
            now = context.store.clock()
            if former.groups and (
                left_open := resolve_former_alerts(former, context.unit, context.secrets, now)
            ):
                context.report_left_open(context.unit, self._destination.name, left_open)
            self._state.record_former_resolved(former)
            self._save()

    def _send_incidents(self, routed: Routed, state_was_lost: bool) -> None:
        (entry, routings), state, name = routed, self._state, self._destination.name
        here = {i: routing for i, routing in routings.items() if self._reaches(routing)}
        wanted = {i for i, routing in here.items() if not routing.silenced}
        repeat, composer = self._context.settings.repeat, self._composer(entry)
        clock = self._context.store.clock
        state.correct_times(lambda stored: is_mistaken(stored, entry.time, clock), entry.time)
        if state_was_lost and (older := state.assume_told(entry, here)) and self._pager:
            state.assume_paged(older, name, self._pager.target())
        for due in state.due(entry, wanted, repeat):
            if due.reason is Reason.REMINDER and self._context.backlog.overtaken(due.members):
                continue
            mentions = [m for i in due.news for m in self._mentions(here[i.id], i)]
            message = composer.incidents(due, state.told, state.threads(due), mentions)
            opens_alert = False
            if due.group and self._pager:
                opens_alert = state.open_alert(due.group, name, self._pager.target())
                message = replace(message, alert_key=self._alert_key(entry, due.group))
            if state.begin_send(entry, due) or opens_alert:
                self._save()
            state.record_sent(entry, due, self._send(message))
            self._save()
        state.finish(entry, wanted, silenced=here.keys() - wanted)
        for group in state.resolvable:
            if self._pager:
                self._require_time()
                self._pager.resolve(self._alert_key(entry, group))
            state.record_resolved(group)
        self._save()

    def _alert_key(self, entry: Entry, group: str) -> str:
        unit = entry.unit._replace(name=self._state.paged_as or entry.unit.name)
        return alert_key(entry.environment, unit, group, self._state.alert_label)

    def _send_changes(self) -> QueueItem | None:
        """Returns the first item whose changes must wait for a silence to end, if there is one."""
        backlog, state = self._context.backlog, self._state
        for item in backlog.queue:
            if not item.refers_to or item.number <= state.changes_through:
                continue
            entry = backlog.read(item).entry
            if not (changes := entry.changes):
                continue
            routing = backlog.router.route(subject_of(entry, changes))
            if not self._takes(changes, routing):
                continue
            if routing.silenced:
                return item
            mailing, mentions = self._context.mailing, self._mentions(routing, changes)
            message = self._composer(entry).changes(
                changes, self._rows(changes), mentions, mailing.obstacle(changes)
            )
            to = mailing.recipients(changes) if self._destination.for_monitors else []
            self._send(replace(message, recipients=to))
            state.record_changes_sent(item.number)
            self._save()
        return None

    def _reaches(self, routing: Routing) -> bool:
        return self._destination.takes_all or self._destination.name in routing.to

    def _takes(self, changes: ChangeSet, routing: Routing) -> bool:
        """A watch's monitors count as a route. The default stands in where they get no mail."""
        mailing, destination = self._context.mailing, self._destination
        if mailing.obstacle(changes):
            default = self._context.backlog.router.default
            return self._reaches(routing) or destination.name in default
        if mailing.recipients(changes):
            routed = self._reaches(routing) and not routing.by_default
            return routed or destination.for_monitors or destination.takes_all
        return self._reaches(routing)

    def _mentions(self, routing: Routing, about: Incident | ChangeSet) -> list[str]:
        owner = about.owner if isinstance(about, ChangeSet) else about.finding.owner
        return [*routing.to.get(self._destination.name, ()), *owner.mentions]

    def _send(self, message: Message) -> str | None:
        self._require_time()
        message = replace(message, done=set(self._state.done))
        send = self._pager.send if self._pager else self._destination.send
        try:
            try:
                return send(message)
            except ContentRefused:
                return send(message.brief())
        except PartlyRefused as refusal:
            self.refusal = refusal
            return None
        finally:
            self._state.record_steps(message.done)

    def _require_no_pause(self) -> None:
        wait = (self._pauses.value(self._destination.name) or 0) - self._context.store.clock()
        if 0 < wait <= _LONGEST_PAUSE_SECONDS:  # only a wrong clock could have written a longer one
            raise TransientError("it is paused, after being busy or silent", retry_after=wait)

    def _require_time(self) -> None:
        if self._context.deadline and monotonic() > self._context.deadline:
            raise TransientError("no time was left to send")

    def _note(self, failure: Failure) -> None:
        """Store what the next try needs to know."""
        if self._state.done or self._state.resolvable:
            self._save()
        pause = failure.retry_after if isinstance(failure, TransientError) else None
        if isinstance(failure, NoAnswer):
            pause = self._context.pause_after_timeout
        if pause:
            now = self._context.store.clock()
            longest, until = now + _LONGEST_PAUSE_SECONDS, now + pause
            self._pauses.update(
                self._destination.name, lambda old: old if old and until < old < longest else until
            )

    def _save(self) -> None:
        self._stored = self._states.put(self._name, self._state, self._stored)

    def _composer(self, entry: Entry) -> Composer:
        context = self._context
        audience, hints = self._destination.audience, partial(context.hints.about, entry)
        return Composer(entry, audience, context.report_url, context.settings.mentions, hints)

    def _rows(self, changes: ChangeSet) -> Callable[[], Iterator[Change]]:
        store = self._context.store
        blob = cache(partial(store.read_blob, changes.blob))
        return lambda: unpack_lines(blob(), Change, store.location(changes.blob))
