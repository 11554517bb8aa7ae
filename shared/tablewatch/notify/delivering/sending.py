"""Sends one destination what it is due about a unit or a connection, recording each message."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from time import monotonic

from msgspec import Struct

from tablewatch.aws import may_pass
from tablewatch.config.settings import Settings
from tablewatch.credentials import Secrets
from tablewatch.model.clock import is_mistaken
from tablewatch.model.errors import Failure, NoAnswer, TransientError
from tablewatch.model.findings import Owner
from tablewatch.model.incidents import Incident
from tablewatch.model.log import Entry, UnitId
from tablewatch.notify.channel import PartlyRefused, Posted, alert_key
from tablewatch.notify.delivering.backlog import Backlog
from tablewatch.notify.delivering.due import due_messages, needs_new_page
from tablewatch.notify.delivering.former_pager import AlertsLeftOpen, resolve_former_alerts
from tablewatch.notify.delivering.pauses import pause
from tablewatch.notify.delivering.reasons import DueMessage
from tablewatch.notify.delivering.state import DeliveryState, delivery_states
from tablewatch.notify.delivering.threads import FirstMessage, acknowledged_label
from tablewatch.notify.destinations import BoundPager, Destination, only_prints
from tablewatch.notify.message import Label, Message
from tablewatch.notify.recipients import Mailing
from tablewatch.notify.routes import Routing
from tablewatch.notify.writing.compose import Composer
from tablewatch.notify.writing.hints import Hints
from tablewatch.oncall.acknowledgements import (
    Acknowledgement,
    Acknowledgements,
    acknowledgements_of,
)
from tablewatch.store.base import Store
from tablewatch.store.documents import Stored
from tablewatch.store.journal import slug

_UNTIMED_LEASE_SECONDS = 300
_LEASE_MARGIN_SECONDS = 45

ReportLeftOpen = Callable[[UnitId, str, AlertsLeftOpen], None]
"""Tells a person of a destination's alerts. They are forgotten only once it has returned."""


class DeliveryContext(Struct, frozen=True):
    """What all destinations share while one unit's log is delivered."""

    store: Store
    unit: UnitId
    now: datetime
    backlog: Backlog
    mailing: Mailing
    hints: Hints
    settings: Settings
    secrets: Secrets
    report_url: str | None
    deadline: float | None
    pause_after_timeout: float
    report_left_open: ReportLeftOpen
    refusals: dict[str, PartlyRefused]
    """By destination. They need a person, but hold up no message."""


