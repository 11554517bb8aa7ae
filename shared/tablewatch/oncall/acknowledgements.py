"""Records who is dealing with an incident. That stops its reminders until it gets worse."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from tablewatch.model.findings import Status
from tablewatch.model.incidents import Incident
from tablewatch.model.log import UnitId
from tablewatch.store.base import Store
from tablewatch.store.documents import Documents
from tablewatch.store.journal import slug

KEPT_FOR = timedelta(days=100)
"""How long an acknowledgement outlasts its incidents, so that a summary can still count it."""


class Acknowledgement(Struct, kw_only=True, omit_defaults=True):
    """It covers incidents of one unit, or an outage of one connection."""

    by: str
    at: datetime
    reason: str = ""
    incidents: dict[str, Status]
    """By id, each with its status at the time."""
    number: int
    """The unit's last commit that the person can have known of."""
    withdrawn: list[str] = []
    """The incidents that have been given back."""

    def holds_for(self, incident: Incident) -> bool:
        """False once it has got worse, and while it has another status than it had then."""
        is_worse = max(incident.worsened_in, incident.grew_in) > self.number
        return (
            self.incidents.get(incident.shared_id) is incident.finding.status
            and incident.shared_id not in self.withdrawn
            and (not is_worse or bool(incident.finding.outage))
        )

    def __str__(self) -> str:
        return f"{self.by} ({self.reason})" if self.reason else self.by


class Acknowledgements:
    """Looks them up by incident."""

    def __init__(self, acknowledgements: Iterable[Acknowledgement] = ()) -> None:
        self._by_incident: dict[str, list[Acknowledgement]] = {}
        for acknowledgement in acknowledgements:
            for incident_id in acknowledgement.incidents:
                self._by_incident.setdefault(incident_id, []).append(acknowledgement)

    def history(self, incident_id: str) -> list[Acknowledgement]:
        """All that an incident has had, oldest first, whether it is open or has ended."""
        return self._by_incident.get(incident_id, [])

    def holding(self, incident: Incident) -> Acknowledgement | None:
        newest_first = reversed(self.history(incident.shared_id))
        return next((each for each in newest_first if each.holds_for(incident)), None)


def _stored(store: Store, *, disposable: bool = True) -> Documents[list[Acknowledgement]]:
    """A record for each unit. Losing one only brings reminders back."""
    return Documents(store, "ack", list[Acknowledgement], disposable)


def all_acknowledgements(store: Store) -> Acknowledgements:
    """It needs only the right to read."""
    by_unit = _stored(store, disposable=False).scan()
    return Acknowledgements(each for some in by_unit.values() for each in some)


def acknowledgements_of(store: Store, unit: UnitId) -> Acknowledgements:
    return Acknowledgements(_stored(store).value(slug(unit)) or ())


def acknowledge(
    store: Store, unit: UnitId, new: Acknowledgement, still_open: Sequence[Incident]
) -> None:
    """It also clears away the unit's old ones, unless they cover something in `still_open`."""
    open_ids = {incident.shared_id for incident in still_open}
    oldest = min(new.at.timestamp(), store.clock()) - KEPT_FOR.total_seconds()

    def with_new(earlier: list[Acknowledgement] | None) -> list[Acknowledgement]:
        kept = [
            each
            for each in earlier or ()
            if each.at.timestamp() > oldest or not open_ids.isdisjoint(each.incidents)
        ]
        return kept if new in kept else [*kept, new]

    _stored(store).update(slug(unit), with_new)


def withdraw(store: Store, unit: UnitId, incidents: Sequence[Incident]) -> None:
    ids = {incident.shared_id for incident in incidents}

    def given_back(earlier: list[Acknowledgement] | None) -> list[Acknowledgement]:
        return [
            replace(each, withdrawn=sorted({*each.withdrawn, *(ids & each.incidents.keys())}))
            for each in earlier or ()
        ]

    _stored(store).update(slug(unit), given_back)
