"""Which tables are built from which."""

from collections.abc import Iterable, Iterator

from msgspec import Struct


def relation(catalog: str | None, name: str) -> str:
    """A `schema.table` as lineage spells it. One with no catalog is that table in any catalog."""
    return f"{(catalog or '').replace('.', '-')}.{name}".lower()


def split_relation(relation: str) -> tuple[str, str]:
    """Its catalog, which may be empty, and its `schema.table`."""
    catalog, _, name = relation.partition(".")
    return catalog, name


def names_in(catalog: str | None, relations: Iterable[str]) -> Iterator[str]:
    """The `schema.table` of each relation that may be in that catalog."""
    ours, _ = split_relation(relation(catalog, ""))
    for theirs, name in map(split_relation, relations):
        if not (ours and theirs) or ours == theirs:
            yield name


class Lineage(Struct, kw_only=True, omit_defaults=True):
    scope: str = ""
    """It replaces the unit's earlier lineage of this scope, such as one dbt environment."""
    parents: dict[str, list[str]] = {}
    """By relation: the relations that it is built from."""
    exposures: dict[str, list[str]] = {}
    """By the name of a dashboard or application: the relations that it reads."""
    teams: dict[str, str | None] = {}
    """Every relation that the unit covers, with the team that owns it."""
