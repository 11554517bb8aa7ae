"""Records that what a check objects to is as intended.

It leaves a note for the suite's next run to act on, so it needs no lease and races with no run.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from msgspec import Struct

from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.planner import Planner
from tablewatch.checks.kinds.schema import Schema, fingerprint
from tablewatch.checks.suites.suite import Acceptances, Suite
from tablewatch.config.fields import fits
from tablewatch.config.table_globs import (
    first_unmatched,
    hint_at_table,
    in_any_schema,
    nearest_table,
)
from tablewatch.model.errors import BadInput, nearest
from tablewatch.model.findings import Key, Status
from tablewatch.model.units import Run
from tablewatch.store.journal import slug


class Acceptance(Struct):
    suite: str
    table: str
    check: str
    change: str


@dataclass(frozen=True)
class Choice:
    """With neither incidents nor kinds: changed schemas, and segments that are gone."""

    incidents: Sequence[str] = ()
    kinds: Sequence[str] = ()
    tables: Sequence[str] = ()

    def takes(self, key: Key, incident_id: str) -> bool:
        by_id = not self.incidents or incident_id in self.incidents
        return by_id and fits(key.check, self.kinds) and self.takes_table(key.table)

    def takes_table(self, table: str) -> bool:
        return fits(table, in_any_schema(self.tables))


_Note = tuple[Key, str, str]
"""A key, the token that its check will look for, and what is accepted in words."""


def accept(
    suites: Sequence[Suite], resume: Callable[[Suite], Run], choice: Choice
) -> list[Acceptance]:
    """A kind's errors are passed over. Nothing is recorded unless each named incident can be."""
    runs = {suite: resume(suite) for suite in suites}
    if choice.incidents or choice.kinds:
        _require_open(choice, list(runs.values()))
        refusals: list[str] = []
        notes = {suite: _of_incidents(suite, run, choice, refusals) for suite, run in runs.items()}
        if refusals and (choice.incidents or not any(notes.values())):
            raise BadInput(refusals[0])
    else:
        judged = {suite: _judged(suite, run, choice) for suite, run in runs.items()}
        tables = {each.key.table for checks in judged.values() for each in checks}
        if idle := first_unmatched(choice.tables, tables):
            cure = "; to accept bad rows, give --check or --incident" + nearest_table(idle, tables)
            raise BadInput(f"`{idle}` matches no table with a `schema` check or segments{cure}")
        notes = {suite: list(_of_changes(judged[suite], runs[suite])) for suite in suites}
    for suite, some in notes.items():
        _record(suite, runs[suite], {key: token for key, token, _ in some})
    return [
        Acceptance(suite.id.name, key.table, key.check, change)
        for suite, some in notes.items()
        for key, _, change in some
    ]


def _require_open(choice: Choice, runs: list[Run]) -> None:
    incidents = {i.id: key for run in runs for key, i in run.incidents.items()}
    if unknown := next((id for id in choice.incidents if id not in incidents), None):
        raise BadInput(f"no suite has an open incident `{unknown}`{nearest(unknown, incidents)}")
    if not any(choice.takes(key, id) for id, key in incidents.items()):
        kinds = {key.check for key in incidents.values()}
        hint = "" if kinds & {*choice.kinds} else nearest(next(iter(choice.kinds), ""), kinds)
        hint = hint or hint_at_table(choice.tables, (key.table for key in incidents.values()))
        raise BadInput(f"no open incident matches that{hint}")


def _of_incidents(suite: Suite, run: Run, choice: Choice, refusals: list[str]) -> list[_Note]:
    chosen = {key: i for key, i in run.incidents.items() if choice.takes(key, i.id)}
    if not chosen:
        return []
    notes = []
    with suite.resumed(run, "accept") as suite_run:
        checks = {each.key: each for each in suite_run.checks}
        for key, incident in chosen.items():
            each = checks.get(key._replace(segment=None))
            failure = each and each.failure(key.segment)
            why: str | None = "it is an error, which ends when its cause is mended"
            if each and failure:
                # Whatever its kind, a segment can be accepted as gone.
                why = each.check.why_not_acceptable() if key.segment is None else None
            if why or not (each and failure):
                refusals.append(f"{key.check} on {key.table} cannot be accepted: {why}")
                continue
            token = _schema_token(each, run) if isinstance(each.check, Schema) else incident.id
            notes.append((key, token, failure.summary))
    return notes


def _judged(suite: Suite, run: Run, choice: Choice) -> list[CheckRun]:
    """The checks that may have a change to accept. Those of the chosen tables are run now."""
    with suite.resumed(run, "accept") as suite_run:
        acceptable = [
            each
            for each in suite_run.checks
            if isinstance(each.check, Schema) or each.incidents.keys() - {None}
        ]
        suite_run.checks = [each for each in acceptable if choice.takes_table(each.key.table)]
        for each in suite_run.checks:
            each.timing, each.acceptances = None, {}  # at any hour
        suite_run.decide(Planner(suite_run.warehouse))
    return acceptable


def _of_changes(checks: list[CheckRun], run: Run) -> Iterator[_Note]:
    for each in (each for each in checks if each.has_judged):
        for finding in each.findings():
            key, check = finding.key, each.check
            if isinstance(check, Schema):
                if finding.status is Status.FAILED and not check.columns:
                    yield key, _schema_token(each, run), finding.summary
            elif key.segment in each.absent_segments and key.segment in each.incidents:
                yield key, each.incidents[key.segment].id, f"{check.by} {key.segment} is gone"


def _schema_token(check: CheckRun, run: Run) -> str:
    """The time makes it differ from an earlier acceptance of the same columns, which is spent."""
    return f"{fingerprint(check.target.table)} {run.previous_time}"


def _record(suite: Suite, run: Run, tokens: dict[Key, str]) -> None:
    def updated(old: Acceptances | None) -> Acceptances:
        kept = {key: t for key, t in old or () if key in run.incidents or key.check == Schema.key}
        return list((kept | tokens).items())

    if tokens:
        suite.acceptances.update(slug(suite.id), updated)
