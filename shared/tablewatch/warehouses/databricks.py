"""A Databricks SQL warehouse, over the Statement Execution API."""

from __future__ import annotations

import json
import re
from base64 import b64decode
from collections.abc import Callable, Iterator
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, Self

from pydantic import model_validator

from tablewatch.config.fields import Name
from tablewatch.credentials import Credential
from tablewatch.credentials.redaction import excerpt
from tablewatch.credentials.values import SecretValue, Token
from tablewatch.model.errors import Failure, TransientError, Unauthorized
from tablewatch.warehouses.base import Row
from tablewatch.warehouses.catalog import EVERYTHING, Table, Wanted
from tablewatch.warehouses.dialects.databricks import DatabricksDialect
from tablewatch.warehouses.remote import REPLY_SECONDS, Remote, RemoteOptions, base_url

if TYPE_CHECKING:
    from requests import Session

START_SECONDS = 600
"""How long a statement may wait for its warehouse. A classic one takes about five minutes."""

ALL_APIS = "all-apis"

_STATEMENTS = "/api/2.0/sql/statements"
_OUTAGE_CODES = re.compile("WORKSPACE_TEMPORARILY_UNAVAILABLE|SERVICE_UNDER_MAINTENANCE")
_TRANSIENT_CODES = ("TEMPORARILY_UNAVAILABLE", "DELTA_CONCURRENT")
_PIPELINE_TABLES = re.compile(
    "__materialization_mat_.*|event_log_[0-9a-f]{8}(_[0-9a-f]{4}){3}_[0-9a-f]{12}"
)
_PARSERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("BYTE", "SHORT", "INT", "LONG"), int),
    **dict.fromkeys(("FLOAT", "DOUBLE"), float),
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMP_NTZ"), datetime.fromisoformat),
    **dict.fromkeys(("BOOLEAN", "ARRAY", "STRUCT", "MAP"), json.loads),
    "DECIMAL": Decimal,
    "DATE": date.fromisoformat,
    "BINARY": b64decode,
}


class ServicePrincipal(SecretValue):
    client_id: str
    client_secret: str


class DatabricksToken(SecretValue):
    plain_field = "token"

    token: Token


class DatabricksOptions(RemoteOptions):
    """A connection to a Databricks SQL warehouse."""

    host: Name
    """The workspace's host or address."""
    warehouse_id: Name
    """A SQL warehouse's id or HTTP path."""
    catalog: Name | None = None
    """The catalog for suites and watches that name none."""
    scope: Name = ALL_APIS
    """The OAuth scopes to ask for, with spaces between. A scoped secret needs its own, as `sql`."""

    @model_validator(mode="after")
    def _normalise_addresses(self) -> Self:
        self.host = base_url(self.host)
        self.warehouse_id = self.warehouse_id.rstrip("/").rpartition("/")[2]  # from an HTTP path
        return self


