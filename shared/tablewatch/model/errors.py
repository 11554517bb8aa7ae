"""The two kinds of trouble that are reported to people rather than raised as tracebacks."""

from collections.abc import Iterable
from datetime import datetime


class BadInput(Exception):
    """A mistake in the config or on the command line. Nothing has run."""


class Failure(Exception):
    """Something could not be done.

    `cause` is safe to publish and log. `detail` is a service's own words, which can quote rows.
    """

    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.detail = detail
        self.connection: str | None = None
        """Set if the trouble is with a whole connection, and so stops every unit that uses it."""


class TransientError(Failure):
    """Trouble that may pass by itself, such as an outage, a timeout or a lock.

    It is worth another try. Any other `Failure` needs a person.
    """

    def __init__(self, cause: str, detail: str = "", retry_after: float | None = None) -> None:
        super().__init__(cause, detail)
        self.retry_after = retry_after
        """How many seconds the service asked us to wait, if it did."""


class NoAnswer(TransientError):
    """A service took the connection, and then did not answer within the time limit."""


class Unauthorized(Failure):
    """A service turned down the credentials."""


class Postponed(Failure):
    """A connection's `wake` or `daily_budget` does not allow a read yet. Nothing is wrong."""

    def __init__(self, cause: str, until: datetime) -> None:
        super().__init__(cause)
        self.until = until


def as_failure(error: BaseException) -> Failure:
    if isinstance(error, Failure):
        return error
    if isinstance(error, BadInput):
        return Failure(str(error))
    from traceback import extract_tb

    where = "".join(f" in {f.name}, line {f.lineno}" for f in extract_tb(error.__traceback__)[-1:])
    return Failure(f"unexpected {type(error).__name__}{where}", str(error))


def nearest(word: str, choices: Iterable[str]) -> str:
    """A "did you mean" to end an error with, or nothing when no choice is close."""
    from difflib import get_close_matches

    spelled = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(word.casefold(), spelled, n=1)
    return f"; did you mean `{spelled[close[0]]}`?" if close else ""
