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
from tablewatch.dbt.cloud_api import CloudApi, Record, Throttled
from tablewatch.dbt.discovery import discovered
from tablewatch.dbt.project import Project
from tablewatch.dbt.runs import DbtRun, RunStatus, any_critical, latest
from tablewatch.dbt.settings import Cloud
from tablewatch.dbt.verdicts import job_id
from tablewatch.model.errors import Failure, TransientError

T = TypeVar("T")

_SETTLING = timedelta(minutes=5)
"""How long after a run's end its artifacts may still be on their way."""
_WITHOUT_RESULTS = re.compile(r"(?i)^(clone git|create profile)|\bdbt (deps|docs)\b")
_EXECUTING = re.compile(r"\bdbt\b.* (build|run|test|seed|snapshot|retry)(?![\w-])")
_NOT_ATTRIBUTES = ("job", "environment", "repository", "audit", "run_steps", "run_retries")
_PULL_REQUEST = re.compile(r"\w+_(pull|merge)_request_id")


class NotReady(Exception):
    """The run has only just finished. The next collection takes it."""


@dataclass
class Reader:
    api: CloudApi
    cloud: Cloud
    record: Record
    now: datetime
    room: ExitStack
    last_try: bool
    """Whether to make do without what dbt Cloud still cannot serve."""
    gaps: list[Failure] = field(default_factory=list)
    """What was unreadable and will stay so. The run is collected without it."""
    _found_any: bool = False

    def read(self) -> DbtRun:
        record, cloud = self.record, self.cloud
        if record.get("in_progress"):
            raise NotReady
        status, finished = RunStatus(record["status"]), instant(record["finished_at"])
        steps = sorted(record.get("run_steps") or (), key=lambda step: step["index"])
        ran = [step for step in steps if RunStatus(step.get("status"))]
        by_step = self._results(ran if steps else [{"index": None, "name": "freshness"}])
        unsaved = record.get("artifacts_saved") is False or not self._found_any
        if unsaved and not self.gaps and self.now - finished < _SETTLING:
            raise NotReady
        should_have = not steps or any(_EXECUTING.search(step["name"]) for step in ran)
        if should_have and not self._found_any:
            by_step = {None: self._discovered(status)}
        pull_request = _is_pull_request(record)
        counts = cloud.alert_on_pull_requests or not pull_request
        scope = f"{record['project_id']}/{record['environment_id']}"
        return DbtRun(
            id=str(record["id"]),
            # A pull request builds other code in another schema.
            scope=f"{scope}/pull-requests" if pull_request else scope,
            job=job_id(_job(record)),
            status=status,
            finished=finished,
            parsed=instant(record.get("started_at") or record["finished_at"]),
            attributes=self._attributes(),
            project=Project(self._manifest(by_step)),
            results=latest(result for results in by_step.values() for result in results),
            breakdown=None if status is RunStatus.SUCCESS else self._breakdown(ran, by_step),
            opens=counts and (cloud.alert_on_cancelled or status is not RunStatus.CANCELLED),
            counts=counts,
        )

    def _results(self, steps: list[Record]) -> dict[int | None, list[Result]]:
        by_step: dict[int | None, list[Result]] = {}
        invocations = set()
        for step in (step for step in steps if not _WITHOUT_RESULTS.search(step["name"])):
            results = by_step[step["index"]] = []
            for name in ["run_results.json", *["sources.json"] * ("freshness" in step["name"])]:
                if invocation := self._artifact(name, step["index"], Invocation):
                    # A step that wrote nothing can be served the file of the step before it.
                    id = invocation.metadata and invocation.metadata.invocation_id
                    if not id or (name, id) not in invocations:
                        invocations.add((name, id))
                        results += invocation.executed
                    self._found_any = True
        return by_step

    def _manifest(self, by_step: dict[int | None, list[Result]]) -> Manifest | None:
        """A step that had results compiled its tests. The last step may have parsed nothing."""
        gaps = len(self.gaps)
        for step in dict.fromkeys([*(s for s in reversed(by_step) if by_step[s]), None]):
            manifest = self._artifact("manifest.json", step, Manifest)
            if manifest or len(self.gaps) > gaps:
                return manifest
        return None

    def _artifact(self, name: str, step: int | None, kind: type[T]) -> T | None:
        try:
            return self.api.artifact(str(self.record["id"]), name, step, kind, self.room)
        except Failure as failure:
            hopeless = self.last_try or isinstance(failure, BadArtifact)
            if self._worth_waiting(failure) or not hopeless:
                raise
            self.gaps.append(failure)
            return None

    def _discovered(self, status: RunStatus) -> list[Result]:
        try:
            return discovered(self.api, _job(self.record), str(self.record["id"]))
        except Failure as failure:
            if self._worth_waiting(failure):
                raise
            # A run that broke early has nothing to discover, and alerts as it is.
            if status is RunStatus.SUCCESS:
                self.gaps.append(failure)
            return []

    def _name(self, id: str, names: Callable[[], dict[str, str]]) -> str:
        try:
            return names().get(id, id)
        except Failure as failure:
            if self._worth_waiting(failure):
                raise
            cause = f"project and environment names could not be read: {failure.cause}"
            self.gaps.append(Failure(cause, failure.detail))
            return id

    def _worth_waiting(self, failure: Failure) -> bool:
        return isinstance(failure, Throttled if self.last_try else TransientError)

    def _breakdown(self, ran: list[Record], by_step: dict[int | None, list[Result]]) -> str | None:
        """Stale sources need not stop a job, so only the step that ended it can explain it."""
        last = next((step for step in reversed(ran) if step["status"] == RunStatus.ERROR), None)
        steps = [last["index"], None] if last else list(by_step)
        if any(any_critical(by_step.get(step, ())) for step in steps):
            return None
        return f"at step: {last['name']}" if last else ""

    def _attributes(self) -> Event:
        record, job = self.record, _job(self.record)
        project, environment = str(record["project_id"]), str(record["environment_id"])
        clock = re.fullmatch(r"(\d+):(\d+):(\d+)(\.\d+)?", record.get("run_duration") or "")
        known = {
            "run_id": str(record["id"]),
            "project_id": project,
            "project_name": self._name(project, self.api.projects),
            "environment_id": environment,
            "environment_name": self._name(environment, partial(self.api.environments, project)),
            "job_id": job,
            "job_name": (record.get("job") or {}).get("name") or job,
            "run_total_seconds": clock
            and int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3]),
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


def _job(record: Record) -> str:
    return str(record.get("job_definition_id") or record["job_id"])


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
