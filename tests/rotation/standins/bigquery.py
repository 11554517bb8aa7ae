"""Google's IAM API for the keys of a service account."""

import base64
import secrets
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from google.auth import jwt

from tests.engines.standins.bigquery import BigQueryService, failure
from tests.engines.standins.service import new_key, pem, signed
from tests.rotation.standins.keyring import Keyring, public_half

ACCOUNT = "tablewatch@lake.iam.gserviceaccount.com"
ADMINISTRATOR = "keys@lake.iam.gserviceaccount.com"
KEYS = f"/v1/projects/-/serviceAccounts/{ACCOUNT}/keys"


class GoogleKeys(Keyring, BigQueryService):
    capacity = 10
    routes = BigQueryService.routes | {
        f"GET {KEYS}": "list_keys",
        rf"GET {KEYS}/(\w+)": "get_key",
        f"POST {KEYS}:upload": "upload_key",
        rf"DELETE {KEYS}/(\w+)": "delete_key",
    }

    def __init__(self, behind=None):
        super().__init__(behind and behind.emulator, behind and behind.zetasql)
        self.admin_key = new_key()
        self.admin_tokens = set()

    @property
    def connection(self):
        return {"type": "bigquery", "project": "lake", "endpoint": self.url}

    @property
    def administrator(self):
        own = {"client_email": ADMINISTRATOR, "private_key": pem(self.admin_key)}
        return self.secret | own | {"iam_endpoint": self.url}

    def issue(self):
        key, key_id = new_key(), secrets.token_hex(20)
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "tablewatch")])
        builder = x509.CertificateBuilder(
            name, name, key.public_key(), 1, datetime(2020, 1, 1), datetime(9999, 1, 1)
        )
        self.slots[key_id] = builder.sign(key, hashes.SHA256())
        return self.secret | {"private_key": pem(key), "private_key_id": key_id}

    def slot_of(self, secret):
        wanted = public_half(secret)
        return next((k for k, held in self.slots.items() if held.public_key() == wanted), None)

    def token(self, request):
        assertion, now = request.form["assertion"], datetime.now(UTC)
        slot = next(
            (
                key_id
                for key_id, held in self.slots.items()
                if held.not_valid_before_utc <= now < held.not_valid_after_utc
                and signed(held.public_key(), assertion).get("iss") == ACCOUNT
            ),
            None,
        )
        admin = signed(self.admin_key.public_key(), assertion).get("iss") == ADMINISTRATOR
        if not admin and not self.admits(slot):
            return 400, {"error": "invalid_grant", "error_description": "Invalid JWT Signature."}
        scopes = jwt.decode(assertion, verify=False)["scope"].split()
        self.tokens[token := secrets.token_hex()] = scopes
        if admin and "https://www.googleapis.com/auth/cloud-platform" in scopes:
            self.admin_tokens.add(token)
        return 200, {"access_token": token, "expires_in": 3600}

    def answer(self, request):
        if request.target.startswith("/v1/") and request.bearer not in self.admin_tokens:
            return failure(403, "forbidden", "Permission 'iam.serviceAccountKeys.list' denied.")
        return super().answer(request)

    def list_keys(self, request):
        googles = [] if request.query.get("keyTypes") == "USER_MANAGED" else ["managed"]
        return 200, {"keys": [self.described(key_id) for key_id in [*self.slots, *googles]]}

    def get_key(self, request, key_id):
        if key_id not in self.slots:
            return failure(404, "notFound", "No such key.")
        if request.query.get("publicKeyType") != "TYPE_X509_PEM_FILE":
            return 200, self.described(key_id)
        data = base64.b64encode(self.slots[key_id].public_bytes(serialization.Encoding.PEM))
        return 200, self.described(key_id) | {"publicKeyData": data.decode()}

    def upload_key(self, request):
        held = x509.load_pem_x509_certificate(base64.b64decode(request.json["publicKeyData"]))
        if len(self.slots) >= self.capacity:
            return failure(400, "failedPrecondition", "Precondition check failed.")
        self.fresh = secrets.token_hex(20)
        self.slots[self.fresh] = held
        return self.changed((200, self.described(self.fresh)))

    def delete_key(self, request, key_id):
        if not self.slots.pop(key_id, None):
            return failure(404, "notFound", "No such key.")
        return self.changed((200, {}))

    def described(self, key_id):
        return {"name": f"projects/lake/serviceAccounts/{ACCOUNT}/keys/{key_id}"}
