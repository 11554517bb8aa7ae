"""Takes a wake-up for a unit, and delivers its log to every destination at once."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime

from tablewatch.config.settings import Settings
from tablewatch.credentials import Secrets
from tablewatch.model.errors import Failure, as_failure
from tablewatch.model.log import NOTIFIER, Cursor, QueueItem, UnitId
from tablewatch.notify.delivering.backlog import Backlog
from tablewatch.notify.delivering.delivery import Delivery
from tablewatch.notify.delivering.former_pager import AlertsLeftOpen
from tablewatch.notify.delivering.sending import DeliveryContext, ReportLeftOpen
from tablewatch.notify.delivering.state import destination_starts
from tablewatch.notify.destinations import Destination, only_prints, removed_destination
from tablewatch.notify.recipients import Mailing, MonitorEdits, stored_edits
from tablewatch.notify.routes import Router
from tablewatch.notify.writing.hints import Hints
from tablewatch.oncall.silences import active_silences
from tablewatch.store.base import Missing
from tablewatch.store.journal import Journal, pending, slug


def _keep_as_trouble(unit: UnitId, destination: str, alerts: AlertsLeftOpen) -> None:
    raise alerts


@dataclass
class Notifier:
    journal: Journal
    settings: Settings
    secrets: Secrets
    destinations: list[Destination]
    report_url: str | None = None
    delivers: bool = True
    """False for a local run that only prints. What destinations are owed then stays queued."""
    pause_after_timeout: float = 0
    """How many seconds to leave a destination alone after it has not answered in time."""
    report_left_open: ReportLeftOpen = _keep_as_trouble
    hints: Hints = field(init=False)

    def __post_init__(self) -> None:
        self.hints = Hints(self.journal)

    def deliver(
        self, unit: UnitId, now: datetime, deadline: float | None = None, refresh: bool = False
    ) -> dict[str, Failure]:
        """Returns the destinations that had trouble, and why. Safe to repeat or overlap."""
        if not (work := self.prepare(unit, now, deadline, refresh)):
            return {}
        with ThreadPoolExecutor(len(work.destinations) or 1) as pool:
            list(pool.map(work.serve, work.destinations))
        work.finish()
        return self.deliver(unit, now, deadline) if work.was_overtaken() else work.troubles

    def read_reactions(self, now: datetime, deadline: float | None = None) -> list[UnitId]:
        """Stores the acknowledgements made in chats. Returns the units that need a refresh."""
        chats = {each.name: each.chat for each in self.destinations if each.chat}
        if not chats:
            return []
        from tablewatch.notify.delivering.reactions import Poll, units_with_open_incidents

        if not (units := units_with_open_incidents(self.journal.heads())):
            return []
        polls = (
            Poll(self.journal, n, chat, self.settings.mentions, now) for n, chat in chats.items()
        )
        return sorted({units[unit] for poll in polls for unit in poll.run(list(units), deadline)})

    def prepare(
        self, unit: UnitId, now: datetime, deadline: float | None = None, refresh: bool = False
    ) -> "UnitDelivery | None":
        """None when nothing is queued. With `refresh`, open incidents are looked at regardless."""
        head, cursors = self.journal.head(unit), self.journal.cursors(unit)
        if not head or head.value.renamed_to:  # its queue is on its way to the new name
            return None
        queue = pending(commit := head.value, cursors, NOTIFIER)
        if refresh and commit.open_incidents and not queue:
            queue = [QueueItem(commit.number, commit.time, commit.entry)]
        if not queue:
            return None
        store, settings = self.journal.store, self.settings
        router = Router(settings, [silence.match for silence in active_silences(store, now)])
        edits = stored_edits(store).value(slug(unit)) if _has_changes(queue) else None
        context = DeliveryContext(
            store=store,
            unit=unit,
            now=now,
            backlog=Backlog(store, queue, router),
            mailing=Mailing(
                edits or MonitorEdits(),
                enabled=settings.mail_watch_monitors,
                possible=any(destination.for_monitors for destination in self.destinations),
                delivers=self.delivers,
            ),
            hints=self.hints,
            settings=settings,
            secrets=self.secrets,
            report_url=settings.report_url or self.report_url,
            deadline=deadline,
            pause_after_timeout=self.pause_after_timeout,
            report_left_open=self.report_left_open,
            refusals={},
        )
        return UnitDelivery(self, context, cursors.get(NOTIFIER, Cursor()).number)


class UnitDelivery:
    """Serve each of `destinations`, in any order and from any thread, and then `finish`."""

    def __init__(self, notifier: Notifier, context: DeliveryContext, delivered: int) -> None:
        self.troubles: dict[str, Failure] = {}
        self._notifier = notifier
        self._context = context
        self._delivered = delivered
        self._queue = queue = context.backlog.queue
        self._reached: dict[str, int] = {}
        starts = destination_starts(context.store)
        self._starts = starts.update(slug(context.unit), self._with_new_destinations)
        present = notifier.destinations
        self.destinations = [d for d in present if _has_changes(queue) or not d.for_monitors]
        if notifier.delivers:
            gone = self._starts.keys() - {destination.name for destination in present}
            self.destinations += [
                removed_destination(n) for n in sorted(gone) if not only_prints(n)
            ]

    def serve(self, destination: Destination) -> None:
        name, delivery = destination.name, Delivery(self._context, destination)
        try:
            self._reached[name] = delivery.catch_up(self._delivered, self._starts[name])
        except Exception as error:
            self.troubles[name] = as_failure(error)
        if refusal := self._context.refusals.get(name):
            self.troubles.setdefault(name, refusal)

    def finish(self) -> None:
        """Move the shared cursor past the entries that every destination has finished with."""
        journal, unit = self._notifier.journal, self._context.unit
        each = (self._reached.get(d.name, self._delivered) for d in self.destinations)
        reached = min(each, default=self._queue[-1].number)
        if not self._notifier.delivers:
            reached = min(reached, self._before_first_owed())
        if reached > self._delivered:
            journal.advance(unit, NOTIFIER, Cursor(reached))

    def was_overtaken(self) -> bool:
        """Whether a file was missing only because it has left the queue in the meantime."""
        if not any(isinstance(trouble, Missing) for trouble in self.troubles.values()):
            return False
        journal, unit = self._notifier.journal, self._context.unit
        head = journal.head(unit)
        kept = head.value.blobs if head else set()
        return any(not kept.issuperset([item.blob, *item.refers_to]) for item in self._queue)

    def _with_new_destinations(self, starts: dict[str, int] | None) -> dict[str, int]:
        """The entry after which each destination reads. A new one starts from the latest.

        The unit's first destinations also get what earlier runs were asked to send.
        """
        starts, first = starts or {}, self._queue[-1]
        if all(map(only_prints, starts)):
            first = next((item for item in self._queue if item.delivers), first)
        start = first.number - 1 if starts else 0
        return {d.name: start for d in self._notifier.destinations} | starts

    def _before_first_owed(self) -> int:
        """How far a run that only prints may move the cursor that all destinations share."""
        queue, settings = self._queue, self._notifier.settings
        if settings.destinations or not all(map(only_prints, self._starts)):
            return self._delivered
        # The latest entry is kept while incidents are open, for a destination that is added later.
        last = queue[-1].number - bool(self._context.backlog.read(queue[-1]).entry.open)
        return min([last, *(item.number - 1 for item in queue if item.delivers)])


def _has_changes(queue: list[QueueItem]) -> bool:
    return any(item.refers_to for item in queue)
