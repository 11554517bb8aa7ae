"""Brings one destination up to date on one unit: claim, then send and record each message."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from time import monotonic

from tablewatch.config.settings import Settings
from tablewatch.model.changes import Change, ChangeSet
from tablewatch.model.errors import Failure, TransientError
from tablewatch.model.incidents import Incident
from tablewatch.model.log import Entry, Parcel, UnitId
from tablewatch.notify.backlog import Backlog, Routed
from tablewatch.notify.channel import ContentRefused, PartlyRefused
from tablewatch.notify.compose import Composer
from tablewatch.notify.destinations import Destination
from tablewatch.notify.hints import Hints
from tablewatch.notify.ledger import Ledger, Reason
from tablewatch.notify.message import Message
from tablewatch.notify.recipients import Mailing
from tablewatch.notify.routes import Routing, subject_of
from tablewatch.store.base import Store
from tablewatch.store.documents import Documents, Stored
from tablewatch.store.formats import unpack_lines
from tablewatch.store.journal import slug

_UNTIMED_CLAIM_SECONDS = 300
_CLAIM_MARGIN_SECONDS = 45


@dataclass(frozen=True)
class Round:
    """What all destinations share in one delivery of a unit's log."""

    store: Store
    unit: UnitId
    backlog: Backlog
    mailing: Mailing
    hints: Hints
    settings: Settings
    report_url: str | None
    deadline: float | None


class Courier:
    def __init__(self, shared: Round, destination: Destination) -> None:
        self.refusal: Failure | None = None
        """Of some recipients of a message that the others got."""
        self._round = shared
        self._destination = destination
        self._name = f"{slug(shared.unit)}/{destination.name}"
        self._ledgers = Documents(shared.store, "ledger", Ledger)
        self._pauses = Documents(shared.store, "pause", float)
        self._stored: Stored[Ledger] | None = None
        self._ledger = Ledger()

    def catch_up(self, start: int) -> int:
        """Tells of entries after `start`, and gives the number up to which nothing is owed."""
        deadline, backlog = self._round.deadline, self._round.backlog
        seconds = deadline - monotonic() if deadline else _UNTIMED_CLAIM_SECONDS
        last = backlog.queue[-1].number
        paused_until = self._pauses.value(self._destination.name) or 0
        if (wait := paused_until - self._round.store.clock()) > 0:
            raise TransientError("it asked for a pause", retry_after=wait)
        with self._round.store.lease(self._name, seconds + _CLAIM_MARGIN_SECONDS):
            self._stored = self._ledgers.get(self._name)
            ledger = self._ledger = self._stored.value if self._stored else Ledger()
            if ledger.begun > last:
                return 0  # an overlapping round that saw more of the log has been here
            ledger.through = max(ledger.through, start)
            try:
                again = ledger.through == last and (ledger.waiting or ledger.resolvable)
                for routed in backlog.after(last - 1 if again else ledger.through):
                    self._tell_incidents(routed)
                held = self._tell_changes()
            except Failure as failure:
                self._note(failure)
                raise
        return held.number - 1 if held else last - ledger.waiting

    def _tell_incidents(self, routed: Routed) -> None:
        (entry, routings), ledger = routed, self._ledger
        here = {i: routing for i, routing in routings.items() if self._reaches(routing)}
        wanted = {i for i, routing in here.items() if not routing.silenced}
        repeat, composer = self._round.settings.repeat, self._composer(entry)
        for notice in ledger.owed(entry, wanted, repeat):
            if notice.reason is Reason.REMINDER and self._round.backlog.overtaken(notice.members):
                continue
            if ledger.intend(entry, notice, opens_alert=bool(self._destination.resolve)):
                self._save()
            mentions = [m for i in notice.news for m in self._mentions(here[i.id], i)]
            message = composer.notice(notice, ledger.told, ledger.threads(notice), mentions)
            ledger.record(entry, notice, self._send(message))
            self._save()
        held = here.keys() - wanted
        ledger.waiting = any(ledger.is_news(i) for i in entry.open if i.id in held)
        ledger.finish(entry, wanted)
        for group in ledger.resolvable:
            if self._destination.resolve:
                self._require_time()
                self._destination.resolve(entry.environment, entry.unit, group)
            ledger.alerts.remove(group)
        self._save()

    def _tell_changes(self) -> Parcel | None:
        """Gives the first that must wait for a silence to end."""
        backlog, ledger = self._round.backlog, self._ledger
        for parcel in backlog.queue:
            if not parcel.refers_to or parcel.number <= ledger.changes_through:
                continue
            entry = backlog.read(parcel).entry
            if not (changes := entry.changes):
                continue
            routing = backlog.router.route(subject_of(entry, changes))
            if not self._takes(changes, routing):
                continue
            if routing.silenced:
                return parcel
            mailing, mentions = self._round.mailing, self._mentions(routing, changes)
            message = self._composer(entry).changes(
                changes, self._rows(changes), mentions, mailing.obstacle(changes)
            )
            to = mailing.recipients(changes) if self._destination.for_monitors else []
            self._send(replace(message, recipients=to))
            ledger.changes_through = parcel.number
            self._save()
        return None

    def _reaches(self, routing: Routing) -> bool:
        return self._destination.takes_all or self._destination.name in routing.to

    def _takes(self, changes: ChangeSet, routing: Routing) -> bool:
        """A watch's monitors count as a route. The default stands in where they get no mail."""
        mailing, destination = self._round.mailing, self._destination
        if mailing.obstacle(changes):
            return self._reaches(routing) or destination.name in self._round.backlog.router.default
        if mailing.recipients(changes):
            routed = self._reaches(routing) and not routing.by_default
            return routed or destination.for_monitors or destination.takes_all
        return self._reaches(routing)

    def _mentions(self, routing: Routing, about: Incident | ChangeSet) -> list[str]:
        owner = about.owner if isinstance(about, ChangeSet) else about.finding.owner
        return [*routing.to.get(self._destination.name, ()), *owner.mentions]

    def _send(self, message: Message) -> str | None:
        self._require_time()
        message, thread = replace(message, done=self._ledger.done), None
        try:
            try:
                thread = self._destination.send(message)
            except ContentRefused:
                thread = self._destination.send(message.brief())
        except PartlyRefused as refusal:
            self.refusal = refusal
        self._ledger.done = set()
        return thread

    def _require_time(self) -> None:
        if self._round.deadline and monotonic() > self._round.deadline:
            raise TransientError("no time was left to send")

    def _note(self, failure: Failure) -> None:
        """Keep what the next try needs to know."""
        if self._ledger.done or self._ledger.resolvable:
            self._save()
        if isinstance(failure, TransientError) and failure.retry_after:
            until = self._round.store.clock() + failure.retry_after
            self._pauses.update(self._destination.name, lambda old: max(old or 0, until))

    def _save(self) -> None:
        self._stored = self._ledgers.put(self._name, self._ledger, self._stored)

    def _composer(self, entry: Entry) -> Composer:
        shared = self._round
        audience, hints = self._destination.audience, partial(shared.hints.about, entry)
        return Composer(entry, audience, shared.report_url, shared.settings.mentions, hints)

    def _rows(self, changes: ChangeSet) -> Callable[[], Iterator[Change]]:
        blob = cache(partial(self._round.store.read_blob, changes.blob))
        return lambda: unpack_lines(blob(), Change)
