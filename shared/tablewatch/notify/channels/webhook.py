import hmac
import time
from itertools import islice

import msgspec

from tablewatch.clients.http import Service
from tablewatch.config.fields import Link
from tablewatch.credentials import Credential, Secret
from tablewatch.credentials.values import SecretValue, Token
from tablewatch.notify.channel import Channel, ContentRefused
from tablewatch.notify.message import Message
from tablewatch.notify.writing.text import plain_text

VERSION = 1
_MAX_BYTES = 256_000
_MAX_INCIDENTS = 200


class WebhookKey(SecretValue):
    plain_field = "signing_key"

    signing_key: Token


class WebhookAddress(SecretValue):
    url: Token


class Webhook(Channel):
    """Signed JSON. Its secret is the signing key, or JSON with `signing_key` and `url`."""

    url: Link | None = None
    """The address to post to. By default, the secret's `url`."""

    def send(self, message: Message, secret: Secret) -> None:
        def attempt(credential: Credential) -> None:
            url, key = self._target(credential)
            stamp = str(int(time.time()))
            signature = hmac.new(key.encode(), f"{stamp}.".encode() + body, "sha256").hexdigest()
            headers = {
                "Content-Type": "application/json",
                "Tablewatch-Id": message.id,
                "Tablewatch-Timestamp": stamp,
                "Tablewatch-Signature": f"sha256={signature}",
            }
            answer = Service("the webhook").call(
                "POST", url, data=body, headers=headers, tolerate=(400, 413, 422), status_only=True
            )
            if not answer.ok:
                raise ContentRefused(f"the webhook answered HTTP {answer.status_code}")

        body = message.fitted(_body, len, _MAX_BYTES)
        secret.use(attempt)

    def probe(self, secret: Secret) -> str:
        secret.use(self._target)
        return "it has an address and a signing key; nothing was sent"

    def _target(self, credential: Credential) -> tuple[str, str]:
        url = self.url or credential.read(WebhookAddress).url
        return url, credential.read(WebhookKey).signing_key


def _body(message: Message) -> bytes:
    """Its lists of incidents and rows shrink as lines are cut, so that the whole can be fitted."""
    transitions = iter(message.transitions())
    room = min(_MAX_INCIDENTS, 10 * len(message.lines)) if message.left_out else _MAX_INCIDENTS
    rows = list(islice(message.rows(), len(message.lines))) if message.rows else []
    return msgspec.json.encode(
        {
            "version": VERSION,
            "id": message.id,
            "kind": message.kind,
            "title": message.title,
            "text": plain_text(message),
            "severity": message.severity,
            "quiet": message.quiet,
            "environment": message.environment,
            "monitor": message.unit.monitor,
            "unit": message.unit.name,
            "catalog": message.catalog,
            "time": message.time,
            "lines": [line._asdict() for line in message.lines],
            "lines_left_out": message.left_out,
            "links": [link._asdict() for link in message.links],
            "incidents": list(islice(transitions, room)),
            "incidents_left_out": sum(1 for _ in transitions),
            "change_counts": message.changes.counts if message.changes else {},
            "changes": rows,
        }
    )
