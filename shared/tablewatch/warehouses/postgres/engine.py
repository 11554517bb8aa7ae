"""PostgreSQL over TLS, with each query in a read-only transaction."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self, cast
from urllib.parse import urlencode

from pydantic import AliasChoices, Field, model_validator

from tablewatch.aws import client as aws_client
from tablewatch.aws import explained
from tablewatch.config.decoding import decode
from tablewatch.config.fields import Name
from tablewatch.config.nodes import Node
from tablewatch.credentials import Credential
from tablewatch.credentials.values import SecretValue
from tablewatch.model.errors import Failure
from tablewatch.warehouses import logins
from tablewatch.warehouses.base import Row, Rows
from tablewatch.warehouses.catalog import EVERYTHING, Column, Kind, Table, Version, Wanted
from tablewatch.warehouses.dialects.postgres import PostgresDialect
from tablewatch.warehouses.errors import Locked, NoFreeConnection
from tablewatch.warehouses.postgres.versions import VERSIONS, versions_from
from tablewatch.warehouses.remote import Remote, RemoteOptions
from tablewatch.warehouses.spool import BATCH_ROWS, spooled

if TYPE_CHECKING:
    from tablewatch.warehouses.postgres.pool import Connection, Pool

# Unlike information_schema, this has materialized views, is quick on a large catalog, and locks no
# user's table. `remote` is the foreign tables, and the views and partitioned tables over them.
_COLUMNS = """WITH RECURSIVE remote(oid) AS (
  SELECT ftrelid FROM pg_catalog.pg_foreign_table
  UNION
  SELECT reader.oid FROM remote, LATERAL (
    SELECT inhparent FROM pg_catalog.pg_inherits WHERE inhrelid = remote.oid
    UNION ALL
    SELECT v.oid FROM pg_catalog.pg_depend d
    JOIN pg_catalog.pg_rewrite r ON r.oid = d.objid AND r.tableoid = d.classid
    JOIN pg_catalog.pg_class v ON v.oid = r.ev_class AND v.relkind = 'v'
    WHERE d.refclassid = CAST('pg_catalog.pg_class' AS regclass) AND d.refobjid = remote.oid
  ) AS reader(oid)
)
SELECT NULL, n.nspname, c.relname, a.attname,
  format_type(CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.oid END, a.atttypmod),
  c.oid IN (SELECT oid FROM remote)
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND {}
ORDER BY 2, 3, a.attnum"""
_LOCK_STATES = ("55P03", "40P01")
# These mean a lost connection, one closed as idle, a conflict with a replica's recovery, too many
# connections, and a cancellation or shutdown by an administrator.
_TRANSIENT_STATES = ("08", "25P03", "40", "53300", "57")
_NO_FREE_CONNECTION = re.compile("too many (connections|clients)|remaining connection slots")
_RDS_REGION = re.compile(r"\.([a-z]{2}(?:-[a-z]+)+-\d+)\.(?:rds\.)?amazonaws\.com")


class PostgresLogin(SecretValue):
    user: str = Field(validation_alias=AliasChoices("username", "user"))
    password: str


class PostgresOptions(RemoteOptions):
    """A connection to a PostgreSQL database."""

    secretless_logins = {"rds_iam": logins.RDS_IAM}

    host: Name
    """The server's host name."""
    port: Annotated[int, Field(ge=1, le=65535)] = 5432
    """The server's port."""
    database: Name
    """The database to connect to."""
    login: Literal["secret", "rds_iam"] = "secret"
    """How to log in: with the secret's password, or with Amazon RDS's IAM authentication."""
    user: Name | None = None
    """The database user, with `login: rds_iam`."""
    sslmode: Literal["verify-full", "verify-ca", "require", "disable"] = "verify-full"
    """Whether the connection is encrypted, and how the server's certificate is verified."""
    sslrootcert: Node | None = None
    """A file of certificate authorities, relative to the settings. By default, public ones."""

    @model_validator(mode="after")
    def _check_sslrootcert(self) -> Self:
        if self.sslrootcert:
            decode(self.sslrootcert, str, "`sslrootcert`")
        return self

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        self._require_login("rds_iam", "user")
        if self.login == "rds_iam" and not self.user:
            raise ValueError("`login: rds_iam` needs `user`")
        if self.login == "rds_iam" and self.sslmode == "disable":
            raise ValueError("`login: rds_iam` needs TLS, so `sslmode` cannot be `disable`")
        return self


