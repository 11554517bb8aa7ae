"""PostgreSQL over TLS, with each query in a read-only transaction."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, Self, cast
from urllib.parse import urlencode

from pydantic import Field, model_validator

from tablewatch.config.decoding import decode
from tablewatch.config.fields import Name
from tablewatch.config.nodes import Node
from tablewatch.credentials import Credential
from tablewatch.model.errors import Failure
from tablewatch.warehouses.base import Row, Rows
from tablewatch.warehouses.catalog import Table
from tablewatch.warehouses.dialects.postgres import PostgresDialect
from tablewatch.warehouses.remote import Remote, RemoteOptions

if TYPE_CHECKING:
    from psycopg import Connection, Cursor

# Unlike information_schema, this has materialized views, and is quick on a large catalog.
_COLUMNS = """SELECT NULL, n.nspname, c.relname, a.attname,
  format_type(CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.oid END, a.atttypmod)
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND {}
ORDER BY 2, 3, a.attnum"""
_TRANSIENT_STATES = ("08", "53300", "57P")


class PostgresOptions(RemoteOptions):
    host: Name
    port: Annotated[int, Field(ge=1, le=65535)] = 5432
    database: Name
    sslmode: Literal["verify-full", "verify-ca", "require", "disable"] = "verify-full"
    sslrootcert: Node | None = None
    """A file of certificate authorities, relative to the settings. By default, the public ones."""

    @model_validator(mode="after")
    def _check_sslrootcert(self) -> Self:
        if self.sslrootcert:
            decode(self.sslrootcert, str, "`sslrootcert`")
        return self


class Pool(NamedTuple):
    connect: Callable[[], Connection[Row]]
    idle: list[Connection[Row]]


class Postgres(Remote[PostgresOptions, Pool]):
    options_type = PostgresOptions
    dialect = PostgresDialect()
    extra = "postgres"
    tables_per_statement = 16

    def describe(self, catalog: str | None, schema: str | None) -> list[Table]:
        database = self._named(self.options.database) or ""
        if catalog and catalog.lower() != database.lower():
            cure = "give that as the catalog, or none"
            raise Failure(
                f"connection `{self.name}` is to database `{database}`, not `{catalog}`; {cure}"
            )
        wanted = "n.nspname !~ '^(pg_|information_schema$)'"
        if schema:
            wanted = f"lower(n.nspname) = lower({self.dialect.literal(schema)})"
        return self.dialect.tables(self.query(_COLUMNS.format(wanted)))

    def _connect(self, credential: Credential) -> Pool:
        import psycopg

        connect = partial(
            psycopg.connect,
            host=self.options.host,
            port=self.options.port,
            dbname=self._named(self.options.database),
            user=credential.fields().get("username") or credential.require("user"),
            password=credential.require("password"),
            sslmode=self.options.sslmode,
            sslrootcert=self._authorities(),
            application_name="tablewatch",
            client_encoding="UTF8",
            connect_timeout=10,
            keepalives_idle=30,
            autocommit=True,
            prepare_threshold=None,
        )
        return Pool(connect, [self._kept(connect())])

    def _authorities(self) -> str | None:
        if node := self.options.sslrootcert:
            return str(Path(node.source).parent / str(node.value))
        from certifi import where

        # libpq would take a file as a request to verify, even under `require`.
        return where() if self.options.sslmode.startswith("verify") else None

    def _kept(self, connection: Connection[Row]) -> Connection[Row]:
        self._resources.callback(connection.close)
        return connection

    def _run(self, client: Pool, sql: str) -> Iterator[Row]:
        def rows() -> Iterator[Row]:
            from psycopg import capabilities

            with self._transaction(client, "READ ONLY") as cursor:
                batch = 5000 if capabilities.has_stream_chunked() else 1
                with closing(cast(Rows, cursor.stream(self._tagged(sql), size=batch))) as stream:
                    first = list(islice(stream, 1))
                    yield [column.name for column in cursor.description or ()]
                    yield from chain(first, stream)

        started = rows()
        return chain([next(started)], started)

    def _write(self, client: Pool, sql: str) -> Iterator[Row]:
        with self._transaction(client, "READ WRITE") as cursor:
            cursor.execute(self._tagged(sql))
            return iter([(), *(cursor.fetchall() if cursor.description else ())])

    def _tagged(self, sql: str) -> str:
        return f"/* {urlencode(self.tags)} */ {sql}"

    @contextmanager
    def _transaction(self, pool: Pool, access: str) -> Iterator[Cursor[Row]]:
        with self._lock:
            idle = pool.idle.pop() if pool.idle else None
        connection = idle or self._kept(pool.connect())
        try:
            # Settings last for the transaction only, so they hold behind a connection pooler.
            connection.execute(
                f"BEGIN {access}; SET LOCAL statement_timeout = '{self._timeout}s';"
                " SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO';"
                " SET LOCAL standard_conforming_strings = on; SET LOCAL extra_float_digits = 1"
            )
            with self._stoppable(connection.cancel_safe):
                yield connection.cursor()
            connection.execute("ROLLBACK" if access == "READ ONLY" else "COMMIT")
        except BaseException:
            connection.close()
            raise
        pool.idle.append(connection)

    def _interpret(self, error: Exception) -> Failure | None:
        import psycopg

        if not isinstance(error, psycopg.Error):
            return None
        state, detail = error.sqlstate or "", error.diag.message_primary or str(error)
        if state == "57014":
            return self._timed_out()
        if state.startswith("40"):  # a deadlock, or a conflict with a replica's recovery
            return self._stumbled(type(error).__name__, detail)
        if state.startswith(_TRANSIENT_STATES):
            return self._unavailable(type(error).__name__, detail)
        if state or not isinstance(error, psycopg.OperationalError):
            return self._failed(type(error).__name__, detail)
        # An error while connecting has no code.
        if "authentication failed" in detail or "not permitted to log in" in detail:
            return self._refused(detail)
        if "certificate" in detail or "support SSL" in detail:
            cure = "check `sslrootcert` and `sslmode`"
            return Failure(f"connection `{self.name}` cannot set up TLS; {cure}", detail)
        if "does not exist" in detail or "pg_hba.conf" in detail or "permission denied" in detail:
            return Failure(f"connection `{self.name}` is not let into its `database`", detail)
        return self._unavailable("the server cannot be reached", detail)
