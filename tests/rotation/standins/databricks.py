"""A workspace's API for the OAuth secrets of a service principal."""

import base64
import secrets
from datetime import UTC, datetime, timedelta

from tests.engines.standins.databricks import DatabricksService, scope_refusal
from tests.rotation.standins.keyring import Keyring

PRINCIPAL = "4718290365"
SECRETS = r"/api/2.0/accounts/servicePrincipals/(\w+)/credentials/secrets"
LONGEST = 63072000


def error(status, code, message):
    return status, {"error_code": code, "message": message}


class DatabricksKeys(Keyring, DatabricksService):
    capacity = 5
    administrator = {"client_id": "admin", "client_secret": "dose-administrator"}
    routes = DatabricksService.routes | {
        "GET /api/2.0/preview/scim/v2/Me": "me",
        "GET /api/2.0/preview/scim/v2/ServicePrincipals": "principals",
        f"GET {SECRETS}": "list_secrets",
        f"POST {SECRETS}": "create_secret",
        rf"DELETE {SECRETS}/(\w+)": "delete_secret",
    }

    def __init__(self, behind=None):
        super().__init__(behind and behind.spark)
        self.admin_tokens = set()
        self.narrow_tokens = set()

    @property
    def connection(self):
        return {"type": "databricks", "host": self.url, "warehouse_id": "abc123"}

    def issue(self):
        made = self.make(LONGEST)
        return {"client_id": "tablewatch", "client_secret": made["secret"], "secret_id": made["id"]}

    def slot_of(self, secret):
        held = {("tablewatch", made["secret"]): key for key, made in self.slots.items()}
        return held.get((secret["client_id"], secret["client_secret"]))

    def make(self, lifetime, scopes=()):
        now = datetime.now(UTC)
        times = {"create_time": now, "expire_time": now + timedelta(seconds=lifetime)}
        made = {"id": secrets.token_hex(), "secret": f"dose{secrets.token_hex(16)}"}
        made |= {name: f"{time:%Y-%m-%dT%H:%M:%S}.000Z" for name, time in times.items()}
        made |= {"scopes": scopes} if scopes else {}
        self.slots[made["id"]] = made | {"status": "ACTIVE"}
        return made

    def token(self, request):
        pair = base64.b64decode(request.headers["Authorization"].split()[1]).decode()
        given = dict(zip(("client_id", "client_secret"), pair.split(":"), strict=True))
        if given != self.administrator and not self.admits(self.slot_of(given)):
            return 401, {"error": "invalid_client"}
        slot = self.slots.get(self.slot_of(given), {})
        if refusal := scope_refusal(request, slot.get("scopes", ["all-apis"])):
            return refusal
        self.tokens.add(token := secrets.token_hex())
        if request.form["scope"] != "all-apis":
            self.narrow_tokens.add(token)
        if given == self.administrator:
            self.admin_tokens.add(token)
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": 3600}

    def answer(self, request):
        if request.bearer in self.narrow_tokens and "/sql/" not in request.target:
            return error(403, "PERMISSION_DENIED", "The token does not have the required scopes.")
        if "/credentials/" in request.target:
            if request.bearer not in self.admin_tokens:
                return error(403, "PERMISSION_DENIED", "Only administrators may do this.")
            if f"/{PRINCIPAL}/" not in request.target:
                return error(404, "NOT_FOUND", "No such service principal.")
        return super().answer(request)

    def me(self, request):
        return 200, {"id": "1" if request.bearer in self.admin_tokens else PRINCIPAL}

    def principals(self, request):
        listed = [{"id": PRINCIPAL, "applicationId": "tablewatch"}]
        wanted = request.query["filter"] == 'applicationId eq "tablewatch"'
        return 200, {"Resources": listed} if wanted else {}

    def list_secrets(self, request, _):
        start = int(request.query.get("page_token", 0))
        page = list(self.slots.values())[start : start + 2]
        reply = {"secrets": [{k: v for k, v in made.items() if k != "secret"} for made in page]}
        more = {"next_page_token": str(start + 2)} if start + 2 < len(self.slots) else {}
        return 200, reply | more

    def create_secret(self, request, _):
        lifetime = int(request.json.get("lifetime", f"{LONGEST}s").removesuffix("s"))
        if lifetime > LONGEST:
            return error(400, "INVALID_PARAMETER_VALUE", "The lifetime is too long.")
        if len(self.slots) >= self.capacity:
            return error(400, "RESOURCE_LIMIT_EXCEEDED", "Too many secrets.")
        made = self.make(lifetime, request.json.get("scopes"))
        self.fresh = made["id"]
        return self.changed((200, made))

    def delete_secret(self, request, _, key):
        if not self.slots.pop(key, None):
            return error(404, "NOT_FOUND", "No such secret.")
        return self.changed((200, {}))
