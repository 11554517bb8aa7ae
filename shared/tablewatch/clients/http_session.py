"""A `requests` session whose timeout covers a whole answer. It is imported on first use."""

import http.client
import io
from collections.abc import Callable, Collection
from functools import cache
from socket import socket
from typing import Any

from requests import Session
from requests.adapters import HTTPAdapter
from urllib3.exceptions import InvalidHeader, MaxRetryError
from urllib3.util import Retry

from tablewatch.clients.deadline import DeadlineReader

_SLOWEST_DOWNLOAD_BYTES_A_SECOND = 50_000
_LONGEST_WAIT_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 3600


def new_session(retries: int, transient: Collection[int]) -> Session:
    retry = _BriefRetry(
        retries,
        allowed_methods=None,
        status_forcelist=transient,
        backoff_factor=0.25,
        raise_on_status=False,
    )
    session, adapter = Session(), _Adapter(pool_maxsize=32, max_retries=retry)
    session.headers["User-Agent"] = "tablewatch"
    session.mount("https://", adapter)
    session.mount("http://", adapter)
    return session


def pause_seconds(retry_after: str | None) -> float:
    """What a Retry-After header asks for."""
    try:
        return min(Retry().parse_retry_after(retry_after or "0"), _LONGEST_PAUSE_SECONDS)
    except InvalidHeader:
        return 0


class _BriefRetry(Retry):
    """Leaves a long pause to the caller, who need not spend it waiting."""

    def increment(self, *arguments: Any, **named: Any) -> "_BriefRetry":
        response = named.get("response")
        if response and pause_seconds(response.headers.get("Retry-After")) > _LONGEST_WAIT_SECONDS:
            raise MaxRetryError(named["_pool"], "")
        return super().increment(*arguments, **named)


class _TimedResponse(http.client.HTTPResponse):
    def __init__(self, sock: socket, *arguments: Any, **named: Any) -> None:
        super().__init__(sock, *arguments, **named)
        if seconds := sock.gettimeout():
            # A download earns more time as it goes, since a file may be large.
            download = named.get("method") == "GET"
            earned = download / _SLOWEST_DOWNLOAD_BYTES_A_SECOND
            untimed, self.fp = self.fp, io.BufferedReader(DeadlineReader(sock, seconds, earned))
            untimed.close()


class _Adapter(HTTPAdapter):
    def get_connection_with_tls_context(self, *arguments: Any, **named: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*arguments, **named)
        pool.ConnectionCls = _timed(type(pool).ConnectionCls)
        return pool


@cache
def _timed(connection: type) -> Callable[..., Any]:
    return type(connection.__name__, (connection,), {"response_class": _TimedResponse})
