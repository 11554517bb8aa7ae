"""Holds back new alerts that match, from a start to an end."""

from datetime import datetime
from uuid import uuid4

from msgspec import Struct

from tablewatch.config.matching import Match
from tablewatch.store.base import Store
from tablewatch.store.documents import Documents


class Silence(Struct, kw_only=True):
    id: str
    match: Match
    reason: str
    starts: datetime
    ends: datetime
    by: str = ""


def stored_silences(store: Store) -> Documents[Silence]:
    return Documents(store, "silence", Silence)


def unexpired_silences(store: Store, now: datetime) -> list[Silence]:
    """Those in force, and those that have yet to start."""
    silences = stored_silences(store).scan().values()
    return sorted((s for s in silences if now < s.ends), key=lambda silence: silence.starts)


def active_silences(store: Store, now: datetime) -> list[Silence]:
    return [silence for silence in unexpired_silences(store, now) if silence.starts <= now]


def add_silence(
    store: Store,
    match: Match,
    reason: str,
    starts: datetime,
    ends: datetime,
    now: datetime,
    by: str = "",
) -> Silence:
    """It also clears away those that have ended, both by `now` and by the real clock."""
    stored = stored_silences(store)
    for old in stored.scan().values():
        if old.ends < now and old.ends.timestamp() < store.clock():
            stored.delete(old.id)
    silence = Silence(
        id=uuid4().hex[:8], match=match, reason=reason, starts=starts, ends=ends, by=by
    )
    return stored.put(silence.id, silence, None).value
