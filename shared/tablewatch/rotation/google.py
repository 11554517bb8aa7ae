"""A Google service account's keys.

They are made here and uploaded. Google shows a key of its own making only once, so a crash before
storing it would strand a slot.
"""

from base64 import b64decode, b64encode
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import Any
from urllib.parse import quote

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from google.auth.exceptions import RefreshError, TransportError
from google.auth.transport.requests import Request

from tablewatch.credentials import Credential
from tablewatch.credentials.values import SecretValue
from tablewatch.model.errors import TransientError, Unauthorized
from tablewatch.rotation import keys
from tablewatch.rotation.issuer import Issuer, Slot, call
from tablewatch.warehouses.bigquery.login import GoogleFile, google_identity
from tablewatch.warehouses.remote import REPLY_SECONDS, base_url
from tablewatch.warehouses.snowflake.engine import PrivateKey

_NEVER = datetime(9999, 12, 31, tzinfo=UTC)


class ServiceAccount(SecretValue):
    client_email: str


class ServiceAccountKeys(Issuer):
    field = "private_key"
    value_type = PrivateKey
    capacity = 10
    settling_seconds = 90

    def slots(self) -> list[Slot]:
        listed = self._administer("GET", params={"keyTypes": "USER_MANAGED"}).get("keys", [])
        return [self._slot(key["name"].rpartition("/")[2]) for key in listed]

    def fingerprint(self, credential: Credential) -> str:
        return keys.fingerprint(keys.private_key(credential).public_key())

    def create(self) -> dict[str, Any]:
        # A key has no id until it is uploaded, and logging in needs none.
        return {"private_key": keys.new_private_key(), "private_key_id": None}

    def install(self, credential: Credential) -> None:
        certificate = b64encode(_certificate(keys.private_key(credential))).decode()
        self._administer("POST", ":upload", json={"publicKeyData": certificate})

    def revoke(self, slot: Slot) -> None:
        self._administer("DELETE", f"/{slot.id}", tolerate=[404])

    def _slot(self, key_id: str) -> Slot:
        key = self._administer("GET", f"/{key_id}", params={"publicKeyType": "TYPE_X509_PEM_FILE"})
        certificate = x509.load_pem_x509_certificate(b64decode(key["publicKeyData"]))
        return Slot(key_id, keys.fingerprint(certificate.public_key()))

    def _administer(self, method: str, path: str = "", **request: Any) -> Any:
        host, token = self._session
        account = quote(self.current.read(ServiceAccount).client_email, safe="@")
        url = f"{host}/v1/projects/-/serviceAccounts/{account}/keys{path}"
        return call(
            "Google's IAM API", method, url, headers={"Authorization": f"Bearer {token}"}, **request
        )

    @cached_property
    def _session(self) -> tuple[str, str]:
        def log_in(credential: Credential) -> tuple[str, str]:
            host = credential.read(GoogleFile).iam_endpoint
            return base_url(host), _token(credential)

        return self.administrator.use(log_in)


def _token(credential: Credential) -> str:
    identity = google_identity(credential)
    try:
        identity.refresh(partial(Request(), timeout=REPLY_SECONDS))
    except RefreshError as error:
        raise Unauthorized(f"Google refused secret `{credential.name}`", str(error)) from None
    except TransportError as error:
        raise TransientError("Google's token service did not answer", str(error)) from None
    return str(identity.token)


def _certificate(key: RSAPrivateKey) -> bytes:
    """It has no name because Google publishes it, and no expiry because a rotation can be late."""
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "unused")])
    start = datetime.now(UTC) - timedelta(hours=1)
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), start, _NEVER
    )
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
