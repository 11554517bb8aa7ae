"""Guards against times in the future, which come from a mistyped `--now` or a wrong clock.

Runs are ordered by time, so one stored run from the future would hold up every later run.
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

Clock = Callable[[], float]

_SKEW = timedelta(minutes=5)
"""How far the clocks of two healthy machines may differ."""
_LOOKAHEAD = timedelta(days=1)
"""How far `--now` may be played forward, as people do to try out reminders and recoveries."""


def latest_plausible(clock: Clock) -> datetime:
    """A run for a later time than this is not stored."""
    return datetime.fromtimestamp(clock(), UTC) + _LOOKAHEAD


def is_mistaken(stored: datetime, run: datetime, clock: Clock) -> bool:
    """Whether a stored time lies in the future, so that a run at `run` may go back before it."""
    present = datetime.fromtimestamp(clock(), UTC)
    return stored > present + (_SKEW if run <= present + _SKEW else _LOOKAHEAD)
