"""Runs a unit and stores nothing. Only its real queries can test its grants, SQL and limits."""

from collections import defaultdict
from collections.abc import Callable

from tablewatch.doctor.diagnosis import Health
from tablewatch.doctor.prober import Prober
from tablewatch.model.findings import Finding, Status
from tablewatch.model.units import Unit
from tablewatch.model.words import count
from tablewatch.pipeline.attempt import Attempt


def dry_run(prober: Prober, unit: Unit, kind: str, fix: Callable[[Finding], str]) -> str:
    """Records a result for each table or row. Bad data passes here: only an ERROR fails."""
    attempt = Attempt(
        unit,
        prober.deployment.journal,
        environment=prober.deployment.environment,
        time=prober.now,
        deadline=prober.deadline,
        dry_run=True,
    )
    errors = defaultdict[str, dict[str, Finding]](dict)
    for observation in unit.observe(attempt):
        for finding in observation.findings:
            causes = errors[finding.key.table]
            if finding.status is Status.ERROR:
                causes.setdefault(finding.summary, finding)
    for name, causes in errors.items():
        for cause, error in causes.items():
            detail = " ".join((*error.notes, *error.private))
            prober.record(Health.FAILED, kind, name, cause, detail=detail, fix=fix(error))
        if not causes:
            prober.record(Health.PASSED, kind, name, f"works in {unit.id.name}")
    return f"selects {count(len(errors), kind)}"
