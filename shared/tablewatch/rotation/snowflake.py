"""A Snowflake user's two public keys."""

from base64 import b64encode
from functools import cached_property
from typing import Any

from tablewatch.credentials import Credential
from tablewatch.credentials.values import SecretValue
from tablewatch.model.errors import Failure
from tablewatch.rotation import keys
from tablewatch.rotation.issuer import Issuer, Slot
from tablewatch.warehouses.remote import Remote
from tablewatch.warehouses.snowflake.engine import PrivateKey

_SLOTS = ("RSA_PUBLIC_KEY", "RSA_PUBLIC_KEY_2")


class Administrator(SecretValue):
    role: str | None = None


class KeyPairs(Issuer):
    field = "private_key"
    value_type = PrivateKey
    capacity = len(_SLOTS)

    def slots(self) -> list[Slot]:
        # Users may describe themselves, which spares the administrator from owning this one.
        with self.open(self.current) as warehouse:
            properties = {row[0]: row[1:] for row in warehouse.query(f"DESC USER {self._user}")}
        slots = [
            Slot(name, value)
            for name in _SLOTS
            for value in properties.get(f"{name}_FP", ())
            if str(value).startswith("SHA256:")
        ]
        # Otherwise a slot that only looks empty could be the one in use.
        if self.fingerprint(self.current) not in (slot.fingerprint for slot in slots):
            raise Failure(f"the key in `{self.current.name}` must be in {' or '.join(_SLOTS)}")
        return slots

    def fingerprint(self, credential: Credential) -> str:
        return keys.fingerprint(keys.private_key(credential).public_key())

    def create(self) -> dict[str, Any]:
        return {"private_key": keys.new_private_key(self.current.read(PrivateKey).passphrase)}

    def install(self, credential: Credential) -> None:
        taken = {slot.id for slot in self.slots()}
        free = next(name for name in _SLOTS if name not in taken)
        public = b64encode(keys.der(keys.private_key(credential).public_key())).decode()
        self._alter(f"SET {free} = '{public}'")

    def revoke(self, slot: Slot) -> None:
        self._alter(f"UNSET {slot.id}")

    def try_administrator(self) -> None:
        with self._as_administrator() as warehouse:
            warehouse.log_in()

    @cached_property
    def _user(self) -> str:
        """The user's name. The secret has only the login name, which may differ."""
        with self.open(self.current) as warehouse:
            return warehouse.dialect.quote(warehouse.query("SELECT CURRENT_USER()")[0][0])

    def _alter(self, change: str) -> None:
        with self._as_administrator() as warehouse:
            warehouse.write(f"ALTER USER {self._user} {change}")

    def _as_administrator(self) -> Remote[Any, Any]:
        role = self.administrator.use(lambda credential: credential.read(Administrator).role)
        return self.open(self.administrator, role=role, warehouse=None, database=None)
