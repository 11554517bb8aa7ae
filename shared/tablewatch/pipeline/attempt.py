"""One try at running a unit: reads its state, and turns observations into commits."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cached_property
from hashlib import sha1
from uuid import NAMESPACE_URL, uuid4, uuid5

from msgspec import Struct
from msgspec.structs import replace

from tablewatch.incidents import IncidentUpdate
from tablewatch.model.clock import is_mistaken
from tablewatch.model.findings import Key
from tablewatch.model.incidents import Incident
from tablewatch.model.lineage import Lineage
from tablewatch.model.log import Commit, ConnectionUse, Entry
from tablewatch.model.results import Result
from tablewatch.model.units import RESULTS, Observation, Progress, Unit, no_progress
from tablewatch.oncall.outages import Outages
from tablewatch.pipeline.connections import record_connections
from tablewatch.pipeline.exports import ENTRY, exports_of
from tablewatch.pipeline.queues import next_queues
from tablewatch.pipeline.results import result_rows
from tablewatch.store.base import Conflict, Missing, Store
from tablewatch.store.formats import DamagedState, pack, pack_lines
from tablewatch.store.journal import Cursors, Journal, in_folder_of, slug

DAMAGED_MEMORY = "damaged_memory"
"""In the `details` of a unit that cannot read its memory: the blob, and its `content_digest`."""

_FIRST_RETRY = timedelta(minutes=1)


def content_digest(store: Store, blob: str) -> str:
    try:
        return sha1(store.read_blob(blob)).hexdigest()
    except Missing:
        return ""


class Outcome(Struct, frozen=True):
    """One observation, and what it did to the unit's incidents."""

    observation: Observation
    entry: Entry
    results: list[Result]


