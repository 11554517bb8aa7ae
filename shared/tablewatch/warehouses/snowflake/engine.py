"""Snowflake, through its own connector."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from itertools import chain
from math import ceil
from typing import TYPE_CHECKING, Any, Literal, Self, cast
from urllib.parse import urlsplit

from pydantic import model_validator

from tablewatch.config.fields import Name
from tablewatch.credentials import Credential
from tablewatch.credentials.values import SecretValue, Token
from tablewatch.model.errors import Failure, nearest
from tablewatch.warehouses import logins
from tablewatch.warehouses.base import Compute, Row
from tablewatch.warehouses.catalog import EVERYTHING, Names, Table, Version, Wanted
from tablewatch.warehouses.dialects.snowflake import SnowflakeDialect
from tablewatch.warehouses.errors import QueryFailed
from tablewatch.warehouses.remote import REPLY_SECONDS, Remote, SleepingOptions, base_url
from tablewatch.warehouses.snowflake.catalog import ColumnReader, Listed, list_objects
from tablewatch.warehouses.tokens import with_tokens

if TYPE_CHECKING:
    from snowflake.connector import SnowflakeConnection

_TIMED_OUT = 630
_NO_WAREHOUSE = 606
_NO_ROLE = (390186, 390189)
_CREDITS_SPENT = 90073
_ADDRESS_BLOCKED = (390420, 390422)
_BAD_LOGIN = (*range(390100, 390400), *range(394300, 394800))
_NO_NETWORK_POLICY = 390432
_SIGN_IN_SECONDS = 120
_TOKENS_PER_STATEMENT = 500


class PrivateKey(SecretValue):
    private_key: str
    passphrase: str | None = None

    @property
    def pem(self) -> str:
        """A console's form saves each line break as a backslash and an n."""
        return self.private_key.replace("\\n", "\n")


class KeyPair(PrivateKey):
    user: str


class AccessToken(SecretValue):
    user: str
    token: Token


class SnowflakeOptions(SleepingOptions):
    """A connection to Snowflake."""

    secretless_logins = {
        "workload_identity": logins.SNOWFLAKE_WORKLOAD_IDENTITY,
        "browser": logins.SNOWFLAKE_BROWSER,
        "profile": logins.SNOWFLAKE_PROFILE,
    }

    account: Name | None = None
    """The account identifier, such as myorg-myaccount. Only `login: profile` can do without."""
    login: Literal["secret", "workload_identity", "browser", "profile"] = "secret"
    """How to log in: with the secret's key pair or token, as the AWS role or, on a laptop, through
    the browser or an entry of connections.toml."""
    user: Name | None = None
    """Who signs in, with `login: browser`."""
    profile: Name | None = None
    """The entry of connections.toml, with `login: profile`. By default, Snowflake's default one."""
    warehouse: Name | None = None
    """The warehouse that runs the statements. By default, the user's own."""
    role: Name | None = None
    """The role to use. By default, the user's own."""
    database: Name | None = None
    """The database for suites and watches that name no catalog."""
    host: Name | None = None
    """The host, where it is not `<account>.snowflakecomputing.com`."""

    @model_validator(mode="after")
    def _check_and_normalise(self) -> Self:
        self._require_login("browser", "user")
        self._require_login("profile", "profile")
        if self.login == "browser" and not self.user:
            raise ValueError("`login: browser` needs `user`")
        if self.account:
            address = urlsplit(base_url(self.account)).netloc
            self.account = address.removesuffix(".snowflakecomputing.com")
        elif self.login != "profile":
            raise ValueError("it needs `account`")
        self.host = self.host and base_url(self.host)
        return self


