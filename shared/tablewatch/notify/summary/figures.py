"""Adds up the stored history of runs for each team. It asks nothing of a warehouse.

A long history is read in steps, so these structs are stored in between.
"""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date, datetime, timedelta
from statistics import median
from time import monotonic

from msgspec import Struct

from tablewatch.model.findings import Ending, Severity
from tablewatch.model.incidents import OUTAGE, Incident
from tablewatch.model.log import Entry
from tablewatch.model.units import Progress, no_progress
from tablewatch.oncall.responses import Responses
from tablewatch.store.base import Missing, Store
from tablewatch.store.formats import DamagedState
from tablewatch.store.history import Filed, day_of, filed_on

_READERS = 16
_FILES_IN_A_STEP = 256
_NOISIEST = 3
_DAY = timedelta(days=1)


class Waits(Struct):
    """In seconds."""

    count: int
    median: float
    longest: float


class Cost(Struct):
    """A run's usage is shared among teams by their numbers of tables in it."""

    tables_read: float = 0
    tables_skipped: float = 0
    statements: float = 0
    seconds: float = 0
    bytes_scanned: float | None = None
    """None unless an engine reported it."""


class OpenIncident(Struct):
    id: str
    table: str
    check: str
    severity: Severity
    since: datetime
    lingering: bool
    acknowledged_by: str | None


class NoisyCheck(Struct):
    table: str
    check: str
    opened: int


class TeamSummary(Struct, kw_only=True):
    team: str | None
    opened: int
    ended: dict[Ending, int]
    open: list[OpenIncident]
    """Those that are open now, oldest first."""
    time_to_acknowledge: Waits | None
    """Of the incidents that opened in the period."""
    time_to_recover: Waits | None
    """Of those that recovered in it."""
    noisiest: list[NoisyCheck]
    tables_checked: int
    cost: Cost


class Summary(Struct, kw_only=True):
    environment: str
    start: datetime
    end: datetime
    runs: int
    unreadable_runs: int
    teams: list[TeamSummary]


class _TeamTally(Struct):
    opened: dict[str, dict[str, int]] = {}
    """By table, then by check."""
    ended: dict[Ending, int] = {}
    seconds_to_acknowledge: list[float] = []
    seconds_to_recover: list[float] = []
    outages_opened: set[str] = set()
    outages_ended: set[str] = set()
    tables: dict[str, int] = {}
    """The most that one run of each unit checked."""
    cost: Cost | None = None


