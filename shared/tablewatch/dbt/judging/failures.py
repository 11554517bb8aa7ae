"""Describes a run's failures as findings."""

import re
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from graphlib import CycleError, TopologicalSorter

from tablewatch.dbt.artifacts import Result
from tablewatch.dbt.error_classes import error_class
from tablewatch.dbt.failed_rows import Sample
from tablewatch.dbt.judging.conditions import batches
from tablewatch.dbt.judging.jobs import JOB
from tablewatch.dbt.project import TESTS, label
from tablewatch.dbt.runs import DbtRun, JobError, any_critical, error_text, severity
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Finding, Key, Owner, Severity, Status
from tablewatch.model.words import count, duration, moment

_ROWS_SHOWN = 5
_MAX_NOTE = 1500
_VERBS = {"fail": "failed", "warn": "warned", "partial success": "was built only in part"}


def key_name(scope: str, id: str) -> str:
    """The `name` of a key, which alone tells one node or job of an account from another."""
    return f"{scope}|{id}"


def split_key_name(name: str, likely_scope: str) -> tuple[str, str]:
    """The scope and the id. Users name both, so either may hold the separator."""
    if name.startswith(prefix := key_name(likely_scope, "")):
        return likely_scope, name.removeprefix(prefix)
    scope, _, id = name.partition("|")
    return scope, id


def node_failures(
    run: DbtRun, samples: Mapping[str, Sample], runbook: str | None
) -> dict[str, Finding]:
    failing = {id: level for id, result in run.failures.items() if (level := severity(result))}
    skipped = _skipped_after(run, [id for id in failing if failing[id] is Severity.CRITICAL])
    findings = {}
    for id, level in failing.items():
        project, result = run.project, run.failures[id]
        kind, alert_config, sample = project.kind(id), project.alert_config(id), samples.get(id, [])
        summary = _summary(run, id, result)
        if skipped.get(id):
            summary += f"; {count(skipped[id], 'node')} skipped because of it"
        error = error_text(result)
        # A test that found rows has only their number to tell, which the summary gives.
        counted = kind == "test" and result.status != "error"
        if error and not counted and (cause := error_class(error, project.source_text(id))):
            summary += f"; cause: {cause}"
        mentions = re.split(r"\s*[,;]\s*|\s+(?=[@<])", alert_config.mentions or "")
        team = alert_config.team or run.text("run_team")
        finding = _finding(
            run,
            Key(label(id), kind, key_name(run.scope, id)),
            level,
            summary,
            Owner(team, runbook, tuple(filter(None, mentions))),
            alert_config.message,
        )
        finding.relation = project.relation(id)
        if isinstance(sample, Failure):
            finding.notes += (f"The failed rows could not be read: {sample.cause}",)
            rows = [sample.detail]
        else:
            rows = [", ".join(row) for row in sample[:_ROWS_SHOWN]]
        finding.private = tuple(_cut(text) for text in (error, *rows) if text)
        findings[id] = finding
    return findings


def job_failure(run: DbtRun, runbook: str | None) -> Finding:
    job_error = run.job_error or JobError(None, None)
    if run.job_error is None:
        summary = "still fails, now at the nodes listed with it"
    elif any_critical(run.steps[-1].results if run.steps else ()):
        summary = "stopped before it had finished"
    elif run.results:
        summary = "failed, though no node did"
    else:
        summary = "failed before any node ran"
    if job_error.error_class:
        summary += f"; cause: {job_error.error_class}"
    key = Key(run.text("job_name"), JOB, key_name(run.scope, run.job))
    owner = Owner(run.text("run_team"), runbook)
    finding = _finding(run, key, Severity.CRITICAL, summary, owner, job_error.note)
    finding.private = (_cut(job_error.error_text),) if job_error.error_text else ()
    return finding


def _finding(
    run: DbtRun, key: Key, level: Severity, summary: str, owner: Owner, note: str | None
) -> Finding:
    return Finding(
        key=key,
        status=Status.FAILED,
        severity=level,
        summary=summary,
        notes=(_cut(note),) if note else (),
        headline=f"dbt {run.text('project_name')}, {run.text('environment_name')}",
        group=key_name(run.scope, owner.team or ""),
        noun=key.check.replace("_", " "),
        owner=owner,
        link=run.link,
        details={"run_id": run.id, "job": run.text("job_name"), "scope": run.scope},
    )


def _cut(text: str) -> str:
    return text.strip() if len(text) <= _MAX_NOTE else f"{text[:_MAX_NOTE].strip()}..."


def _summary(run: DbtRun, id: str, result: Result) -> str:
    kind, status = run.project.kind(id), result.status
    if kind == "source":
        if status == "runtime error" or (age := result.max_loaded_at_time_ago_in_s) is None:
            return "the source's freshness could not be checked"
        if str(result.max_loaded_at).startswith("0001-"):  # what dbt writes for a null
            return "the source is stale, since no row has a load time"
        return f"the source is stale, last loaded {duration(timedelta(seconds=age))} earlier"
    tested = run.project.tested(id)
    summary = kind.replace("_", " ") + (f" of {label(tested)}" if tested else "")
    summary += f" {_VERBS.get(status, 'ended in an error')}"
    if kind == "test" and status != "error" and isinstance(result.failures, int):
        summary += f" with {count(result.failures, 'result')}"
    if failed := batches(result, "failed"):
        start, end = (datetime.fromtimestamp(t, UTC) for t in (min(failed)[0], max(failed)[1]))
        summary += (
            f"; {count(len(failed), 'batch')} between {moment(start)} and {moment(end)} failed"
        )
    return summary


def _skipped_after(run: DbtRun, failed: list[str]) -> dict[str, int]:
    """How many skipped nodes lie downstream of each failure, or of what a failed test reads."""
    if not failed:
        return {}
    nodes = run.project.nodes
    skipped = [id for id, result in run.results.items() if result.status == "skipped"]
    # Sets of nodes are the bits of integers: thousands of failures can share thousands of skips.
    bits = {id: 1 << n for n, id in enumerate(skipped) if id in nodes and not nodes[id].ephemeral}
    children = defaultdict(list)
    for id in [*bits, *(id for id, node in nodes.items() if node.ephemeral)]:
        for parent in nodes[id].parents:
            children[parent].append(id)
    below = dict(bits)
    try:
        for id in TopologicalSorter(children).static_order():
            for child in children.get(id, ()):
                below[id] = below.get(id, 0) | below.get(child, 0)
    except CycleError:
        return {}
    counts = {}
    for id in failed:
        reached = below.get(id, 0)
        if run.project.kind(id) in TESTS:
            for parent in run.project.node(id).parents:
                reached |= below.get(parent, 0)
        counts[id] = reached.bit_count()
    return counts
