"""Secrets Manager's four steps. Any of them may be repeated, or killed at any point.

Two credentials are valid at a time. A rotation revokes the one before the current, so the one that
it replaces goes on working until the next rotation.
"""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from tablewatch.aws import explained
from tablewatch.config.events import IncomingEvent
from tablewatch.config.plugins import Plugins
from tablewatch.credentials import Credential
from tablewatch.credentials.aws import CACHE_SECONDS
from tablewatch.model.errors import Failure, Unauthorized
from tablewatch.rotation.inventory import Inventory, take_inventory
from tablewatch.rotation.issuer import Issuer
from tablewatch.rotation.versions import CURRENT, PENDING, Versions
from tablewatch.warehouses.connections import Connection, Connections

if TYPE_CHECKING:
    from mypy_boto3_secretsmanager import SecretsManagerClient

ISSUERS = Plugins[Issuer](
    "issuer",
    "tablewatch.rotation",
    {
        "bigquery": "google.ServiceAccountKeys",
        "databricks": "databricks.PrincipalSecrets",
        "postgres": "postgres.AlternatingUsers",
        "snowflake": "snowflake.KeyPairs",
    },
)
"""By the name of the engine's dialect."""

_GRACE_SECONDS = CACHE_SECONDS + 60
_PAUSES = (5, 10, 15, 30, 60, 60, 60, 60)


class RotationStep(IncomingEvent):
    expected = "one of Secrets Manager's rotation steps"

    step: Literal["createSecret", "setSecret", "testSecret", "finishSecret"] = Field(alias="Step")
    secret: str = Field(alias="SecretId")
    version: str = Field(alias="ClientRequestToken")


@dataclass(frozen=True)
class Rotation:
    client: SecretsManagerClient
    connections: Connections
    sleep: Callable[[float], None] = time.sleep

    def handle(self, event: Mapping[str, Any]) -> None:
        steps = {
            "createSecret": self._create,
            "setSecret": self._set,
            "testSecret": self._test,
            "finishSecret": self._finish,
        }
        request = RotationStep.parse(event)
        with explained(f"carry out {request.step}"):
            versions = Versions(self.client, request.secret)
            if _due(versions, request.version):
                steps[request.step](versions, request.version)

    def issuer(self, versions: Versions) -> Issuer:
        connection = self._connection(versions.name)
        if (engine := connection.engine.dialect.name) not in ISSUERS.classes:
            raise Failure(f"the credentials of a {engine} connection are replaced by hand")
        if (login := connection.options.login_name) != "secret":
            raise Failure(f"tablewatch rotates no secret for `login: {login}`")
        issuer = ISSUERS.load(engine)
        if issuer.field not in versions.current.fields():
            raise Failure(f"secret `{versions.name}` has no `{issuer.field}` to rotate")
        administrator = connection.secrets.named(f"tablewatch-admin/{{env}}/{connection.name}")
        return issuer(connection, versions.current, administrator, versions.arn)

    def _create(self, versions: Versions, version: str) -> None:
        if versions.value(version):
            return
        issuer = self.issuer(versions)
        inventory = self._revoke_spent(issuer, versions, None)
        inventory.require_room(issuer)
        fields = json.loads(versions.current.text) | inventory.to_remember | issuer.create()
        versions.put_pending(
            version, json.dumps({k: v for k, v in fields.items() if v is not None})
        )

    def _set(self, versions: Versions, version: str) -> None:
        pending = _created(versions, version)
        issuer = self.issuer(versions)
        inventory = self._revoke_spent(issuer, versions, pending)
        if issuer.fingerprint(pending) not in (slot.fingerprint for slot in inventory.in_use):
            inventory.require_room(issuer)
            issuer.install(pending)

    def _test(self, versions: Versions, version: str) -> None:
        issuer = self.issuer(versions)
        pending = versions.value(version)
        if not pending or pending == versions.current:  # a trial of the set-up, not a rotation
            issuer.log_in(versions.current)
            issuer.try_administrator()
            return
        self.sleep(issuer.settling_seconds)
        for pause in _PAUSES:
            with suppress(Unauthorized):
                issuer.log_in(pending)
                return
            self.sleep(pause)
        issuer.log_in(pending)

    def _finish(self, versions: Versions, version: str) -> None:
        # testSecret also passes, as a trial, when it cannot see the pending value yet.
        self.issuer(versions).log_in(_created(versions, version))
        versions.promote(version)

    def _revoke_spent(
        self, issuer: Issuer, versions: Versions, pending: Credential | None
    ) -> Inventory:
        # While the current one is refused, an earlier one may be the only way back in.
        issuer.log_in(versions.current)
        inventory = take_inventory(issuer, versions, pending)
        if inventory.spent:
            age = (datetime.now(UTC) - versions.replaced_at).total_seconds()
            self.sleep(max(_GRACE_SECONDS - age, 0))
        for slot in inventory.spent:
            issuer.revoke(slot)
        return inventory

    def _connection(self, secret: str) -> Connection:
        for connection in self.connections.declared.values():
            if connection.secret.name == secret and not connection.options.secretless_login:
                return connection
        raise Failure(f"no connection in the settings uses secret `{secret}`")


def _due(versions: Versions, version: str) -> bool:
    if not versions.rotates:
        raise Failure(f"rotation is not enabled for secret `{versions.name}`")
    if version not in (versions.at(CURRENT), versions.at(PENDING)):
        raise Failure(f"version {version} of secret `{versions.name}` is not pending")
    return version != versions.at(CURRENT)


def _created(versions: Versions, version: str) -> Credential:
    if not (pending := versions.value(version)):
        raise Failure(f"version {version} of secret `{versions.name}` has not been created")
    return pending
