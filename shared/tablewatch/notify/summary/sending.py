"""Makes each period's summary once, and keeps it until every destination has had it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from time import monotonic

from msgspec import Struct

from tablewatch.config.fields import listed
from tablewatch.config.settings import SummarySettings
from tablewatch.model.clock import is_mistaken
from tablewatch.model.errors import Failure, TransientError, as_failure
from tablewatch.model.units import Progress, no_progress
from tablewatch.notify.channel import PartlyRefused
from tablewatch.notify.delivering.pauses import pause, require_no_pause
from tablewatch.notify.destinations import Destination
from tablewatch.notify.message import Message
from tablewatch.notify.summary.figures import Summary, Tally
from tablewatch.notify.summary.wording import messages
from tablewatch.oncall.responses import Responses, read_responses
from tablewatch.store.documents import Documents, Stored
from tablewatch.store.journal import Journal, slug

_NAME = "summary"
_UNTIMED_LEASE_SECONDS = 900
_LEASE_MARGIN_SECONDS = 45


class _Unsent(Struct):
    summary: Summary
    waiting: dict[str, set[str]]
    """Each destination that is owed it, with the messages and steps that it has already had."""


class _State(Struct):
    through: datetime | None = None
    """The end of the last period that has been summed up."""
    counted: dict[str, int] = {}
    tally: Tally | None = None
    """The next period's, while it is being read."""
    unsent: list[_Unsent] = []


def summarize(
    journal: Journal, environment: str, tally: Tally, progress: Progress = no_progress
) -> Summary:
    responses = read_responses(journal.store, tally.end)
    tally.read(journal.store, responses, progress=progress)
    return _finished(journal, environment, tally, responses)


def _finished(journal: Journal, environment: str, tally: Tally, responses: Responses) -> Summary:
    heads = journal.heads()
    tally.count_renamed_once({slug(h.unit): slug(h.renamed_to) for h in heads if h.renamed_to})
    latest = filter(None, map(journal.latest_if_readable, heads))
    return tally.summary(environment, list(latest), responses)


@dataclass
class SummarySender:
    journal: Journal
    environment: str
    settings: SummarySettings
    destinations: list[Destination]
    report: Callable[[], bytes | None]
    """The report's page, for mail."""
    report_url: str | None
    deadline: float | None = None

    def __post_init__(self) -> None:
        self.made: Summary | None = None
        """The summary that `send_due` has made, if one was due."""
        self.oldest_unsent: datetime | None = None
        """The end of the oldest period that some destination has yet to hear of."""
        # Without the record, the latest period is sent again, which is better than no summary.
        self._records = Documents(self.journal.store, _NAME, _State, disposable=True)
        self._stored: Stored[_State] | None = None
        self._state = _State()

    def send_due(self, now: datetime, until_now: bool = False) -> dict[str, Failure]:
        """Returns the destinations that had trouble. Raises `Conflict` while another is at it.

        A period ends at its scheduled time, or at `now` with `until_now`.
        """
        slot, store = self.settings.schedule.slot(now), self.journal.store
        self._load(now)
        if not (self._is_due(slot) or self._state.unsent):
            return {}
        seconds = self.deadline - monotonic() if self.deadline else _UNTIMED_LEASE_SECONDS
        with store.lease(_NAME, seconds + _LEASE_MARGIN_SECONDS):
            self._load(now)
            if self._is_due(slot):
                self._sum_up(now if until_now else slot)
            return self._send_unsent()

    def _load(self, now: datetime) -> None:
        self._stored = self._records.get(_NAME)
        state = self._state = self._stored.value if self._stored else _State()
        if state.through and is_mistaken(state.through, now, self.journal.store.clock):
            state.through = None

    def _is_due(self, slot: datetime) -> bool:
        return not self._state.through or self._state.through < slot

    def _sum_up(self, end: datetime) -> None:
        """After a gap, such as a paused stack, one summary covers all the time since the last."""
        state, store = self._state, self.journal.store
        start = state.through or end - self.settings.every
        tally = state.tally = state.tally or Tally(
            start=start, end=end, counted_before=state.counted
        )
        responses = read_responses(store, end)
        if tally.read(store, responses, self.deadline):
            if tally.runs or state.through:  # a new stack has no past to sum up
                self.made = _finished(self.journal, self.environment, tally, responses)
                waiting = {name: set[str]() for name in listed(self.settings.to)}
                state.unsent.append(_Unsent(self.made, waiting))
            state.through, state.tally = tally.end, None
            state.counted = state.counted | tally.counted
        self._save()

    def _send_unsent(self) -> dict[str, Failure]:
        state, troubles, report = self._state, dict[str, Failure](), cache(self.report)
        wanted = {d.name: d for d in self.destinations if d.name in listed(self.settings.to)}
        for unsent in list(state.unsent):
            first, *others = messages(unsent.summary, self.report_url)
            pages = [replace(first, report=report), *others]
            for name in [name for name in unsent.waiting if name not in troubles]:
                try:
                    if name in wanted and (refusal := self._send(wanted[name], pages, unsent)):
                        troubles[name] = refusal
                    del unsent.waiting[name]
                except Exception as error:
                    troubles[name] = as_failure(error)
            if not unsent.waiting:
                state.unsent.remove(unsent)
                self._save()
        self.oldest_unsent = state.unsent[0].summary.end if state.unsent else None
        return troubles

    def _send(
        self, destination: Destination, pages: list[Message], unsent: _Unsent
    ) -> PartlyRefused | None:
        store, done, refusal = self.journal.store, unsent.waiting[destination.name], None
        for page in (page for page in pages if page.id not in done):
            require_no_pause(store, destination.name)
            if self.deadline and monotonic() > self.deadline:
                raise TransientError("no time was left to send")
            steps = len(done)
            try:
                destination.post(replace(page, done=done), store)
                done.add(page.id)
            except PartlyRefused as partly:
                refusal = partly
                done.add(page.id)
            except TransientError as failure:
                if failure.retry_after:
                    pause(store, destination.name, failure.retry_after)
                raise
            finally:
                if len(done) > steps:
                    self._save()
        return refusal

    def _save(self) -> None:
        self._stored = self._records.put(_NAME, self._state, self._stored)
