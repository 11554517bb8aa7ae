"""New Relic's Event API, and NRQL through NerdGraph.

The Event API answers 200 and then drops an event that breaks a limit, so all are kept here.
"""

import gzip
import math
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from itertools import islice
from typing import Any, Literal, NamedTuple

import msgspec

from tablewatch.clients.http import Service
from tablewatch.config.decoding import Section, decode, unknown_word
from tablewatch.config.fields import Link, Name
from tablewatch.config.nodes import Node
from tablewatch.config.settings import Settings
from tablewatch.credentials import Credential, Secret, Secrets
from tablewatch.credentials.values import SecretValue, Token
from tablewatch.model.errors import Failure

Region = Literal["us", "eu", "jp"]
Value = str | int | float
Event = dict[str, Value]

MAX_ATTRIBUTES = 254
MAX_TEXT_BYTES = 4096
MAX_BODY_BYTES = 1_000_000
_MAX_AGE_SECONDS = 23 * 3600

_AS_JSON = bool, list, tuple, dict
_encode = msgspec.json.Encoder(enc_hook=str).encode

_HOSTS = {
    "us": ("insights-collector.newrelic.com", "api.newrelic.com"),
    "eu": ("insights-collector.eu01.nr-data.net", "api.eu.newrelic.com"),
    "jp": ("insights-collector.jp.nr-data.net", "api.jp.newrelic.com"),
}
_NRQL = """query($id: Int!, $nrql: Nrql!) {
  actor { account(id: $id) { nrql(query: $nrql) { results } } }
}"""


def flat(attributes: Mapping[str, object]) -> Event:
    """Names and values as New Relic accepts them. An attribute with no value is left out."""
    values = ((name, flat_value(value)) for name, value in attributes.items())
    return {_name(name): value for name, value in values if value is not None}


def flat_value(value: object) -> Value | None:
    """A number, or text within the limit. Empty text is no value."""
    if value is None:
        return None
    if isinstance(value, str):
        if value.isascii():
            return value[:MAX_TEXT_BYTES] or None
        return value.encode(errors="replace")[:MAX_TEXT_BYTES].decode(errors="ignore")
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, _AS_JSON):
        return _encode(value)[:MAX_TEXT_BYTES].decode(errors="ignore")
    if isinstance(value, int) and abs(value) < 2**63:
        return value
    return flat_value(value.isoformat() if isinstance(value, date) else str(value))


@lru_cache(4096)
def _name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_:./]", "_", name)[:255] or "_"


class Batch(NamedTuple):
    events: int
    body: bytes


def batches(events: Iterable[bytes]) -> Iterator[Batch]:
    """Events as JSON, in order, in bodies that fit even before compression."""
    body: list[bytes] = []
    size = 1
    for text in events:
        if body and size + len(text) + 1 > MAX_BODY_BYTES:
            yield _batch(body)
            body, size = [], 1
        body.append(text)
        size += len(text) + 1
    if body:
        yield _batch(body)


def as_json(event: Event) -> bytes:
    """A `flat` event. If its timestamp is too far off, it is stored at its time of arrival."""
    now = time.time()
    stamp = event.get("timestamp", now)
    if isinstance(stamp, str) or min(abs(stamp - now), abs(stamp / 1000 - now)) > _MAX_AGE_SECONDS:
        event = {name: value for name, value in event.items() if name != "timestamp"}
    if len(event) > MAX_ATTRIBUTES:
        event = dict(islice(({"eventType": event["eventType"]} | event).items(), MAX_ATTRIBUTES))
    return _encode(event)


def _batch(encoded: list[bytes]) -> Batch:
    return Batch(len(encoded), gzip.compress(b"[%s]" % b",".join(encoded), 1))


class NewRelicKeys(SecretValue):
    plain_field = "license_key"

    license_key: Token
    query_key: Token | None = None


@dataclass(frozen=True)
class Account:
    """Its secret is the licence key, or JSON with `license_key` and perhaps `query_key`."""

    id: int
    region: Region
    url: str | None
    """Stands in for both of the region's hosts."""
    secret: Secret
    service: Service = field(default_factory=lambda: Service("New Relic"))
    rows: bool = False
    """Whether its destination is marked `rows: true`."""

    def post(self, batch: Batch) -> None:
        def attempt(credential: Credential) -> None:
            headers = {
                "Api-Key": credential.read(NewRelicKeys).license_key,
                "Content-Type": "application/json",
                "Content-Encoding": "gzip",
            }
            self.service.call("POST", url, data=batch.body, headers=headers)

        url = f"{self._base(0)}/v1/accounts/{self.id}/events"
        self.secret.use(attempt)

    def try_key(self) -> None:
        """Posts no events, which takes a working licence key all the same."""
        self.post(_batch([]))

    def query(self, nrql: str) -> list[dict[str, Any]] | None:
        """None where the secret has no query key."""

        def attempt(credential: Credential) -> list[dict[str, Any]] | None:
            if not (key := credential.read(NewRelicKeys).query_key):
                return None
            if key.startswith("NRIQ-"):
                cure = "NerdGraph takes a user key, which begins with NRAK-"
                raise Failure(f"`query_key` in `{credential.name}` is an Insights key; {cure}")
            answer = self.service.json(
                "POST",
                f"{self._base(1)}/graphql",
                json={"query": _NRQL, "variables": {"id": self.id, "nrql": nrql}},
                headers={"API-Key": key},
            )
            if errors := answer.get("errors"):
                raise Failure("New Relic refused the query", str(errors[0].get("message")))
            return list(answer["data"]["actor"]["account"]["nrql"]["results"])

        return self.secret.use(attempt)

    def _base(self, api: int) -> str:
        return (self.url or f"https://{_HOSTS[self.region][api]}").rstrip("/")


class _Destination(Section):
    type: Literal["newrelic"]
    account_id: int
    region: Region = "us"
    url: Link | None = None
    secret: Name | None = None
    rows: bool = False


def account_named(name: Node, settings: Settings, secrets: Secrets, retries: int = 2) -> Account:
    """The account of the destination that a setting names. Raises `BadInput`."""
    word = decode(name, str, "a destination's name")
    if word not in settings.destinations:
        raise unknown_word(name, "destination", word, settings.destinations)
    node, what = settings.destinations[word], f"destination `{word}`"
    kind = node.mapping(what).get("type")
    if kind is None or str(kind.value).lower() != "newrelic":
        raise name.error(f"{what} must be of type newrelic")
    options = decode(node, _Destination, what)
    secret, service = secrets.of(word, options.secret), Service("New Relic", retries)
    return Account(options.account_id, options.region, options.url, secret, service, options.rows)
