"""Makes the commands of one `dbt ingest` into runs, and decides what its exit status belongs to."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from tablewatch.clients.newrelic import Event, flat
from tablewatch.dbt.artifacts import Invocation
from tablewatch.dbt.commands import FRESHNESS, Command
from tablewatch.dbt.core.environment_names import EnvironmentName, EnvironmentNames
from tablewatch.dbt.core.log_file import fatal_error
from tablewatch.dbt.core.target_files import Execution, TargetFiles
from tablewatch.dbt.error_classes import error_class
from tablewatch.dbt.freshness import failed_sources, suspected_sources
from tablewatch.dbt.judging.jobs import (
    BUILDS,
    UNNAMED,
    JobVerdict,
    Outcome,
    RecentCommand,
    job_id,
    presumed_breakage,
    with_latest,
)
from tablewatch.dbt.runs import DbtRun, JobError, RunStatus, Step, any_critical, ran_nodes
from tablewatch.dbt.state import EnvironmentState, UnitState
from tablewatch.model.units import Run
from tablewatch.model.words import count

_MAX_SEEN = 5000
_WITHOUT_RESULTS = ("parse", "ls", "list", "deps", "debug", "retry")
"""No artifact would ever show that one of these works again, so a good build has to."""


class FolderState(UnitState, kw_only=True):
    seen: list[str] = []
    """The ids of the latest invocations."""
    last_failure: tuple[str, int] | None = None
    """The id and exit status of the last one that failed, to recognise it if it comes again."""
    recent: list[RecentCommand] = []


@dataclass(frozen=True, kw_only=True)
class IngestOptions:
    """What the artifacts do not tell."""

    project: str | None = None
    environment: str | None = None
    job: str | None = None
    link: str | None = None
    exit_status: int | None = None
    now: datetime | None = None
    """Stands in for the finish time in messages and history, but not in ordering runs."""


def exit_status(files: TargetFiles, options: IngestOptions) -> int:
    """As given, or else as dbt's log shows it."""
    if options.exit_status is not None:
        return options.exit_status
    if (broken := files.broken) and fatal_error(broken.text) and broken.command.executes:
        return 2
    return int(bool(files.newest and files.newest.logged_outcome == "failed"))


