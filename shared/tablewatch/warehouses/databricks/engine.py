"""A Databricks SQL warehouse, over the Statement Execution API."""

from __future__ import annotations

import json
import re
from base64 import b64decode
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import partial
from threading import Lock
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import model_validator

from tablewatch.config.fields import Name
from tablewatch.credentials import Credential
from tablewatch.credentials.redaction import excerpt
from tablewatch.credentials.values import SecretValue, Token
from tablewatch.model.errors import Failure, Postponed, TransientError, Unauthorized
from tablewatch.warehouses import logins
from tablewatch.warehouses.base import Compute, Row
from tablewatch.warehouses.catalog import EVERYTHING, Table, Version, Wanted
from tablewatch.warehouses.databricks import hive
from tablewatch.warehouses.databricks import sdk as databricks_sdk
from tablewatch.warehouses.databricks.catalog import last_changes, table_of
from tablewatch.warehouses.dialects.databricks import DatabricksDialect
from tablewatch.warehouses.errors import QueryFailed
from tablewatch.warehouses.parallel import all_of
from tablewatch.warehouses.remote import REPLY_SECONDS, Remote, SleepingOptions, base_url
from tablewatch.warehouses.tokens import with_tokens

if TYPE_CHECKING:
    from requests import Session

START_SECONDS = 600
"""How long a statement may wait for its warehouse. A classic one takes about five minutes."""

ALL_APIS = "all-apis"

_STATEMENTS = "/api/2.0/sql/statements"
_CATALOG = "/api/2.1/unity-catalog"
_HISTORIES_PER_STATEMENT = 100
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


class _NotVisible(QueryFailed):
    """A catalog or schema does not exist, or may not be used."""


class ServicePrincipal(SecretValue):
    client_id: str
    client_secret: str


class DatabricksToken(SecretValue):
    plain_field = "token"

    token: Token


class DatabricksOptions(SleepingOptions):
    """A connection to a Databricks SQL warehouse."""

    secretless_logins = {"profile": logins.DATABRICKS_PROFILE}

    host: Name
    """The workspace's host or address."""
    warehouse_id: Name
    """A SQL warehouse's id or HTTP path."""
    catalog: Name | None = None
    """The catalog for suites and watches that name none."""
    login: Literal["secret", "entra", "profile"] = "secret"
    """How to log in: with Databricks' own credentials in the secret, with a Microsoft Entra service
    principal in the secret or, on a laptop, with a profile of the Databricks CLI."""
    profile: Name | None = None
    """The profile, with `login: profile`. By default, the one that the Databricks CLI would use."""
    scope: Name = ALL_APIS
    """The OAuth scopes to ask for, with spaces between. A scoped secret needs
    `sql unity-catalog`."""

    @property
    def needs_extra(self) -> bool:
        return self.login != "secret"

    @model_validator(mode="after")
    def _check_and_normalise(self) -> Self:
        self._require_login("profile", "profile")
        self.host = base_url(self.host)
        self.warehouse_id = self.warehouse_id.rstrip("/").rpartition("/")[2]  # from an HTTP path
        return self


