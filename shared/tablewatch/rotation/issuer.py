"""What rotation needs from a service that lets one identity hold several credentials at once."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

from tablewatch.clients.http import Service
from tablewatch.credentials import Credential, Secret
from tablewatch.credentials.values import SecretValue
from tablewatch.model.log import UnitId
from tablewatch.warehouses.connections import Connection
from tablewatch.warehouses.remote import Remote


def call(service: str, method: str, url: str, **request: Any) -> Any:
    """A POST is not retried: after a lost reply, it would fill a second slot."""
    return Service(service, retries=0 if method == "POST" else 3).json(method, url, **request)


class Slot(NamedTuple):
    """A credential that the service holds."""

    id: str
    fingerprint: str
    marked: bool = False
    """Whether the service itself shows that this secret's rotation made it."""


@dataclass
class Issuer(ABC):
    connection: Connection
    current: Credential
    administrator: Secret
    arn: str

    field: ClassVar[str]
    """The field of the secret that rotation replaces."""
    value_type: ClassVar[type[SecretValue]]
    """A model that requires that field."""
    capacity: ClassVar[int]
    settling_seconds: ClassVar[int] = 0
    """How long a new credential may be known to only some of the service's servers."""

    @abstractmethod
    def slots(self) -> list[Slot]:
        """Every credential that the identity has, whoever made it."""

    @abstractmethod
    def fingerprint(self, credential: Credential) -> str:
        """The fingerprint that its slot has. Raises `Failure` if that cannot be told."""

    @abstractmethod
    def create(self) -> dict[str, Any]:
        """The fields of the secret that are to change. None takes a field out."""

    @abstractmethod
    def install(self, credential: Credential) -> None:
        """Give the service the new credential, in a free slot."""

    @abstractmethod
    def revoke(self, slot: Slot) -> None: ...

    def rotated_value(self, credential: Credential) -> str:
        return str(getattr(credential.read(self.value_type), self.field))

    def try_administrator(self) -> None:
        self.slots()

    def open(self, secret: Credential | Secret, **options: Any) -> Remote[Any, Any]:
        """Opens the connection with another credential, and with these options changed."""
        fetch = secret.fetch if isinstance(secret, Secret) else lambda *_: secret.text
        connection = replace(
            self.connection,
            options=self.connection.options.model_copy(update={"secret": secret.name, **options}),
            secrets=replace(self.connection.secrets, fetch=fetch),
        )
        warehouse = connection.open(UnitId("rotation", connection.name), "rotation")
        assert isinstance(warehouse, Remote)
        return warehouse

    def log_in(self, credential: Credential) -> None:
        with self.open(credential) as warehouse:
            warehouse.log_in()
