"""Reads one dbt Cloud run: its names, each step's results and its manifest."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

from tablewatch.clients.newrelic import Event, flat
from tablewatch.dbt.artifacts import BadArtifact, Invocation, Manifest, Result, instant
from tablewatch.dbt.cloud.api import CloudApi, Record, Throttled
from tablewatch.dbt.cloud.discovery import discovered
from tablewatch.dbt.cloud.job import JobOutcome, Steps, job_of, seconds_of, steps_of
from tablewatch.dbt.commands import FRESHNESS, Command, parse_command
from tablewatch.dbt.freshness import failed_sources, started_sources
from tablewatch.dbt.project import Project
from tablewatch.dbt.runs import DbtRun, RunStatus, Step
from tablewatch.dbt.settings import Cloud
from tablewatch.model.errors import Failure, TransientError

T = TypeVar("T")

_ARTIFACT_DELAY = timedelta(minutes=5)
"""How long after a run's end its artifacts may still be on their way."""
_WITHOUT_RESULTS = re.compile(r"(?i)^(clone git|create profile)|\bdbt (deps|docs)\b")
_WITH_RUN_RESULTS = ("build", "run", "test", "seed", "snapshot", "retry")
_NOT_ATTRIBUTES = ("job", "environment", "repository", "audit", "run_steps", "run_retries")
_PULL_REQUEST = re.compile(r"\w+_(pull|merge)_request_id")


class NotReady(Exception):
    """The run has only just finished. The next collection takes it."""


