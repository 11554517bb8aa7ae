"""Rewrites a regular expression so that it means on any engine what it means in RE2.

DuckDB and BigQuery use RE2. The others differ from it silently, above all in which characters a
class, a dot or a flag covers. So every such thing is written out as a plain list of characters,
and whatever an engine cannot express is refused.
"""

import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from tablewatch.model.errors import Failure
from tablewatch.warehouses.sql import character_sets as sets
from tablewatch.warehouses.sql.character_sets import Ranges

_CONTROLS = {"a": 7, "t": 9, "n": 10, "v": 11, "f": 12, "r": 13}
_LOOKAROUND = r"\(\?<?[=!]"
_BACKREFERENCE = r"\\[1-9](?!\d)"
_LINE_ANCHORS = {"(?m)^": r"(?<![^\n])", "(?m)$": r"(?![^\n])"}


@dataclass(frozen=True)
class Flavour:
    engine: str
    spellings: Mapping[str, str]
    """Of the anchors that it has, and of a group that does not capture."""
    escape: Callable[[int], str] | None
    """How it writes a character by its number, if it can."""
    extras: str = "(?!)"
    """Matches what it has beyond RE2. That is passed on as it is."""
    unclear_in_class: str = r"\[[.=]"
    """Matches what means something else to it than to RE2, so the author's intent is unknown."""
    is_perl_like: bool = False
    """Whether it has lazy and possessive repeats, and Unicode properties."""


POSTGRES = Flavour(
    "PostgreSQL",
    {"^": "^", "$": "$", r"\b": r"\y", r"\B": r"\Y", "(?:": "(?:", **_LINE_ANCHORS},
    escape=lambda code: f"\\U{code:08X}",
    extras=rf"{_LOOKAROUND}|{_BACKREFERENCE}|\\[mMyY]",
)
JAVA = Flavour(
    "Databricks",
    {
        "^": "^",
        "$": r"\z",  # its $ also matches before a last newline
        # Its \b takes any letter for a word character, although its \w does not.
        r"\b": r"(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))",
        r"\B": r"(?:(?<=\w)(?=\w)|(?<!\w)(?!\w))",
        "(?:": "(?:",
        **_LINE_ANCHORS,
    },
    escape=lambda code: f"\\x{{{code:X}}}",
    extras=rf"{_LOOKAROUND}|{_BACKREFERENCE}|\(\?>|\\[hHRX]",
    unclear_in_class=r"&&|\[",
    is_perl_like=True,
)
SNOWFLAKE = Flavour(
    "Snowflake", {"^": "^", "$": "$", r"\b": r"\b", r"\B": r"\B", "(?:": "("}, escape=None
)


def translate(pattern: str, flavour: Flavour) -> str:
    """Raises `Failure` for what the engine could not be trusted with."""
    return _Translator(pattern, flavour).translated()


