"""One pass over the runs that an account has finished since the last."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime, timedelta
from time import monotonic
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tablewatch.dbt.artifacts import instant
from tablewatch.dbt.cloud_api import CloudApi, Throttled
from tablewatch.dbt.cloud_run import NotReady, Reader
from tablewatch.dbt.collector import Collector, Digest
from tablewatch.dbt.failures import JOB
from tablewatch.dbt.settings import Cloud
from tablewatch.dbt.verdicts import Environment
from tablewatch.model.errors import Failure, TransientError, as_failure
from tablewatch.model.findings import Finding, Key, Severity, recovery, unknown
from tablewatch.model.units import Observation, Run
from tablewatch.store.formats import pack, unpack

_RETRY_FOR = timedelta(days=1)
_COOLDOWN = timedelta(minutes=5)
_OUTAGE = 10
"""After so many unreadable runs in a row, the fault is not the runs'."""
_DELETED = 2
_ARTIFACTS = "artifacts"


class Memory(Struct):
    cursor: datetime
    """Runs that finished before it are not looked for. It trails by the overlap."""
    seen: dict[str, datetime] = {}
    """The finish times of the runs since the cursor that are collected or owed."""
    owed: dict[str, datetime] = {}
    """The runs that could not be read, and since when."""
    environments: dict[str, Environment] = {}


class _Read(NamedTuple):
    digest: Digest
    job: str
    gaps: list[Failure]


class _Task(NamedTuple):
    id: str
    finished: datetime | None
    """None for a run that is owed, which the cursor has already passed."""
    future: Future[_Read | None]


