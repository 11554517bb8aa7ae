"""What a dbt Cloud run says of its job, as distinct from its nodes."""

import re
from dataclasses import dataclass
from functools import cached_property

from tablewatch.dbt.cloud.api import Record
from tablewatch.dbt.commands import FRESHNESS, Command, parse_command
from tablewatch.dbt.core.log_file import fatal_error
from tablewatch.dbt.error_classes import error_class
from tablewatch.dbt.freshness import suspected_sources
from tablewatch.dbt.judging.jobs import Breakage, JobVerdict, Outcome, job_id
from tablewatch.dbt.project import Project
from tablewatch.dbt.runs import JobError, RunStatus, Step, any_critical, ran_nodes

Steps = dict[int | None, Step]
"""By their index in the run. None stands for the run as a whole."""


@dataclass
class JobOutcome:
    record: Record
    steps: Steps
    project: Project

    @property
    def id(self) -> str:
        return job_id(job_of(self.record))

    @property
    def status(self) -> RunStatus:
        return RunStatus(self.record["status"])

    @property
    def timed_out(self) -> bool:
        """dbt Cloud cancels a run that passes its job's time limit, though nobody asked it to."""
        job = self.record.get("job") or {}
        limit = (job.get("execution") or {}).get("timeout_seconds") or 0
        return self.status is RunStatus.CANCELLED and 0 < limit <= (seconds_of(self.record) or 0)

    @cached_property
    def job_error(self) -> JobError | None:
        """Stale sources need not stop a job, so only the step that ended it can explain it."""
        if self.status is RunStatus.SUCCESS:
            return None
        last = self._last_step
        notes = [f"at step: {last['name']}"] if last else []
        if self.timed_out:
            return JobError("".join(notes), "it ran past the job's timeout")
        indexes = [last["index"], None] if last else list(self.steps)
        steps = [self.steps[index] for index in indexes if index in self.steps]
        if any(any_critical(step.results) for step in steps):
            return None
        for step in (step for step in steps if step.command.which == FRESHNESS):
            notes += filter(None, [suspected_sources(step.results, self.project)])
        said = self.record.get("status_message")
        cause = error_class(said or "") or error_class(fatal_error(last.get("logs") or ""))
        return JobError("; ".join(notes), cause, said)

    def verdicts(self, opens_incidents: bool) -> list[JobVerdict]:
        job, passed = self.id, self.status is RunStatus.SUCCESS
        if not passed and (not opens_incidents or self.status is RunStatus.UNKNOWN):
            return []
        if self.job_error:
            command = parse_command(self._last_step.get("name", ""))
            # No results would show that a step such as `dbt deps` works again, but a success does.
            breakage = Breakage.of(job, command if command.executes else Command())
            return [JobVerdict(job, job, Outcome.BROKE, breakage=breakage)]
        outcome = Outcome.PASSED if passed else Outcome.NODES_FAILED
        if not (self.record.get("trigger") or {}).get("steps_override"):
            return [JobVerdict(job, job, outcome)]
        # The run was started with other steps than the job's own, which may leave out what broke.
        steps = (step for step in self.steps.values() if ran_nodes(step.results))
        return [JobVerdict(job, job, outcome, step.command) for step in steps]

    @cached_property
    def _last_step(self) -> Record:
        """The one that ended the run, or an empty record. Those after it may show as cancelled."""
        steps = steps_of(self.record)
        if self.status is RunStatus.CANCELLED:
            return next((step for step in steps if step["status"] == RunStatus.CANCELLED), {})
        return next((step for step in reversed(steps) if step["status"] == RunStatus.ERROR), {})


def job_of(record: Record) -> str:
    return str(record.get("job_definition_id") or record["job_id"])


def steps_of(record: Record) -> list[Record]:
    """Those that have ended, in order."""
    steps = sorted(record.get("run_steps") or (), key=lambda step: step["index"])
    return [step for step in steps if RunStatus(step.get("status"))]


def seconds_of(record: Record) -> int | None:
    clock = re.fullmatch(r"(\d+):(\d+):(\d+)(\.\d+)?", record.get("run_duration") or "")
    return int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3]) if clock else None
