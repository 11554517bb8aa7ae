"""Types for config fields, and the functions that parse and match their values."""

import re
from collections.abc import Collection
from datetime import time, timedelta
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from annotated_types import Ge, Gt, Le, MaxLen, MinLen

from tablewatch.model.errors import nearest

if TYPE_CHECKING:
    from tablewatch.config.nodes import Node

Percent = Annotated[float, Ge(0), Le(100)]
Minutes = Annotated[float, Gt(0), Le(60 * 24 * 366 * 100)]
Name = Annotated[str, MinLen(1), MaxLen(1024)]
Link = Annotated[str, MinLen(1), MaxLen(2000)]


class _Instance:
    """Replaces pydantic's own validation of a type with a test of the value's class."""

    def __get_pydantic_core_schema__(self, source: type, handler: Any) -> dict[str, Any]:
        return {"type": "is-instance", "cls": source}


TimeZone = Annotated[ZoneInfo, _Instance()]
"""Unlike a bare `ZoneInfo`, it takes any letter case and suggests the nearest name."""


class Scalar(str):
    """Text as it was typed, though it may look like a number or a boolean."""


class Sql(str):
    """Users' SQL. It keeps its node, so that an error found later can still name the line."""

    node: "Node"


def listed(value: str | list[str] | None) -> list[str]:
    """The value of a field that takes one name or several, as a list."""
    return [value] if isinstance(value, str) else value or []


def fits(name: str, globs: Collection[str]) -> bool:
    """Whether the name equals or matches a glob, in any letter case. True if there are none."""
    name = name.lower()
    return not globs or any(name == g or fnmatchcase(name, g) for g in map(str.lower, globs))


def is_address(text: str) -> bool:
    """One bare email address, with nothing that could add a recipient or a header."""
    shape = r"[\w.!#$&'*+/=?^`{|}~-]{1,64}@[\w-]+(\.[\w-]+)*"
    return (
        bool(re.fullmatch(shape, text, re.ASCII)) and "=?" not in text
    )  # =? starts an encoded word


def in_environment(name: str, environment: str) -> str:
    return name.replace("{env}", environment)


def parse_duration(text: str) -> timedelta:
    """Like the other parsers here, it raises a ValueError that says what it expected."""
    seconds = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
    amount = (
        r"(\d{1,6}(?:\.\d+)?) *(s(?:ec|econd)?|m(?:in|inute)?|h(?:r|our)?|d(?:ay)?|w(?:eek)?)s? *"
    )
    total = sum(float(n) * seconds[unit[0]] for n, unit in re.findall(amount, text.lower()))
    if not re.fullmatch(f"(?:{amount})+", text.lower()) or "ms" in text.lower() or total < 1:
        raise ValueError("a duration such as 15m, 4h or 1d")
    if total > 3660 * seconds["d"]:
        raise ValueError("at most ten years")
    return timedelta(seconds=total)


def parse_time(text: str) -> time:
    if not (parts := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", text)):
        raise ValueError("a time of day such as 07:00")
    return time(int(parts[1]), int(parts[2]))


def parse_zone(text: str) -> ZoneInfo:
    try:
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        zones = {zone.lower(): zone for zone in available_timezones()}
        if text.lower() in zones:
            return ZoneInfo(zones[text.lower()])
        is_offset = re.search(r"[-+] *\d", text)  # the nearest name would have another offset
        hint = "" if is_offset else nearest(text, zones.values()).removeprefix("; ")
        raise ValueError(f"a time zone ({hint or 'such as Europe/Berlin'})") from None