class Attempt:
    """The `Run` that a unit sees. A dry run does all the same but writes nothing."""

    def __init__(
        self,
        unit: Unit,
        journal: Journal,
        *,
        environment: str,
        time: datetime,
        deadline: float | None = None,
        progress: Progress = no_progress,
        delivers: bool = False,
        if_changed: bool = False,
        dry_run: bool = False,
    ) -> None:
        self.id = str(uuid5(NAMESPACE_URL, f"tablewatch:{environment}/{unit.id}/{time}"))
        self.time = time
        self.deadline = deadline
        self.progress = progress
        self.if_changed = if_changed
        self.dry_run = dry_run
        self.head = journal.head(unit.id)
        self._unit = unit
        self._journal = journal
        self._environment = environment
        self._delivers = delivers
        # It begins with the time, so that `repair` can tell which of two attempts came last.
        self._token = f"{int(journal.store.clock() * 1000):012x}{uuid4().hex[:8]}"
        self._unwritten: dict[str, bytes] = {}
        self._entry = journal.latest(self.head.value) if self.head else None
        if not self.head:
            name = slug(unit.id)
            reached = max(journal.number_in_cursors(name), journal.number_in_blobs(name))
            journal.require_record(name, None, reached)

    def is_superseded(self, due: datetime) -> bool:
        """Whether a run at or after `due` is already committed."""
        if not (self._unit.ordered_by_time and self.head):
            return False
        done = self.head.value.parts
        if self.head.value.time == due and done and self._unit.part not in done:
            return False
        return self.head.value.time >= due and not self._is_mistaken(self.head.value.time)

    def explain(self, damage: DamagedState) -> tuple[DamagedState, dict[str, list[str]]]:
        """For damage that the unit met: an error that names the file, and details for `repair`."""
        if not (self.head and (memory := self.head.value.memory)):
            return damage, {}
        blobs = {self.location(blob): blob for blob in self.head.value.keeps}
        blob = blobs.get(damage.location or "", memory)
        details = {DAMAGED_MEMORY: [blob, content_digest(self._journal.store, blob)]}
        return DamagedState(damage.location or self.location(memory)), details

    @cached_property
    def incidents(self) -> Mapping[Key, Incident]:
        return {
            i.finding.key: replace(i, opened_at=self.time) if self._is_mistaken(i.opened_at) else i
            for i in (self._entry.open if self._entry else ())
        }

    @property
    def previous_time(self) -> datetime | None:
        return self.head.value.time if self.head else None

    @cached_property
    def memory(self) -> bytes | None:
        if not (self.head and self.head.value.memory):
            return None
        if not (data := self.read(self.head.value.memory)):
            raise DamagedState(self.location(self.head.value.memory))
        return data

    @property
    def longest_read(self) -> int:
        return self._journal.store.longest_read

    def read(self, blob: str, start: int = 0, end: int | None = None) -> bytes:
        if blob in self._unwritten:
            return self._unwritten[blob][start:end]
        try:
            return self._journal.store.read_blob(in_folder_of(self._unit.id, blob), start, end)
        except Missing:
            if self._journal.head(self._unit.id) != self.head:  # a dry run holds no lease
                raise Conflict(f"another run of {self._unit.id} has replaced its state") from None
            raise DamagedState(self.location(blob)) from None

    def location(self, blob: str) -> str:
        return self._journal.store.location(in_folder_of(self._unit.id, blob))

    def write(self, name: str, data: bytes) -> str:
        key = self._journal.blob_key(self._unit.id, self._next_number, self._token, name)
        if self.dry_run:
            self._unwritten[key] = data
        else:
            self._journal.store.write_blob(key, data)
        return key

    def record(self, observation: Observation, *, retired: bool = False) -> Outcome:
        outcome = self._outcome(observation)
        if not self.dry_run:
            self.head = self._journal.commit(self._commit(outcome, retired), self.head)
        self._entry = outcome.entry
        del self.incidents
        if observation.memory is not None:
            self.memory = observation.memory or None
        return outcome

    def _is_mistaken(self, stored: datetime) -> bool:
        return stored > self.time and is_mistaken(stored, self.time, self._journal.store.clock)

    @property
    def _next_number(self) -> int:
        return self._entry.number + 1 if self._entry else 1

    def _outcome(self, observation: Observation) -> Outcome:
        unit, number, time = self._unit, self._next_number, observation.time or self.time
        update = IncidentUpdate(
            self.incidents.values(),
            self._entry.streaks if self._entry else (),
            unit=f"{self._environment}/{unit.id}",
            number=number,
            time=time,
        )
        judged = [(finding, update.apply(finding)) for finding in observation.findings]
        update.remove(observation.removed)
        update.share_messages()
        entry = Entry(
            unit=unit.id,
            number=number,
            time=time,
            run_id=self.id,
            environment=self._environment,
            catalog=unit.catalog,
            team=unit.owner.team,
            relation=unit.relation,
            next_run=unit.schedule.after(self.time) if unit.scheduled else None,
            is_partial=bool(unit.part),
            open=list(update.open.values()),
            closed=update.closed,
            streaks=list(update.streaks.items()),
            changes=observation.changes,
            statuses=dict(Counter(finding.status.value for finding in observation.findings)),
            usage=observation.usage,
            waiting=observation.waiting,
            facts=observation.facts,
            tables=_tables_by_team(unit, observation),
        )
        if not self.dry_run:
            entry.outages = self._entry.stopped_by if self._entry else {}
            record_connections(Outages(self._journal.store), unit, self, observation, entry)
        results = result_rows(judged, entry, unit.bundle) if unit.bundle else []
        return Outcome(observation, entry, results)

    def _commit(self, outcome: Outcome, retired: bool) -> Commit:
        unit, entry, observation = self._unit, outcome.entry, outcome.observation
        previous = self.head.value if self.head else None
        blobs = dict(observation.attachments)
        if outcome.results:
            blobs[RESULTS] = self.write(RESULTS, pack_lines(outcome.results))
        memory, keeps = (previous.memory, previous.keeps) if previous else (None, [])
        if observation.memory is not None:
            keeps = [in_folder_of(entry.unit, blob) for blob in observation.keeps]
            if not observation.memory or observation.memory != self.memory:
                memory = self.write("memory", observation.memory) if observation.memory else None
        # The entry is written last, so `repair` knows that an attempt with an entry is complete.
        blobs[ENTRY] = self.write(ENTRY, pack(entry))
        time = self.time
        if previous and not self._is_mistaken(previous.time):
            time = max(previous.time, time)
        retries, retry_at = _retry(observation, previous, time)
        parts = previous.parts if previous and previous.time == time else []
        use = unit.uses and ConnectionUse(unit.uses, unit.owner, unit.catalog, unit.relation)
        cursors = self._cursors()
        commit = Commit(
            unit=entry.unit,
            number=entry.number,
            time=time,
            entry=blobs[ENTRY],
            memory=memory,
            keeps=keeps,
            lineage={} if retired else self._lineage(previous, observation.lineage),
            scheduled=unit.scheduled,
            retired=retired,
            parts=[*parts, unit.part] if unit.part else [],
            retry_at=retry_at,
            retries=retries,
            definition=unit.definition,
            open_incidents=len(entry.open),
            held=observation.held_exports,
            uses=use or None,
            outages=entry.stopped_by,
        )
        exports = exports_of(unit, self._journal.store)
        queues = next_queues(commit, previous, cursors, entry, blobs, exports, self._delivers)
        return replace(commit, queues=queues)

    def _cursors(self) -> Cursors:
        """Raises `DamagedRecord` if a consumer is ahead of the unit's record."""
        cursors = self._journal.cursors(self._unit.id) if self.head else {}
        reached = max((cursor.number for cursor in cursors.values()), default=0)
        self._journal.require_record(slug(self._unit.id), self.head, reached)
        return cursors

    def _lineage(self, previous: Commit | None, lineage: Lineage | None) -> dict[str, str]:
        blobs = dict(previous.lineage) if previous else {}
        if lineage:
            data = pack(lineage)
            name = f"lineage-{sha1(data).hexdigest()[:16]}"
            if not blobs.get(lineage.scope, "").endswith(name):
                blobs[lineage.scope] = self.write(name, data)
        return blobs


def _tables_by_team(unit: Unit, observation: Observation) -> dict[str, int]:
    if not (observation.usage and unit.uses):
        return {}
    findings = observation.findings
    teams = {f.key.table: f.owner.team for f in reversed(findings) if f.key != unit.whole}
    if unit.relation:
        teams = {unit.relation: unit.owner.team}
    return dict(Counter(team or "" for team in teams.values()))


def _retry(
    observation: Observation, previous: Commit | None, time: datetime
) -> tuple[int, datetime | None]:
    """How many runs in a row have asked for a retry, and when to run again."""
    if not (longest := observation.retry.value):
        return 0, observation.resume_at
    before = previous.retries if previous else 0
    retry_at = time + min(_FIRST_RETRY * 2 ** min(before, 20), longest)
    return before + 1, min(retry_at, observation.resume_at or retry_at)
