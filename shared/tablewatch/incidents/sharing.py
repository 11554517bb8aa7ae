"""Chooses the incidents that share a message because one event probably caused them all."""

from collections.abc import Iterable

from tablewatch.model.findings import ERRORS, Finding, Key, Status

LEADING_CHECKS = ("schema", "volume")
"""A changed schema or a bad load also trips the table's other checks. The likelier is first."""


def shared_groups(news: Iterable[Finding]) -> dict[Key, str]:
    """The group for each finding that leaves its usual one. `news` began to fail in one run.

    Every new failure of the leading check moves, even on a table where nothing else fails, so a
    run never sends more messages than it would without this. The group is named for all the kinds
    in it, so a pager that has an alert open for one of them still pages for the others.
    """
    groups: dict[Key, str] = {}
    news = [finding for finding in news if not (finding.group or finding.connection)]
    for check in LEADING_CHECKS:
        free = [finding for finding in news if finding.key not in groups]
        leading = [f for f in free if f.key.check == check and f.status is Status.FAILED]
        tables = {finding.key.table for finding in leading}
        if others := [f for f in free if f.key.table in tables and f.key.check != check]:
            kinds = {ERRORS if f.status is Status.ERROR else f.key.check for f in others}
            group = "+".join([check, *sorted(kinds)])
            groups |= {finding.key: group for finding in leading + others}
    return groups
