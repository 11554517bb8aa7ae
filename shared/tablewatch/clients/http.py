"""The one way to call an HTTP service. A URL can be a credential, so none reaches an error."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tablewatch.clients.deadline import timed_out
from tablewatch.credentials.redaction import excerpt
from tablewatch.model.errors import Failure, NoAnswer, TransientError, Unauthorized

if TYPE_CHECKING:
    from requests import Response, Session

_CONNECT_SECONDS = 3.1
_TRANSIENT = frozenset({408, 425, 429, *range(500, 600)})


@dataclass(frozen=True)
class Service:
    """Keeps its connections open between calls, and may be shared by threads."""

    name: str
    """How errors refer to it."""
    retries: int = 0
    """After a broken connection or a transient status. It repeats POSTs too."""
    timeout: float = 10
    """For a whole answer, in seconds. A download gets longer, while it keeps up a modest speed."""

    def call(
        self,
        method: str,
        url: str,
        *,
        tolerate: Collection[int] = (),
        status_only: bool = False,
        **request: Any,
    ) -> "Response":
        """Gives a 2xx answer, or one with a status to `tolerate`. `request` is as in requests.

        With `status_only`, a 2xx status is the whole answer, and the body is not waited for.
        """
        import requests

        if status_only:
            request["stream"] = True
        try:
            response = self._session.request(
                method,
                url,
                timeout=(_CONNECT_SECONDS, self.timeout),
                # A redirected POST arrives as a GET, whose success would hide the loss.
                allow_redirects=method == "GET",
                **request,
            )
            if status_only and response.status_code < 300:
                response.close()
            elif status_only:
                _ = response.content
        except ValueError:
            raise Failure(f"the address or credential for {self.name} is malformed") from None
        except requests.exceptions.SSLError:
            raise Failure(f"no trusted TLS connection could be made to {self.name}") from None
        except requests.RequestException as error:
            kind = NoAnswer if timed_out(error) else TransientError
            raise kind(f"{self.name} did not answer ({type(error).__name__})") from None
        if response.status_code < 300 or response.status_code in tolerate:
            return response
        raise self.failure(response)

    def json(self, method: str, url: str, **request: Any) -> Any:
        try:
            return self.call(method, url, **request).json()
        except ValueError:
            raise TransientError(f"{self.name} did not answer in JSON") from None

    def failure(self, response: "Response") -> Failure:
        """What an unsuccessful status means."""
        from tablewatch.clients.http_session import pause_seconds

        status = response.status_code
        cause, detail = f"{self.name} answered HTTP {status}", excerpt(response)
        if status in _TRANSIENT:
            return TransientError(cause, detail, pause_seconds(response.headers.get("Retry-After")))
        return (Unauthorized if status in (401, 403) else Failure)(cause, detail)

    @cached_property
    def _session(self) -> "Session":
        from tablewatch.clients.http_session import new_session

        return new_session(self.retries, _TRANSIENT)
