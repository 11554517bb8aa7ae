"""What routes, silences and acknowledgements match on."""

from collections.abc import Sequence
from typing import NamedTuple

from tablewatch.config.fields import fits, listed
from tablewatch.config.matching import Match
from tablewatch.model.changes import ChangeSet
from tablewatch.model.findings import Finding
from tablewatch.model.lineage import relation, split_relation
from tablewatch.model.log import Entry


class TableNames(NamedTuple):
    """The names that a glob can know a table by, whichever monitor reports on it."""

    reported: str
    """As messages spell it. For a dbt node that is the node's name."""
    relation: str | None

    def fit(self, globs: Sequence[str]) -> bool:
        if fits(self.reported, globs):
            return True
        catalog, name = split_relation(self.relation or ".")
        # Only a glob of three parts sees the catalog, or `sales.*` would match a catalog `sales`.
        in_full = [glob for glob in globs if glob.count(".") >= 2]
        return bool(name) and (
            fits(name, globs) or bool(in_full and fits(f"{catalog}.{name}", in_full))
        )


class Subject(NamedTuple):
    """An incident or a watch's changes, as the fields of `Match`."""

    environment: str
    monitor: str
    unit: str
    catalog: str | None
    team: str | None
    table: TableNames
    severity: str | None = None
    check: str | None = None


def subject_of(entry: Entry, about: Finding | ChangeSet) -> Subject:
    context = entry.environment, *entry.unit, entry.catalog, about.owner.team
    if isinstance(about, ChangeSet):
        parts = about.table.split(".")
        in_lineage = relation(".".join(parts[:-2]), ".".join(parts[-2:]))
        return Subject(*context, TableNames(about.table, in_lineage))
    table = TableNames(about.key.table, about.relation)
    return Subject(*context, table, about.severity, about.key.check)


def matches(match: Match, subject: Subject) -> bool:
    pairs = zip(Subject._fields, subject, strict=True)
    return all(allows(match, field, value) for field, value in pairs)


def allows(match: Match, field: str, value: TableNames | str | None) -> bool:
    globs = listed(getattr(match, field))
    return value.fit(globs) if isinstance(value, TableNames) else fits(value or "", globs)
