"""The one way to call an HTTP service. A URL can be a credential, so none reaches an error."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tablewatch.credentials.redaction import excerpt
from tablewatch.model.errors import Failure, TransientError, Unauthorized

if TYPE_CHECKING:
    from requests import Response, Session

_CONNECT_SECONDS = 3.1
_LONGEST_WAIT_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 3600
_TRANSIENT = frozenset({408, 425, 429, *range(500, 600)})


@dataclass(frozen=True)
class Service:
    """Keeps its connections open between calls, and may be shared by threads."""

    name: str
    """How errors refer to it."""
    retries: int = 0
    """After a broken connection or a transient status. It repeats POSTs too."""
    timeout: float = 10

    def call(
        self, method: str, url: str, *, tolerate: Collection[int] = (), **request: Any
    ) -> "Response":
        """Gives a 2xx answer, or one with a status to `tolerate`. `request` is as in requests."""
        import requests

        try:
            response = self._session.request(
                method,
                url,
                timeout=(_CONNECT_SECONDS, self.timeout),
                # A redirected POST arrives as a GET, whose success would hide the loss.
                allow_redirects=method == "GET",
                **request,
            )
        except ValueError:
            raise Failure(f"the address or credential for {self.name} is malformed") from None
        except requests.exceptions.SSLError:
            raise Failure(f"no trusted TLS connection could be made to {self.name}") from None
        except requests.RequestException as error:
            raise TransientError(f"{self.name} did not answer ({type(error).__name__})") from None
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
        status = response.status_code
        cause, detail = f"{self.name} answered HTTP {status}", excerpt(response)
        if status in _TRANSIENT:
            return TransientError(cause, detail, _pause(response.headers.get("Retry-After")))
        return (Unauthorized if status in (401, 403) else Failure)(cause, detail)

    @cached_property
    def _session(self) -> "Session":
        from requests import Session
        from requests.adapters import HTTPAdapter
        from urllib3.exceptions import MaxRetryError
        from urllib3.util import Retry

        class BriefRetry(Retry):
            """Leaves a long pause to the caller, who need not spend it waiting."""

            def increment(self, *arguments: Any, **named: Any) -> "BriefRetry":
                response = named.get("response")
                if response and _pause(response.headers.get("Retry-After")) > _LONGEST_WAIT_SECONDS:
                    raise MaxRetryError(named["_pool"], "")
                return super().increment(*arguments, **named)

        retry = BriefRetry(
            self.retries,
            allowed_methods=None,
            status_forcelist=_TRANSIENT,
            backoff_factor=0.25,
            raise_on_status=False,
        )
        session, adapter = Session(), HTTPAdapter(pool_maxsize=32, max_retries=retry)
        session.headers["User-Agent"] = "tablewatch"
        session.mount("https://", adapter)
        session.mount("http://", adapter)
        return session


def _pause(retry_after: str | None) -> float:
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    try:
        return min(Retry().parse_retry_after(retry_after or "0"), _LONGEST_PAUSE_SECONDS)
    except InvalidHeader:
        return 0
