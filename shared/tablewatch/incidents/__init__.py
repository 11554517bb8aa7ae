"""Compares a run's findings with the open incidents. Pure: no clock, store or network."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from hashlib import sha1

from msgspec.structs import replace

from tablewatch.incidents.sharing import shared_groups
from tablewatch.model.findings import Ending, Finding, Key, Severity, Status
from tablewatch.model.incidents import TURNED_CRITICAL, UNMONITORED, Closure, Incident, StateChange

_REPLACED = "this rule was edited or removed, and another of its kind checks the table"
_RELAPSE_IS_NEWS_AFTER = timedelta(hours=20)
"""After lingering this long, as between two nightly loads, any relapse is news."""
_STAYS_CRITICAL = timedelta(hours=4)
"""So that a metric which hovers around its critical level is not news at each crossing."""
_SUPERSEDED = "a new failure has taken its place"


class IncidentUpdate:
    """One commit's effect on a unit's incidents. Those it says nothing of stay as they are."""

    def __init__(
        self,
        incidents: Iterable[Incident],
        streaks: Iterable[tuple[Key, int]],
        *,
        unit: str,
        number: int,
        time: datetime,
    ) -> None:
        self.open = {incident.finding.key: incident for incident in incidents}
        self.streaks = dict(streaks)
        self.closed: list[Closure] = []
        self._rules = defaultdict[tuple[str, str], set[str]](set)
        """The names of the checks that gave findings, by table and kind."""
        self._news: list[Key] = []
        """The incidents that began to fail or to be errors, or that fail in a new part."""
        self._unit = unit
        self._number = number
        self._time = time

    def apply(self, finding: Finding) -> StateChange:
        key = finding.key
        self._rules[key.table, key.check].add(key.name)
        incident = self.open.get(key)
        if finding.waiting:
            return StateChange.STILL_FAILING if incident else StateChange.STILL_OK
        if incident and finding.ending:
            summary = _SUPERSEDED if finding.failing else finding.summary
            self._close(key, finding.ending, summary)
            return self.apply(finding) if finding.failing else StateChange.RESOLVED
        if finding.status is Status.SKIPPED:
            return self._skip(incident, finding) if incident else StateChange.STILL_OK
        streak = self.streaks.pop(key, 0) + 1
        if finding.failing != bool(incident) and streak < finding.patience:
            self.streaks[key] = streak
            return StateChange.STILL_FAILING if incident else StateChange.STILL_OK
        if finding.failing:
            self.open[key] = self._continued(incident, finding) if incident else self._new(finding)
            return StateChange.STILL_FAILING if incident else StateChange.NEW_FAILURE
        if incident:
            self._close(key, Ending.RECOVERED, finding.summary)
        return StateChange.RESOLVED if incident else StateChange.STILL_OK

    def remove(self, keys: Collection[Key]) -> None:
        for key in keys:
            self.streaks.pop(key, None)
            if key in self.open:
                names = self._rules[key.table, key.check]
                is_replaced = names and key.name not in names
                self._close(key, Ending.REMOVED, _REPLACED if is_replaced else UNMONITORED)

    def share_messages(self) -> None:
        """Call it after all findings have been applied."""
        news = (self.open[key].finding for key in self._news if key in self.open)
        for key, group in shared_groups(news).items():
            incident = self.open[key]
            self.open[key] = replace(
                incident, finding=replace(incident.finding, shared_group=group)
            )

    def _new(self, finding: Finding) -> Incident:
        self._news.append(finding.key)
        return Incident(
            id=sha1(repr((self._unit, self._number, *finding.key)).encode()).hexdigest()[:16],
            opened_at=finding.time or self._time,
            opened_in=self._number,
            seen_in=self._number,
            finding=finding,
            lingering_since=self._time if finding.lingering else None,
            has_lingered=finding.lingering,
            critical_at=self._critical_at(finding),
        )

    def _continued(self, incident: Incident, finding: Finding) -> Incident:
        beneath = _failure(incident) if finding.status is Status.ERROR else None
        earlier = (f for f in (incident.finding, incident.beneath) if f)
        alike = next((f for f in earlier if f.status is finding.status), None)
        if alike and alike.shared_group:
            finding = replace(finding, shared_group=alike.shared_group)
        critical_at = self._critical_at(finding) or incident.critical_at
        if finding.has_two_levels and critical_at and self._time - critical_at < _STAYS_CRITICAL:
            finding = replace(finding, severity=Severity.CRITICAL)
        later = replace(incident, finding=finding, beneath=beneath, seen_in=self._number)
        later.critical_at = critical_at and min(critical_at, self._time)
        before, since = incident.finding, incident.lingering_since
        if finding.lingering:
            later.lingering_since, later.has_lingered = min(since or self._time, self._time), True
        elif finding.status is Status.FAILED and incident.has_lingered:
            later.lingering_since, later.active_in = None, self._number
            # Bad rows that trickle in on and off are one failure, and only get reminders.
            if since and (not incident.relapses or self._time - since >= _RELAPSE_IS_NEWS_AFTER):
                later.relapses, later.worsened_in = incident.relapses + 1, self._number
        was_warning = (alike or before).severity is Severity.WARNING
        turned_critical = was_warning and finding.severity is Severity.CRITICAL
        if turned_critical and beneath and not alike:
            # The failure itself is no worse, so its acknowledgement must outlast the error.
            later.finding = replace(finding, details=finding.details | {TURNED_CRITICAL: True})
            turned_critical = False
        if turned_critical or finding.owner.team != before.owner.team:
            later.worsened_in = self._number
        if not {*finding.parts} <= {*(_failure(incident) or before).parts}:
            later.grew_in = self._number
        if not alike or later.grew_in == self._number:
            self._news.append(finding.key)
        return later

    def _critical_at(self, finding: Finding) -> datetime | None:
        is_critical = finding.has_two_levels and finding.severity is Severity.CRITICAL
        return self._time if is_critical else None

    def _skip(self, incident: Incident, finding: Finding) -> StateChange:
        """A skip ends an error, since the check ran. It says nothing about a failure."""
        if failure := _failure(incident):
            self.open[finding.key] = replace(incident, finding=failure, beneath=None)
            return StateChange.STILL_FAILING
        self._close(finding.key, Ending.RECOVERED, f"can be checked again; {finding.summary}")
        return StateChange.RESOLVED

    def _close(self, key: Key, ending: Ending, summary: str) -> None:
        self.streaks.pop(key, None)
        incident = self.open.pop(key)
        # An opening time that was corrected to the present can be after a dbt run's finish.
        incident = replace(incident, opened_at=min(incident.opened_at, self._time))
        self.closed.append(
            Closure(
                incident=incident,
                ending=ending,
                closed_at=self._time,
                closed_in=self._number,
                summary=summary,
            )
        )


def _failure(incident: Incident) -> Finding | None:
    return incident.finding if incident.finding.status is Status.FAILED else incident.beneath
