"""The base class of what each engine, destination and API expects to find in its secret."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Self, cast

from pydantic import ConfigDict, StringConstraints
from pydantic_core import SchemaValidator

from tablewatch.config.validated import Validated

Token = Annotated[str, StringConstraints(strip_whitespace=True)]
"""A token or an address, which is often pasted with a line break. A password is kept as it is."""


class SecretValue(Validated):
    """`Credential.read` makes one. Fields of the secret that it does not declare are ignored."""

    model_config: ClassVar[ConfigDict] = ConfigDict(frozen=True)

    plain_field: ClassVar[str | None] = None
    """The field that a secret fills when it is plain text rather than JSON."""

    @classmethod
    def from_fields(cls, fields: dict[str, str]) -> Self:
        """`model_validate` would show the secret to any pydantic plugin, such as a tracer."""
        cls.model_rebuild()
        return cast(Self, SchemaValidator(cls.__pydantic_core_schema__).validate_python(fields))

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        """No field is shown, so a new one cannot reach a log because nobody marked it secret."""
        return iter(())
