"""Makes a connection that is down one incident, however many units it stops.

Each connection has one record, in the form of a log entry: its open outage, if there is one, and
the last few that ended. A unit still gets an error of its own, which names the outage.
"""

from datetime import datetime, timedelta
from hashlib import sha1

from msgspec.structs import replace

from tablewatch.model.clock import is_mistaken
from tablewatch.model.findings import Ending, Finding, Key, Severity
from tablewatch.model.incidents import OUTAGE, Closure, Incident
from tablewatch.model.log import CONNECTIONS, Entry, UnitId
from tablewatch.store.base import Store
from tablewatch.store.documents import Documents
from tablewatch.store.journal import slug

_ENDED_KEPT = 20
_OPENED_BY, _IS_REPEAT = "opened_by", "is_repeat"


def connection_id(name: str) -> UnitId:
    """It stands in for a unit, so that an outage is delivered and acknowledged like the rest."""
    return UnitId(CONNECTIONS, name)


class Outages:
    """Runs are ordered by the time that they are for, so that a late one cannot undo a newer."""

    def __init__(self, store: Store) -> None:
        self._store = store
        # Without the record, each unit reports its own error.
        self._records = Documents(store, "outage", Entry, disposable=True)

    def of(self, connection: str) -> Entry | None:
        return self._records.value(slug(connection_id(connection)))

    def all(self) -> list[Entry]:
        """It needs only the right to read."""
        return list(Documents(self._store, "outage", Entry).scan().values())

    def record_failure(self, run: Entry, finding: Finding, before: str | None) -> str | None:
        """Returns the id of the outage, or None if the failure counts as the unit's own.

        `before` is the outage that stopped the unit last time, if it has not worked since.
        """
        assert finding.connection
        unit, outage = connection_id(finding.connection), None

        def with_failure(log: Entry | None) -> Entry:
            nonlocal outage
            log = self._corrected(log, run.time) if log else self._new_log(unit, run)
            log, outage = _with_failure(log, run, finding, before)
            return log

        self._records.update(slug(unit), with_failure)
        return outage

    def record_success(self, connection: str, time: datetime) -> Closure | None:
        """Returns the end of its last outage, unless it has had none or is still down."""

        def with_success(log: Entry) -> Entry:
            log = self._corrected(log, time)
            is_back = log.open and time > log.time
            return _ended(log, time, Ending.RECOVERED, "it works again") if is_back else log

        if not (log := self.of(connection)):
            return None
        if with_success(log) != log:
            first = log
            log = self._records.update(slug(log.unit), lambda now: with_success(now or first))
        return log.closed[-1] if log.closed and not log.open else None

    def record_unused(self, log: Entry, time: datetime) -> None:
        """Ends the open outage, since its units have left the config or fail in other ways."""
        why = "no suite or watch is stopped by it any more"

        def ended(latest: Entry | None) -> Entry:
            if latest and latest.number != log.number:
                return latest
            return _ended(log, max(time, log.time), Ending.REMOVED, why)

        self._records.update(slug(log.unit), ended)

    def _new_log(self, unit: UnitId, run: Entry) -> Entry:
        # Numbers start from the clock, so that they go on rising if the record is ever lost.
        number = int(self._store.clock())
        return Entry(
            unit=unit, number=number, time=run.time, run_id="", environment=run.environment
        )

    def _corrected(self, log: Entry, time: datetime) -> Entry:
        """Without the times that a wrong clock wrote, which would make every later run late."""
        if log.time < time or not is_mistaken(log.time, time, self._store.clock):
            return log
        earlier = time - timedelta(seconds=1)
        incidents = [replace(i, opened_at=min(i.opened_at, earlier)) for i in log.open]
        closed = [replace(c, closed_at=min(c.closed_at, earlier)) for c in log.closed]
        return replace(log, time=earlier, open=incidents, closed=closed)


def _with_failure(
    log: Entry, run: Entry, finding: Finding, before: str | None
) -> tuple[Entry, str | None]:
    number = log.number + 1
    if log.open:
        (outage,) = log.open
        was_warning = outage.finding.severity is Severity.WARNING
        is_worse = was_warning and finding.severity is Severity.CRITICAL
        if run.time <= log.time and not is_worse:
            return log, outage.id
        latest = replace(outage.finding, summary=finding.summary, private=finding.private)
        latest.severity = Severity.CRITICAL if is_worse else latest.severity
        outage = replace(outage, finding=latest, seen_in=number)
        return replace(log, number=number, time=max(log.time, run.time), open=[outage]), outage.id
    ended = {closure.incident.id: closure.incident for closure in log.closed}
    if ended and run.time <= log.time:
        last = log.closed[-1].incident
        return log, last.id if run.time >= last.opened_at else None
    # If an outage stopped this unit and other units have connected since, the trouble may be the
    # unit's own. It counts as that if the unit opened that outage, or if that outage was a repeat.
    last_time = ended[before].finding.details if before in ended else {}
    if last_time.get(_OPENED_BY) == str(run.unit) or last_time.get(_IS_REPEAT):
        return log, None
    outage_id = sha1(repr((log.environment, log.unit.name, number)).encode()).hexdigest()[:16]
    about = Finding(
        key=Key(log.unit.name, OUTAGE),
        status=finding.status,
        severity=finding.severity,
        summary=finding.summary,
        private=finding.private,
        noun="connection",
        details={_OPENED_BY: str(run.unit), _IS_REPEAT: bool(last_time)},
        connection=log.unit.name,
        outage=outage_id,
    )
    outage = Incident(
        id=outage_id, opened_at=run.time, opened_in=number, seen_in=number, finding=about
    )
    return replace(log, number=number, time=run.time, open=[outage]), outage_id


def _ended(log: Entry, time: datetime, ending: Ending, summary: str) -> Entry:
    number = log.number + 1
    closure = Closure(
        incident=log.open[0], ending=ending, closed_at=time, closed_in=number, summary=summary
    )
    closed = [*log.closed, closure][-_ENDED_KEPT:]
    return replace(log, number=number, time=time, open=[], closed=closed)