class Databricks(Remote[DatabricksOptions, "Session"]):
    options_type = DatabricksOptions
    dialect = DatabricksDialect()
    extra = "databricks"
    max_statement_bytes = 15_000_000

    def describe(
        self, catalog: str | None, schema: str | None, wanted: Wanted = EVERYTHING
    ) -> list[Table]:
        only = "table_schema <> 'information_schema'"
        if schema:
            only = f"table_schema = {self.dialect.literal(schema.lower())}"  # always lower case
        rows = self.query(
            "SELECT table_catalog, table_schema, table_name, column_name, full_data_type"
            f" FROM {self.path(catalog, 'information_schema', 'columns')} WHERE {only}"
            " ORDER BY table_schema, table_name, ordinal_position"
        )
        return self.dialect.tables(rows)

    def is_internal(self, table_name: str) -> bool:
        return bool(_PIPELINE_TABLES.fullmatch(table_name))

    def path(self, catalog: str | None, *names: str) -> str:
        return self.dialect.path(catalog or self._in_environment(self.options.catalog), *names)

    def _connect(self, credential: Credential) -> Session:
        import requests

        session = self._resources.enter_context(requests.Session())
        session.headers["User-Agent"] = "tablewatch"
        if "client_id" in credential.fields():
            principal = credential.read(ServicePrincipal)
            token = self.request(
                session,
                "POST /oidc/v1/token",
                auth=(principal.client_id, principal.client_secret),
                data={"grant_type": "client_credentials", "scope": self.options.scope},
            )["access_token"]
        elif not re.fullmatch(r"[!-~]+", token := credential.read(DatabricksToken).token):
            raise Failure(f"the token in secret `{credential.name}` has stray characters in it")

        def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = f"Bearer {token}"
            return request

        session.auth = sign  # requests would replace a plain header with one from ~/.netrc
        self.request(session, f"GET /api/2.0/sql/warehouses/{self.options.warehouse_id}")
        return session

    def _run(
        self, client: Session, sql: str, seconds: float, disposition: str = "INLINE"
    ) -> Iterator[Row]:
        body = {
            "statement": sql,
            "warehouse_id": self.options.warehouse_id,
            "catalog": self._in_environment(self.options.catalog),
            "wait_timeout": "0s",  # so that there is an id to cancel from the start
            "disposition": disposition,
            "format": "JSON_ARRAY",
            "query_tags": [
                {"key": key, "value": re.sub(r"[^\w.-]", "_", value)[:128]}
                for key, value in self.tags.items()
            ],
        }
        reply = self.request(
            client, f"POST {_STATEMENTS}", json={k: v for k, v in body.items() if v}
        )
        path = f"{_STATEMENTS}/{reply['statement_id']}"
        with self._stoppable(partial(self.request, client, f"POST {path}/cancel")):
            reply = self._wait_for_end(client, path, reply, seconds)
        if reply["status"]["state"] == "SUCCEEDED":
            return self._result(client, path, reply)
        error = reply["status"].get("error", {})
        detail = error.get("message", "")
        if disposition == "INLINE" and "inline byte limit" in detail.lower():
            return self._run(client, sql, seconds, "EXTERNAL_LINKS")
        named = re.match(r"\s*\[([A-Z_.]+)\]", detail)
        code = named[1] if named else error.get("error_code", reply["status"]["state"])
        if _OUTAGE_CODES.match(code):
            raise self._unavailable(code, detail)
        if code.startswith(_TRANSIENT_CODES):
            raise self._failed_for_now(code, detail)
        raise self._failed(code, detail)

    def _wait_for_end(self, client: Session, path: str, reply: Any, seconds: float) -> Any:
        submitted = started = monotonic()
        while (state := reply["status"]["state"]) in ("PENDING", "RUNNING"):
            now = monotonic()
            if state == "PENDING":
                started = now
                if now - submitted > START_SECONDS:
                    raise TransientError(
                        f"the warehouse of connection `{self.name}` did not start in time"
                    )
            elif now - started > seconds:
                raise self._timed_out()
            self._pause(min(0.05 + (now - submitted) / 5, 2))
            reply = self._get(client, path)
        return reply

    def _result(self, client: Session, path: str, reply: Any) -> Iterator[Row]:
        import requests

        manifest, chunk = reply.get("manifest", {}), reply.get("result", {})
        if manifest.get("truncated"):
            raise self._failed("a result too large to fetch", "")
        columns = manifest.get("schema", {}).get("columns", [])
        parsers = [_PARSERS.get(c.get("type_name") or c["type_text"], str) for c in columns]

        def download(part: Any) -> Any:
            """The link is signed, and the workspace's token must not be sent to cloud storage."""
            link, headers = part["external_link"], part.get("http_headers")
            response = requests.get(link, headers=headers, timeout=REPLY_SECONDS)
            if not response.ok:
                raise self._unavailable(f"HTTP {response.status_code} from its result storage")
            return response.json()

        yield [column["name"] for column in columns]
        while True:
            for part in chunk.get("external_links") or [chunk]:
                link = part.get("external_link")
                rows = (
                    self._while_unavailable(partial(download, part))
                    if link
                    else part.get("data_array")
                )
                for row in rows or ():
                    yield [
                        v if v is None else parse(v) for parse, v in zip(parsers, row, strict=True)
                    ]
            if (index := part.get("next_chunk_index")) is None:
                return
            chunk = self._get(client, f"{path}/result/chunks/{index}")

    def _get(self, client: Session, path: str) -> Any:
        return self._while_unavailable(partial(self.request, client, f"GET {path}"))

    def request(self, client: Session, request: str, **options: Any) -> Any:
        method, path = request.split(" ", 1)
        response = client.request(
            method, self.options.host + path, timeout=REPLY_SECONDS, **options
        )
        status, detail = response.status_code, "" if response.ok else excerpt(response)
        if status in (400, 401, 403) and path.startswith("/oidc") and "scope" in detail.lower():
            scope = f"scope `{self.options.scope}`; set the connection's `scope` to one that it has"
            raise Unauthorized(f"secret `{self.secret.name}` does not have the {scope}", detail)
        if status in (401, 403) or (status == 400 and path.startswith("/oidc")):
            raise self._refused(detail)
        if status in (408, 429) or status >= 500 or _OUTAGE_CODES.search(detail):
            raise self._unavailable(f"HTTP {status}", detail)
        if not response.ok or "json" not in response.headers.get("Content-Type", "json"):
            cure = "check its `host` and `warehouse_id`"
            raise Failure(f"connection `{self.name}` answered HTTP {status}; {cure}", detail)
        return response.json() if response.content else {}

    def _translate_error(self, error: Exception) -> Failure | None:
        import requests

        if not isinstance(error, requests.RequestException):
            return None
        # The text can hold a signed link, whose query is a credential.
        return self._unavailable(type(error).__name__, re.sub(r"\?\S+", "", str(error)))
