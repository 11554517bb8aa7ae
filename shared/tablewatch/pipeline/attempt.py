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
from tablewatch.model.log import NOTIFIER, TOPIC, Commit, ConnectionUse, Cursor, Entry, QueueItem
from tablewatch.model.results import Result
from tablewatch.model.units import RESULTS, Observation, Progress, Unit
from tablewatch.oncall.outages import Outages
from tablewatch.pipeline.connections import connections_reached, link_outages
from tablewatch.pipeline.exports import ENTRY, exports_of
from tablewatch.pipeline.results import result_rows
from tablewatch.store.base import Conflict, Missing, Store
from tablewatch.store.formats import DamagedState, pack, pack_lines
from tablewatch.store.journal import BlobKey, Journal, in_folder_of, pending, slug

DAMAGED_MEMORY = "damaged_memory"
"""In the `details` of a unit that cannot read its memory: the blob, and its `content_digest`."""

_EXPORTS_HELD_FOR = timedelta(days=1)
_MESSAGES_HELD_FOR = timedelta(days=30)
_ALWAYS_HELD = 100
"""How many items wait for `--send` however old they look, as a wrong clock makes them all."""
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
        deadline: float | None,
        progress: Progress,
        delivers: bool,
        if_changed: bool = False,
    ) -> None:
        self.id = str(uuid5(NAMESPACE_URL, f"tablewatch:{environment}/{unit.id}/{time}"))
        self.time = time
        self.deadline = deadline
        self.progress = progress
        self.if_changed = if_changed
        self.dry_run = False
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
            tables=self._tables_by_team(observation),
        )
        if not self.dry_run:
            self._note_connections(entry, observation)
        results = result_rows(judged, entry, unit.bundle) if unit.bundle else []
        return Outcome(observation, entry, results)

    def _tables_by_team(self, observation: Observation) -> dict[str, int]:
        if not (observation.usage and self._unit.uses):
            return {}
        unit, findings = self._unit, observation.findings
        teams = {f.key.table: f.owner.team for f in reversed(findings) if f.key != unit.whole}
        if unit.relation:
            teams = {unit.relation: unit.owner.team}
        return dict(Counter(team or "" for team in teams.values()))

    def _note_connections(self, entry: Entry, observation: Observation) -> None:
        outages, findings = Outages(self._journal.store), observation.findings
        entry.outages = self._entry.stopped_by if self._entry else {}
        is_stopped = any(f.failing and f.key == self._unit.whole for f in findings)
        # A catalog can answer while queries cannot, so a run that read nothing proves little.
        has_read = not observation.usage or observation.usage.tables_read
        is_proof = has_read or (self._unit.uses in entry.outages.values() and not entry.waiting)
        own = self._unit.uses if is_proof and not is_stopped else None
        for name in sorted(connections_reached(own, findings, self.incidents)):
            # Every unit's first run since the end reports it, in case the one that saw it died.
            ended, since = outages.record_success(name, entry.time), self.previous_time
            if ended and (ended.closed_at == entry.time or (since and since < ended.closed_at)):
                entry.outages[ended.incident.id] = name
        link_outages(outages, entry, self.incidents)
        entry.outages |= entry.stopped_by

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
        retries, retry_at = 0, None
        if longest := observation.retry.value:
            retries = (previous.retries if previous else 0) + 1
            retry_at = time + min(_FIRST_RETRY * 2 ** min(retries - 1, 20), longest)
        just_retired = retired and not (previous and previous.retired)
        parts = previous.parts if previous and previous.time == time else []
        if resume_at := observation.resume_at:
            retry_at = min(retry_at or resume_at, resume_at)
        return Commit(
            unit=entry.unit,
            number=entry.number,
            time=time,
            entry=blobs[ENTRY],
            memory=memory,
            keeps=keeps,
            queues=self._queues(previous, entry, time, blobs, keep_all=just_retired),
            lineage={} if retired else self._lineage(previous, observation.lineage),
            scheduled=self._unit.scheduled,
            retired=retired,
            parts=[*parts, self._unit.part] if self._unit.part else [],
            retry_at=retry_at,
            retries=retries,
            definition=self._unit.definition,
            open_incidents=len(entry.open),
            held=observation.held_exports,
            uses=ConnectionUse(unit.uses, unit.owner, unit.catalog, unit.relation)
            if unit.uses
            else None,
            outages=entry.stopped_by,
        )

    def _lineage(self, previous: Commit | None, lineage: Lineage | None) -> dict[str, str]:
        blobs = dict(previous.lineage) if previous else {}
        if lineage:
            data = pack(lineage)
            name = f"lineage-{sha1(data).hexdigest()[:16]}"
            if not blobs.get(lineage.scope, "").endswith(name):
                blobs[lineage.scope] = self.write(name, data)
        return blobs

    def _queues(
        self,
        previous: Commit | None,
        entry: Entry,
        time: datetime,
        blobs: dict[str, str],
        keep_all: bool,
    ) -> dict[str, list[QueueItem]]:
        """What each consumer has yet to deal with, and then this commit's share.

        `keep_all` is for a retired unit, whose own exports go on if it comes back.
        """
        news = blobs[ENTRY] if entry.has_news else None
        may_end_some = entry.outages or (previous and previous.repaired)
        shares = {TOPIC: news, NOTIFIER: blobs[ENTRY] if may_end_some else news}
        exports = exports_of(self._unit, self._journal.store)
        shares |= {export.name: blobs.get(export.attachment) for export in exports}
        if previous and keep_all:
            shares = dict.fromkeys(previous.queues) | shares
        cursors = self._journal.cursors(entry.unit) if previous else {}
        reached = max((cursor.number for cursor in cursors.values()), default=0)
        self._journal.require_record(slug(entry.unit), self.head, reached)
        queues = {name: pending(previous, cursors, name) if previous else [] for name in shares}
        if previous and previous.repaired:
            for export in (export for export in exports if export.name not in previous.queues):
                done = cursors.get(export.name, Cursor()).number
                queues[export.name] = _unexported(previous, export.attachment, done)
        for name in (export.name for export in exports if export.delivery and not self._delivers):
            queues[name] = _still_held(queues[name], time - _EXPORTS_HELD_FOR)
        queues[NOTIFIER] = _still_held(queues[NOTIFIER], time - _MESSAGES_HELD_FOR)
        for name, blob in shares.items():
            if blob:
                rows = [entry.changes.blob] if entry.changes and name == NOTIFIER else []
                queues[name].append(QueueItem(entry.number, time, blob, rows, self._delivers))
        return {name: queue for name, queue in queues.items() if queue}


def _still_held(queue: list[QueueItem], since: datetime) -> list[QueueItem]:
    """A laptop may never send, so what only its runs without `--send` found is let go in time."""
    older, recent = queue[:-_ALWAYS_HELD], queue[-_ALWAYS_HELD:]
    return [item for item in older if item.delivers or item.time > since] + recent


def _unexported(rebuilt: Commit, attachment: str, done: int) -> list[QueueItem]:
    """`repair` does not know a unit's own exports, so it leaves their blobs in `keeps`."""
    keys = {blob: BlobKey.parse(blob) for blob in rebuilt.keeps}
    return [
        QueueItem(key.number, rebuilt.time, blob)
        for blob, key in keys.items()
        if key.name == attachment and key.number > done
    ]