class Databricks(Remote[DatabricksOptions, "Session"]):
    options_type = DatabricksOptions
    dialect = DatabricksDialect()
    extra = "databricks"
    sleeps = True
    max_statement_bytes = 15_000_000

    def describe(
        self, catalog: str | None, schema: str | None, wanted: Wanted = EVERYTHING
    ) -> list[Table]:
        catalog = (catalog or self._default_catalog()).lower()  # as all names are stored
        schemas = [
            name
            for name in self._cached(catalog, partial(self._schemas, catalog))
            if (name == schema.lower() if schema else name != "information_schema")
            and wanted.schema(name)
        ]
        if catalog in hive.HIVE_CATALOGS:
            return self._hive_tables(catalog, schemas, wanted)

        def listed(name: str) -> list[Table]:
            return self._cached(f"{catalog}.{name}", partial(self._tables, catalog, name))

        tables = (
            t
            for some in all_of(self, listed, schemas)
            for t in some
            if wanted.table(t.schema, t.name)
        )
        return sorted(tables, key=lambda table: (table.schema, table.name))

    def versions(self, tables: Sequence[Table]) -> dict[str, Version]:
        """The catalog's own times are not promised to follow writes, so this needs compute."""

        def ask(some: Sequence[Table]) -> list[object]:
            found = {row[0]: row[1] for row in self.query(last_changes(some, self.dialect))}
            return [found.get(place) for place in range(len(some))]

        try:
            if any(table.version.token for table in tables):
                self.start_reading()
        except Postponed as postponed:
            return {table.sql: Version(why_unknown=postponed.cause) for table in tables}
        return with_tokens(self, tables, ask, _HISTORIES_PER_STATEMENT)

    def compute(self) -> Compute:
        state = self._call(self._warehouse)
        idle = timedelta(minutes=state.get("auto_stop_mins", 0))
        return Compute(state.get("state") in ("RUNNING", "STARTING"), idle or None)

    def _warehouse(self, client: Session) -> Any:
        return self.request(client, f"GET /api/2.0/sql/warehouses/{self.options.warehouse_id}")

    def _default_catalog(self) -> str:
        if name := self._in_environment(self.options.catalog):
            return name
        self.start_reading()  # only the warehouse knows which one its sessions start in
        return str(self._cached("", lambda: self.query("SELECT current_catalog()"))[0][0])

    def _hive_tables(self, catalog: str, schemas: list[str], wanted: Wanted) -> list[Table]:
        def listed(schema: str) -> list[str]:
            names = partial(hive.table_names, self, catalog, schema)
            return self._cached(f"{catalog}.{schema}", names)

        def described(path: tuple[str, str]) -> Table:
            table = partial(hive.describe_table, self, catalog, *path)
            return self._cached(self.dialect.path(catalog, *path), table)

        listings = zip(schemas, all_of(self, listed, schemas), strict=True)
        paths = ((schema, name) for schema, names in listings for name in names)
        return all_of(self, described, sorted(path for path in paths if wanted.table(*path)))

    def _schemas(self, catalog: str) -> list[str]:
        if catalog in hive.HIVE_CATALOGS:
            self.start_reading()
            return hive.schema_names(self, catalog)
        return [schema["name"] for schema in self._listed("schemas", catalog_name=catalog)]

    def _tables(self, catalog: str, schema: str) -> list[Table]:
        listed = self._listed(
            "tables", catalog_name=catalog, schema_name=schema, omit_properties="true"
        )
        try:
            return [table_of(info, self.dialect) for info in listed if info.get("columns")]
        except _NotVisible:
            return []

    def _listed(self, what: str, **parameters: str) -> Iterator[Any]:
        """A page may be empty though more follow."""
        parameters["max_results"] = "0"  # for the server's own size of page
        while True:
            page = self._call(
                partial(self.request, request=f"GET {_CATALOG}/{what}", params=parameters)
            )
            yield from page.get(what, ())
            if not (token := page.get("next_page_token")):
                return
            parameters["page_token"] = token

    def is_internal(self, table_name: str) -> bool:
        return bool(_PIPELINE_TABLES.fullmatch(table_name))

    def path(self, catalog: str | None, *names: str) -> str:
        return self.dialect.path(catalog or self._in_environment(self.options.catalog), *names)

    def _connect(self, credential: Credential) -> Session:
        import requests

        session = self._resources.enter_context(requests.Session())
        session.headers["User-Agent"] = "tablewatch"
        headers = self._login_headers(session, credential)
        # The HTTP library's own complaint would quote the token.
        if not re.fullmatch(r"\w+ [!-~]+", headers["Authorization"]):
            raise Failure(f"the token of connection `{self.name}` has stray characters in it")

        def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers.update(headers)
            return request

        session.auth = sign  # requests would replace a plain header with one from ~/.netrc
        self._warehouse(session)
        return session

    def _login_headers(self, session: Session, credential: Credential) -> dict[str, str]:
        options = self.options
        if options.login == "profile":
            return databricks_sdk.profile_headers(self.name, options.host, options.profile)
        if options.login == "entra":
            return databricks_sdk.entra_headers(self.name, options.host, credential)
        if "client_id" in credential.fields():
            principal = credential.read(ServicePrincipal)
            token = self.request(
                session,
                "POST /oidc/v1/token",
                auth=(principal.client_id, principal.client_secret),
                data={"grant_type": "client_credentials", "scope": options.scope},
            )["access_token"]
        else:
            token = credential.read(DatabricksToken).token
        return {"Authorization": f"Bearer {token}"}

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
        with self._started(client, {k: v for k, v in body.items() if v}) as (path, reply):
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

    @contextmanager
    def _started(self, client: Session, body: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        """The statement's path and the first reply. It is cancelled if the block is cut short.

        Another thread sends it, since Ctrl-C would otherwise lose the reply that holds its id.
        """
        paths, sending = list[str](), Lock()

        def send() -> tuple[str, Any]:
            with sending:
                self._pause(0)
                reply = self.request(client, f"POST {_STATEMENTS}", json=body)
                paths.append(f"{_STATEMENTS}/{reply['statement_id']}")
                return paths[0], reply

        def stop() -> None:
            with sending:
                for path in paths:
                    self.request(client, f"POST {path}/cancel")

        with ThreadPoolExecutor(1) as thread, self._stoppable(stop):
            yield thread.submit(send).result()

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
        if status == 403 and path.startswith(_CATALOG) and "required scope" in detail.lower():
            cure = "give the secret, and the connection's `scope`, `unity-catalog` as well as `sql`"
            raise Failure(f"connection `{self.name}` may not list tables; {cure}", detail)
        if path.startswith(_CATALOG) and (status == 404 or "PERMISSION_DENIED" in detail):
            raise _NotVisible(
                f"the catalog does not exist, or `{self.name}` may not use it", detail
            )
        if status == 403 and self.options.login == "entra":
            cure = "add it to the workspace, and give it Can use on the warehouse"
            cause = f"connection `{self.name}` refused the Entra service principal; {cure}"
            raise Unauthorized(cause, detail)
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