class CoreRuns:
    """Iterating updates `state`, which the caller must store along with each run."""

    def __init__(
        self, name: str, files: TargetFiles, options: IngestOptions, state: FolderState, run: Run
    ) -> None:
        self._name, self._files, self._options = name, files, options
        self._state, self._run = state, run
        self._status = exit_status(files, options)
        self._job = job_id(options.job or UNNAMED)
        self._names = EnvironmentNames(files, state, options.environment)

    def __iter__(self) -> Iterator[DbtRun]:
        # dbt leaves each file in place until a later command writes it again.
        new = [each for each in self._files.executions if each.id not in self._state.seen]
        failed = self._failed_execution(new)
        by_environment: dict[str, list[Execution]] = {}
        for execution in new:
            if execution.command.which == FRESHNESS:
                self._add_failed_sources(execution, execution is failed)
            name = self._names.assign(execution, self._run.incidents).name
            by_environment.setdefault(name, []).append(execution)
        # Failed nodes give status 1, and account for no other.
        if failed in new and self._status == 1 and any(any_critical(e.results) for e in new):
            self._state.last_failure, failed = (failed.id, 1), None
        for name, executions in by_environment.items():
            yield self._dbt_run(executions, EnvironmentName(name, True), failed)
        if failed and failed not in new:
            yield self._dbt_run([failed], self._names.assign(failed, self._run.incidents), failed)

    def _failed_execution(self, new: list[Execution]) -> Execution | None:
        """The command that the exit status belongs to, unless it is already ingested."""
        files, status, newest = self._files, self._status, self._files.newest
        if not status:
            return None
        status_given = self._options.exit_status is not None
        # A status of 1 that was read from the log is that of the newest results.
        if (logged := files.broken) and (status_given or status != 1):
            command = Command() if logged.command.which in _WITHOUT_RESULTS else logged.command
            broken = Execution(logged.id, self._run.time, command, log=logged)
            return None if logged.id in self._state.seen else broken
        if newest in new and status == 1 and any(any_critical(each.results) for each in new):
            return newest
        if newest and newest.logged_outcome != "succeeded" and (status == 1 or newest.log):
            if newest in new:
                return newest
            explained = status == 1 and any_critical(newest.results)
            repeated = explained or self._state.last_failure == (newest.id, status)
            # Without a log, only a newer manifest shows that another command has run since.
            ran_since = not newest.log and files.manifest_id not in (None, *self._state.seen)
            if not status_given or (repeated and not ran_since):
                return None
        return Execution(self._run.id, self._run.time, Command())

    def _add_failed_sources(self, execution: Execution, has_exit_status: bool) -> None:
        if has_exit_status or execution.logged_outcome == "failed":
            execution.results.extend(
                failed_sources(
                    execution.results,
                    self._files.project,
                    log=execution.log_text,
                    selection=execution.command.selection if execution.flags_known else None,
                )
            )

    def _dbt_run(
        self, executions: list[Execution], environment: EnvironmentName, failed: Execution | None
    ) -> DbtRun:
        state, first, scope = self._state, executions[0], environment.name
        finished = max(each.finished for each in executions)
        job_error, jobs = None, []
        if failed and failed in executions:
            job_error, jobs = self._job_error(failed), [self._broke(failed, environment)]
            state.last_failure = (failed.id, self._status)
            if not failed.artifact:
                # It has only just happened, even if dbt's clock is a little ahead of this one.
                times = state.environments.get(scope, EnvironmentState()).times
                finished = max(
                    finished, datetime.fromtimestamp(times.get(jobs[0].id, 0) + 1e-3, UTC)
                )
        elif not failed or failed.log or failed.artifact:
            # Otherwise these results may be the very ones of the command that failed.
            jobs = [verdict for each in executions if (verdict := self._ran(each, scope))]
        ids = [each.id for each in executions]
        state.seen = [*state.seen, *ids][-_MAX_SEEN:]
        others = [each.id for each in self._files.executions if each.id not in ids]
        nodes_failed = any(any_critical(each.results) for each in executions)
        status = RunStatus.ERROR if job_error or nodes_failed else RunStatus.SUCCESS
        return DbtRun(
            id=first.id,
            scope=scope,
            job=jobs[0].id if jobs else self._job,
            jobs=jobs,
            status=status,
            started=max(each.started for each in executions),
            finished=finished,
            attributes=self._attributes(first, scope, status),
            project=self._files.project,
            steps=[Step(each.command, each.results, each.finished) for each in executions],
            job_error=job_error,
            has_own_manifest=bool(first.artifact) and self._files.manifest_id not in others,
        )

    def _job_error(self, failed: Execution) -> JobError:
        notes = [f"dbt exited with status {self._status}"]
        if failed.artifact and failed.command.which == FRESHNESS:
            notes += filter(None, [suspected_sources(failed.results, self._files.project)])
        return JobError("; ".join(notes), error_class(fatal_error(failed.log_text)))

    def _broke(self, failed: Execution, environment: EnvironmentName) -> JobVerdict:
        anywhere = not environment.certain
        recent = [each for each in self._state.recent if anywhere or each.scope == environment.name]
        breakage = presumed_breakage(
            self._job, failed.command, failed.flags_known, recent, anywhere
        )
        return JobVerdict(self._job, self._id(failed.command), Outcome.BROKE, breakage=breakage)

    def _ran(self, execution: Execution, scope: str) -> JobVerdict | None:
        """None for a command that ran nothing, which shows nothing of the job."""
        command, artifact = execution.command, execution.artifact
        if not artifact or not ran_nodes(artifact.results):
            return None
        if not command.restriction:
            time = min(execution.finished, self._run.time).timestamp()
            latest = RecentCommand(scope, self._job, command.which, command.selection, time)
            self._state.recent = with_latest(self._state.recent, latest)
        outcome = Outcome.NODES_FAILED if any_critical(execution.results) else Outcome.PASSED
        return JobVerdict(self._job, self._id(command), outcome, command)

    def _id(self, command: Command) -> str:
        return self._job if command.which in (None, *BUILDS) else f"{self._job} {command.which}"

    def _attributes(self, execution: Execution, environment: str, status: RunStatus) -> Event:
        """As near to dbt Cloud's as the artifacts allow, so that the same queries work."""
        artifact = execution.artifact or Invocation([])
        seconds = round(artifact.elapsed_time or 0)
        parts = {"hour": seconds // 3600, "minute": seconds // 60 % 60, "second": seconds % 60}
        spelled = ", ".join(count(number, unit) for unit, number in parts.items() if number)
        job = self._options.job or execution.command.title
        return flat(
            {
                "run_id": execution.id,
                "project_id": self._name,
                "project_name": self._name,
                "environment_id": environment,
                "environment_name": environment,
                "job_id": job,
                "job_name": job,
                "run_status": status.value,
                "run_status_humanized": status.name.capitalize(),
                "run_is_success": status is RunStatus.SUCCESS,
                "run_is_error": status is RunStatus.ERROR,
                "run_created_at": str(execution.started),
                "run_started_at": str(execution.started),
                "run_finished_at": str(execution.finished),
                "run_run_duration": ":".join(f"{number:02}" for number in parts.values()),
                "run_run_duration_humanized": spelled or "0 seconds",
                "run_total_seconds": artifact.elapsed_time,
                "run_dbt_version": artifact.metadata and artifact.metadata.dbt_version,
                "run_href": self._options.link,
            }
        )
