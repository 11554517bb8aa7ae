"""All that the store has on one unit."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from tablewatch.model.findings import Key, Owner, Severity, unknown
from tablewatch.model.incidents import Incident
from tablewatch.model.lineage import Lineage, relation
from tablewatch.model.log import NOUNS, Commit, Entry
from tablewatch.model.units import WHOLE_UNIT
from tablewatch.report.digest import Digest
from tablewatch.store.formats import DamagedState
from tablewatch.store.journal import Journal, slug


@dataclass
class UnitRecord:
    commit: Commit
    entry: Entry
    lineages: list[Lineage]
    digest: Digest = field(default_factory=Digest)

    @classmethod
    def read(cls, journal: Journal, commit: Commit, environment: str) -> "UnitRecord":
        entry = journal.latest_if_readable(commit) or _damaged_entry(commit, environment)
        return cls(commit, entry, list(journal.lineages([commit])))

    @cached_property
    def teams(self) -> dict[str, str]:
        """By the relations that it covers. The empty name stands for no team."""
        owned = [pair for lineage in self.lineages for pair in lineage.teams.items()]
        if self.entry.relation:
            owned.append((self.entry.relation, self.entry.team))
        return {name: team or "" for name, team in owned}

    @cached_property
    def tables_by_team(self) -> Counter[str]:
        return Counter(self.teams.values())

    @cached_property
    def all_teams(self) -> list[str]:
        return sorted({*self.tables_by_team, *filter(None, [self.entry.team])} or {""})

    def relation(self, table: str) -> str:
        """Of a `schema.table` in its results."""
        return relation(self._lineage_catalog, table)

    @cached_property
    def _lineage_catalog(self) -> str | None:
        """An engine with no catalogs leaves them out of lineage, whatever the suite names."""
        known = (name for lineage in self.lineages for name in lineage.teams or lineage.parents)
        return None if next(known, "").startswith(".") else self.entry.catalog

    @cached_property
    def slots(self) -> dict[Key, int]:
        return {series.key: slot for slot, series in enumerate(self.digest.trends.series)}

    @cached_property
    def segment_numbers(self) -> dict[Key, int]:
        """They tell a check's segments apart, since their values are those of rows."""
        incidents = (*(closure.incident for closure in self.digest.closed), *self.entry.open)
        numbers, counts = {}, Counter[tuple[str, ...]]()
        for key in (*self.slots, *(incident.finding.key for incident in incidents)):
            if key.segment is not None and key not in numbers:
                counts[key[:3]] += 1
                numbers[key] = counts[key[:3]]
        return numbers


def _damaged_entry(commit: Commit, environment: str) -> Entry:
    """Shows a unit whose entry is damaged as an error, rather than as healthy."""
    key, number = Key(commit.unit.name, WHOLE_UNIT), commit.number
    finding = unknown(key, DamagedState(commit.entry), Severity.CRITICAL, Owner())
    finding.noun = NOUNS[commit.unit.monitor]
    incident = Incident(
        id=slug(commit.unit),
        opened_at=commit.time,
        opened_in=number,
        seen_in=number,
        finding=finding,
    )
    return Entry(
        unit=commit.unit,
        number=number,
        time=commit.time,
        run_id="",
        environment=environment,
        open=[incident],
    )