class _Translator:
    def __init__(self, pattern: str, flavour: Flavour) -> None:
        self._pattern = pattern
        self._flavour = flavour
        self._position = 0
        self._flags: list[set[str]] = [set()]
        """Those in force in each open group."""

    def translated(self) -> str:
        parts, can_repeat = [], False
        while self._position < len(self._pattern):
            if repeat := self._take(r"([*+?]|\{\d+(?:,\d*)?\})([?+]?)"):
                if not can_repeat or (repeat[2] == "+" and not self._flavour.is_perl_like):
                    raise self._refused(repeat[0])
                # Being lazy changes what is matched, but not whether anything is.
                parts.append(repeat[0] if self._flavour.is_perl_like else repeat[1])
                can_repeat = False
            else:
                part, can_repeat = self._structure() or (self._characters(), True)
                parts.append(part)
        if len(self._flags) > 1:
            raise Failure("the `regex` has a `(` that is not closed")
        return "".join(parts)

    def _structure(self) -> tuple[str, bool] | None:
        """Anything but characters to match, and whether it can be repeated."""
        flags = self._flags[-1]
        if extra := self._take(self._flavour.extras):
            if extra[0].startswith("("):
                self._flags.append(flags)
            elif extra[0][1].isdigit() and "i" in flags:
                raise self._refused(f"(?i) with {extra[0]}")
            return extra[0], not extra[0].startswith("(")
        if group := self._take(r"\(\?([ims]*)(?:-([ims]+))?([:)])"):
            changed = (flags | set(group[1])) - set(group[2] or "")
            if group[3] == ")":
                self._flags[-1] = changed
                return "", False
            self._flags.append(changed)
            return self._spelled("(?:"), False
        if self._take(r"\((?!\?)|\(\?P?<\w+>"):
            self._flags.append(flags)
            return "(", False
        if unknown := self._take(r"\(\?<?.?"):
            raise self._refused(unknown[0])
        if self._take(r"\)"):
            self._flags.pop()
            if not self._flags:
                raise Failure("the `regex` has a `)` that closes nothing")
            return ")", True
        if anchor := self._take(r"[$^]"):
            return self._spelled(f"(?m){anchor[0]}" if "m" in flags else anchor[0]), False
        if anchor := self._take(r"\\[AzZbB]"):
            plain = {r"\A": "^", r"\z": "$", r"\Z": "$"}.get(anchor[0], anchor[0])
            return self._spelled(plain), False
        return ("|", False) if self._take(r"\|") else None

    def _characters(self) -> str:
        if self._take(r"\."):
            return self._written([] if "s" in self._flags[-1] else [(10, 10)], negated=True)
        if quoted := self._take(r"\\Q(.+?)(?:\\E|\Z)"):
            return "".join(self._written(self._cased([(ord(c), ord(c))])) for c in quoted[1])
        if opening := self._take(r"\[(\^?)"):
            return self._class(negated=bool(opening[1]))
        if native := self._native_property():
            return native
        if (ranges := self._named_set()) is None:
            code = self._character()
            ranges = self._cased([(code, code)])
        return self._written(ranges)

    def _class(self, negated: bool) -> str:
        ranges: Ranges = []
        natives, start = "", self._position
        while self._position == start or not self._take(r"\]"):
            if self._position == len(self._pattern):
                raise Failure("the `regex` has a `[` that is not closed")
            if posix := self._take(r"\[:(\^?)(.*?):\]"):
                ranges += self._set(sets.posix_class(posix[2]), bool(posix[1]), posix[0])
            elif unclear := self._take(self._flavour.unclear_in_class):
                raise self._refused(unclear[0], " in brackets; put a backslash before it")
            elif native := self._native_property():
                natives += native
            elif (named := self._named_set()) is not None:
                ranges += named
            else:
                low = self._character()
                high = self._character() if self._take(r"-(?=[^\]])") else low
                if high < low:
                    raise self._refused(f"{chr(low)}-{chr(high)}", " as a range")
                ranges += self._cased([(low, high)])
        return self._written(ranges, negated, natives)

    def _native_property(self) -> str | None:
        """Java would be slow on the hundreds of ranges that a property stands for."""
        if self._flavour.is_perl_like and (found := self._take(r"\\[pP](?:\{\w+(?:=\w+)?\}|\w)")):
            if "i" in self._flags[-1] and re.search("L[ult]|Lower|Upper", found[0]):
                raise self._refused(f"(?i) with {found[0]}")
            return found[0]
        return None

    def _named_set(self) -> Ranges | None:
        if found := self._take(r"\\([dswDSW])"):
            return self._set(sets.shorthand(found[1].lower()), found[1].isupper(), found[0])
        if found := self._take(r"\\([pP])(?:\{(\w+)\}|(\w))"):
            return self._set(sets.unicode_category(found[2] or found[3]), found[1] == "P", found[0])
        return None

    def _set(self, ranges: Ranges, negated: bool, written: str) -> Ranges:
        if not ranges:
            raise self._refused(written)
        return sets.complement(self._cased(ranges)) if negated else self._cased(ranges)

    def _character(self) -> int:
        digit = "[0-9A-Fa-f]"
        if found := self._take(rf"\\(?:x\{{({digit}{{1,5}})\}}|x({digit}{{2}})|u({digit}{{4}}))"):
            return int(found[1] or found[2] or found[3], 16)
        if found := self._take(r"\\(0[0-7]{0,2}|[1-3][0-7]{2})"):
            return int(found[1], 8)
        if found := self._take(r"\\([atnvfr])"):
            return _CONTROLS[found[1]]
        if found := self._take(r"\\([^A-Za-z0-9])|([^\\])"):
            return ord(found[1] or found[2])
        raise self._refused(self._pattern[self._position : self._position + 2])

    def _cased(self, ranges: Ranges) -> Ranges:
        return sets.in_any_case(ranges) if "i" in self._flags[-1] else ranges

    def _written(self, ranges: Ranges, negated: bool = False, natives: str = "") -> str:
        if not natives and sets.contains(ranges, sys.maxunicode):
            ranges, negated = sets.complement(ranges), not negated
        ranges = sets.without(ranges, [(0xD800, 0xDFFF)])  # halves of UTF-16 pairs are not text
        if not (ranges or natives):
            if not negated:
                raise Failure("the `regex` has a class that no character is in")
            return f"{self._spelled('(?:')}[^a]|a)"
        if not (negated or natives) and len(ranges) == 1 and ranges[0][0] == ranges[0][1]:
            sign = chr(code := ranges[0][0])
            return f"\\{sign}" if sign in r"\.+*?()|[]{}^$" else self._plain(code)
        return f"[{'^' * negated}{self._listed(ranges)}{natives}]"

    def _listed(self, ranges: Ranges) -> str:
        if self._flavour.escape:
            return self._spans(ranges)
        # POSIX has no escapes within brackets: a sign is made plain by where it stands.
        signs = [sign for sign in "]\\[^-" if sets.contains(ranges, ord(sign))]
        others = self._spans(sets.without(ranges, [(ord(sign), ord(sign)) for sign in signs]))
        if not others and signs == ["^", "-"]:
            return "-^"
        later = "".join(sign for sign in signs if sign != "]").replace("\\", "\\\\")
        return "]" * ("]" in signs) + others + later

    def _spans(self, ranges: Ranges) -> str:
        def end(code: int) -> str:
            escape = self._flavour.escape
            return escape(code) if escape and chr(code) in "]\\[^-&" else self._plain(code)

        return "".join(end(a) if a == b else f"{end(a)}-{end(b)}" for a, b in ranges)

    def _plain(self, code: int) -> str:
        escape = self._flavour.escape
        return escape(code) if escape and not 32 <= code < 127 else chr(code)

    def _spelled(self, sign: str) -> str:
        if sign not in self._flavour.spellings:
            raise self._refused(sign)
        return self._flavour.spellings[sign]

    def _take(self, token: str) -> re.Match[str] | None:
        if found := re.compile(token, re.DOTALL | re.ASCII).match(self._pattern, self._position):
            self._position = found.end()
        return found

    def _refused(self, part: str, where: str = "") -> Failure:
        return Failure(f"the `regex` cannot run on {self._flavour.engine}: it has `{part}`{where}")
