"""A run that stores nothing: only its own statements show that its grants, SQL and limits do."""

from collections import defaultdict
from collections.abc import Callable

from tablewatch.doctor.diagnosis import Health
from tablewatch.doctor.examination import Examination
from tablewatch.model.findings import Finding, Status
from tablewatch.model.units import Unit, no_progress
from tablewatch.model.words import count
from tablewatch.pipeline.attempt import Attempt


def rehearse(examination: Examination, unit: Unit, kind: str, fix: Callable[[Finding], str]) -> str:
    """Notes each `kind` of thing that it looked at. A check that fails has worked."""
    attempt = Attempt(
        unit,
        examination.deployment.journal,
        environment=examination.deployment.environment,
        time=examination.now,
        deadline=examination.deadline,
        progress=no_progress,
        delivers=False,
    )
    attempt.dry_run = True
    errors = defaultdict[str, dict[str, Finding]](dict)
    for observation in unit.observe(attempt):
        for finding in observation.findings:
            causes = errors[finding.key.table]
            if finding.status is Status.ERROR:
                causes.setdefault(finding.summary, finding)
    for name, causes in errors.items():
        for cause, error in causes.items():
            detail = " ".join((*error.notes, *error.private))
            examination.note(Health.FAILED, kind, name, cause, detail=detail, fix=fix(error))
        if not causes:
            examination.note(Health.PASSED, kind, name, f"works in {unit.id.name}")
    return f"selects {count(len(errors), kind)}"