class Tally(Struct, kw_only=True):
    """The runs after `start`, up to and including `end`, as far as they have been read."""

    start: datetime
    end: datetime
    counted_before: dict[str, int] = {}
    """Each unit's last commit in an earlier summary. A later one counts even if its time is before
    `start`, since a run is stored some time after it began."""
    counted: dict[str, int] = {}
    day: date | None = None
    last_read: tuple[str, int] = ("", 0)
    """The unit and commit, within `day`."""
    runs: int = 0
    unreadable_runs: int = 0
    teams: dict[str, _TeamTally] = {}

    def read(
        self,
        store: Store,
        responses: Responses,
        deadline: float | None = None,
        progress: Progress = no_progress,
    ) -> bool:
        """Goes on from where it stopped. Returns False if the deadline came first."""
        first, last = day_of(self.start) - _DAY, day_of(self.end)
        self.day = self.day or first
        with ThreadPoolExecutor(_READERS) as pool:
            while self.day <= last:
                files = sorted(filter(self._is_unread, filed_on(store, "runs", self.day)))
                for at in range(0, len(files), _FILES_IN_A_STEP):
                    step = files[at : at + _FILES_IN_A_STEP]
                    entries = pool.map(lambda filed: _entry(store, filed), step)
                    for filed, entry in zip(step, entries, strict=True):
                        self._add(filed, entry, responses)
                    self.last_read = step[-1].slug, step[-1].number
                    if deadline and monotonic() > deadline:
                        return False
                self.day, self.last_read = self.day + _DAY, ("", 0)
                progress((self.day - first).days, (last - first).days + 1)
        return True

    def count_renamed_once(self, new_names: dict[str, str]) -> None:
        """A unit's tables are the same ones under its old name and its new one."""
        for team in self.teams.values():
            for _ in new_names:  # a unit may have been renamed several times
                for old in [name for name in new_names if name in team.tables]:
                    new = new_names[old]
                    team.tables[new] = max(team.tables.pop(old), team.tables.get(new, 0))

    def summary(self, environment: str, latest: list[Entry], responses: Responses) -> Summary:
        """`latest` has each unit's last entry, for what is open now."""
        still_open: dict[str, dict[str, OpenIncident]] = {}
        # An outage has an error in each unit that it stops. The oldest comes last, and stands.
        incidents = (incident for entry in latest for incident in entry.open)
        for incident in sorted(incidents, key=lambda each: each.opened_at, reverse=True):
            held, finding = responses.acknowledgements.holding(incident), incident.finding
            still_open.setdefault(finding.owner.team or "", {})[incident.shared_id] = OpenIncident(
                incident.shared_id,
                *_about(incident),
                finding.severity,
                incident.opened_at,
                finding.lingering,
                held.by if held else None,
            )
        names = sorted({*self.teams, *still_open}, key=lambda name: (not name, name.casefold()))
        return Summary(
            environment=environment,
            start=self.start,
            end=self.end,
            runs=self.runs,
            unreadable_runs=self.unreadable_runs,
            teams=[
                _team_summary(name, self._team(name), [*still_open.get(name, {}).values()])
                for name in names
            ],
        )

    def _is_unread(self, filed: Filed) -> bool:
        may_count = filed.day >= day_of(self.start) or self._is_late(filed)
        return may_count and (filed.slug, filed.number) > self.last_read

    def _is_late(self, filed: Filed) -> bool:
        return filed.number > self.counted_before.get(filed.slug, filed.number)

    def _add(self, filed: Filed, entry: Entry | None, responses: Responses) -> None:
        if not entry:
            self.unreadable_runs += 1
            return
        if entry.time > self.end or not (entry.time > self.start or self._is_late(filed)):
            return
        self.runs += 1
        self.counted[filed.slug] = max(filed.number, self.counted.get(filed.slug, 0))
        for incident in (*entry.open, *(closure.incident for closure in entry.closed)):
            if incident.opened_in != entry.number:
                continue
            team = self._team(incident.finding.owner.team)
            if _is_first(incident, team.outages_opened):
                table, check = _about(incident)
                checks = team.opened.setdefault(table, {})
                checks[check] = checks.get(check, 0) + 1
                if (waited := responses.time_to_acknowledge(incident)) is not None:
                    team.seconds_to_acknowledge.append(waited.total_seconds())
        for closure in entry.closed:
            team = self._team(closure.incident.finding.owner.team)
            if _is_first(closure.incident, team.outages_ended):
                team.ended[closure.ending] = team.ended.get(closure.ending, 0) + 1
                if closure.ending is Ending.RECOVERED:
                    lasted = closure.closed_at - closure.incident.opened_at
                    team.seconds_to_recover.append(lasted.total_seconds())
        self._add_usage(filed.slug, entry)

    def _add_usage(self, unit: str, entry: Entry) -> None:
        if not (usage := entry.usage):
            return
        for name, tables in (entry.tables or {"": 0}).items():
            team, share = self._team(name), tables / sum(entry.tables.values()) if tables else 1
            team.tables[unit] = max(tables, team.tables.get(unit, 0))
            cost = team.cost = team.cost or Cost()
            for figure in Cost.__struct_fields__:
                if (amount := getattr(usage, figure)) is not None:
                    setattr(cost, figure, (getattr(cost, figure) or 0) + amount * share)

    def _team(self, name: str | None) -> _TeamTally:
        return self.teams.setdefault(name or "", _TeamTally())


def _entry(store: Store, filed: Filed) -> Entry | None:
    with suppress(DamagedState, Missing):
        return store.read(filed.key("runs"), Entry)
    return None


def _about(incident: Incident) -> tuple[str, str]:
    """The table and the check. A segment's value is left out, since it comes from a row."""
    finding = incident.finding
    if finding.outage and finding.connection:
        return finding.connection, OUTAGE
    return finding.key.table, finding.key.check


def _is_first(incident: Incident, counted_outages: set[str]) -> bool:
    """An outage counts once for a team, however many of its units it stopped."""
    if not (outage := incident.finding.outage):
        return True
    is_first = outage not in counted_outages
    counted_outages.add(outage)
    return is_first


def _team_summary(name: str, tally: _TeamTally, still_open: list[OpenIncident]) -> TeamSummary:
    opened = Counter(
        {(table, check): n for table, checks in tally.opened.items() for check, n in checks.items()}
    )
    return TeamSummary(
        team=name or None,
        opened=opened.total(),
        ended={ending: tally.ended[ending] for ending in Ending if ending in tally.ended},
        open=sorted(still_open, key=lambda incident: incident.since),
        time_to_acknowledge=_waits(tally.seconds_to_acknowledge),
        time_to_recover=_waits(tally.seconds_to_recover),
        noisiest=[NoisyCheck(*key, n) for key, n in opened.most_common(_NOISIEST) if n > 1],
        tables_checked=sum(tally.tables.values()),
        cost=tally.cost or Cost(),
    )


def _waits(seconds: list[float]) -> Waits | None:
    return Waits(len(seconds), median(seconds), max(seconds)) if seconds else None