class Collection:
    def __init__(self, unit: Collector, cloud: Cloud, api: CloudApi, run: Run) -> None:
        self._unit = unit
        self._cloud = cloud
        self._api = api
        self._run = run
        self._sampler = unit.sampler(run)
        start = instant(cloud.since) if cloud.since else run.time
        self._memory = unpack(run.memory, Memory) if run.memory else Memory(start)
        # Alerts and uploads follow the last commit, so half of the time is left for them.
        self._last_start = run.deadline and (monotonic() + run.deadline) / 2
        self._unread_in_a_row = 0
        self._reached: datetime | None = None
        self._unready: list[datetime] = []

    def observations(self) -> Iterator[Observation]:
        if self._run.memory is None:
            # Should the first collection fail, the next still starts from here.
            yield self._remembering(Observation(final=False))
        key, last = Key(self._unit.id.name, "api"), Observation()
        pool = ThreadPoolExecutor(self._cloud.parallel)
        try:
            for task in self._tasks(pool):
                if observation := self._take(task):
                    observation.final = False
                    yield self._remembering(observation)
            if self._reached:
                self._advance(self._reached)
            last.removed = list(filter(self._is_deleted, self._run.incidents))
            last.findings.append(recovery(key, "dbt Cloud answers again"))
        except TransientError as failure:
            # Tries that fall within one cooldown are refused too, and tell nothing new.
            in_vain = _COOLDOWN // self._cloud.every if isinstance(failure, Throttled) else 0
            last.findings.append(self._error(key, failure, "account", patience=2 + in_vain))
            last.final = False
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        yield self._remembering(last)

    def _tasks(self, pool: ThreadPoolExecutor) -> Iterator[_Task]:
        """In order, while those after them are being read."""
        ahead = deque[_Task]()
        for id, finished in self._wanted():
            since = self._memory.owed.get(id, self._run.time)
            last_try = self._run.time - since >= _RETRY_FOR
            ahead.append(_Task(id, finished, pool.submit(self._read, id, last_try)))
            if len(ahead) > self._cloud.parallel:
                yield ahead.popleft()
                late = self._last_start and monotonic() > self._last_start
                if late or self._unread_in_a_row >= _OUTAGE:
                    break
        yield from ahead

    def _wanted(self) -> Iterator[tuple[str, datetime | None]]:
        """New runs, oldest first; then those that are owed, which may well be slow again."""
        memory, start, end = self._memory, self._memory.cursor, self._run.time
        owed, known = list(memory.owed), {*memory.seen, *memory.owed}
        runs = self._api.finished_runs(start, end) if start < end else ()
        for done, (record, total) in enumerate(runs, 1):
            if (id := str(record["id"])) not in known:
                known.add(id)
                yield id, instant(record["finished_at"])
            self._run.progress(min(done, total), total)
        self._reached = end
        for id in owed:
            yield id, None

    def _read(self, id: str, last_try: bool) -> _Read | None:
        """None for a run that is given up, after a day of errors about it."""
        try:
            if (record := self._api.run(id)) is None:
                raise Failure("dbt Cloud lists it, but answers HTTP 404 for it")
            with ExitStack() as room:
                reader = Reader(self._api, self._cloud, record, self._run.time, room, last_try)
                run = reader.read()
                return _Read(self._unit.digest(run, self._sampler), run.job, reader.gaps)
        except Exception as error:
            if last_try and not isinstance(error, TransientError):
                return None
            raise

    def _take(self, task: _Task) -> Observation | None:
        run, memory, key = self._run, self._memory, Key(f"run {task.id}", "collection")
        try:
            read = task.future.result(run.deadline and max(run.deadline - monotonic(), 0))
        except NotReady:
            self._unready.append(task.finished or memory.cursor)
            return None
        except Throttled:
            raise
        except Exception as error:
            timed_out = isinstance(error, TimeoutError)
            failure = Failure("it was not read in time") if timed_out else as_failure(error)
            observation = Observation(findings=[self._error(key, failure, "run", patience=2)])
            memory.owed[task.id] = memory.owed.pop(task.id, run.time)  # to the back of the queue
            self._unread_in_a_row += 1
        else:
            self._unread_in_a_row = 0
            observation = self._collected(read) if read else Observation(removed=[key])
            if memory.owed.pop(task.id, None) and read:
                observation.findings.append(recovery(key, "it is collected"))
        if task.finished:
            memory.seen[task.id] = task.finished
            self._advance(task.finished)
        return observation

    def _collected(self, read: _Read) -> Observation:
        """A gap cannot be mended, so its error lasts until a run of the job is read in full."""
        observation = self._unit.observation(read.digest, self._memory.environments, self._run)
        summary, incidents = read.digest.summary, self._run.incidents
        key = next(
            (key for key in incidents if (key.check, key.name) == (_ARTIFACTS, read.job)),
            Key(summary.job, _ARTIFACTS, read.job),
        )
        if read.gaps:
            gap = Failure(f"run {summary.id}: {read.gaps[0].cause}", read.gaps[0].detail)
            finding = self._error(key, gap, JOB, patience=1)
            owner = replace(finding.owner, team=summary.team)
            observation.findings.append(replace(finding, owner=owner, link=summary.link))
        elif key in incidents:
            observation.findings.append(recovery(key, f"run {summary.id} is read in full"))
        return observation

    def _is_deleted(self, key: Key) -> bool:
        """Whether an incident's job or environment can never run again."""
        scope, _, id = key.name.rpartition("|")
        try:
            if key.check in (JOB, _ARTIFACTS):
                job = self._api.job(id.partition(".")[2])
                return job is None or job.get("state") == _DELETED
            if not scope:
                return False
            project, environment, *_ = scope.split("/")
            if (projects := self._api.projects()) and project not in projects:
                return True
            return environment not in (self._api.environments(project) or [environment])
        except TransientError:
            raise
        except Failure:
            return False

    def _advance(self, time: datetime) -> None:
        memory = self._memory
        memory.cursor = max(memory.cursor, min([time - self._cloud.overlap, *self._unready]))
        memory.seen = {id: ended for id, ended in memory.seen.items() if ended >= memory.cursor}

    def _error(self, key: Key, failure: Failure, noun: str, patience: int) -> Finding:
        finding = unknown(key, failure, Severity.CRITICAL, self._unit.owner)
        return replace(finding, noun=noun, patience=patience)

    def _remembering(self, observation: Observation) -> Observation:
        observation.memory = pack(self._memory)
        return observation
