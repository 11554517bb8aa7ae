"""Findings as rows of `dq_results`."""

from collections.abc import Iterable
from hashlib import sha1

import msgspec

from tablewatch.model.findings import Finding
from tablewatch.model.incidents import StateChange
from tablewatch.model.log import Entry
from tablewatch.model.results import Result


def result_rows(
    judged: Iterable[tuple[Finding, StateChange]], entry: Entry, bundle: str
) -> list[Result]:
    return [
        Result(
            check_id=_check_id(entry.run_id, finding),
            check_type=finding.key.check,
            table_name=finding.key.table,
            status=finding.status,
            severity=finding.severity.value if finding.failing else "OK",
            state_change=state_change,
            metric_value=finding.metric_value,
            threshold_value=finding.threshold_value,
            metric_name=finding.metric_name,
            details=_details(finding),
            check_timestamp=entry.time,
            catalog_name=entry.catalog,
            environment=entry.environment.upper(),
            bundle_name=bundle,
            run_id=entry.run_id,
        )
        for finding, state_change in judged
    ]


def _check_id(run_id: str, finding: Finding) -> str:
    """A UUID that a retry repeats. `uuid5` would give one too, at four times the cost."""
    h = sha1(repr((run_id, *finding.key)).encode()).hexdigest()
    return f"{h[:8]}-{h[8:12]}-5{h[12:15]}-a{h[15:18]}-{h[18:30]}"


def _details(finding: Finding) -> str:
    details = {"summary": finding.summary, **finding.details}
    if finding.key.name:
        details["name"] = finding.key.name
    if finding.key.segment is not None:
        details["segment"] = finding.key.segment
    if finding.lingering:
        details["lingering"] = True
    if finding.ending and not finding.failing:
        details["ending"] = finding.ending
    if finding.private:
        details["private"] = finding.private
    return msgspec.json.encode(details).decode()
