"""Removes credentials from a service's messages, since error pages often repeat the request."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING
from urllib.parse import quote, quote_plus, urlsplit

if TYPE_CHECKING:
    from requests import Response

_SECRET_HEADERS = ("Authorization", "Api-Key", "X-Databricks-Azure-SP-Management-Token")
_MAX_EXCERPT = 1000
_MIN_SECRET_LENGTH = 4
"""Replacing a shorter value would garble ordinary words."""


def redacted(text: str, secrets: Iterable[str]) -> str:
    found = {
        form
        for secret in secrets
        if len(secret) >= _MIN_SECRET_LENGTH
        for form in _encodings(secret)
    }
    for form in sorted(found, key=len, reverse=True):
        text = text.replace(form, "[secret]")
    return text


def excerpt(response: "Response") -> str:
    """The start of a response's body, without the address and credentials that were sent."""
    address, headers = urlsplit(response.url), response.request.headers
    tokens = (str(headers.get(name, "")).rpartition(" ")[2] for name in _SECRET_HEADERS)
    text = redacted(response.text, [address.path, address.query, *tokens])
    if len(text) <= _MAX_EXCERPT:
        return text
    # Half of a secret would escape a later redaction, so the cut falls between words.
    return re.sub(r"[^\s\"<>]*\Z", "", text[:_MAX_EXCERPT]) + "..."


def _encodings(secret: str) -> list[str]:
    data, in_json = secret.encode(errors="replace"), json.dumps(secret)[1:-1]
    return [
        *(secret, in_json, in_json.replace("/", "\\/"), escape(secret)),
        *(quote(data, safe=""), quote_plus(data), b64encode(data).decode()),
    ]
