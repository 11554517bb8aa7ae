"""Words the lines of a message, and the transitions behind them, for one audience."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os.path import commonprefix

from msgspec import Struct

from tablewatch.model.changes import Change
from tablewatch.model.findings import Ending, Finding
from tablewatch.model.incidents import OUTAGE, UNMONITORED, Closure, Incident
from tablewatch.model.words import count, duration, moment, one_line
from tablewatch.notify.message import Audience, Line, Transition
from tablewatch.notify.writing.text import SQL_LEFT_OUT, clip, is_sql, more

CLOSED = "closed"
REMOVED = "no longer monitored"
MAX_NOTES = 10
MAX_TEXT = 500
_MAX_SQL = 2500
_MAX_SUBJECT = 200
_MAX_VALUE = 80

Notes = Mapping[str, tuple[str, ...]]
"""By incident."""


def outcome(closure: Closure) -> str:
    if closure.ending is not Ending.REMOVED:
        return closure.ending.value
    return REMOVED if closure.summary == UNMONITORED else CLOSED


class Wording(Struct, frozen=True):
    """All of a finding's text passes through here, so only this decides who may read which."""

    audience: Audience

    def failure(self, incident: Incident, old: bool, hints: Notes) -> Line:
        finding = incident.finding
        since = f"; failing since {moment(incident.opened_at)}" if old else ""
        notes = hints.get(incident.id, ()) + self._notes(finding)
        if finding.lingering:
            accept = f"tablewatch accept --incident {incident.id}"
            notes = (f"No more reminders will come. Fix it, or let it be with `{accept}`.", *notes)
        return line(self._subject(finding), finding.summary + since, notes)

    def errors(self, incidents: Sequence[Incident], hints: Notes) -> list[Line]:
        """One line for a cause that stops several of a table's checks."""
        stopped: dict[Line, dict[str, None]] = defaultdict(dict)
        hinted: dict[Line, tuple[str, ...]] = {}
        for incident in incidents:
            finding = incident.finding
            cause = Line(self._subject(finding), finding.summary, self._notes(finding))
            stopped[cause][finding.key.check] = None
            hinted.setdefault(cause, hints.get(incident.id, ()))
        return [
            line(cause.subject, f"{cause.text}{_listed(checks)}", hinted[cause] + cause.notes)
            for cause, checks in stopped.items()
        ]

    def closure(self, closure: Closure) -> Line:
        finding = closure.incident.finding
        lasted = duration(closure.closed_at - closure.incident.opened_at)
        verb = "closed" if closure.ending is Ending.REMOVED else closure.ending.value
        text = f"{finding.key.check} {verb} after {lasted}; {closure.summary}"
        return line(self._subject(finding), text)

    def came_and_went(self, closed: Sequence[Closure]) -> list[Line]:
        """One line for each check, however often it failed."""
        checks = [(self._subject(c.incident.finding), c.incident.finding.key.check) for c in closed]
        last = dict(zip(checks, closed, strict=True))
        return [
            line(
                subject,
                f"{check} failed {count(times, 'time')}; "
                f"{outcome(last[subject, check])} at {moment(last[subject, check].closed_at)}",
            )
            for (subject, check), times in Counter(checks).items()
        ]

    def transitions(
        self, opened: Sequence[Incident], closed: Sequence[Closure]
    ) -> Iterator[Transition]:
        for incident in opened:
            finding = incident.finding
            yield self._fields("opened", incident) | {
                "status": finding.status.value,
                "summary": finding.summary,
                "metric_name": finding.metric_name,
                "metric_value": finding.metric_value,
                "threshold_value": finding.threshold_value,
            }
        for closure in closed:
            yield self._fields("closed", closure.incident) | {
                "ending": closure.ending.value,
                "summary": closure.summary,
                "closed_at": closure.closed_at.isoformat(),
                "duration_seconds": (
                    closure.closed_at - closure.incident.opened_at
                ).total_seconds(),
            }

    def pairs(self, closed: Sequence[Closure]) -> Iterator[Transition]:
        """Each opening and then its closing, so that a list cut short leaves nothing open."""
        for closure in closed:
            yield from self.transitions([closure.incident], [closure])

    def _fields(self, state: str, incident: Incident) -> Transition:
        finding = incident.finding
        return {
            "incident_id": incident.id,
            "state": state,
            "table_name": finding.key.table,
            "check_type": finding.key.check,
            "check_name": finding.key.name or None,
            "segment": self._segment(finding),
            "severity": finding.severity.value,
            "team": finding.owner.team,
            "runbook": finding.owner.runbook,
            "opened_at": incident.opened_at.isoformat(),
        }

    def _segment(self, finding: Finding) -> str | None:
        return finding.key.segment if self.audience is Audience.ROWS else None

    def _subject(self, finding: Finding) -> str:
        return finding.key.place if self.audience is Audience.ROWS else finding.key.table

    def _notes(self, finding: Finding) -> tuple[str, ...]:
        notes = finding.notes if self.audience >= Audience.PEOPLE else ()
        return notes + finding.private if self.audience is Audience.ROWS else notes


def _listed(checks: Iterable[str]) -> str:
    names = ", ".join(checks)
    return "" if names == OUTAGE else f" [{names}]"


def line(subject: str, text: str, notes: tuple[str, ...] = ()) -> Line:
    shown = list(map(_note, notes[:MAX_NOTES]))
    if len(notes) > MAX_NOTES:
        shown.append(more(len(notes) - MAX_NOTES))
    return Line(one_line(clip(subject, _MAX_SUBJECT)), one_line(clip(text, MAX_TEXT)), tuple(shown))


def _note(note: str) -> str:
    """A query is shown whole or not at all. It keeps its lines, since one may end in a comment."""
    if not is_sql(note):
        return one_line(clip(note, MAX_TEXT))
    if len(note) > _MAX_SQL:
        return SQL_LEFT_OUT
    return "\n".join(map(one_line, note.replace("\r\n", "\n").split("\n")))


def kind_of_change(kind: str) -> str:
    """`missing_keys` as "missing", `new_condition` as "new"."""
    return kind.partition("_")[0]


def key_of(change: Change) -> str:
    return ", ".join("null" if part is None else part for part in change.key)


def excerpts(change: Change, column: str, length: int) -> tuple[str | None, str | None]:
    """Before and after. Long values are cut around their first difference."""
    before, after = (change.before or {}).get(column), (change.after or {}).get(column)
    if before and after and before != after:
        alike = len(commonprefix([before, after]))  # noqa: RUF071 (they are not paths)
        if alike > length // 2 and max(len(before), len(after)) > length:
            before, after = (f"...{value[alike - length // 4 :]}" for value in (before, after))
    return before and one_line(clip(before, length)), after and one_line(clip(after, length))


def change_line(change: Change) -> Line:
    def shown(column: str) -> list[str]:
        return ["null" if v is None else f'"{v}"' for v in excerpts(change, column, _MAX_VALUE)]

    before, after = change.before, change.after
    if before and after:
        cells = [f"{c}: {' -> '.join(shown(c))}" for c in change.changed]
    else:
        cells = [f"{c}: {shown(c)[0 if before else 1]}" for c in before or after or ()]
    if change.rows_before == change.rows_after > 1:
        cells.insert(0, count(change.rows_after, "row"))
    elif max(change.rows_before, change.rows_after) > 1:
        cells.insert(0, f"rows: {change.rows_before:,} -> {change.rows_after:,}")
    return line(key_of(change), "; ".join([kind_of_change(change.kind), *cells]))
