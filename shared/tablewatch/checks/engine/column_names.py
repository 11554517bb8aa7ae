"""What a column's name says about it."""

import re
from functools import cache

_CALENDAR = re.compile(
    r"(fiscal|iso)?(year|yr|quarter|qtr|month|mnth|week|wk|day|date|dt|hour|hr|minute)(of\w+|name)?"
    "|weekday|wday|yday|mday|weekend|workingday|workday|holiday|dow|doy|season|period|timestamp|ts|epoch"
)
_IDENTIFIER = re.compile(
    "id|key|sk|pk|fk|no|nr|number|code|zip|seq|sequence|index|idx|offset|version"
)
_SUFFIXES = ("name", "num", "number", "abbr", "label", "flag", "key", "id")


@cache
def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)] or [""]


def is_calendar(name: str) -> bool:
    """Such as `order_month` or `day_of_week`, but not `days_late` or `fee_per_day`."""
    words = words_of(name)
    last = words[-2] if len(words) > 1 and words[-1] in _SUFFIXES else words[-1]
    return bool(_CALENDAR.fullmatch(last)) and "per" not in words


def is_identifier(name: str) -> bool:
    """A number whose size means nothing."""
    words = words_of(name)
    return bool(_IDENTIFIER.fullmatch(words[-1])) or words[0] == "id"


def says_when_loaded(name: str) -> bool:
    return bool(
        re.search(
            "process|load|ingest|insert|sync|arriv(ed|al)_?at|receiv|etl|extract", name.lower()
        )
    )
