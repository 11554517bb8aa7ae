"""Keys that look like rules, but are misspelt or stand where the standard gives them no meaning.

Other unknown keys are passed over, since contracts often carry descriptions of their own.
"""

from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache

from tablewatch.checks.tools.importing.fields import Fields

OF_A_CONTRACT = ("schema", "slaProperties")
OF_AN_OBJECT = ("properties", "quality", "relationships")
OF_A_PROPERTY = (*OF_AN_OBJECT, "required", "unique", "primaryKey", "enum", "logicalTypeOptions")

_OPTIONS = (
    *("pattern", "minLength", "maxLength", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
)
_PLACES = {
    **dict.fromkeys(OF_A_PROPERTY, "on a property"),
    **dict.fromkeys(OF_AN_OBJECT, "on an object under `schema`"),
    **dict.fromkeys(_OPTIONS, "under a property's `logicalTypeOptions`"),
    **dict.fromkeys(OF_A_CONTRACT, "at the top of the contract"),
}


def find(fields: Fields, rules: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Each with the reason why it is not checked. `rules` are the keys that are read here."""
    for key in fields:
        if key not in (*rules, "$schema") and (reason := _reason(key, rules)):
            yield key, reason


@cache
def _reason(key: str, rules: tuple[str, ...]) -> str | None:
    if key in _PLACES:
        return f"it belongs {_PLACES[key]}"
    spelt = {rule.lower(): rule for rule in rules}
    close = get_close_matches(key.lower(), spelt, n=1, cutoff=0.8)
    return f"the standard has no such key; did you mean `{spelt[close[0]]}`?" if close else None
