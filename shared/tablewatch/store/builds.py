"""The tables that dbt has lately built, so that the units which cover them can run soon after."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from tablewatch.model.log import UnitId
from tablewatch.store.base import Store
from tablewatch.store.documents import Documents
from tablewatch.store.journal import slug

_KEPT_FOR = timedelta(days=1)


class Build(NamedTuple):
    finished: datetime
    relations: list[str]
    """Those that no later run has built again."""


def record_build(
    store: Store, builder: UnitId, relations: Collection[str], finished: datetime, now: datetime
) -> None:
    def with_this(builds: list[Build] | None) -> list[Build]:
        seen, kept = set[str](), []
        for build in sorted([*(builds or ()), Build(finished, sorted(relations))], reverse=True):
            unseen = [relation for relation in build.relations if relation not in seen]
            if unseen and _is_recent(build.finished, now):
                kept.append(Build(build.finished, unseen))
                seen.update(unseen)
        return kept

    if _is_recent(finished, now):
        _documents(store).update(slug(builder), with_this)


def recent_builds(store: Store, now: datetime) -> list[Build]:
    """The latest first."""
    builds = (build for some in _documents(store).scan().values() for build in some)
    return sorted((build for build in builds if _is_recent(build.finished, now)), reverse=True)


def _is_recent(finished: datetime, now: datetime) -> bool:
    return now - _KEPT_FOR < finished <= now


def _documents(store: Store) -> Documents[list[Build]]:
    return Documents(store, "built", list[Build], disposable=True)
