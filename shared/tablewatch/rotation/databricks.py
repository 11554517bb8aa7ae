"""A Databricks service principal's OAuth secrets, through its workspace."""

from contextlib import suppress
from datetime import datetime
from functools import cached_property
from hashlib import sha256
from typing import Any, cast

from tablewatch.credentials import Credential, Secret
from tablewatch.credentials.values import SecretValue
from tablewatch.model.errors import Failure, Unauthorized
from tablewatch.rotation.issuer import Issuer, Slot, call
from tablewatch.warehouses.databricks.engine import ALL_APIS, DatabricksOptions

_DAY = 86400
_SCIM = "/api/2.0/preview/scim/v2"


class ClientSecret(SecretValue):
    client_id: str
    client_secret: str


class SecretId(SecretValue):
    """Rotation stores it beside the client secret, to know which slot that one has."""

    secret_id: str


class PrincipalSecrets(Issuer):
    field = "client_secret"
    value_type = ClientSecret
    capacity = 5

    def slots(self) -> list[Slot]:
        slots, page = list[Slot](), dict[str, str]()
        while True:
            reply = self._administer("GET", params=page)
            slots += (Slot(s["id"], s["id"], self._marked(s)) for s in reply.get("secrets", []))
            if not reply.get("next_page_token"):
                return slots
            page = {"page_token": reply["next_page_token"]}

    def fingerprint(self, credential: Credential) -> str:
        return credential.read(SecretId).secret_id

    def create(self) -> dict[str, Any]:
        wanted: dict[str, Any] = {"lifetime": f"{self._lifetime}s"}
        if (scope := self._options.scope) != ALL_APIS:
            wanted["scopes"] = scope.split()
        made = self._administer("POST", json=wanted)
        return {"client_secret": made["secret"], "secret_id": made["id"]}

    def install(self, credential: Credential) -> None:
        raise Failure("the pending secret is gone from Databricks; cancel this rotation")

    def revoke(self, slot: Slot) -> None:
        self._administer("DELETE", f"/{slot.id}", tolerate=[404])

    @property
    def _lifetime(self) -> int:
        """Marks the secrets that this rotation makes, since Databricks gives them no name.

        That is how one is found if the function is killed before it can store it. The lifetime is
        670 to 730 days, and never the whole number of minutes that a person would choose.
        """
        minutes = int(sha256(self.arn.encode()).hexdigest(), 16) % (60 * 24 * 60)
        return 670 * _DAY + 60 * minutes + 30

    def _marked(self, secret: dict[str, str]) -> bool:
        if not (secret.get("create_time") and secret.get("expire_time")):
            return False
        start, end = (datetime.fromisoformat(secret[f"{t}_time"]) for t in ("create", "expire"))
        return abs((end - start).total_seconds() - self._lifetime) < 10

    @property
    def _options(self) -> DatabricksOptions:
        return cast(DatabricksOptions, self.connection.options)

    @cached_property
    def _principal(self) -> str:
        """Its numeric id. A secret whose scope is narrow may not ask who it is."""
        with suppress(Unauthorized):
            return str(self._call(self.current, "GET", f"{_SCIM}/Me")["id"])
        client = self.current.read(ClientSecret).client_id
        query = {"filter": f'applicationId eq "{client}"'}
        found = self._call(self.administrator, "GET", f"{_SCIM}/ServicePrincipals", params=query)
        for principal in found.get("Resources", []):
            if principal["applicationId"] == client:
                return str(principal["id"])
        raise Failure(f"the workspace has no service principal for secret `{self.current.name}`")

    def _administer(self, method: str, path: str = "", **request: Any) -> Any:
        path = f"/api/2.0/accounts/servicePrincipals/{self._principal}/credentials/secrets{path}"
        return self._call(self.administrator, method, path, **request)

    def _call(self, who: Credential | Secret, method: str, path: str, **request: Any) -> Any:
        scope = ALL_APIS if who is self.administrator else self._options.scope
        with self.open(who, scope=scope) as warehouse:
            url = warehouse.options.host + path
            return call("Databricks", method, url, auth=warehouse.log_in().auth, **request)
