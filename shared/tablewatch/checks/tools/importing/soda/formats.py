"""Regular expressions that accept what Soda's `valid format` names do, its leniencies included."""

import re

from tablewatch.checks.tools.importing.translation import Untranslatable

_NUMERIC = re.compile(
    r"(?:(positive|negative) )?(?:integer|(decimal|percentage)(?: (point|comma))?)"
)
_SEPARATORS = {None: "[.,]", "point": "[.]", "comma": ","}
_DAY, _MONTH, _YEAR = "(0?[1-9]|[12][0-9]|3[01])", "(0?[1-9]|1[0-2])", r"([12]\d)?\d{2}"
_HOURS = {"24h": r"([01]?\d|2[0-3])", "12h": r"(0?\d|1[0-2])"}
_SIXTY, _FRACTION = r"[0-5]?\d", r"([.,]\d+)?"
_CURRENCY = " *([a-z]{3}|[A-Z]{3})"
_ISO_DATE = r"[12]\d{3}-?((0[1-9]|1[0-2])-?(0[1-9]|[12]\d|3[01])|W[0-5]\d(-?[1-7])?|[0-3]\d{2})"
_ISO_CLOCK = rf"{_HOURS['24h']}(:?[0-5]\d(:?[0-5]\d{_FRACTION})?)?"
_ISO_OFFSET = rf"(Z|[-+]{_HOURS['24h']}:?[0-5]\d)"
_MAILBOX = "A-Za-z0-9\u00c0-\u0233._%"
_IPV4 = r"^\d{1,3}([.]\d{1,3}){3}$"

_PADDED = {
    "money": rf"[-+]? *(\d+|\d*[.,]\d+){_CURRENCY}",
    "money point": rf"[-+]? *\d{{1,3}}(,\d{{3}})*(.\d+)?{_CURRENCY}",
    "money comma": rf"[-+]? *\d{{1,3}}([.]\d{{3}})*(,\d+)?{_CURRENCY}",
    "date us": "[-./]".join((_MONTH, _DAY, _YEAR)),
    "date eu": "[-./]".join((_DAY, _MONTH, _YEAR)),
    "date inverse": "[-./]".join((_YEAR, _MONTH, _DAY)),
    "date iso 8601": f"{_ISO_DATE}([T ]{_ISO_CLOCK}{_ISO_OFFSET}?)?",
    **{f"time {h} nosec": f"{hour}:{_SIXTY}" for h, hour in _HOURS.items()},
    **{f"time {h}": f"{hour}:{_SIXTY}(:{_SIXTY}{_FRACTION})?" for h, hour in _HOURS.items()},
    **{f"timestamp {h}": f"{hour}(:{_SIXTY}){{2}}{_FRACTION}" for h, hour in _HOURS.items()},
}
"""These allow spaces around the value."""
_EXACT = {
    "uuid": "(?i)^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$",
    "ip address": _IPV4,
    "ipv4 address": _IPV4,
    "email": f"^[{_MAILBOX}+-]+@[{_MAILBOX}-]+[.][a-zA-Z]{{2,4}}$",
    "phone number": r"^(([+]\d\d?\s)?[(]?\d{3}[)]?[-.\s])?\d{3}[-.\s]\d{4}$",
    "credit card number": r"^\d{14}|\d{15}|\d{4}(-\d{4}){3}|\d{4}( \d{4}){3}$",
}


def is_numeric(name: str) -> bool:
    return bool(_NUMERIC.fullmatch(name)) or name.startswith("money")


def regex_of(name: str) -> str:
    if name in _EXACT:
        return _EXACT[name]
    if name in _PADDED:
        return f"^ *{_PADDED[name]} *$"
    if not (numeric := _NUMERIC.fullmatch(name)):
        raise Untranslatable(f"the format `{name[:60]}` has no translation; write a `pattern`")
    sign, kind, separator = numeric.groups()

    def made_of(digit: str) -> str:
        return f"({digit}+|{digit}*{_SEPARATORS[separator]}{digit}+)" if kind else f"{digit}+"

    amount = made_of(r"\d")
    signed = {
        None: f"[-+]? *{amount}",
        "positive": f"[+]? *{amount}",
        "negative": f"(- *{amount}|{made_of('0')})",
    }
    return f"^ *{signed[sign]}{' *%' * (kind == 'percentage')} *$"
