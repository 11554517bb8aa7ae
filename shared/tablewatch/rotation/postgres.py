"""Two PostgreSQL users that take turns, since one user can have only one password.

`<user>_clone` acts as `<user>` in every session, so both have the same rights and either can use
what the other has created. A rotation sets the password of whichever is not in the secret.
"""

from secrets import token_urlsafe
from typing import Any, cast

from tablewatch.credentials import Credential
from tablewatch.credentials.values import SecretValue, Token
from tablewatch.model.errors import Failure
from tablewatch.rotation.issuer import Issuer, Slot
from tablewatch.warehouses.errors import QueryFailed
from tablewatch.warehouses.postgres.engine import Postgres, PostgresLogin

_SUFFIX = "_clone"
_IS_READY = """SELECT 1 FROM pg_catalog.pg_roles clone, pg_catalog.pg_roles original
WHERE CAST(clone.rolname AS text) = {clone} AND CAST(original.rolname AS text) = {original}
  AND clone.rolcanlogin AND original.rolcanlogin
  AND pg_catalog.pg_has_role(clone.oid, original.oid, 'MEMBER')
  AND 'role=' || original.rolname = ANY(clone.rolconfig)"""


class Administrator(SecretValue):
    primary_host: Token | None = None
    """Where to change passwords, if the connection is to a read replica."""
    primary_port: int | None = None


class AlternatingUsers(Issuer):
    field = "password"
    value_type = PostgresLogin
    capacity = 2

    def slots(self) -> list[Slot]:
        self._require_both_users()
        # The server does not show which password the idle user has, so it always counts as spent.
        return [Slot(self._user, self._user), Slot(self._idle_user, "", marked=True)]

    def fingerprint(self, credential: Credential) -> str:
        return credential.read(PostgresLogin).user

    def create(self) -> dict[str, Any]:
        names = {"username", "user"} & self.current.fields().keys()
        return dict.fromkeys(names, self._idle_user) | {"password": token_urlsafe(32)}

    def install(self, credential: Credential) -> None:
        login = credential.read(PostgresLogin)
        if login.user != self._idle_user:
            raise Failure(f"the user in `{credential.name}` has changed; cancel this rotation")
        with self._as_administrator() as server:
            # Only a hash is sent, because the server may log the statement.
            hashed = server.dialect.literal(server.hash_password(login))
            self._alter(server, login.user, f"PASSWORD {hashed}")

    def revoke(self, slot: Slot) -> None:
        """Nothing to do: `install` overwrites the idle user's password."""

    def try_administrator(self) -> None:
        self._require_both_users()
        with self._as_administrator() as server:
            for user in (self._user, self._idle_user):
                # This needs the same rights as setting a password, and changes nothing.
                self._alter(server, user, "LOGIN; ROLLBACK")

    @property
    def _user(self) -> str:
        return self.fingerprint(self.current)

    @property
    def _idle_user(self) -> str:
        user = self._user
        return user.removesuffix(_SUFFIX) if user.endswith(_SUFFIX) else user + _SUFFIX

    def _require_both_users(self) -> None:
        original, clone = sorted((self._user, self._idle_user))
        with self.open(self.current) as server:
            literal, quote = server.dialect.literal, server.dialect.quote
            if not server.query(_IS_READY.format(clone=literal(clone), original=literal(original))):
                raise Failure(
                    f"rotation needs a second user that acts as `{original}`:"
                    f" CREATE ROLE {quote(clone)} LOGIN IN ROLE {quote(original)};"
                    f" ALTER ROLE {quote(clone)} SET role = {quote(original)}"
                )

    def _alter(self, server: Postgres, user: str, change: str) -> None:
        try:
            server.write(f"ALTER ROLE {server.dialect.quote(user)} {change}")
        except QueryFailed as failure:
            raise Failure(
                f"the user in secret `{self.administrator.name}` cannot set the password of"
                f" `{user}`; it needs CREATEROLE, the ADMIN option on that role, and `primary_host`"
                " if the connection is to a replica",
                failure.detail,
            ) from None

    def _as_administrator(self) -> Postgres:
        given = self.administrator.use(lambda credential: credential.read(Administrator))
        primary = {"host": given.primary_host, "port": given.primary_port}
        changed = {option: value for option, value in primary.items() if value}
        return cast(Postgres, self.open(self.administrator, **changed))
