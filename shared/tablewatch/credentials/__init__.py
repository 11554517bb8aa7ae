"""Fetches secrets by name, and keeps their values out of errors."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from tablewatch.config import typos
from tablewatch.config.fields import in_environment
from tablewatch.credentials.redaction import redacted
from tablewatch.model.errors import Failure, Unauthorized

if TYPE_CHECKING:
    from tablewatch.credentials.values import SecretValue

T = TypeVar("T")
V = TypeVar("V", bound="SecretValue")

Fetch = Callable[[str, bool], str]
"""Takes a secret's name and whether to bypass the cache, and gives its text. Raises `Failure`."""

_PUBLIC = ("user", "username", "role", "type", "project_id", "client_email", "universe_domain")
"""Fields that are not redacted, because a warehouse's errors make no sense without them."""


@dataclass
class Credential:
    """A secret's text: a JSON object, or plain text where one value is all that is needed."""

    name: str
    text: str = field(repr=False)

    def __post_init__(self) -> None:
        self.text = self.text.removeprefix("\ufeff").strip()

    def fields(self) -> dict[str, str]:
        """Each field as the text that was typed, so that the password 1.10 keeps its last digit."""
        if not self.text.startswith("{"):
            return {}
        try:
            found = json.loads(self.text, parse_float=str, parse_int=str)
        except json.JSONDecodeError as error:
            where = f"secret `{self.name}` is not valid JSON at line {error.lineno}"
            raise Failure(f"{where}: {typos.in_json(error)}") from None
        return {key: str(value) for key, value in found.items() if value is not None}

    def read(self, kind: type[V]) -> V:
        """Raises a `Failure` that names the field at fault, and quotes no value."""
        from pydantic import ValidationError  # commands that read no secret need not load it

        is_plain = kind.plain_field and not self.text.startswith("{")
        fields = {str(kind.plain_field): self.text} if is_plain else self.fields()
        try:
            return kind.from_fields({key: value for key, value in fields.items() if value})
        except ValidationError as invalid:
            error = invalid.errors(include_input=False)[0]
        key = error["loc"][0]
        if error["type"] != "missing":
            raise Failure(f"`{key}` in secret `{self.name}` cannot be used: {error['msg']}")
        misspelt = next((k for k in fields if k != key == k.strip().lower()), None)
        hint = f", not `{misspelt}`" if misspelt else ""
        raise Failure(f"secret `{self.name}` needs a JSON field `{key}`{hint}")

    def redact(self, text: str) -> str:
        """A service's message, with any part of this secret in it replaced by [secret]."""
        fields = self.fields()
        values = [value.strip() for key, value in fields.items() if key not in _PUBLIC]
        if "password" in fields:
            values.append(f"\0{fields.get('username')}\0{fields['password']}")  # as SMTP sends it
        return redacted(text, [self.text, *values])


@dataclass(frozen=True)
class Secret:
    name: str
    fetch: Fetch

    def use(self, action: Callable[[Credential], T]) -> T:
        """Runs `action`. If the service refuses the value, which may be stale, it tries again."""
        try:
            return self._attempt(action, fresh=False)
        except Unauthorized:
            return self._attempt(action, fresh=True)

    def _attempt(self, action: Callable[[Credential], T], fresh: bool) -> T:
        credential = Credential(self.name, self.fetch(self.name, fresh))
        try:
            return action(credential)
        except Failure as failure:
            failure.detail = credential.redact(failure.detail)
            raise failure from None


@dataclass(frozen=True)
class Secrets:
    environment: str
    fetch: Fetch

    def of(self, owner: str, name: str | None = None) -> Secret:
        """The secret of a connection or destination, whose `secret` option gives `name`."""
        return self.named(name or f"tablewatch/{{env}}/{owner}")

    def named(self, name: str) -> Secret:
        return Secret(in_environment(name, self.environment), self.fetch)


def variable_for(secret: str) -> str:
    own_name = re.sub(r"^tablewatch/[^/]+/", "", secret)
    return "TABLEWATCH_SECRET_" + re.sub(r"[^A-Za-z0-9]", "_", own_name).upper()


def from_variables(name: str, fresh: bool) -> str:
    if not (text := os.environ.get(variable_for(name))):
        raise Failure(f"secret `{name}` is not set; put it in {variable_for(name)}")
    return text