class Snowflake(Remote[SnowflakeOptions, "SnowflakeConnection"]):
    options_type = SnowflakeOptions
    dialect = SnowflakeDialect()
    extra = "snowflake"
    sleeps = True

    def describe(
        self, catalog: str | None, schema: str | None, wanted: Wanted = EVERYTHING
    ) -> list[Table]:
        database = self._database(catalog)
        objects = None if schema else self._objects(f"DATABASE {database}")
        if objects is None:
            objects = {}
            for name in self._names(f"SCHEMAS IN DATABASE {database}"):
                if name.lower() == schema.lower() if schema else wanted.schema(name):
                    objects |= self._objects(f"SCHEMA {database}.{self.dialect.quote(name)}") or {}
        if not schema:
            objects = {n: o for n, o in objects.items() if n[0].upper() != "INFORMATION_SCHEMA"}
        return ColumnReader(self, self._show, database).tables(objects, wanted)

    def versions(self, tables: Sequence[Table]) -> dict[str, Version]:
        def ask(some: Sequence[Table]) -> Row:
            names = (self.dialect.literal(table.sql) for table in some)
            calls = (f"SYSTEM$LAST_CHANGE_COMMIT_TIME({name})" for name in names)
            return self.query(f"SELECT {', '.join(calls)}")[0]

        return with_tokens(self, tables, ask, _TOKENS_PER_STATEMENT)

    def compute(self) -> Compute | None:
        for row in self._show("WAREHOUSES"):
            if row["is_current"] == "Y":
                idle = timedelta(seconds=int(row["auto_suspend"] or 0))
                return Compute(not row["state"].upper().startswith("SUSPEND"), idle or None)
        return None

    def _objects(self, scope: str) -> dict[tuple[str, str], Listed] | None:
        return self._cached(scope, partial(list_objects, self._show, scope, self.dialect.literal))

    def path(self, catalog: str | None, *names: str) -> str:
        return f"{self._database(catalog)}.{self.dialect.path(*map(str.upper, names))}"

    def _database(self, catalog: str | None) -> str:
        if not (name := catalog or self._in_environment(self.options.database)):
            raise Failure(f"connection `{self.name}` needs a `database` where no catalog is named")
        if not (found := Names("database", ((n, n) for n in self._names("DATABASES"))).get(name)):
            raise QueryFailed(f"database `{name}` does not exist, or `{self.name}` may not use it")
        return self.dialect.quote(found)

    def _names(self, what: str) -> list[str]:
        return self._cached(what, lambda: [row["name"] for row in self._show(f"TERSE {what}")])

    def _show(self, what: str) -> list[dict[str, Any]]:
        names, rows = self.query_with_names(f"SHOW {what}")
        return [dict(zip(names, row, strict=True)) for row in rows]

    def _connect(self, credential: Credential) -> SnowflakeConnection:
        # Without this, each login waits on the metadata addresses of three clouds.
        os.environ.setdefault("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")
        import snowflake.connector

        given = {
            "account": self.options.account,
            "server_url": self.options.host,
            "warehouse": self._in_environment(self.options.warehouse),
            "role": self._in_environment(self.options.role),
            "database": self._in_environment(self.options.database),
            "login_timeout": REPLY_SECONDS,
            **self._login_arguments(credential),
        }
        connection = snowflake.connector.connect(
            # What is left out can come from connections.toml.
            **{key: value for key, value in given.items() if value is not None},
            autocommit=True,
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

    def _login_arguments(self, credential: Credential) -> dict[str, Any]:
        interactive = {
            "login_timeout": _SIGN_IN_SECONDS + REPLY_SECONDS,
            "authentication_timeout": _SIGN_IN_SECONDS,
            "open_external_browser_callback": _open_browser,
        }
        match self.options.login:
            case "workload_identity":
                return {"authenticator": "WORKLOAD_IDENTITY", "workload_identity_provider": "AWS"}
            case "browser":
                return interactive | {"authenticator": "EXTERNALBROWSER", "user": self.options.user}
            case "profile":
                return interactive | {"connection_name": self._profile()}
        fields = credential.fields()
        if "token" in fields and "private_key" not in fields:
            access = credential.read(AccessToken)
            return {
                "authenticator": "PROGRAMMATIC_ACCESS_TOKEN",
                "user": access.user,
                "token": access.token,
            }
        pair = credential.read(KeyPair)
        return {
            "authenticator": "SNOWFLAKE_JWT",
            "user": pair.user,
            "private_key": pair.pem,
            "private_key_password": pair.passphrase,
        }

    def _profile(self) -> str:
        from snowflake.connector.config_manager import CONFIG_MANAGER
        from snowflake.connector.errors import Error

        try:
            name = self.options.profile or str(CONFIG_MANAGER["default_connection_name"])
            known = cast(dict[str, Any], CONFIG_MANAGER["connections"])
        except Error:
            # The parser's message quotes the line, which can hold a password.
            cure = "check that it is valid TOML, and that only you may read and write it"
            raise Failure(f"connection `{self.name}` cannot use connections.toml; {cure}") from None
        if name not in known:
            raise Failure(f"connections.toml has no entry `{name}`{nearest(name, known)}")
        return name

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
        if "External browser SSO failed" in detail:  # a retry would open the browser again
            return Failure(f"the browser sign-in for connection `{self.name}` failed", detail)
        if number == _TIMED_OUT:
            return self._timed_out()
        if number in (_NO_WAREHOUSE, _CREDITS_SPENT):
            cure = "check `warehouse`, the role's USAGE on it and its resource monitor"
            return Failure(f"connection `{self.name}` has no warehouse to run on; {cure}", detail)
        if number in _NO_ROLE:
            return Failure(f"connection `{self.name}` may not use its `role`", detail)
        if number in _ADDRESS_BLOCKED or "not allowed to access Snowflake" in detail:
            cure = "allow the address that tablewatch calls from"
            return Failure(f"a network policy keeps connection `{self.name}` out; {cure}", detail)
        if number == _NO_NETWORK_POLICY:
            cure = "Snowflake accepts an access token only from a user who has one"
            return Failure(f"the user of `{self.name}` has no network policy; {cure}", detail)
        if number in _BAD_LOGIN:
            return self._refused(detail)
        if isinstance(error, errors.ProgrammingError) or state[:2] not in ("", "08", "n/"):
            return self._failed(f"error {number:06d} ({state})", detail)
        return self._unavailable(f"{type(error).__name__} {number}", detail)


def _open_browser(url: str) -> None:
    import webbrowser

    print(f"Sign in to Snowflake in your browser. If none opens, go to {url}", file=sys.stderr)
    webbrowser.open(url)
