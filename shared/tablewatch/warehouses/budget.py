"""A connection's `daily_budget`, as people type it."""

import re
from typing import NamedTuple

from tablewatch.config.fields import parse_duration

_PREFIXES = " kmgtp"


class Budget(NamedTuple):
    amount: float
    is_bytes: bool
    """Otherwise it is in seconds."""
    text: str


def read_budget(text: str) -> Budget:
    """Raises ValueError."""
    text = text.strip()
    size = r"(\d{1,20}(?:[_,]\d{3})*(?:\.\d+)?) *(?:([kmgtp])(i?)b|b|bytes)?"
    if parts := re.fullmatch(size, text.lower()):
        base, power = 1024 if parts[3] else 1000, _PREFIXES.index(parts[2] or " ")
        if amount := float(parts[1].replace(",", "")) * base**power:
            return Budget(amount, True, text)
    try:
        return Budget(parse_duration(text).total_seconds(), False, text)
    except ValueError:
        forms = "a size such as 500GB, or a time such as 2h"
        raise ValueError(f"`daily_budget` must be {forms}, not `{text[:60]}`") from None
