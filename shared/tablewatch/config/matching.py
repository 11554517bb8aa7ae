"""Which alerts a route or a silence applies to."""

from msgspec import Struct

from tablewatch.config.fields import listed
from tablewatch.model.errors import nearest
from tablewatch.model.findings import Severity
from tablewatch.model.log import NOUNS


class Match(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Each field takes a glob or several, in any letter case. All that are given must match.

    It is stored as part of a silence, so its field names are part of the stored format.
    """

    environment: str | list[str] | None = None
    monitor: str | list[str] | None = None
    unit: str | list[str] | None = None
    team: str | list[str] | None = None
    severity: str | list[str] | None = None
    catalog: str | list[str] | None = None
    table: str | list[str] | None = None
    check: str | list[str] | None = None

    def __post_init__(self) -> None:
        for given, words in ((self.monitor, tuple(NOUNS)), (self.severity, tuple(Severity))):
            for word in listed(given):
                if word.lower() not in ("*", *map(str.lower, words)):
                    raise ValueError(
                        f"`{word}` is none of {', '.join(words)}{nearest(word, words)}"
                    )
