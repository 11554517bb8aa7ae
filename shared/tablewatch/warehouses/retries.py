"""How often and how long something that may pass is tried again."""

from datetime import timedelta
from random import uniform
from time import monotonic
from typing import TypeVar

from tablewatch.model.errors import Failure, TransientError
from tablewatch.model.words import duration
from tablewatch.warehouses.errors import InUse, TimedOut

PAUSES = (0.5, 1.0, 2.0, 4.0, 8.0)
"""Seconds before each retry after a fault, give or take a half."""

F = TypeVar("F", bound=Failure)


class Retries:
    """The retries of one statement or request. None starts over `seconds` after it first failed."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._first_failure: float | None = None
        self._faults = 0

    def next_pause(self, failure: Failure) -> float | None:
        """The seconds to wait before trying again, or None to give up."""
        if not _is_retried(failure):
            return None
        self._first_failure = self._first_failure or monotonic()
        waited = monotonic() - self._first_failure
        if isinstance(failure, InUse):
            # Most locks last for a moment, so the first pauses are short.
            pause = min(0.05 + waited / 10, 2)
        else:
            self._faults += 1
            if self._faults > len(PAUSES):
                return None
            pause = PAUSES[self._faults - 1]
        left = self._seconds - waited
        return min(pause * uniform(0.5, 1.5), left) if left > 0 else None

    def final(self, failure: F) -> F:
        """The failure to report after giving up, which says how much was tried."""
        if isinstance(failure, InUse):
            tried = f"waiting {duration(timedelta(seconds=round(self._seconds)))}"
        elif _is_retried(failure) and self._faults > 1:
            tried = f"{self._faults} attempts"
        else:
            return failure
        return type(failure)(f"{failure.cause}, after {tried}", failure.detail)


def _is_retried(failure: Failure) -> bool:
    return isinstance(failure, TransientError) and not isinstance(failure, TimedOut)
