"""A Databricks service principal's OAuth secrets, through its workspace."""

from datetime import datetime
from functools import cached_property
from hashlib import sha256
from typing import Any

from tablewatch.credentials import Credential, Secret
from tablewatch.credentials.values import SecretValue
from tablewatch.model.errors import Failure
from tablewatch.rotation.issuer import Issuer, Slot, call

_DAY = 86400


class ClientSecret(SecretValue):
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
        made = self._administer("POST", json={"lifetime": f"{self._lifetime}s"})
        return {"client_secret": made["secret"], "secret_id": made["id"]}

    def install(self, credential: Credential) -> None:
        raise Failure("the pending secret is gone from Databricks; cancel this rotation")

    def revoke(self, slot: Slot) -> None:
        self._administer("DELETE", f"/{slot.id}", tolerate=[404])

    @property
    def _lifetime(self) -> int:
        """Databricks makes the secret, and gives it no name. So that one that we die before storing
        can be told from other people's, its lifetime is peculiar to this Secrets Manager secret:
        670 to 730 days, and never the whole number of minutes that a person would choose.
        """
        minutes = int(sha256(self.arn.encode()).hexdigest(), 16) % (60 * 24 * 60)
        return 670 * _DAY + 60 * minutes + 30

    def _marked(self, secret: dict[str, str]) -> bool:
        if not (secret.get("create_time") and secret.get("expire_time")):
            return False
        start, end = (datetime.fromisoformat(secret[f"{t}_time"]) for t in ("create", "expire"))
        return abs((end - start).total_seconds() - self._lifetime) < 10

    @cached_property
    def _principal(self) -> str:
        return str(self._call(self.current, "GET", "/api/2.0/preview/scim/v2/Me")["id"])

    def _administer(self, method: str, path: str = "", **request: Any) -> Any:
        path = f"/api/2.0/accounts/servicePrincipals/{self._principal}/credentials/secrets{path}"
        return self._call(self.administrator, method, path, **request)

    def _call(self, who: Credential | Secret, method: str, path: str, **request: Any) -> Any:
        with self.open(who) as warehouse:
            url = warehouse.options.host + path
            return call("Databricks", method, url, auth=warehouse.log_in().auth, **request)
