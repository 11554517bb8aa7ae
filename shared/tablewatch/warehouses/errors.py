"""What can go wrong with a statement, and with a connection."""

from tablewatch.model.errors import Failure, TransientError


class QueryFailed(Failure):
    """One statement failed, and others may work. Any other `Failure` concerns the connection."""


class Cancelled(QueryFailed):
    def __init__(self) -> None:
        super().__init__("the query was cancelled")


class TransientQueryError(QueryFailed, TransientError):
    """One statement failed for a reason that may pass, such as a foreign server that is down."""


class TimedOut(TransientQueryError):
    """The statement was stopped because it had run for as long as it may."""


class OutOfTime(TimedOut):
    def __init__(self) -> None:
        super().__init__("the run reached its time limit first")


class Unavailable(TransientError):
    """One attempt to reach the warehouse failed. Callers see a plain `TransientError` instead."""


class InUse(TransientError):
    """Someone else has what is needed. That is normal, so it is waited for longer than a fault."""


class Locked(TransientQueryError, InUse):
    """A load holds or wants a lock on something that the statement reads."""


class NoFreeConnection(Unavailable, InUse):
    """The server or the role has reached its limit of connections."""


class TooCostly(QueryFailed):
    """The statement was refused, free of charge, for what it would have cost."""
