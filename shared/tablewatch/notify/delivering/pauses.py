"""Leaves a destination alone while it is busy or silent, and keeps within its limit of posts."""

from typing import NamedTuple

from tablewatch.model.errors import TransientError
from tablewatch.store.base import Store
from tablewatch.store.documents import Documents

PAUSED = "it is paused, after being busy or silent"

_LONGEST_PAUSE_SECONDS = 3660
"""Only a wrong clock could have written a longer one."""


class PostLimit(NamedTuple):
    """For a service that drops what is over its limit, instead of refusing it."""

    service: str
    posts: int
    seconds: int


def paused_destinations(store: Store) -> set[str]:
    """It needs only the right to read."""
    ends = Documents(store, "pause", float).scan()
    return {name for name, end in ends.items() if 0 < end - store.clock() <= _LONGEST_PAUSE_SECONDS}


def require_no_pause(store: Store, destination: str) -> None:
    wait = (_pauses(store).value(destination) or 0) - store.clock()
    if 0 < wait <= _LONGEST_PAUSE_SECONDS:
        raise TransientError(PAUSED, retry_after=wait)


def pause(store: Store, destination: str, seconds: float) -> None:
    now = store.clock()
    longest, until = now + _LONGEST_PAUSE_SECONDS, now + seconds
    _pauses(store).update(destination, lambda old: old if old and until < old < longest else until)


def count_post(store: Store, limit: PostLimit) -> None:
    """Call it before each post. Raises `TransientError` if the post would be over the limit."""

    def with_one_more(times: list[float] | None) -> list[float]:
        now = store.clock()
        recent = [time for time in times or () if abs(now - time) < limit.seconds]
        if len(recent) >= limit.posts:
            cause = f"{limit.service} takes {limit.posts} posts in {limit.seconds} seconds"
            raise TransientError(cause, retry_after=min(recent) + limit.seconds - now)
        return [*recent, now]

    posts = Documents(store, "pause", list[float], disposable=True)
    posts.update(f"({limit.service})", with_one_more)


def _pauses(store: Store) -> Documents[float]:
    return Documents(store, "pause", float, disposable=True)
