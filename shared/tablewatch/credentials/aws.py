"""Secrets from Secrets Manager."""

import os
from time import monotonic

from tablewatch.aws import AwsFailure, client, explained
from tablewatch.credentials import from_variables, variable_for
from tablewatch.model.errors import Failure

CACHE_SECONDS = 120
"""How long a replaced value may still be used."""

_REMEDIES = {
    "ResourceNotFoundException": "is not in Secrets Manager; create it in the stack's region",
    "AccessDeniedException": (
        "may not be read; name it under tablewatch/<env>/ or list it in the stack's OtherSecrets,"
        " and check its `tablewatch-reader` tag and its KMS key"
    ),
}


class SecretsManager:
    """A `Fetch` that keeps each value for a short time, since every read is a paid call."""

    def __init__(self) -> None:
        self._cache: dict[str, tuple[float, str]] = {}

    def __call__(self, name: str, fresh: bool) -> str:
        expiry, text = self._cache.get(name, (0, ""))
        if fresh or monotonic() >= expiry:
            expiry, text = self._cache[name] = monotonic() + CACHE_SECONDS, _read(name)
        return text

    def after_variables(self, name: str, fresh: bool) -> str:
        """The `Fetch` for a laptop, where an environment variable overrides the secret."""
        return (from_variables if os.environ.get(variable_for(name)) else self)(name, fresh)


def _read(name: str) -> str:
    try:
        with explained(f"read secret `{name}`"):
            reply = client("secretsmanager", wait=10).get_secret_value(SecretId=name)
    except AwsFailure as failure:
        if remedy := _REMEDIES.get(failure.code):
            raise Failure(f"secret `{name}` {remedy}") from None
        raise
    if not (text := str(reply.get("SecretString", ""))):
        raise Failure(f"secret `{name}` holds no text; store it with --secret-string")
    return text
