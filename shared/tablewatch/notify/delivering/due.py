"""Decides which messages a destination is owed, from an entry and what it has been sent. Pure."""

from collections import defaultdict
from collections.abc import Container
from datetime import timedelta

from tablewatch.model.findings import Severity
from tablewatch.model.incidents import Closure, Incident
from tablewatch.model.log import Entry
from tablewatch.notify.delivering.reasons import DueMessage, Reason
from tablewatch.notify.delivering.state import DeliveryState

_FIRST_WAITS_IF_CRITICAL = [timedelta(hours=hours) for hours in (4, 8, 16)]
_DAILY = timedelta(days=1, seconds=-30)
"""A little under a day, since a daily job that starts a second early must not skip its reminder."""


def due_messages(
    state: DeliveryState,
    entry: Entry,
    wanted: Container[str],
    acknowledged: Container[str],
    repeat: timedelta | None,
) -> list[DueMessage]:
    """The messages that `entry` calls for. `wanted` holds the incidents routed here.

    Recording each message as it is sent leaves only the rest due, should a crash follow.
    """
    missed = [c for c in entry.closed if _missed(state, c, wanted)]
    closed = _closures(state, entry)
    # A recovery says so itself if its table has more that is open.
    remaining = {(i.group, i.finding.key.table) for i in entry.open if i.id in wanted}
    gone = (state.told[closure.incident.id] for closure in closed)
    shrunk = {told.group for told in gone if (told.group, told.key.table) not in remaining}
    groups = defaultdict(list)
    for incident in entry.open:
        if incident.id in wanted:
            groups[incident.group].append(incident)
    standing = []
    for group, members in groups.items():
        if message := _about_open(state, entry, members, group in shrunk, acknowledged, repeat):
            standing.append(message)
    summary = [DueMessage(Reason.FLAPPED, closed=missed)] if missed else []
    endings = [DueMessage(Reason.CLOSED, closed=closed)] if closed else []
    ended = {closure.incident.finding.key for closure in closed}
    if ended and any(incident.finding.key in ended for incident in entry.open):
        return summary + endings + standing  # the last word must not be "recovered"
    return summary + standing + endings


def needs_new_page(state: DeliveryState, due: DueMessage, acknowledged: Container[str]) -> bool:
    """Whether the group's open alert must be resolved first, since updating one pages nobody.

    News may join an alert only if that has paged for something as severe, which is still going on.
    """
    if not (last := state.groups.get(due.group or "")):
        return False
    active = [i for i in due.members if not (i.finding.lingering or i.id in acknowledged)]
    if last.acknowledged:
        return bool(active)
    unpaged = {
        i.id
        for i in due.news
        if not (told := state.told.get(i.id)) or told.group != i.group or told.has_escalated(i)
    }
    paged = {i.finding.severity for i in active if i.id not in unpaged}
    new = {i.finding.severity for i in active if i.id in unpaged}
    return Severity.CRITICAL not in paged and not new <= paged


def _about_open(
    state: DeliveryState,
    entry: Entry,
    members: list[Incident],
    shrunk: bool,
    acknowledged: Container[str],
    repeat: timedelta | None,
) -> DueMessage | None:
    group = members[0].group
    changed = list(filter(state.is_news, members))
    if news := [incident for incident in changed if not _has_resumed(state, incident)]:
        return DueMessage(Reason.NEWS, group, members, news)
    last = state.groups.get(group)
    if any(i.finding.lingering and not state.told[i.id].has_lingered for i in members):
        return DueMessage(Reason.LINGERING, group, members)
    if changed:
        return DueMessage(Reason.RESUMED, group, members)
    # One that lingers again still gets a reminder for bad rows that came since the last.
    last_sent = last.number if last else 0
    active = [i for i in members if not i.finding.lingering or i.active_in > last_sent]
    active = [incident for incident in active if incident.id not in acknowledged]
    if shrunk and active and last_sent < entry.number:
        return DueMessage(Reason.SHRUNK, group, members)
    confirmed = any(incident.seen_in > state.through for incident in active)
    critical = any(incident.finding.severity is Severity.CRITICAL for incident in active)
    wait = _wait_before_reminder(repeat, critical, last.reminders if last else 0)
    if confirmed and (not last or entry.time - last.time >= wait):
        return DueMessage(Reason.REMINDER, group, members)
    return None


def _has_resumed(state: DeliveryState, incident: Incident) -> bool:
    """Whether it is back, after an error, at a failure that the destination knows all about."""
    told, last = state.told.get(incident.id), state.groups.get(incident.group)
    if not (told and last and told.hidden_group == incident.group):
        return False
    return max(incident.worsened_in, incident.grew_in) <= last.number


def _missed(state: DeliveryState, closure: Closure, wanted: Container[str]) -> bool:
    """Whether the incident came and went without the destination surely hearing of it."""
    incident = closure.incident
    skipped = incident.id in wanted and incident.opened_in > state.through
    return (
        incident.id not in state.told
        and (skipped or incident.id in state.maybe_told)
        and closure.closed_in > state.summarized_through
    )


def _closures(state: DeliveryState, entry: Entry) -> list[Closure]:
    """One for each incident that the destination knows of and that is no longer open."""
    known = {closure.incident.id: closure for closure in entry.closed}
    still_open = {incident.id for incident in entry.open}
    return [
        known.get(incident_id) or told.closure(incident_id, entry)
        for incident_id, told in state.told.items()
        if incident_id not in still_open
    ]


def _wait_before_reminder(repeat: timedelta | None, critical: bool, reminders: int) -> timedelta:
    """Counted from the last message. `reminders` is how many have been sent since the last news."""
    if repeat is not None:
        return repeat
    if critical and reminders < len(_FIRST_WAITS_IF_CRITICAL):
        return _FIRST_WAITS_IF_CRITICAL[reminders]
    return _DAILY
