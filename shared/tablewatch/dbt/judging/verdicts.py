"""What one run says of its nodes and its job, in a form far smaller than its artifacts."""

from msgspec import Struct

from tablewatch.dbt.artifacts import Timing, instant
from tablewatch.dbt.judging.conditions import Conditions, conditions_of, replaces_rows
from tablewatch.dbt.judging.jobs import JobVerdict
from tablewatch.dbt.runs import DbtRun, passed, severity
from tablewatch.model.findings import Finding


class NodeVerdict(Struct, gc=False):
    id: str
    time: float
    """When its step finished."""
    timing: list[Timing] | None
    failed: bool
    conditions: Conditions
    reads: list[str]
    """The nodes whose tables it reads."""
    replaces_rows: bool

    def executed_at(self, run_started: float) -> float:
        """In a long run, this is well before `time`. A time outside the run is not believed."""
        try:
            end = instant(self.timing[-1].completed_at or "").timestamp() if self.timing else 0
        except ValueError:
            return self.time
        return end if run_started <= end <= self.time else self.time


class Verdicts(Struct, frozen=True, kw_only=True):
    """Times are seconds since 1970."""

    scope: str
    run: str
    started: float
    finished: float
    nodes: list[NodeVerdict]
    """In the order that they were reached. Several steps can run one node."""
    failures: dict[str, Finding]
    jobs: list[JobVerdict]
    job_failure: Finding
    """What to say of the job if it failed."""
    listed: list[str]
    """The manifest's ids, as of `started`."""


def verdicts_of(run: DbtRun, failures: dict[str, Finding], job_failure: Finding) -> Verdicts:
    nodes, project = [], run.project
    for step in run.steps:
        time = step.finished.timestamp()
        for result in step.results:
            id, ok = result.unique_id or "", passed(result)
            if ok or (id in failures and severity(result)):
                node = project.node(id)
                conditions = conditions_of(node, result, step.command, project)
                if run.other_schema:
                    conditions = conditions._replace(restriction=f"schema {run.other_schema}")
                replaces = replaces_rows(node, result, conditions)
                reads = [] if node.resource_type == "unit_test" else project.nodes_read(node)
                nodes.append(
                    NodeVerdict(id, time, result.timing, not ok, conditions, reads, replaces)
                )
    return Verdicts(
        scope=run.scope,
        run=run.id,
        started=run.started.timestamp(),
        finished=run.finished.timestamp(),
        nodes=nodes,
        failures=failures,
        jobs=run.jobs,
        job_failure=job_failure,
        listed=project.ids if project.nodes and run.has_own_manifest else [],
    )