class Sending(ABC):
    """A subclass chooses the entries, and words the messages."""

    def __init__(self, context: DeliveryContext, destination: Destination, unit: UnitId) -> None:
        self._context = context
        self._destination = destination
        self._unit = unit
        self._name = f"{slug(unit)}/{destination.name}"
        self._states = delivery_states(context.store)
        self._stored: Stored[DeliveryState] | None = None
        self._state = DeliveryState()
        self._acknowledgements: Acknowledgements | None = None

    @abstractmethod
    def _compose(self, entry: Entry, due: DueMessage) -> Message: ...

    def _due(self, entry: Entry, wanted: Container[str]) -> list[DueMessage]:
        acknowledged = self._acknowledged(i for i in entry.open if i.id in self._state.told)
        return due_messages(self._state, entry, wanted, acknowledged, self._context.settings.repeat)

    @contextmanager
    def _leased(self) -> Iterator[None]:
        deadline = self._context.deadline
        seconds = deadline - monotonic() if deadline else _UNTIMED_LEASE_SECONDS
        with self._context.store.lease(self._name, seconds + _LEASE_MARGIN_SECONDS):
            self._load()
            yield

    def _send_due(self, entry: Entry, wanted: set[str], silenced: Container[str] = ()) -> None:
        state = self._state
        self._correct_times(entry)
        # Printing a message again after a crash costs less than a write for each.
        saves_each = not only_prints(self._destination.name)
        for due in self._due(entry, wanted):
            message, opens_alert = self._compose(entry, due), False
            if due.group and self._pager:
                if needs_new_page(state, due, self._acknowledged(due.members)):
                    self._require_time()
                    self._pager.resolve(self._alert_key(entry, due.group))
                    state.record_label(due.group, "", False)
                    self._save()
                opens_alert = state.open_alert(
                    due.group, self._destination.name, self._pager.target()
                )
                message = replace(message, alert_key=self._alert_key(entry, due.group))
            if (state.begin_send(entry, due) or opens_alert) and saves_each:
                self._save()
            state.record_sent(entry, due, message, self._send(message))
            if saves_each:
                self._save()
        state.finish(entry, wanted, silenced)
        for group in state.resolvable:
            if self._pager:
                self._require_time()
                self._pager.resolve(self._alert_key(entry, group))
            state.record_resolved(group)
        self._save()

    def _send(self, message: Message) -> Posted | None:
        self._require_time()
        message = replace(message, done=set(self._state.done))
        destination = self._destination
        if self._pager:
            destination = replace(destination, send=self._pager.send)
        try:
            return destination.post(message, self._context.store)
        except PartlyRefused as refusal:
            self._context.refusals[destination.name] = refusal
            return None
        finally:
            self._state.record_steps(message.done)

    @contextmanager
    def _noting_trouble(self) -> Iterator[None]:
        """Stores what the next try needs to know, and what `status` shows."""
        try:
            yield
        except Failure as failure:
            # The cause alone does not create the record, because the next try takes a missing
            # record as the sign that it was lost.
            is_new = self._stored and self._state.record_trouble(failure.cause)
            if is_new or self._state.done or self._state.resolvable:
                self._save()
            seconds = failure.retry_after if isinstance(failure, TransientError) else None
            if isinstance(failure, NoAnswer):
                seconds = self._context.pause_after_timeout
            if seconds:
                pause(self._context.store, self._destination.name, seconds)
            raise

    def _acknowledgement(self, incident: Incident) -> Acknowledgement | None:
        if not self._acknowledgements:
            self._acknowledgements = acknowledgements_of(self._context.store, self._unit)
        return self._acknowledgements.holding(incident)

    def _acknowledged(self, incidents: Iterable[Incident]) -> set[str]:
        return {incident.id for incident in incidents if self._acknowledgement(incident)}

    def _new_labels(self, entry: Entry) -> list[tuple[str, str, bool]]:
        """Each group whose label is out of date, the right one, and whether it covers the group."""
        state, labels = self._state, []
        for group, sent in state.groups.items():
            if not (self._pager or sent.first) or not (members := state.told_in(group, entry)):
                continue
            held = [(self._acknowledgement(i), i.finding.lingering) for i in members]
            # One that lingers sends no reminders, so the group is settled without it.
            needed = [each for each, lingering in held if each or not lingering]
            label, is_whole = acknowledged_label(needed), bool(needed) and all(needed)
            if (is_whole and not sent.label) if self._pager else label != sent.label:
                labels.append((group, label, is_whole))
        return labels

    def _show_acknowledgements(self, entry: Entry) -> None:
        """Edits first messages, and tells a pager. It follows the sends, so it delays no alert."""
        state = self._state
        for ended in list(state.ended):
            self._edit(ended.first, entry, Label(ended.label, has_ended=True))
            state.record_end_shown(ended)
            self._save()
        for group, label, is_whole in self._new_labels(entry):
            self._require_time()
            state.begin_label(group, is_whole)
            self._save()
            if self._pager:
                self._pager.acknowledge(self._alert_key(entry, group))
            elif first := state.groups[group].first:
                self._edit(first, entry, Label(label) if label else None)
            state.record_label(group, label, is_whole)
            self._save()

    def _edit(self, first: FirstMessage, entry: Entry, label: Label | None) -> None:
        self._require_time()
        try:
            if chat := self._destination.chat:
                chat.edit(first.handle, first.labelled(entry, label))
        except Failure as failure:
            # Otherwise the message is deleted or too old to edit, and its thread has the news.
            if may_pass(failure):
                raise

    @cached_property
    def _pager(self) -> BoundPager | None:
        pager = self._destination.pager
        return pager.with_current_key() if pager else None

    def _pager_has_changed(self) -> bool:
        """Alerts stay open at a pager until resolved, even if the settings no longer name it."""
        if not (self._state.alerts or self._state.told):
            return False
        target = self._pager.target() if self._pager else None
        return self._state.follow_pager(target, self._context.store.clock())

    def _follow_pager(self) -> None:
        if self._pager_has_changed():
            self._save()

    def _resolve_former_alerts(self) -> None:
        context = self._context
        for former in list(self._state.former):
            self._require_time()
            now = context.store.clock()
            if former.groups and (
                left_open := resolve_former_alerts(former, self._unit, context.secrets, now)
            ):
                context.report_left_open(self._unit, self._destination.name, left_open)
            self._state.record_former_resolved(former)
            self._save()

    def _alert_key(self, entry: Entry, group: str) -> str:
        unit = entry.unit._replace(name=self._state.paged_as or entry.unit.name)
        return alert_key(entry.environment, unit, group, self._state.alert_label)

    def _reaches(self, routing: Routing) -> bool:
        return self._destination.takes_all or self._destination.name in routing.to

    def _wants(self, routing: Routing) -> bool:
        return self._reaches(routing) and not routing.silenced

    def _mentions(self, routing: Routing, owner: Owner) -> list[str]:
        return [*routing.to.get(self._destination.name, ()), *owner.mentions]

    def _composer(self, entry: Entry) -> Composer:
        context = self._context

        def notes(incident: Incident) -> tuple[str, ...]:
            is_told = incident.id in self._state.told
            label = acknowledged_label([self._acknowledgement(incident)] if is_told else [])
            return (label,) * bool(label) + hints(incident)

        audience, hints = self._destination.audience, partial(context.hints.about, entry)
        return Composer(entry, audience, context.report_url, context.settings.mentions, notes)

    def _correct_times(self, entry: Entry) -> None:
        clock = self._context.store.clock
        self._state.correct_times(lambda time: is_mistaken(time, entry.time, clock), entry.time)

    def _require_time(self) -> None:
        if self._context.deadline and monotonic() > self._context.deadline:
            raise TransientError("no time was left to send")

    def _load(self) -> None:
        self._stored, self._acknowledgements = self._states.get(self._name), None
        self._state = self._stored.value if self._stored else DeliveryState()

    def _save(self) -> None:
        self._stored = self._states.put(self._name, self._state, self._stored)
