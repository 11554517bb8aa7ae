"""Decides whether one run may read through one connection, from what all units have spent on it."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from hashlib import sha1
from threading import Lock
from time import monotonic
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tablewatch.model.errors import Failure, Postponed
from tablewatch.model.log import UnitId
from tablewatch.model.schedule import next_midnight
from tablewatch.model.units import Run
from tablewatch.model.words import duration, moment
from tablewatch.store.base import Conflict, Store
from tablewatch.store.builds import recent_builds
from tablewatch.store.documents import Documents
from tablewatch.warehouses.base import Compute, ConnectionOptions, Warehouse

_LEAST_SECONDS_OF_A_WAKE = 60
_SLOW_STOP = timedelta(minutes=1)
"""A warehouse can take this much longer to stop than its setting says."""
_TRIES_TO_RECORD = 10


class Spent(Struct, omit_defaults=True):
    """What all units have used of one connection. Times are those of runs."""

    day: date = date.min
    bytes: int = 0
    seconds: float = 0
    reported: tuple[UnitId, float] | None = None
    """The unit that tells people that the day's budget is spent, and how large that was."""
    woke_at: datetime | None = None
    readers: list[UnitId] = []
    """The units that have read since then."""
    used_until: datetime | None = None

    def on(self, day: date) -> "Spent":
        """A run that is late for an earlier day counts towards the current one."""
        if self.day in (day, day + timedelta(days=1)):
            return replace(self)
        return replace(self, day=day, bytes=0, seconds=0, reported=None)


class Allowance:
    def __init__(self, store: Store, warehouse: Warehouse[Any], unit: UnitId, run: Run) -> None:
        self.postponed: Postponed | None = None
        self.is_to_report = False
        """Whether it falls to this unit to say that the budget is spent."""
        self._store = store
        self._warehouse = warehouse
        self._unit = unit
        self._run = run
        self._day = run.time.astimezone(UTC).date()
        options: ConnectionOptions = warehouse.options
        self._budget = options.budget
        self._wake = options.least_time_between_wakes
        self._accounts = Documents(store, "spent", Spent, disposable=True)
        self._name = sha1(warehouse.name.encode()).hexdigest()[:16]
        self._lock = Lock()
        self._compute: Compute | None = None
        self._opened = monotonic()
        self._started: tuple[float, float] | None = None
        """The clock, and the seconds that statements had taken, when it began to read."""
        self._met_budget = False

    def require(self, is_finishing: bool = False) -> None:
        """Work that `is_finishing` may pass the budget, so that what it has read is not wasted."""
        with self._lock:
            if self._started and is_finishing:
                return
            self.postponed = self.postponed or self._over_budget()
            if not (self._started or self.postponed):
                self._compute = self._warehouse.compute()
                if not (too_soon := self._too_soon()):
                    self._started = monotonic(), self._warehouse.usage.seconds
                self.postponed = too_soon
            if self.postponed:
                raise Postponed(self.postponed.cause, self.postponed.until)

    @property
    def has_read(self) -> bool:
        return self._started is not None

    @property
    def has_woken(self) -> bool:
        return bool(self._started and self._compute and not self._compute.is_running)

    @property
    def is_spent(self) -> bool:
        if not (budget := self._budget):
            return False
        if budget.is_bytes:
            return self._before.bytes + (self._warehouse.usage.bytes_billed or 0) >= budget.amount
        return self._before.seconds + self._busy_seconds() >= budget.amount

    def record(self) -> None:
        """A count that cannot be stored must not cost the run its verdicts."""
        if not ((self._budget or self._wake) and (self._started or self._met_budget)):
            return
        if self._run.dry_run:
            return
        with suppress(Failure):
            for _ in range(_TRIES_TO_RECORD):
                with suppress(Conflict):
                    reported = self._accounts.update(self._name, self._with_this_run).reported
                    self.is_to_report = self._met_budget and self._unit in (reported or ())
                    return

    @cached_property
    def _before(self) -> Spent:
        return (self._accounts.value(self._name) or Spent()).on(self._day)

    def _over_budget(self) -> Postponed | None:
        if not (self._budget and self.is_spent):
            return None
        self._met_budget, until = True, next_midnight(self._run.time)
        spent = f"connection `{self._warehouse.name}` has spent its `daily_budget`"
        return Postponed(f"{spent} of {self._budget.text}; reads wait until {moment(until)}", until)

    def _too_soon(self) -> Postponed | None:
        """Someone who asks for a run by hand wants its answer now, so only others wait."""
        if not (self._wake and self._compute and self._run.if_changed):
            return None
        woke_at = self._before.woke_at
        if not (woke_at and woke_at < self._run.time < woke_at + self._wake):
            return None
        # Reading whenever it runs would keep it from ever stopping, so each unit gets one turn.
        has_turn = self._unit not in self._before.readers
        if self._compute.is_running and (has_turn or self._time_kept_awake is None):
            return None
        until = woke_at + self._wake
        limit = f"connection `{self._warehouse.name}` has a `wake` of {duration(self._wake)}"
        return Postponed(f"{limit}; reads wait until {moment(until)}, or for other work", until)

    @cached_property
    def _time_kept_awake(self) -> timedelta | None:
        """The time since the last read, if that may be the only reason why the warehouse runs."""
        compute, used_until, now = self._compute, self._before.used_until, self._run.time
        if not (compute and compute.is_running and compute.stops_after and used_until):
            return None
        if now - used_until > compute.stops_after + _SLOW_STOP:
            return None
        if any(build.finished > used_until for build in recent_builds(self._store, now)):
            return None
        return max(now - used_until, timedelta())

    def _busy_seconds(self) -> float:
        """Statements that ran side by side count once."""
        if not self._started:
            return 0
        clock, statements = self._started
        return min(monotonic() - clock, self._warehouse.usage.seconds - statements)

    def _billed_seconds(self) -> float:
        """A warehouse is also paid for while it waits to stop."""
        if self.has_woken and self._compute:
            idle = (self._compute.stops_after or timedelta()).total_seconds()
            return max(self._busy_seconds() + idle, _LEAST_SECONDS_OF_A_WAKE)
        return self._busy_seconds() + (self._time_kept_awake or timedelta()).total_seconds()

    def _with_this_run(self, stored: Spent | None) -> Spent:
        spent, now = (stored or Spent()).on(self._day), self._run.time
        budget, wake, woke_at = self._budget, self._wake, spent.woke_at
        if budget and self._met_budget and budget.amount not in (spent.reported or ()):
            spent.reported = self._unit, budget.amount
        if not self._started:
            return spent
        spent.bytes += self._warehouse.usage.bytes_billed or 0
        spent.seconds += self._billed_seconds()
        spent.used_until = now + timedelta(seconds=monotonic() - self._opened)
        if wake:
            is_due = not (woke_at and abs(now - woke_at) < wake)
            kept_awake = self._time_kept_awake is not None
            if (self.has_woken and now != woke_at) or (is_due and kept_awake):
                spent.woke_at, spent.readers = now, []
            spent.readers = sorted({*spent.readers, self._unit})
        return spent
