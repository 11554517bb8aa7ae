"""Snowflake, as a service user with a key pair."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from math import ceil
from typing import TYPE_CHECKING, Self
from urllib.parse import urlsplit

from pydantic import model_validator

from tablewatch.config.fields import Name
from tablewatch.credentials import Credential
from tablewatch.credentials.values import SecretValue
from tablewatch.model.errors import Failure
from tablewatch.warehouses.base import Row
from tablewatch.warehouses.catalog import EVERYTHING, Names, Table, Wanted
from tablewatch.warehouses.dialects.snowflake import SnowflakeDialect
from tablewatch.warehouses.errors import QueryFailed, TransientQueryError
from tablewatch.warehouses.remote import REPLY_SECONDS, Remote, RemoteOptions, base_url

if TYPE_CHECKING:
    from snowflake.connector import SnowflakeConnection

_TIMED_OUT = 630
_NO_WAREHOUSE = 606
_NO_ROLE = (390186, 390189)
_TOO_MUCH_DATA = 90030
_CREDITS_SPENT = 90073
_ADDRESS_BLOCKED = (390420, 390422)
_BAD_LOGIN = (*range(390100, 390400), *range(394300, 394308))


class _TooMuchData(QueryFailed):
    """INFORMATION_SCHEMA refuses a query with a large answer. The limit is not stated."""


class PrivateKey(SecretValue):
    private_key: str
    passphrase: str | None = None

    @property
    def pem(self) -> str:
        """A console's form saves each line break as a backslash and an n."""
        return self.private_key.replace("\\n", "\n")


class SnowflakeLogin(PrivateKey):
    user: str
    role: str | None = None
    """Only rotation reads it, from the administrator's secret."""


class SnowflakeOptions(RemoteOptions):
    """A connection to Snowflake."""

    account: Name
    """The account identifier, such as myorg-myaccount."""
    warehouse: Name | None = None
    """The warehouse that runs the statements. By default, the user's own."""
    role: Name | None = None
    """The role to use. By default, the user's own."""
    database: Name | None = None
    """The database for suites and watches that name no catalog."""
    host: Name | None = None
    """The host, where it is not `<account>.snowflakecomputing.com`."""

    @model_validator(mode="after")
    def _normalise_addresses(self) -> Self:
        self.account = urlsplit(base_url(self.account)).netloc.removesuffix(
            ".snowflakecomputing.com"
        )
        self.host = self.host and base_url(self.host)
        return self


