"""Likely causes and effects, for a failure's message. Failing to find them stops no alert."""

from concurrent.futures import ThreadPoolExecutor
from threading import Lock

from tablewatch.incidents.causes import Causes
from tablewatch.model.incidents import Incident
from tablewatch.model.log import Entry
from tablewatch.store.journal import Journal

_READERS = 8


class Hints:
    """Reads the other units only once a message needs them. Destinations share it."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._lock = Lock()
        self._causes: dict[int, Causes] = {}

    def about(self, entry: Entry, incident: Incident) -> tuple[str, ...]:
        if not incident.finding.relation:
            return ()
        with self._lock:
            try:
                if entry.number not in self._causes:
                    self._causes[entry.number] = Causes((), ())  # so that a failure is not retried
                    self._causes[entry.number] = self._read(entry)
                return tuple(self._causes[entry.number].notes(entry.unit, incident))
            except Exception:
                return ()

    def _read(self, entry: Entry) -> Causes:
        heads = self._journal.heads()
        lineages = list(self._journal.lineages(heads))
        others = [head for head in heads if lineages and head.unit != entry.unit]
        with ThreadPoolExecutor(_READERS) as pool:
            entries = filter(None, pool.map(self._journal.latest_if_readable, others))
            return Causes([*entries, entry], lineages)