class Postgres(Remote[PostgresOptions, "Pool"]):
    options_type = PostgresOptions
    dialect = PostgresDialect()
    extra = "postgres"
    tables_per_statement = 16

    def describe(
        self, catalog: str | None, schema: str | None, wanted: Wanted = EVERYTHING
    ) -> list[Table]:
        database = self._in_environment(self.options.database) or ""
        if catalog and catalog.lower() != database.lower():
            cure = "give that as the catalog, or none"
            raise Failure(
                f"connection `{self.name}` is to database `{database}`, not `{catalog}`; {cure}"
            )
        schemas = "n.nspname !~ '^(pg_|information_schema$)'"
        if schema:
            schemas = f"lower(n.nspname) = lower({self.dialect.literal(schema)})"
        versions = versions_from(self.query(VERSIONS.format(schemas)))
        rows = self.query(_COLUMNS.format(schemas))
        foreign = {(row[1], row[2]) for row in rows if row[5]}
        tables = self.dialect.tables(rows, lambda row: versions.get((row[1], row[2]), Version()))
        inet = {(row[1], row[2]) for row in rows if row[4] == "inet"}
        tables = [
            replace(t, as_written=_as_written) if (t.schema, t.name) in inet else t for t in tables
        ]
        return [replace(t, foreign=True) if (t.schema, t.name) in foreign else t for t in tables]

    def hash_password(self, login: PostgresLogin) -> str:
        """The SCRAM verifier that ALTER ROLE takes in place of the password itself."""

        def hashed(pool: Pool) -> bytes:
            with pool.transaction(self.timeout, read_only=True) as cursor:
                password, user = login.password.encode(), login.user.encode()
                return cursor.connection.pgconn.encrypt_password(password, user, b"scram-sha-256")

        return self._call(hashed).decode()

    def _connect(self, credential: Credential) -> Pool:
        import psycopg

        from tablewatch.warehouses.postgres.pool import Pool

        def connect() -> Connection:
            user, password = self._user_and_password(credential)
            return psycopg.connect(
                host=self.options.host,
                port=self.options.port,
                dbname=self._in_environment(self.options.database),
                user=user,
                password=password,
                sslmode=self.options.sslmode,
                sslrootcert=self._root_certificates(),
                application_name="tablewatch",
                client_encoding="UTF8",
                connect_timeout=10,
                keepalives_idle=30,
                autocommit=True,
                prepare_threshold=None,
            )

        pool = Pool(connect, self.options.parallel, self._cancelled)
        return self._resources.enter_context(closing(pool))

    def _user_and_password(self, credential: Credential) -> tuple[str, str]:
        if not (user := self._in_environment(self.options.user)):
            login = credential.read(PostgresLogin)
            return login.user, login.password
        # An IAM token lasts 15 minutes, so each connection signs its own. That calls no service.
        host = self.options.host
        region = _RDS_REGION.search(host.lower())
        rds = aws_client("rds", region=region[1] if region else None)
        with explained(f"sign an IAM token for connection `{self.name}`"):
            return user, rds.generate_db_auth_token(host, self.options.port, user)

    def _root_certificates(self) -> str | None:
        if node := self.options.sslrootcert:
            return str(Path(node.source).parent / str(node.value))
        from certifi import where

        # libpq would take a file as a request to verify, even under `require`.
        return where() if self.options.sslmode.startswith("verify") else None

    def _run(self, client: Pool, sql: str, seconds: float) -> Iterator[Row]:
        from psycopg import capabilities

        batch = BATCH_ROWS if capabilities.has_stream_chunked() else 1
        with (
            client.transaction(seconds, read_only=True) as cursor,
            closing(cast(Rows, cursor.stream(self._tagged(sql), size=batch))) as stream,
        ):
            first = list(islice(stream, 1))
            names = [column.name for column in cursor.description or ()]
            return chain([names], first, spooled(stream))

    def _write(self, client: Pool, sql: str, seconds: float) -> Iterator[Row]:
        with client.transaction(seconds, read_only=False) as cursor:
            cursor.execute(self._tagged(sql))
            return iter([(), *(cursor.fetchall() if cursor.description else ())])

    def _tagged(self, sql: str) -> str:
        return f"/* {urlencode(self.tags)} */ {sql}"

    def _translate_error(self, error: Exception) -> Failure | None:
        import psycopg

        from tablewatch.warehouses.postgres.pool import Stopped

        locked = Locked(f"another session on `{self.name}` holds or wants a lock on the table")
        if isinstance(error, Stopped):
            return locked if error.reason == "blocking" else self._timed_out()
        if not isinstance(error, psycopg.Error):
            return None
        state, detail = error.sqlstate or "", error.diag.message_primary or str(error)
        name = type(error).__name__
        if state in _LOCK_STATES:
            return locked
        if state.startswith(_TRANSIENT_STATES):
            # The session outlives a mere ERROR, so that is about a server behind a foreign table.
            if error.diag.severity_nonlocalized == "ERROR" or state.startswith("40"):
                return self._failed_for_now(name, detail)
            return self._unavailable(name, detail)
        if state or not isinstance(error, psycopg.OperationalError):
            return self._failed(name, detail)
        # An error while connecting has no code.
        if _NO_FREE_CONNECTION.search(detail):
            return NoFreeConnection(
                f"the server of `{self.name}` allows no more connections", detail
            )
        if "authentication failed" in detail or "not permitted to log in" in detail:
            return self._refused(detail)
        if "certificate" in detail or "support SSL" in detail:
            cure = "check `sslrootcert` and `sslmode`"
            return Failure(f"connection `{self.name}` cannot set up TLS; {cure}", detail)
        if "does not exist" in detail or "pg_hba.conf" in detail or "permission denied" in detail:
            return Failure(f"connection `{self.name}` is not let into its `database`", detail)
        return self._unavailable("the server cannot be reached", detail)


def _as_written(column: Column) -> Column:
    """A cast to text would add /32 to an address that PostgreSQL shows without it."""
    is_address = column.native == "inet"
    return Column(column.name, Kind.TEXT, "text", f"abbrev({column.sql})") if is_address else column
