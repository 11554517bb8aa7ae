"""Turns a reaction to a chat message into an acknowledgement.

Reactions are polled, since being told of them would need an address that is open to the internet.
"""

from collections.abc import Mapping
from datetime import datetime
from time import monotonic
from typing import NamedTuple

from msgspec import Struct

from tablewatch.model.errors import Failure, TransientError
from tablewatch.model.log import CONNECTIONS, Commit, UnitId
from tablewatch.notify.channel import MessageGone
from tablewatch.notify.delivering.state import DeliveryState, delivery_states
from tablewatch.notify.destinations import BoundChat
from tablewatch.oncall.acknowledgements import Acknowledgement, acknowledge
from tablewatch.oncall.outages import Outages, connection_id
from tablewatch.store.documents import Documents
from tablewatch.store.journal import Journal, slug

_MOST_LOOKS = 40
"""In one poll. Slack allows an app 50 a minute."""
_SECONDS_BETWEEN_POLLS = 50
_FRESH_SECONDS = 3600
"""A group's messages are looked at in every poll for this long after its last one."""
_SECONDS_BETWEEN_LATER_LOOKS = 290
_SECONDS_AFTER_A_REFUSAL = 3600


class _Look(Struct, array_like=True):
    """The last look at a message."""

    time: float
    number: int
    """The last entry that had been sent by then. A new reaction covers nothing after it."""
    users: list[str] = []


class _Polls(Struct):
    time: float = 0
    wait: float = 0
    looks: dict[str, _Look] = {}


class _Candidate(NamedTuple):
    handle: str
    unit: UnitId
    group: str
    state: DeliveryState


def units_with_open_incidents(heads: list[Commit]) -> dict[UnitId, UnitId]:
    """Each with the unit whose log delivers it: itself or, for a connection, one that it stops."""
    found = {connection_id(name): head.unit for head in heads for name in head.outages.values()}
    return found | {head.unit: head.unit for head in heads if head.open_incidents}


class Poll:
    """One destination's messages about the open incidents."""

    def __init__(
        self,
        journal: Journal,
        name: str,
        chat: BoundChat,
        handles: Mapping[str, str],
        now: datetime,
    ) -> None:
        self._journal = journal
        self._name = name
        self._chat = chat
        self._handles = {user: handle.removeprefix("@") for handle, user in handles.items()}
        self._now = now

    def run(self, units: list[UnitId], deadline: float | None) -> list[UnitId]:
        """Returns the units that have new acknowledgements. A chat that refuses stops nothing."""
        records = Documents(self._journal.store, "reactions", _Polls, disposable=True)
        polls, time = records.value(self._name) or _Polls(), self._now.timestamp()
        if 0 <= time - polls.time < polls.wait:
            return []
        candidates, looks = self._candidates(units, polls.looks)
        if not candidates:
            return []
        acknowledged, wait = [], float(_SECONDS_BETWEEN_POLLS)
        for candidate in sorted(candidates, key=lambda c: looks[c.handle].time)[:_MOST_LOOKS]:
            if deadline and monotonic() > deadline:
                break
            before = looks[candidate.handle]
            try:
                users = self._chat.reactions(candidate.handle)
            except MessageGone:
                users = before.users
            except Failure as failure:
                may_pass = isinstance(failure, TransientError)
                asked = failure.retry_after if isinstance(failure, TransientError) else None
                wait = max(wait, asked or 0) if may_pass else _SECONDS_AFTER_A_REFUSAL
                break
            if new := [user for user in users if user not in before.users]:
                self._acknowledge(candidate, new[0], before.number)
                acknowledged.append(candidate.unit)
            sent = candidate.state.groups[candidate.group]
            looks[candidate.handle] = _Look(time, sent.number, users)
        records.update(self._name, lambda _: _Polls(time, wait, looks))
        return acknowledged

    def _candidates(
        self, units: list[UnitId], known: dict[str, _Look]
    ) -> tuple[list[_Candidate], dict[str, _Look]]:
        """The messages that are due a look, and the last look at every message."""
        states, time = delivery_states(self._journal.store), self._now.timestamp()
        candidates, looks = [], {}
        for unit in units:
            # Unlike `get`, a scan passes over a damaged record, which its delivery reports.
            name = f"{slug(unit)}/{self._name}"
            state = states.scan(name).get(name, DeliveryState())
            for group, sent in state.groups.items():
                is_fresh = time - sent.time.timestamp() < _FRESH_SECONDS
                for handle, number in sent.messages.items():
                    look = looks[handle] = known.get(handle) or _Look(0, number)
                    is_due = is_fresh or abs(time - look.time) >= _SECONDS_BETWEEN_LATER_LOOKS
                    if is_due and not sent.acknowledged:
                        candidates.append(_Candidate(handle, unit, group, state))
        return candidates, looks

    def _acknowledge(self, candidate: _Candidate, user: str, number: int) -> None:
        journal, unit = self._journal, candidate.unit
        if unit.monitor == CONNECTIONS:
            entry = Outages(journal.store).of(unit.name)
        else:
            head = journal.head(unit)
            entry = journal.latest_if_readable(head.value) if head else None
        if not entry:
            return
        told = candidate.state.told
        members = candidate.state.told_in(candidate.group, entry)
        incidents = {i.id: told[i.id].status for i in members if i.opened_in <= number}
        if incidents:
            by = self._handles.get(user) or self._chat.name_of(user)
            new = Acknowledgement(by=by, at=self._now, incidents=incidents, number=number)
            acknowledge(journal.store, unit, new, entry.open)
