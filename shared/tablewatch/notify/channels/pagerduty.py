import json
from hashlib import sha256
from typing import Any, Literal

from tablewatch.clients.http import Service
from tablewatch.config.fields import Link
from tablewatch.credentials import Credential, Secret
from tablewatch.credentials.redaction import excerpt
from tablewatch.credentials.values import SecretValue, Token
from tablewatch.model.errors import Unauthorized
from tablewatch.model.findings import Severity
from tablewatch.notify.channel import ContentRefused, Pager, PagerTarget
from tablewatch.notify.message import Message
from tablewatch.notify.writing.text import clip, plain_text

_HOSTS = {"us": "https://events.pagerduty.com", "eu": "https://events.eu.pagerduty.com"}
_MAX_SUMMARY = 1024
_MAX_DETAILS = 30_000


class PagerDutyKey(SecretValue):
    plain_field = "routing_key"

    routing_key: Token


class PagerDuty(Pager):
    """One alert for each group, however many tables fail. Its secret is the routing key."""

    region: Literal["us", "eu"] = "us"
    """The account's service region."""
    url: Link | None = None
    """An address to use in place of the region's own."""

    def send(self, message: Message, secret: Secret) -> None:
        details = message.fitted(plain_text, len, _MAX_DETAILS)
        payload = {
            "summary": clip(message.title, _MAX_SUMMARY),
            "source": clip(f"tablewatch/{message.environment}/{message.unit}", 255),
            "timestamp": message.time.isoformat(),
            "custom_details": {"details": details} | dict(message.facts),
        }
        links = [{"href": link.href, "text": link.label} for link in message.links if link.href]
        if key := message.alert_key:
            payload["severity"] = "critical" if message.severity is Severity.CRITICAL else "warning"
            event = {"event_action": "trigger", "dedup_key": key, "client": "tablewatch"}
            self._post("enqueue", event | {"payload": payload, "links": links}, secret)
        elif message.changes or any(t["state"] == "opened" for t in message.transitions()):
            # What is already over has nothing to resolve it, so it must page nobody.
            self._post("change/enqueue", {"payload": payload, "links": links}, secret)

    def target(self, secret: Secret) -> PagerTarget:
        key = secret.use(lambda credential: credential.read(PagerDutyKey).routing_key)
        options = json.dumps({"type": "pagerduty", "region": self.region, "url": self.url})
        return PagerTarget(options, secret.name, sha256(key.encode()).hexdigest()[:12])

    def probe(self, secret: Secret) -> str:
        self.resolve("tablewatch-doctor", secret)
        return "it took the routing key, for an alert that does not exist"

    def acknowledge(self, key: str, secret: Secret) -> None:
        self._post("enqueue", {"event_action": "acknowledge", "dedup_key": key}, secret)

    def resolve(self, key: str, secret: Secret) -> None:
        self._post("enqueue", {"event_action": "resolve", "dedup_key": key}, secret)

    def _post(self, path: str, event: dict[str, Any], secret: Secret) -> None:
        def attempt(credential: Credential) -> None:
            body = event | {"routing_key": credential.read(PagerDutyKey).routing_key}
            response = Service("PagerDuty").call("POST", url, json=body, tolerate=(400, 413))
            if response.ok:
                return
            if "routing key" in response.text.lower().replace("_", " "):
                raise Unauthorized(f"PagerDuty refused the routing key in `{credential.name}`")
            raise ContentRefused("PagerDuty refused the event", excerpt(response))

        url = f"{(self.url or _HOSTS[self.region]).rstrip('/')}/v2/{path}"
        secret.use(attempt)
