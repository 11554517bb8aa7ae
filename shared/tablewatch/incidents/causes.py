"""Relates open incidents along lineage. It only adds words: no incident hides or closes another."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import cache, cached_property
from typing import NamedTuple

from tablewatch.model.findings import Severity, Status
from tablewatch.model.incidents import Incident
from tablewatch.model.lineage import Lineage
from tablewatch.model.log import MONITORS, Entry, UnitId
from tablewatch.model.words import some

_MAX_CAUSES = 2
_LONGEST_DELAY = timedelta(days=2)
"""How long bad rows may take to show downstream: a nightly build, and then a daily check."""


class Cause(NamedTuple):
    unit: UnitId
    incident: Incident

    def __str__(self) -> str:
        finding = self.incident.finding
        verb = "is failing" if finding.status is Status.FAILED else "could not be checked"
        if builder := _builder(self.unit):
            return f"{builder} {finding.noun} {finding.key.table} {verb}"
        return f"{finding.key.table} {verb} ({finding.key.check})"


class _Graph:
    """Links between relations, where one with no catalog is the same table as any with one."""

    def __init__(self, links: Iterable[tuple[str, str]]) -> None:
        self._links = defaultdict(list)
        for start, end in links:
            catalog, _, name = start.partition(".")
            self._links[name].append((catalog, end))

    def neighbours(self, relation: str) -> list[str]:
        catalog, _, name = relation.partition(".")
        links = self._links.get(name, ())
        return [end for own, end in links if own == catalog or not (own and catalog)]

    def reach(self, relation: str) -> list[str]:
        """Itself, then all that can be reached from it, nearest first."""
        found, seen = [relation], {relation}
        for each in found:
            fresh = [other for other in dict.fromkeys(self.neighbours(each)) if other not in seen]
            seen.update(fresh)
            found.extend(fresh)
        return found


class Causes:
    def __init__(self, entries: Iterable[Entry], lineages: Iterable[Lineage]) -> None:
        """`entries` are each unit's latest."""
        self._lineages = list(lineages)
        self._open = [Cause(e.unit, i) for e in entries for i in e.open if i.finding.relation]
        self._candidates = cache(self._candidates_for)

    def of(self, unit: UnitId, incident: Incident) -> list[Cause]:
        """The likeliest first: failures before errors, critical ones, the farthest upstream."""
        if not (relation := incident.finding.relation):
            return []
        candidates = self._candidates(relation, bool(_builder(unit)))
        found = (_first_to_explain(incident, alike) for alike in candidates)
        return sorted(filter(None, found), key=_unlikeliness)

    def affected(self, unit: UnitId, incident: Incident) -> list[str]:
        """Exposures, then tables, nearest first."""
        if not (relation := incident.finding.relation):
            return []
        reached = self._children.reach(relation)
        exposures = (f"{e} (exposure)" for r in reached for e in self._readers.neighbours(r))
        tables = (_name(r) for r in reached if _builder(unit) or _name(r) != _name(relation))
        return list(dict.fromkeys([*exposures, *tables]))

    def notes(self, unit: UnitId, incident: Incident) -> Iterator[str]:
        """For a message. They hold only names."""
        if causes := [str(cause) for cause in self.of(unit, incident)]:
            yield f"Likely cause: {some(causes, _MAX_CAUSES, '; ')}"
        if affected := self.affected(unit, incident):
            yield f"Affects: {some(affected)}"

    @cached_property
    def _edges(self) -> list[tuple[str, str]]:
        families = (family for lineage in self._lineages for family in lineage.parents.items())
        return [(child, parent) for child, parents in families for parent in parents]

    @cached_property
    def _parents(self) -> _Graph:
        return _Graph(self._edges)

    @cached_property
    def _children(self) -> _Graph:
        return _Graph((parent, child) for child, parent in self._edges)

    @cached_property
    def _readers(self) -> _Graph:
        exposures = (
            exposure for lineage in self._lineages for exposure in lineage.exposures.items()
        )
        return _Graph((relation, name) for name, relations in exposures for relation in relations)

    @cached_property
    def _alike(self) -> dict[str, dict[str, list[Cause]]]:
        """By relation, then by wording, which a check's segments share. Oldest first."""
        found = defaultdict[str, dict[str, list[Cause]]](dict)
        for cause in sorted(self._open, key=_age):
            found[cause.incident.finding.relation or ""].setdefault(str(cause), []).append(cause)
        return found

    @cached_property
    def _troubled(self) -> _Graph:
        return _Graph((relation, relation) for relation in self._alike)

    def _candidates_for(self, relation: str, is_builder: bool) -> list[list[Cause]]:
        """The incidents on it and upstream of it, farthest first, in lists that read alike."""
        found: dict[str, list[Cause]] = {}
        for upstream in reversed(self._parents.reach(relation)):
            is_itself = _name(upstream) == _name(relation)
            for troubled in self._troubled.neighbours(upstream):
                for wording, alike in self._alike[troubled].items():
                    # On the table itself, only the job that builds it can be a cause.
                    if not is_itself or (_builder(alike[0].unit) and not is_builder):
                        found[wording] = sorted([*found.get(wording, ()), *alike], key=_age)
        return list(found.values())


def _first_to_explain(effect: Incident, oldest_first: list[Cause]) -> Cause | None:
    """A cause began no later than its effect, and had not died down long before it."""
    for cause in oldest_first:
        if cause.incident.opened_at > effect.opened_at:
            break
        quiet_since = cause.incident.lingering_since
        if not quiet_since or effect.opened_at - quiet_since <= _LONGEST_DELAY:
            return cause
    return None


def _age(cause: Cause) -> tuple[datetime, tuple[bool, bool]]:
    return cause.incident.opened_at, _unlikeliness(cause)


def _builder(unit: UnitId) -> str | None:
    return MONITORS[unit.monitor].builder


def _name(relation: str) -> str:
    return relation.partition(".")[2]


def _unlikeliness(cause: Cause) -> tuple[bool, bool]:
    finding = cause.incident.finding
    return finding.status is not Status.FAILED, finding.severity is not Severity.CRITICAL
