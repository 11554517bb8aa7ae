"""The base class of what each engine, destination and API expects to find in its secret."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

from pydantic import ConfigDict, StringConstraints

from tablewatch.config.validated import Validated

Token = Annotated[str, StringConstraints(strip_whitespace=True)]
"""A token or an address, which is often pasted with a line break. A password is kept as it is."""


class SecretValue(Validated):
    """`Credential.read` makes one. Fields of the secret that it does not declare are ignored."""

    model_config: ClassVar[ConfigDict] = ConfigDict(frozen=True)

    plain_field: ClassVar[str | None] = None
    """The field that a secret fills when it is plain text rather than JSON."""

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        """No field is shown, so a new one cannot reach a log because nobody marked it secret."""
        return iter(())
