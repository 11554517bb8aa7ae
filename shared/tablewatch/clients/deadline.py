"""A time limit for a whole answer.

A socket's own timeout starts again with each byte, so a server that trickles never meets it.
"""

import io
from time import monotonic
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from socket import socket


class DeadlineReader(io.RawIOBase):
    """Reads from a socket for `seconds` in all, plus `seconds_per_byte` for what arrives."""

    def __init__(self, source: "socket", seconds: float, seconds_per_byte: float = 0) -> None:
        self._socket = source
        self._file = source.makefile("rb", buffering=0)
        self._deadline = monotonic() + seconds
        self._longest_wait = seconds
        self._seconds_per_byte = seconds_per_byte

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._file.fileno()

    def readinto(self, buffer: Any) -> int | None:
        if (left := self._deadline - monotonic()) <= 0:
            raise TimeoutError("the answer took too long")
        self._socket.settimeout(min(left, self._longest_wait))
        size = self._file.readinto(buffer)
        self._deadline += (size or 0) * self._seconds_per_byte
        return size

    def close(self) -> None:
        self._file.close()
        super().close()


def timed_out(error: BaseException | None) -> bool:
    """Clients report a timeout under several names, depending on when it happens."""
    while error and not isinstance(error, TimeoutError):
        error = error.__cause__ or error.__context__
    return error is not None
