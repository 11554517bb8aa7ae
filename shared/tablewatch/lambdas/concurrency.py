"""Limits how many runs a monitor has going, so that Lambda has concurrency left for the notifier.

Reserved concurrency cannot do this: a new account has a quota of 10, and may reserve none of it.
When more units are due than fit, they run in chains, in which each run starts the next as it ends.
"""

from collections.abc import Collection
from datetime import datetime, timedelta
from functools import lru_cache
from hashlib import sha1
from time import time

from tablewatch.aws import AwsFailure, lambda_concurrency
from tablewatch.lambdas.telemetry import logger
from tablewatch.model.log import UnitId
from tablewatch.model.units import Unit
from tablewatch.store.base import Store
from tablewatch.store.journal import Journal, slug

ADVICE = (
    "a run has been due for over 30 minutes, and the account has too little Lambda concurrency to"
    " start it. Ask AWS to raise the `Concurrent executions` quota"
)

_LONGEST_WAIT = timedelta(minutes=30)
_SMALLEST_QUOTA = 10
_SHARES = 5
"""Each monitor gets a fifth of the quota. The rest is for ticks, the notifier and the report."""
_LONGEST_CHAIN = 12
"""Lambda takes a chain of about 16 invocations for a loop, and stops it."""


def chains(store: Store, due: Collection[UnitId], total: int, now: datetime) -> list[list[UnitId]]:
    """The due units that can start, of a monitor's `total`. A later tick starts the others."""
    if not due or total <= _SMALLEST_QUOTA // _SHARES or total <= _most_runs():
        return [[unit] for unit in due]
    leases = _run_leases(store, next(iter(due)).monitor)
    room = _most_runs() - sum(leases.values())

    def place(unit: UnitId) -> tuple[bool, bytes]:
        # An expired lease marks a run that was killed. That may happen again and end its chain,
        # so it goes last. The others are shuffled, so that none is always behind a slow one.
        return slug(unit) in leases, sha1(f"{now}{unit}".encode()).digest()

    waiting = sorted((unit for unit in due if not leases.get(slug(unit))), key=place)
    return [waiting[first::room][:_LONGEST_CHAIN] for first in range(min(room, len(waiting)))]


def has_room(store: Store, monitor: str) -> bool:
    """A tick can mistake the pause between two runs of a chain for room, so each link asks too."""
    return sum(_run_leases(store, monitor).values()) < _most_runs()


def overdue(journal: Journal, left_out: Collection[Unit], now: datetime) -> list[UnitId]:
    """Those of the units left out by a tick that have been due for 30 minutes."""
    if not left_out:
        return []
    monitor = next(iter(left_out)).id.monitor
    last_run = {commit.unit: commit.time for commit in journal.heads(monitor)}
    leases = _run_leases(journal.store, monitor)
    return [
        unit.id
        for unit in left_out
        if not leases.get(slug(unit.id))
        and last_run.get(unit.id, now) < unit.schedule.slot(now - _LONGEST_WAIT)
    ]


def _run_leases(store: Store, monitor: str) -> dict[str, bool]:
    # The notifier's leases are named `<unit>/<destination>`.
    return {name: held for name, held in store.leases(monitor).items() if "/" not in name}


def _most_runs() -> int:
    try:
        quota = _quota(hour=int(time()) // 3600)
    except AwsFailure as failure:
        logger.warning("assuming the smallest concurrency quota", cause=failure.cause)
        quota = _SMALLEST_QUOTA
    return max(quota, _SMALLEST_QUOTA) // _SHARES


@lru_cache(1)
def _quota(hour: int) -> int:
    """Asked again each `hour`, because AWS raises a new account's quota as it is used."""
    return lambda_concurrency()
