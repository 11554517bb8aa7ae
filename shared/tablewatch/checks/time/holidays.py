"""The days that a suite's `holidays` names."""

import re
from collections.abc import Container
from datetime import date
from functools import cache


@cache
def holidays_named(text: str) -> Container[date]:
    """A date, a country's code, or that and a region's, as in DE-BY. Raises ValueError."""
    if re.match(r"\d", text):
        try:
            return {date.fromisoformat(text.strip())}
        except ValueError:
            raise ValueError(f"`holidays` takes dates such as 2026-12-25, not `{text}`") from None
    import holidays  # it takes a tenth of a second

    country, _, region = text.strip().upper().partition("-")
    try:
        if country.isalpha() and len(country) in (2, 3):
            return holidays.country_holidays(country, subdiv=region or None)
    except NotImplementedError:
        pass
    raise ValueError(f"`holidays` takes dates, or a code such as US or DE-BY, not `{text}`")
