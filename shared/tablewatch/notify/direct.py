"""Delivery on a laptop, where a commit reaches the notifier by a plain call."""

from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime

from tablewatch.model.errors import Failure, NoAnswer, TransientError
from tablewatch.model.log import Entry, UnitId
from tablewatch.notify.destinations import TERMINAL, Destination
from tablewatch.notify.notifier import Notifier, UnitDelivery

_MAX_TIMEOUTS_IN_A_ROW = 2
"""Only timeouts count. Other failures are quick, and may be about one unit's message alone."""


class DirectTopic:
    """Takes the place of SNS and SQS.

    Each destination has a thread of its own, so a slow one delays neither the others nor the next
    unit. Call `finish` to wait for them.
    """

    def __init__(self, notifier: Notifier, now: datetime) -> None:
        self._notifier = notifier
        self._now = now
        self._threads: dict[str, ThreadPoolExecutor] = {}
        self._under_way: dict[UnitId, tuple[UnitDelivery, list[Future[None]]]] = {}
        self._timeouts_in_a_row = Counter[str]()
        self._troubles: dict[tuple[UnitId, str], Failure] = {}

    def publish(self, entry: Entry) -> None:
        self.wake(entry.unit)

    def wake(self, unit: UnitId, refresh: bool = False) -> None:
        while unit in self._under_way:
            self._finish(unit)
        if not (work := self._notifier.prepare(unit, self._now, refresh=refresh)):
            return
        sends = []
        for destination in work.destinations:
            if destination.name == TERMINAL:  # at once, so that it prints beneath its own results
                work.serve(destination)
            elif (unit, destination.name) not in self._troubles:
                thread = self._threads.setdefault(destination.name, ThreadPoolExecutor(1))
                sends.append(thread.submit(self._serve, work, destination))
        self._under_way[unit] = work, sends
        if not sends:
            self._finish(unit)

    def note_commit(self, unit: UnitId) -> None:
        """Of every commit, since one without news can still bring lineage."""
        self._notifier.hints.note_commit(unit)

    def read_reactions(self) -> None:
        for unit in self._notifier.read_reactions(self._now):
            self.wake(unit, refresh=True)

    def finish(self) -> dict[tuple[UnitId, str], Failure]:
        """Wait for every send. Returns what went wrong, by unit and destination."""
        while self._under_way:
            self._finish(next(iter(self._under_way)))
        return self._troubles

    def _serve(self, work: UnitDelivery, destination: Destination) -> None:
        name = destination.name
        if self._timeouts_in_a_row[name] >= _MAX_TIMEOUTS_IN_A_ROW:
            work.troubles[name] = TransientError("it is down, so its messages wait for a later run")
            return
        work.serve(destination)
        timed_out = isinstance(work.troubles.get(name), NoAnswer)
        self._timeouts_in_a_row[name] = self._timeouts_in_a_row[name] + 1 if timed_out else 0

    def _finish(self, unit: UnitId) -> None:
        work, sends = self._under_way.pop(unit)
        for send in sends:
            send.result()
        if work.was_overtaken():  # by another command, which ran the unit while we were sending
            self.wake(unit)
            return
        self._troubles |= {(unit, name): failure for name, failure in work.troubles.items()}
        work.finish()
