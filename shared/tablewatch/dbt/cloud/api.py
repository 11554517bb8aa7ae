"""dbt Cloud's Administrative and Discovery APIs, within their rate limits."""

import json
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime
from threading import Lock, RLock
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any, TypeVar

from tablewatch.clients.http import Service
from tablewatch.credentials import Credential, Fetch, Secret
from tablewatch.credentials.values import SecretValue, Token
from tablewatch.dbt import artifacts
from tablewatch.dbt.settings import Cloud
from tablewatch.model.errors import Failure, TransientError

if TYPE_CHECKING:
    from requests import Response

T = TypeVar("T")
Record = dict[str, Any]

_PAGE = 100
_LARGE_BYTES = 16_000_000
_DISCOVERY_PER_MINUTE = 300


class DbtTokens(SecretValue):
    plain_field = "token"

    token: Token
    discovery_token: Token | None = None


class Throttled(TransientError):
    """dbt Cloud now refuses the whole account for five minutes."""

    def __init__(self) -> None:
        super().__init__("dbt Cloud answered HTTP 429: the account is over its rate limit")


class RateLimiter:
    """Lets `per_minute` requests through in any minute, and none after a 429."""

    def __init__(self, per_minute: int) -> None:
        self.throttled = False
        self._starts = deque[float](maxlen=per_minute)
        self._lock = Lock()

    def wait(self) -> None:
        with self._lock:
            if len(self._starts) == self._starts.maxlen:
                sleep(max(self._starts[0] + 60 - monotonic(), 0))
            self._starts.append(monotonic())
        if self.throttled:
            raise Throttled


class CloudApi:
    """One collection's use of an account, from any number of threads."""

    def __init__(self, cloud: Cloud, secret: Secret) -> None:
        self._cloud = cloud
        self._secret = Secret(secret.name, _keeping_last_value(secret.fetch))
        self._service = Service("dbt Cloud", retries=2, timeout=30)
        self._admin = RateLimiter(cloud.requests_per_minute)
        self._discovery = RateLimiter(_DISCOVERY_PER_MINUTE)
        self._names: dict[str, dict[str, str]] = {}
        self._names_lock = Lock()
        self._large_file_lock = RLock()

    def finished_runs(self, start: datetime, end: datetime) -> Iterator[tuple[Record, int]]:
        """Oldest first, each with how many there are. A page is fetched when it is needed."""
        return self._pages(
            "v2",
            "runs/",
            finished_at__range=json.dumps([start.isoformat(), end.isoformat()]),
            order_by="finished_at",
        )

    def count_runs(self) -> int:
        return next((total for _, total in self._pages("v2", "runs/", limit="1")), 0)

    def run(self, id: str) -> Record | None:
        return self._one(f"runs/{id}/", include_related='["run_steps", "job", "trigger"]')

    def job(self, id: str) -> Record | None:
        return self._one(f"jobs/{id}/")

    def projects(self) -> dict[str, str]:
        return self._named("projects/")

    def environments(self, project: str) -> dict[str, str]:
        return self._named(f"projects/{project}/environments/")

    def artifact(
        self, run: str, name: str, step: int | None, kind: type[T], large_file_turn: ExitStack
    ) -> T | None:
        """None only for a 404.

        To bound memory, a large file takes a lock that is held until `large_file_turn` is closed.
        """
        import requests

        def check_size(size: int) -> None:
            artifacts.require_size(name, size)
            if size > _LARGE_BYTES:
                large_file_turn.enter_context(self._large_file_lock)

        url = self._url("v2", f"runs/{run}/artifacts/{name}")
        with self._call(self._admin, "GET", url, params={"step": step}, stream=True) as response:
            data = bytearray()
            try:
                check_size(int(response.headers.get("Content-Length", 0)))
                for chunk in response.iter_content(1 << 20):
                    data += chunk
                    check_size(len(data))
            except requests.RequestException:
                raise TransientError(f"the download of {name} broke off") from None
        return None if response.status_code == 404 else artifacts.decode(name, data, kind)

    def discover(self, query: str, variables: Record) -> Record:
        body = {"query": query, "variables": variables}
        answer = _json(self._call(self._discovery, "POST", self._cloud.discovery, json=body))
        if errors := answer.get("errors"):
            words = self._secret.use(lambda c: c.redact(str(errors[0].get("message"))))
            raise Failure("the Discovery API refused the query", words)
        return answer.get("data") or {}

    def _named(self, path: str) -> dict[str, str]:
        """By id. The records also hold connection details, which are dropped here."""
        with self._names_lock:
            if path not in self._names:
                pages = self._pages("v3", path)
                self._names[path] = {str(item["id"]): item["name"] for item, _ in pages}
            return self._names[path]

    def _one(self, path: str, **params: str) -> Record | None:
        response = self._call(self._admin, "GET", self._url("v2", path), params=params)
        return None if response.status_code == 404 else dict(_json(response)["data"])

    def _pages(self, version: str, path: str, **params: str) -> Iterator[tuple[Record, int]]:
        offset, total = 0, 1
        while offset < total:
            page = {"limit": _PAGE, "offset": offset} | params
            response = self._call(self._admin, "GET", self._url(version, path), params=page)
            if response.status_code == 404:
                raise Failure(f"dbt Cloud does not know {path}; check `host` and `account_id`")
            answer = _json(response)
            if not (items := answer["data"]):
                return
            total = answer["extra"]["pagination"]["total_count"]
            offset += len(items)
            yield from ((item, total) for item in items)

    def _url(self, version: str, path: str) -> str:
        return f"{self._cloud.url}/api/{version}/accounts/{self._cloud.account_id}/{path}"

    def _call(self, limiter: RateLimiter, method: str, url: str, **request: Any) -> "Response":
        def attempt(credential: Credential) -> "Response":
            tokens = credential.read(DbtTokens)
            own = limiter is self._discovery and tokens.discovery_token
            headers = {"Authorization": f"Token {own or tokens.token}"}
            limiter.wait()
            response = self._service.call(
                method, url, tolerate=(404, 429), headers=headers, **request
            )
            if response.status_code == 429:
                response.close()
                limiter.throttled = True
                raise Throttled
            return response

        return self._secret.use(attempt)


def _keeping_last_value(fetch: Fetch) -> Fetch:
    """If the secret became unreadable part-way, its error would be taken for an artifact's."""
    known: dict[str, str] = {}

    def fetched(name: str, fresh: bool) -> str:
        try:
            known[name] = fetch(name, fresh)
        except Failure:
            if name not in known:
                raise
        return known[name]

    return fetched


def _json(response: "Response") -> Record:
    if response.status_code == 404:
        raise Failure("dbt Cloud answered HTTP 404")
    try:
        return dict(response.json())
    except (TypeError, ValueError):
        raise TransientError("dbt Cloud did not answer in JSON") from None
