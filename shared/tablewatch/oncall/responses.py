"""Tells who has acknowledged or silenced an incident. It only reads, and needs no config."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from tablewatch.model.incidents import Incident
from tablewatch.model.log import Entry
from tablewatch.oncall.acknowledgements import (
    Acknowledgement,
    Acknowledgements,
    all_acknowledgements,
)
from tablewatch.oncall.silences import Silence, active_silences
from tablewatch.oncall.subjects import matches, subject_of
from tablewatch.store.base import Store


class Response(NamedTuple):
    acknowledged: Acknowledgement | None
    """The acknowledgement that holds now."""
    earlier: list[Acknowledgement]
    """The others, oldest first. They were withdrawn, replaced, or ended by a turn for the worse."""
    silences: list[Silence]
    """Those in force that cover the incident."""


@dataclass(frozen=True)
class Responses:
    acknowledgements: Acknowledgements
    silences: list[Silence]

    def to(self, entry: Entry, incident: Incident) -> Response:
        """For one of the entry's open incidents."""
        holding = self.acknowledgements.holding(incident)
        earlier = [a for a in self.acknowledgements.history(incident.shared_id) if a is not holding]
        covering = (
            s for s in self.silences if matches(s.match, subject_of(entry, incident.finding))
        )
        return Response(holding, earlier, list(covering))

    def time_to_acknowledge(self, incident: Incident) -> timedelta | None:
        """From its opening to its first acknowledgement. It may have ended since."""
        history = self.acknowledgements.history(incident.shared_id)
        return max(history[0].at - incident.opened_at, timedelta()) if history else None


def read_responses(store: Store, now: datetime) -> Responses:
    return Responses(all_acknowledgements(store), active_silences(store, now))