class Snowflake(Remote[SnowflakeOptions, "SnowflakeConnection"]):
    options_type = SnowflakeOptions
    dialect = SnowflakeDialect()
    extra = "snowflake"

    def describe(
        self, catalog: str | None, schema: str | None, wanted: Wanted = EVERYTHING
    ) -> list[Table]:
        database = self._database(catalog)
        if schema:
            # Only a plain comparison keeps the view from reading every schema first.
            names = [name for name in self._schemas(database) if name.lower() == schema.lower()]
            return self.dialect.tables(self._columns(database, names) if names else [])
        try:
            rows = self._select_columns(database, "table_schema <> 'INFORMATION_SCHEMA'")
        except _TooMuchData:
            names = [n for n in self._schemas(database) if n.upper() != "INFORMATION_SCHEMA"]
            rows = self._in_halves(partial(self._columns, database), names)
        return self.dialect.tables(rows)

    def _columns(self, database: str, schemas: list[str]) -> list[Row]:
        """Asks for fewer schemas at a time, and then fewer tables, until Snowflake will answer."""
        in_schemas = self._one_of("table_schema", schemas)

        def of_tables(tables: list[str]) -> list[Row]:
            try:
                named = self._one_of("table_name", tables)
                return self._select_columns(database, f"{in_schemas} AND {named}")
            except _TooMuchData as failure:
                if len(tables) == 1:
                    raise TransientQueryError(failure.cause, failure.detail) from None
                return self._in_halves(of_tables, tables)

        try:
            return self._select_columns(database, in_schemas)
        except _TooMuchData:
            if len(schemas) > 1:
                return self._in_halves(partial(self._columns, database), schemas)
        source = f"{database}.INFORMATION_SCHEMA.TABLES WHERE {in_schemas}"
        listed = self.query(f"SELECT table_name FROM {source}")
        return self._in_halves(of_tables, [name for (name,) in listed])

    @staticmethod
    def _in_halves(read: Callable[[list[str]], list[Row]], names: list[str]) -> list[Row]:
        halves = names[: len(names) // 2], names[len(names) // 2 :]
        return [row for half in halves if half for row in read(half)]

    def _select_columns(self, database: str, condition: str) -> list[Row]:
        return self.query(
            "SELECT table_catalog, table_schema, table_name, column_name,"
            " IFF(data_type = 'NUMBER',"
            " 'NUMBER(' || numeric_precision || ',' || numeric_scale || ')', data_type)"
            f" FROM {database}.INFORMATION_SCHEMA.COLUMNS WHERE {condition}"
            " ORDER BY table_schema, table_name, ordinal_position"
        )

    def _one_of(self, column: str, names: list[str]) -> str:
        return f"{column} IN ({', '.join(map(self.dialect.literal, names))})"

    def _schemas(self, database: str) -> list[str]:
        return self._show(f"SCHEMAS IN DATABASE {database}")

    def path(self, catalog: str | None, *names: str) -> str:
        return f"{self._database(catalog)}.{self.dialect.path(*map(str.upper, names))}"

    def _database(self, catalog: str | None) -> str:
        if not (name := catalog or self._in_environment(self.options.database)):
            raise Failure(f"connection `{self.name}` needs a `database` where no catalog is named")
        if not (found := Names("database", ((n, n) for n in self._show("DATABASES"))).get(name)):
            raise QueryFailed(f"database `{name}` does not exist, or `{self.name}` may not use it")
        return self.dialect.quote(found)

    def _show(self, what: str) -> list[str]:
        """The names that a SHOW command lists. Unlike a query, it needs no running warehouse."""
        return self._cached(what, lambda: [row[1] for row in self.query(f"SHOW TERSE {what}")])

    def _connect(self, credential: Credential) -> SnowflakeConnection:
        # Without this, each login waits on the metadata addresses of three clouds.
        os.environ.setdefault("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")
        import snowflake.connector

        login = credential.read(SnowflakeLogin)
        connection = snowflake.connector.connect(
            account=self.options.account,
            server_url=self.options.host,
            warehouse=self._in_environment(self.options.warehouse),
            role=self._in_environment(self.options.role),
            database=self._in_environment(self.options.database),
            authenticator="SNOWFLAKE_JWT",
            user=login.user,
            private_key=login.pem,
            private_key_password=login.passphrase,
            autocommit=True,
            login_timeout=REPLY_SECONDS,
            query_timeout=2 * ceil(self.timeout) + REPLY_SECONDS,
            retry_max_attempts=3,
            retry_backoff_base_ms=250,
            serialize_session_operations=False,
            enable_server_session_keep_alive_auto_detection=False,
            session_parameters={
                "QUERY_TAG": json.dumps(self.tags),
                "TIMEZONE": "UTC",
                "DATE_INPUT_FORMAT": "AUTO",  # an account's own format would refuse ISO constants
                "TIMESTAMP_INPUT_FORMAT": "AUTO",
                "STATEMENT_TIMEOUT_IN_SECONDS": ceil(self.timeout),
                "STATEMENT_QUEUED_TIMEOUT_IN_SECONDS": ceil(self.timeout),
                "ABORT_DETACHED_QUERY": True,
                "QUOTED_IDENTIFIERS_IGNORE_CASE": False,
                "CLIENT_TELEMETRY_ENABLED": False,
            },
        )
        self._resources.callback(connection.close)
        return connection

    def _run(self, client: SnowflakeConnection, sql: str, seconds: float) -> Iterator[Row]:
        def stop() -> None:
            # The driver gives a query's id only after it ends, so the whole session is cancelled.
            if self._cancelled.is_set():
                client.cursor().execute(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({client.session_id})")

        with self._stoppable(stop):
            try:
                cursor = client.cursor().execute(sql, timeout=seconds)
            except KeyboardInterrupt:
                self.cancel()
                raise
        return chain([[column.name for column in cursor.description or ()]], cursor)

    def _translate_error(self, error: Exception) -> Failure | None:
        from snowflake.connector import errors

        if not isinstance(error, errors.Error):
            return None
        number, state, detail = error.errno or 0, error.sqlstate or "", error.raw_msg or str(error)
        if number < 390000 and re.search("(load the|decode base64) private key", detail):
            secret = f"secret `{self.secret.name}`"
            return Failure(f"`private_key` in {secret} is no PEM key, or `passphrase` does not fit")
        if number == _TIMED_OUT:
            return self._timed_out()
        if number == _TOO_MUCH_DATA:
            return _TooMuchData(self._failed(f"error {number:06d} ({state})", detail).cause, detail)
        if number in (_NO_WAREHOUSE, _CREDITS_SPENT):
            cure = "check `warehouse`, the role's USAGE on it and its resource monitor"
            return Failure(f"connection `{self.name}` has no warehouse to run on; {cure}", detail)
        if number in _NO_ROLE:
            return Failure(f"connection `{self.name}` may not use its `role`", detail)
        if number in _ADDRESS_BLOCKED or "not allowed to access Snowflake" in detail:
            cure = "allow the address that tablewatch calls from"
            return Failure(f"a network policy keeps connection `{self.name}` out; {cure}", detail)
        if number in _BAD_LOGIN:
            return self._refused(detail)
        if isinstance(error, errors.ProgrammingError) or state[:2] not in ("", "08", "n/"):
            return self._failed(f"error {number:06d} ({state})", detail)
        return self._unavailable(f"{type(error).__name__} {number}", detail)