@dataclass
class CloudRunReader:
    api: CloudApi
    cloud: Cloud
    record: Record
    now: datetime
    large_file_turn: ExitStack
    """Holds the turn to read a large artifact, until the run's are out of memory."""
    last_try: bool
    """Whether to go on without what dbt Cloud still cannot serve."""
    unreadable: list[Failure] = field(default_factory=list)
    """What was unreadable and will stay so. The run is collected without it."""
    _found_any: bool = False
    _invocations: set[tuple[str, str | None]] = field(default_factory=set)

    def read(self) -> DbtRun:
        record, cloud = self.record, self.cloud
        if record.get("in_progress"):
            raise NotReady
        status, finished = RunStatus(record["status"]), instant(record["finished_at"])
        steps, ran = record.get("run_steps"), steps_of(record)
        executed = self._executed(ran, finished) if steps else self._unlisted_steps(finished)
        unsaved = record.get("artifacts_saved") is False or not self._found_any
        if unsaved and not self.unreadable and self.now - finished < _ARTIFACT_DELAY:
            raise NotReady
        commands = [parse_command(step["name"]) for step in ran]
        should_have = [command for command in commands if command.which in _WITH_RUN_RESULTS]
        if (should_have or not steps) and not self._found_any:
            # The Discovery API does not say which step gave a result, so the weakest is assumed.
            command = max([Command(), *should_have], key=lambda c: bool(c.restriction))
            executed = {None: Step(command, self._discovered(status), finished)}
        project = Project(self._manifest(executed))
        self._add_failed_sources(ran, executed, project, status)
        pull_request, trigger = _is_pull_request(record), record.get("trigger") or {}
        counts = cloud.alert_on_pull_requests or not pull_request
        job = JobOutcome(record, executed, project)
        cancelled = status is RunStatus.CANCELLED and not job.timed_out
        opens = counts and (cloud.alert_on_cancelled or not cancelled)
        other_schema = None if pull_request else trigger.get("schema_override")
        scope = f"{record['project_id']}/{record['environment_id']}"
        return DbtRun(
            id=str(record["id"]),
            # A pull request builds other code in another schema.
            scope=f"{scope}/pull-requests" if pull_request else scope,
            job=job.id,
            jobs=job.verdicts(opens),
            status=status,
            started=instant(record.get("started_at") or record["finished_at"]),
            finished=finished,
            attributes=self._attributes(),
            project=project,
            steps=list(executed.values()),
            job_error=job.job_error,
            has_own_manifest=not other_schema,
            other_schema=other_schema,
            opens_incidents=opens,
            affects_incidents=counts,
        )

    def _executed(self, steps: list[Record], finished: datetime) -> Steps:
        executed: Steps = {}
        for step in (step for step in steps if not _WITHOUT_RESULTS.search(step["name"])):
            command, results = parse_command(step["name"]), []
            if command.which == FRESHNESS:
                artifact = self._unseen("sources.json", step["index"])
            elif artifact := self._unseen("run_results.json", step["index"]):
                command = artifact.command.completed_by(command)
            if artifact and not command.only_compiles:
                results = artifact.results
            executed[step["index"]] = Step(command, results, finished)
        return executed

    def _unlisted_steps(self, finished: datetime) -> Steps:
        """For a run whose steps dbt Cloud does not list. Its files are then the last step's."""
        built, sources = (self._unseen(name, None) for name in ("run_results.json", "sources.json"))
        command = built.command if built else Command()
        results = built.results if built and not command.only_compiles else []
        command = Command() if command.only_compiles else command
        return {None: Step(command, results + (sources.results if sources else []), finished)}

    def _unseen(self, name: str, step: int | None) -> Invocation | None:
        """A step that wrote nothing can be served the file of the step before it."""
        if (artifact := self._artifact(name, step, Invocation)) is None:
            return None
        self._found_any = True
        id = artifact.metadata.invocation_id if artifact.metadata else None
        if id and (name, id) in self._invocations:
            return None
        self._invocations.add((name, id))
        return artifact

    def _add_failed_sources(
        self, ran: list[Record], executed: Steps, project: Project, status: RunStatus
    ) -> None:
        for record in (record for record in ran if record["status"] == RunStatus.ERROR):
            step = executed.get(record["index"])
            if step is None or step.command.which != FRESHNESS or self.unreadable:
                continue
            log = record.get("logs") or ""
            # Where dbt broke before it tried any source, a failed job is the one alert needed.
            if step.results or status is RunStatus.SUCCESS or started_sources(log):
                selection = step.command.selection
                step.results.extend(
                    failed_sources(step.results, project, log=log, selection=selection)
                )

    def _manifest(self, executed: Steps) -> Manifest | None:
        """A step that had results compiled its tests. The last step may have parsed nothing."""
        unreadable = len(self.unreadable)
        with_results = (index for index in reversed(executed) if executed[index].results)
        for index in dict.fromkeys([*with_results, None]):
            manifest = self._artifact("manifest.json", index, Manifest)
            if manifest or len(self.unreadable) > unreadable:
                return manifest
        return None

    def _artifact(self, name: str, step: int | None, kind: type[T]) -> T | None:
        try:
            return self.api.artifact(str(self.record["id"]), name, step, kind, self.large_file_turn)
        except Failure as failure:
            permanent = self.last_try or isinstance(failure, BadArtifact)
            if self._should_retry(failure) or not permanent:
                raise
            self.unreadable.append(failure)
            return None

    def _discovered(self, status: RunStatus) -> list[Result]:
        try:
            return discovered(self.api, job_of(self.record), str(self.record["id"]))
        except Failure as failure:
            if self._should_retry(failure):
                raise
            # A run that broke early has nothing to discover, and alerts as it is.
            if status is RunStatus.SUCCESS:
                self.unreadable.append(failure)
            return []

    def _name(self, id: str, names: Callable[[], dict[str, str]]) -> str:
        try:
            return names().get(id, id)
        except Failure as failure:
            if self._should_retry(failure):
                raise
            cause = f"project and environment names could not be read: {failure.cause}"
            self.unreadable.append(Failure(cause, failure.detail))
            return id

    def _should_retry(self, failure: Failure) -> bool:
        return isinstance(failure, Throttled if self.last_try else TransientError)

    def _attributes(self) -> Event:
        record, job = self.record, job_of(self.record)
        project, environment = str(record["project_id"]), str(record["environment_id"])
        known = {
            "run_id": str(record["id"]),
            "project_id": project,
            "project_name": self._name(project, self.api.projects),
            "environment_id": environment,
            "environment_name": self._name(environment, partial(self.api.environments, project)),
            "job_id": job,
            "job_name": (record.get("job") or {}).get("name") or job,
            "run_total_seconds": seconds_of(record),
        }
        own = {key: value for key, value in record.items() if key not in _NOT_ATTRIBUTES}
        # A job's record can hold other runs, with their error text.
        settings = {k: v for k, v in (record.get("job") or {}).items() if "recent" not in k}
        fields = _prefixed("run", own) | _prefixed("job", settings)
        fields.pop("run_team", None)
        return flat(known | fields | known)


def _prefixed(prefix: str, record: Record) -> Record:
    return {
        f"{prefix}_{key}": str(value) if key == "id" or key.endswith("_id") else value
        for key, value in record.items()
        if value not in (None, [], {})
    }


def _is_pull_request(record: Record) -> bool:
    trigger, job = record.get("trigger") or {}, record.get("job") or {}
    return (
        job.get("job_type") == "ci"
        or str(trigger.get("schema_override")).startswith("dbt_cloud_pr_")
        # A merge job's trigger names the pull request too, but it builds the real tables.
        or (
            job.get("job_type") != "merge"
            and any(value and _PULL_REQUEST.fullmatch(key) for key, value in trigger.items())
        )
    )
