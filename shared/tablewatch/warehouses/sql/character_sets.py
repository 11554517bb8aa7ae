"""Sets of characters as ranges of code points, for regular expressions."""

import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

Ranges = list[tuple[int, int]]
"""Each includes both of its ends."""

_POSIX = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "ascii": "\0-\x7f",
    "blank": "\t ",
    "cntrl": "\0-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": "!-/:-@[-`{-~",
    "space": "\t-\r ",
    "upper": "A-Z",
    "word": "0-9A-Z_a-z",
    "xdigit": "0-9A-Fa-f",
}
_SHORTHANDS = {"d": _POSIX["digit"], "w": _POSIX["word"], "s": "\t\n\f\r "}
_LAST_CASED = 0x1E943


def posix_class(name: str) -> Ranges:
    """Empty if there is none of that name."""
    return _parsed(_POSIX.get(name, ""))


def shorthand(letter: str) -> Ranges:
    return _parsed(_SHORTHANDS[letter])


@cache
def unicode_category(name: str) -> Ranges:
    """Such as `L` or `Lu`. Empty if there is none of that name."""
    codes = range(sys.maxunicode + 1) if 0 < len(name) <= 2 else ()
    categories = ((code, unicodedata.category(chr(code))) for code in codes)
    return merged((code, code) for code, its in categories if its.startswith(name) and its != "Cn")


def merged(ranges: Iterable[tuple[int, int]]) -> Ranges:
    result: Ranges = []
    for low, high in sorted(ranges):
        if result and low <= result[-1][1] + 1:
            result[-1] = result[-1][0], max(high, result[-1][1])
        else:
            result.append((low, high))
    return result


def complement(ranges: Ranges) -> Ranges:
    ranges = merged(ranges)
    starts = [0, *(high + 1 for _, high in ranges)]
    ends = [*(low - 1 for low, _ in ranges), sys.maxunicode]
    return [(low, high) for low, high in zip(starts, ends, strict=True) if low <= high]


def without(ranges: Ranges, others: Ranges) -> Ranges:
    return complement(complement(ranges) + others)


def contains(ranges: Ranges, code: int) -> bool:
    return any(low <= code <= high for low, high in ranges)


def in_any_case(ranges: Ranges) -> Ranges:
    groups = (group for group in _case_groups() if any(contains(ranges, code) for code in group))
    return merged([*ranges, *((code, code) for group in groups for code in group)])


@cache
def _case_groups() -> list[list[int]]:
    """The characters that differ from each other only in case."""
    groups = defaultdict(list)
    for letter in map(chr, range(_LAST_CASED + 1)):
        if letter.lower() != letter.upper():
            folded = next(f for f in (letter.casefold(), letter.lower(), letter) if len(f) == 1)
            groups[folded].append(ord(letter))
    return [group for group in groups.values() if len(group) > 1]


def _parsed(listing: str) -> Ranges:
    pairs = re.findall(r"(.)(?:-(.))?", listing, re.DOTALL)
    return [(ord(low), ord(high or low)) for low, high in pairs]
