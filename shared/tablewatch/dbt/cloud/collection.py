"""One pass over the runs that an account has finished since the last."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from time import monotonic
from typing import NamedTuple

from msgspec import field
from msgspec.structs import replace

from tablewatch.dbt.artifacts import instant
from tablewatch.dbt.cloud.api import CloudApi, Throttled
from tablewatch.dbt.cloud.run import CloudRunReader, NotReady
from tablewatch.dbt.collector import Collector, ProcessedRun
from tablewatch.dbt.judging.jobs import JOB
from tablewatch.dbt.settings import Cloud
from tablewatch.dbt.state import UnitState
from tablewatch.model.errors import Failure, TransientError, as_failure
from tablewatch.model.findings import Finding, Key, Severity, recovery, unknown
from tablewatch.model.units import Observation, Run
from tablewatch.store.formats import pack, unpack

_RETRY_FOR = timedelta(days=1)
_COOLDOWN = timedelta(minutes=5)
_MAX_UNREAD_IN_A_ROW = 10
"""This many unreadable runs in a row mean an outage, so the collection stops."""
_DELETED = 2
"""The `state` of a job that was deleted."""
_ARTIFACTS = "artifacts"


class AccountState(UnitState, kw_only=True):
    cursor: datetime
    """Runs that finished before it are not looked for. It trails the latest finish by the
    overlap. Our own clock does not move it, since a wrong one would make it skip runs."""
    seen: dict[str, datetime] = {}
    """The finish times of the runs since the cursor that are collected or in `to_retry`."""
    to_retry: dict[str, datetime] = field(default_factory=dict, name="owed")
    """The runs that could not be read, and since when."""


class _ReadRun(NamedTuple):
    processed: ProcessedRun
    job: str
    unreadable: list[Failure]


class _Task(NamedTuple):
    id: str
    finished: datetime | None
    """None for a run that is being retried, which the cursor has already passed."""
    future: Future[_ReadRun | None]


class CloudCollection:
    def __init__(self, unit: Collector, cloud: Cloud, api: CloudApi, run: Run) -> None:
        self._unit = unit
        self._cloud = cloud
        self._api = api
        self._run = run
        self._failed_rows = unit.failed_row_reader(run)
        self._present = unit.present(run)
        start = instant(cloud.since) if cloud.since else min(run.time, self._present.real_time)
        self._state = unpack(run.memory, AccountState) if run.memory else AccountState(cursor=start)
        self._repair_future_times()
        # Alerts and uploads follow the last commit, so half of the time is left for them.
        self._last_start = run.deadline and (monotonic() + run.deadline) / 2
        self._unread_in_a_row = 0
        self._not_ready: list[datetime] = []

    def observations(self) -> Iterator[Observation]:
        if self._run.memory is None:
            # Should the first collection fail, the next still starts from here.
            yield self._with_state(Observation(final=False))
        key, last = Key(self._unit.id.name, "api"), Observation()
        pool = ThreadPoolExecutor(self._cloud.parallel)
        try:
            for task in self._tasks(pool):
                if observation := self._observe_run(task):
                    observation.final = False
                    yield self._with_state(observation)
            last.removed = list(filter(self._is_deleted, self._run.incidents))
            last.findings.append(recovery(key, "dbt Cloud answers again"))
        except TransientError as failure:
            # Tries that fall within one cooldown are refused too, and tell nothing new.
            within_cooldown = (
                _COOLDOWN // self._cloud.every if isinstance(failure, Throttled) else 0
            )
            last.findings.append(self._error(key, failure, "account", patience=2 + within_cooldown))
            last.final = False
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        yield self._with_state(last)

    def _repair_future_times(self) -> None:
        """A cursor in the future, left by a wrong clock, would hide every run until that date."""
        state, now, since = self._state, self._run.time, self._cloud.since
        if since and instant(since) > now + _RETRY_FOR:
            raise Failure(
                "`since` under `dbt.cloud` is in the future, so no run would be collected"
            )
        state.forget_future_times(self._present)
        state.to_retry = {id: min(time, now) for id, time in state.to_retry.items()}
        start = instant(since) if since else now - self._cloud.overlap
        if self._present.is_future(state.cursor.timestamp()) and state.cursor != start:
            latest = max((each.latest for each in state.environments.values()), default=0)
            # The run that finished at `latest` is collected, but no longer in `seen`.
            state.cursor = datetime.fromtimestamp(latest + 0.001, UTC) if latest else start

    def _tasks(self, pool: ThreadPoolExecutor) -> Iterator[_Task]:
        """Yields the runs in order, and reads a few ahead on other threads."""
        ahead = deque[_Task]()
        for id, finished in self._runs_to_read():
            since = self._state.to_retry.get(id, self._run.time)
            last_try = self._run.time - since >= _RETRY_FOR
            ahead.append(_Task(id, finished, pool.submit(self._read, id, last_try)))
            if len(ahead) > self._cloud.parallel:
                yield ahead.popleft()
                late = self._last_start and monotonic() > self._last_start
                if late or self._unread_in_a_row >= _MAX_UNREAD_IN_A_ROW:
                    break
        yield from ahead

    def _runs_to_read(self) -> Iterator[tuple[str, datetime | None]]:
        """New runs, oldest first; then those to retry, which may well be slow again."""
        state, start, end = self._state, self._state.cursor, self._run.time
        to_retry, known = list(state.to_retry), {*state.seen, *state.to_retry}
        runs = self._api.finished_runs(start, end) if start < end else ()
        for done, (record, total) in enumerate(runs, 1):
            if (id := str(record["id"])) not in known:
                known.add(id)
                yield id, instant(record["finished_at"])
            self._run.progress(min(done, total), total)
        for id in to_retry:
            yield id, None

    def _read(self, id: str, last_try: bool) -> _ReadRun | None:
        """None for a run that is given up, after a day of errors about it."""
        try:
            if (record := self._api.run(id)) is None:
                raise Failure("dbt Cloud lists it, but answers HTTP 404 for it")
            with ExitStack() as large_file_turn:
                reader = CloudRunReader(
                    self._api, self._cloud, record, self._run.time, large_file_turn, last_try
                )
                run = reader.read()
                return _ReadRun(
                    self._unit.process(run, self._failed_rows), run.job, reader.unreadable
                )
        except Exception as error:
            if last_try and not isinstance(error, TransientError):
                return None
            raise

    def _observe_run(self, task: _Task) -> Observation | None:
        run, state, key = self._run, self._state, Key(f"run {task.id}", "collection")
        try:
            read = task.future.result(run.deadline and max(run.deadline - monotonic(), 0))
        except NotReady:
            self._not_ready.append(task.finished or state.cursor)
            return None
        except Throttled:
            raise
        except Exception as error:
            timed_out = isinstance(error, TimeoutError)
            failure = Failure("it was not read in time") if timed_out else as_failure(error)
            observation = Observation(findings=[self._error(key, failure, "run", patience=2)])
            state.to_retry[task.id] = state.to_retry.pop(
                task.id, run.time
            )  # to the back of the queue
            self._unread_in_a_row += 1
        else:
            self._unread_in_a_row = 0
            observation = self._collected(read) if read else Observation(removed=[key])
            if state.to_retry.pop(task.id, None) and read:
                observation.findings.append(recovery(key, "it is collected"))
        if task.finished:
            state.seen[task.id] = task.finished
            self._advance_cursor(task.finished)
        return observation

    def _collected(self, read: _ReadRun) -> Observation:
        """An unreadable artifact stays so. Its error lasts until a run of the job is read whole."""
        observation = self._unit.observation(read.processed, self._state, self._run)
        summary, incidents = read.processed.summary, self._run.incidents
        key = next(
            (key for key in incidents if (key.check, key.name) == (_ARTIFACTS, read.job)),
            Key(summary.job, _ARTIFACTS, read.job),
        )
        if read.unreadable:
            missing = Failure(
                f"run {summary.id}: {read.unreadable[0].cause}", read.unreadable[0].detail
            )
            finding = self._error(key, missing, JOB, patience=1)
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

    def _advance_cursor(self, time: datetime) -> None:
        # Runs have yet to finish between the real time and a `--now` that is ahead of it.
        state, time = self._state, min(time, self._present.real_time)
        state.cursor = max(state.cursor, min([time - self._cloud.overlap, *self._not_ready]))
        state.seen = {id: ended for id, ended in state.seen.items() if ended >= state.cursor}

    def _error(self, key: Key, failure: Failure, noun: str, patience: int) -> Finding:
        finding = unknown(key, failure, Severity.CRITICAL, self._unit.owner)
        return replace(finding, noun=noun, patience=patience)

    def _with_state(self, observation: Observation) -> Observation:
        observation.memory = pack(self._state)
        return observation
