"""What one destination has been sent about one unit.

It does no I/O. Its field names are part of the stored format.
"""

from collections.abc import Callable, Container
from datetime import datetime

from msgspec import Struct

from tablewatch.model.findings import ERRORS, Status
from tablewatch.model.incidents import Incident
from tablewatch.model.log import Entry
from tablewatch.notify.channel import PagerTarget, Posted
from tablewatch.notify.delivering.reasons import DueMessage, Reason
from tablewatch.notify.delivering.records import EndedGroup, FormerAlerts, SentIncident
from tablewatch.notify.delivering.threads import SentGroup, ended_label
from tablewatch.notify.message import Message
from tablewatch.store.base import Store
from tablewatch.store.documents import Documents

_MAX_ENDED = 20


class DeliveryState(Struct, omit_defaults=True):
    """Only its own methods change its fields."""

    through: int = 0
    """The last entry whose incidents have all been sent."""
    summarized_through: int = 0
    """The last entry whose ended incidents have been sent."""
    waiting: bool = False
    """Whether a silence holds back some news of the entry `through`."""
    told: dict[str, SentIncident] = {}
    """The open incidents that the destination knows of, by id."""
    maybe_told: dict[str, int] = {}
    """Incidents in a send whose outcome is unknown, each with the number of its entry."""
    groups: dict[str, SentGroup] = {}
    alerts: set[str] = set()
    """The groups for which a pager may hold an open alert, which we must resolve."""
    pager: PagerTarget | None = None
    """Where those alerts are, so that they can be resolved after the settings have changed."""
    alert_label: str = ""
    """Part of those alerts' keys. It names the destination and the pager, so that resolving the
    alerts of a renamed or replaced destination cannot resolve those of its successor."""
    paged_as: str = ""
    """The unit's name in those alerts' keys, if it has been renamed since they were opened."""
    former: list[FormerAlerts] = []
    removed: bool = False
    """Whether the destination had left the settings when the unit's log was last delivered."""
    changes_through: int = 0
    """The last entry whose changed rows have been sent."""
    done: set[str] = set()
    """The steps that succeeded in a send that then failed. A retry skips them."""
    changes_wait: bool = False
    """Whether a silence holds back a watch's changes."""
    ended: list[EndedGroup] = []
    trouble: str = ""
    """Why the last try failed, if it did."""
    connection: str = ""
    """Set where it is about a connection's outages instead of a unit."""

    @property
    def newest_entry(self) -> int:
        """The last entry of which anything has been sent."""
        sent = (last.number for last in self.groups.values())
        return max(self.through, self.summarized_through, *sent, *self.maybe_told.values())

    @property
    def resolvable(self) -> list[str]:
        """The groups whose alerts are open at the pager, though their incidents have ended."""
        return sorted(self.alerts - self.groups.keys())

    @property
    def has_leftovers(self) -> bool:
        """Whether there are still alerts to resolve, messages to edit or groups to forget."""
        was_cut_short = self.groups and not self.told  # between a recovery and `finish`
        return bool(was_cut_short or self.resolvable or self.former or self.ended)

    def told_in(self, group: str, entry: Entry) -> list[Incident]:
        """The entry's open incidents that were last sent in that group."""
        return [i for i in entry.open if (told := self.told.get(i.id)) and told.group == group]

    def is_news(self, incident: Incident) -> bool:
        if (told := self.told.get(incident.id)) is None:
            return True
        if incident.group != told.group:
            return incident.seen_in > told.seen_in
        parts = incident.finding.parts
        return told.has_escalated(incident) or (
            parts != told.parts and not {*parts} <= {*told.parts}
        )

    def threads(self, message: DueMessage) -> list[str]:
        """The threads of the earlier messages that this one follows up."""
        told = [t for closure in message.closed if (t := self.told.get(closure.incident.id))]
        groups = [message.group] if message.group else [t.hidden_group or t.group for t in told]
        sent = map(self.groups.get, dict.fromkeys([*groups, *(t.group for t in told)]))
        return [last.thread for last in sent if last and last.thread]

    def start_after(self, number: int) -> None:
        """Skip the entries from before the destination was added, or came back."""
        self.through, self.removed = max(self.through, number), False

    def mark_removed(self, last: int) -> None:
        """It is owed nothing up to `last`. `told` is kept, in case it comes back."""
        self.through, self.removed = max(self.through, last), True

    def correct_times(self, is_wrong: Callable[[datetime], bool], time: datetime) -> None:
        """Replace the times that a wrong clock wrote, which would stop reminders."""
        for sent in self.groups.values():
            if sent.time > time and is_wrong(sent.time):
                sent.time = time

    def assume_told(self, entry: Entry, routed: Container[str]) -> list[Incident]:
        """For a state that replaces a lost one: the older incidents' ends must still be sent."""
        incidents = [*entry.open, *(closure.incident for closure in entry.closed)]
        older = [i for i in incidents if i.id in routed and i.opened_in <= self.through]
        self.maybe_told.update((incident.id, entry.number) for incident in older)
        return older

    def assume_paged(self, incidents: list[Incident], destination: str, pager: PagerTarget) -> None:
        """Each may have been sent as a failure or as an error, so both alerts may be open."""
        for incident in incidents:
            finding = incident.beneath or incident.finding
            usual = finding.group or finding.key.check
            for group in dict.fromkeys([usual, finding.message_group, incident.group, ERRORS]):
                self.open_alert(group, destination, pager)

    def begin_send(self, entry: Entry, message: DueMessage) -> bool:
        """Note what would need closing if the send arrived though it seemed to fail.

        Returns whether that changed the state, which must then be saved before the send.
        """
        before = len(self.maybe_told)
        self.maybe_told.update((i.id, entry.number) for i in message.news if i.id not in self.told)
        return len(self.maybe_told) != before

    def open_alert(self, group: str, destination: str, pager: PagerTarget) -> bool:
        """Like `begin_send`, for the alert that a pager will keep open."""
        if not self.alerts:
            self.alert_label, self.paged_as = f"{destination}/{pager.place}", ""
        is_new = group not in self.alerts
        self.alerts.add(group)
        self.pager = pager
        # The settings may have gone back to a former pager, whose alert is then in use again.
        for former in self.former:
            if (former.label, former.paged_as) == (self.alert_label, self.paged_as):
                former.groups.discard(group)
        return is_new

    def keep_alert_keys(self, old_name: str) -> None:
        """For a rename: an open alert can be resolved only with the key that opened it."""
        self.paged_as = self.paged_as or old_name
        for former in self.former:
            former.paged_as = former.paged_as or old_name

    def follow_pager(self, pager: PagerTarget | None, now: float) -> bool:
        """If the destination now leads to another pager or to none, set the open alerts aside.

        It then starts again from the open incidents. Returns whether that was so.
        """
        if pager and self.alerts and (not self.pager or self.pager.place == pager.place):
            self.pager = pager
            return False
        if self.alerts:
            alerts = FormerAlerts(self.pager, self.alert_label, self.alerts, now, self.paged_as)
            self.former.append(alerts)
        elif not (pager and self.told):  # with both, a destination of another type became a pager
            return False
        self.told, self.maybe_told, self.groups, self.alerts, self.pager = {}, {}, {}, set(), None
        return True

    def record_sent(
        self, entry: Entry, message: DueMessage, content: Message, posted: Posted | None
    ) -> None:
        self.done = set()
        if message.group:
            sent = self.groups.setdefault(message.group, SentGroup(entry.time, entry.number))
            sent.time, sent.number = entry.time, entry.number
            sent.reminders = 0 if message.news else sent.reminders
            sent.reminders += message.reason is Reason.REMINDER
            if posted:
                sent.record_post(posted, content)
            self.told |= {i.id: SentIncident.of(i, self.told.get(i.id)) for i in message.members}
            self.maybe_told = {i: n for i, n in self.maybe_told.items() if i not in self.told}
            return
        self.summarized_through = entry.number
        if message.reason is Reason.CLOSED:
            for closure in message.closed:
                del self.told[closure.incident.id]

    def begin_label(self, group: str, is_whole: bool) -> None:
        """Like `begin_send`, for telling the destination of acknowledgements."""
        sent = self.groups[group]
        sent.label, sent.acknowledged = None, sent.acknowledged or is_whole

    def record_label(self, group: str, label: str, is_whole: bool) -> None:
        self.groups[group].label, self.groups[group].acknowledged = label, is_whole

    def record_end_shown(self, ended: EndedGroup) -> None:
        self.ended.remove(ended)

    def record_trouble(self, cause: str) -> bool:
        """Returns whether it differs from the last."""
        is_new, self.trouble = cause != self.trouble, cause
        return is_new

    def record_changes_wait(self, wait: bool) -> bool:
        """Returns whether that is a change."""
        is_new, self.changes_wait = wait != self.changes_wait, wait
        return is_new

    def record_changes_sent(self, number: int) -> None:
        self.done, self.changes_through = set(), number

    def record_steps(self, steps: set[str]) -> None:
        self.done = set(steps)

    def record_resolved(self, group: str) -> None:
        self.alerts.remove(group)

    def record_former_resolved(self, former: FormerAlerts) -> None:
        self.former.remove(former)

    def finish(self, entry: Entry, wanted: Container[str], silenced: Container[str] = ()) -> None:
        """Move past the entry, and record the changes that need no message, such as fewer parts."""
        self.waiting = any(self.is_news(i) for i in entry.open if i.id in silenced)
        for incident in entry.open:
            if not (told := self.told.get(incident.id)):
                continue
            if incident.id in wanted:
                if incident.group in self.groups:
                    self.told[incident.id] = SentIncident.of(incident, told)
            elif incident.id not in silenced and _has_turned_into_failure(told, incident):
                self.told[incident.id] = told.without_error()
        alive = {group for told in self.told.values() for group in (told.group, told.hidden_group)}
        for group, sent in self.groups.items():
            if sent.first and group not in alive:
                self.ended.append(EndedGroup(sent.first, ended_label(group, entry)))
        del self.ended[:-_MAX_ENDED]
        self.groups = {group: sent for group, sent in self.groups.items() if group in alive}
        self.maybe_told = {i.id: n for i in entry.open if (n := self.maybe_told.get(i.id))}
        self.through, self.trouble = entry.number, ""


def _has_turned_into_failure(told: SentIncident, incident: Incident) -> bool:
    return told.status is Status.ERROR and incident.finding.status is Status.FAILED


def destination_starts(store: Store, *, disposable: bool = True) -> Documents[dict[str, int]]:
    """By the unit's slug: for each destination, the last entry from before it was added."""
    return Documents(store, "roster", dict[str, int], disposable)


def delivery_states(store: Store) -> Documents[DeliveryState]:
    """Each is named `<the unit's slug>/<the destination's name>`."""
    return Documents(store, "ledger", DeliveryState)
