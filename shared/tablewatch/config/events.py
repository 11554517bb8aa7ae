"""The base class of the events that the functions are invoked with."""

from datetime import datetime
from typing import Annotated, Any, ClassVar, Self

from pydantic import AwareDatetime, BeforeValidator, ConfigDict, ValidationError

from tablewatch.config.validated import Validated
from tablewatch.model.errors import BadInput


def _from_iso(value: Any) -> Any:
    """pydantic's own parsing would take "2026" for a number of seconds since 1970."""
    return datetime.fromisoformat(value) if isinstance(value, str) else value


Instant = Annotated[AwareDatetime, BeforeValidator(_from_iso)]


class IncomingEvent(Validated):
    model_config: ClassVar[ConfigDict] = ConfigDict(strict=True, frozen=True)

    expected: ClassVar[str]
    """Completes "the event is not ..." in an error."""

    @classmethod
    def parse(cls, event: Any) -> Self:
        """Raises `BadInput`, which names the first field that is wrong."""
        try:
            return cls.model_validate(event)
        except ValidationError as invalid:
            first = invalid.errors()[0]
        field = ".".join(map(str, first["loc"]))[:100]
        cause = f"`{field}`: {first['msg']}" if field else "it must be a JSON object"
        if first["type"] == "extra_forbidden":
            cause = f"unknown field `{field}`"
        raise BadInput(f"the event is not {cls.expected}: {cause}")
