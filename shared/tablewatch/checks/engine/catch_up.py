"""Splits a long gap since a check's last verdict into pieces that a warehouse will answer."""

from datetime import datetime, timedelta

from tablewatch.checks.engine.scans import Steps
from tablewatch.checks.engine.target import SMALL_TABLE, Target
from tablewatch.model.errors import Failure
from tablewatch.model.words import moment
from tablewatch.warehouses.errors import OutOfTime, TimedOut, TooCostly

_USUAL_PIECE = timedelta(days=1)
_MAX_PIECES = 16
"""In one run, so that it stays within its time and cannot run up a large bill unseen."""


class CatchUp:
    """Goes from `through` to the run's time. `piece` is the length that last worked, if any."""

    def __init__(self, target: Target, through: datetime, piece: timedelta | None) -> None:
        self.through = through
        self.piece = piece
        self.pieces = 0
        self._target = target
        self._now = target.context.now

    def next_end(self) -> Steps[datetime]:
        target = self._target
        # Twice the window, so that a run that is merely late is not split.
        length = self.piece or max(_USUAL_PIECE, 2 * target.window_length)
        if self._now - self.through <= length:
            return self._now
        if target.context.replay or not (self.piece or (yield from target.size()) > SMALL_TABLE):
            return self._now
        return self.through + length

    def succeeded(self, end: datetime) -> bool:
        """Returns whether to go on to another piece."""
        self.through, self.pieces = end, self.pieces + 1
        if end == self._now:
            self.piece = None
            return False
        return self.pieces < _MAX_PIECES and self._target.context.has_time_left

    def shorten(self, end: datetime, failure: Failure) -> bool:
        """After the piece up to `end` has failed. Returns whether to try a shorter one now."""
        length, shortest = end - self.through, self._target.window_length
        if not isinstance(failure, TimedOut | TooCostly) or length <= shortest:
            return False
        self.piece = max(length / 4, shortest)
        return not isinstance(failure, OutOfTime) and self._target.context.has_time_left

    @property
    def is_behind(self) -> bool:
        return self.through < self._now

    @property
    def progress(self) -> str:
        return f"; caught up to {moment(self.through)} so far" if self.is_behind else ""
