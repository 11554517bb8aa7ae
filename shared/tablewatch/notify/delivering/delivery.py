"""Brings one destination up to date on one unit's log."""

from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from functools import cache, partial

from tablewatch.model.changes import Change, ChangeSet
from tablewatch.model.log import Entry, QueueItem
from tablewatch.notify.delivering.backlog import Routed
from tablewatch.notify.delivering.pauses import require_no_pause
from tablewatch.notify.delivering.reasons import DueMessage, Reason
from tablewatch.notify.delivering.sending import DeliveryContext, Sending
from tablewatch.notify.destinations import Destination
from tablewatch.notify.message import Message
from tablewatch.notify.routes import Routing
from tablewatch.oncall.subjects import subject_of
from tablewatch.store.formats import unpack_lines


class Delivery(Sending):
    def __init__(self, context: DeliveryContext, destination: Destination) -> None:
        super().__init__(context, destination, context.unit)
        self._routings: dict[str, Routing] = {}

    def catch_up(self, delivered: int, added_after: int) -> int:
        """Send what the queue calls for. Returns the last entry that needs no more.

        `delivered` is the last entry that all destinations had finished with, and `added_after`
        the last from before this one was added.
        """
        last, removed = self._context.backlog.queue[-1].number, self._destination.removed
        if not removed:
            require_no_pause(self._context.store, self._destination.name)
        elif (known := self._states.value(self._name)) and known.removed and not known.former:
            return last
        with self._leased():
            state, is_new = self._state, not self._stored
            if state.newest_entry > last:
                return 0  # an overlapping delivery that saw more of the log has been here
            self._follow_pager()
            if removed:
                self._mark_removed(last)
                reached = last
            else:
                state.start_after(max(delivered, added_after) if is_new else delivered)
                reached = self._send_all(last, state_was_lost=is_new and added_after < delivered)
            # This comes last, so that a former pager that is gone cannot hold up its successor.
            self._resolve_former_alerts()
        return reached

    def _mark_removed(self, last: int) -> None:
        from tablewatch.notify.delivering.outages import resolve_outages_at

        resolve_outages_at(self._context, self._destination)
        self._state.mark_removed(last)
        self._save()

    def _send_all(self, last: int, state_was_lost: bool) -> int:
        with self._noting_trouble():
            # The last entry is read again, since a silence may have ended or a route changed.
            for routed in self._context.backlog.after(min(self._state.through, last - 1)):
                self._send_incidents(routed, state_was_lost)
                state_was_lost = False
            held = self._send_changes()
        if self._state.record_changes_wait(bool(held)):
            self._save()
        self._show_acknowledgements(routed.entry)
        return held.number - 1 if held else last - self._state.waiting

    def _send_incidents(self, routed: Routed, state_was_lost: bool) -> None:
        (entry, self._routings), state = routed, self._state
        here = {i for i, routing in self._routings.items() if self._reaches(routing)}
        silenced = {i for i in here if self._routings[i].silenced}
        if entry.outages:
            from tablewatch.notify.delivering.outages import tell_of_outages

            here -= tell_of_outages(self._context, self._destination, routed, state.through)
        if state_was_lost and (older := state.assume_told(entry, here)) and self._pager:
            state.assume_paged(older, self._destination.name, self._pager.target())
        self._send_due(entry, here - silenced, silenced)

    def _due(self, entry: Entry, wanted: Container[str]) -> list[DueMessage]:
        """While catching up, only the latest of several reminders is sent."""
        is_outdated = self._context.backlog.has_newer_verdicts
        due = super()._due(entry, wanted)
        return [d for d in due if not (d.reason is Reason.REMINDER and is_outdated(d.members))]

    def _compose(self, entry: Entry, due: DueMessage) -> Message:
        state, routings = self._state, self._routings
        mentions = [m for i in due.news for m in self._mentions(routings[i.id], i.finding.owner)]
        return self._composer(entry).incidents(due, state.told, state.threads(due), mentions)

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
            mailing, mentions = self._context.mailing, self._mentions(routing, changes.owner)
            message = self._composer(entry).changes(
                changes, self._rows(changes), mentions, mailing.obstacle(changes)
            )
            to = mailing.recipients(changes) if self._destination.for_monitors else []
            self._send(replace(message, recipients=to))
            state.record_changes_sent(item.number)
            self._save()
        return None

    def _takes(self, changes: ChangeSet, routing: Routing) -> bool:
        """Changes go to the default destinations only if no route and no monitor gets them,
        or if there are monitors who cannot be mailed.
        """
        mailing, destination = self._context.mailing, self._destination
        if mailing.obstacle(changes):
            default = self._context.backlog.router.default
            return self._reaches(routing) or destination.name in default
        if mailing.recipients(changes):
            routed = self._reaches(routing) and not routing.by_default
            return routed or destination.for_monitors or destination.takes_all
        return self._reaches(routing)

    def _rows(self, changes: ChangeSet) -> Callable[[], Iterator[Change]]:
        store = self._context.store
        blob = cache(partial(store.read_blob, changes.blob))
        return lambda: unpack_lines(blob(), Change, store.location(changes.blob))
