"""Advice on common typing and pasting mistakes, which parsers accept or explain badly."""

import re
from collections.abc import Iterable
from json import JSONDecodeError

_CURLY = "\u201c\u201d\u201e\u2018\u2019"
_INVISIBLE = "\u00a0\u00ad\u200b\u2060\u202f\u3000\ufeff"
_STRAIGHTEN = "a curly quote; use straight quotes (\" or ')"
_RETYPE = "an invisible character or a no-break space, as pasted text has; type the line again"

_ANYWHERE = {
    r"^\s*```": "take out the Markdown fence",
    r"^(<{7}|={7}|>{7})": "resolve the merge conflict",
    f"[{_INVISIBLE}]": _RETYPE,
}
_IN_YAML = _ANYWHERE | {
    r"^ *\t": "indent with spaces, not tabs",
    r"(^|[-:,] |\[) *[*@`%]": "put quotes around a value that starts with *, @, ` or %",
    r"\{env\}": "put quotes around a value that holds {env}",
    r'"[^"]*\\': "use single quotes around a value that holds a backslash",
    r"""^[^{[]*: (?:"[^"]*"|'[^']*') *[^]},\s#'"]""": "if a value only starts with a quoted name or"
    " text, put it on the next line after `|-`",
    r"(\[|, )#": "put quotes around a value that starts with #",
    r"\{.*: [^\s'\"[{][^,]*[{[]": "between braces, put quotes around a value that holds [ or {",
    r"^ *-[^\W\d]": "put a space after the dash",
    r"^[^{]*: [^{'\"]*: ": "put quotes around a value that holds `: `",
    r"\w:[^\s/\d]": "put a space after the colon",
}
_IN_JSON = {
    f"^[{_CURLY}]": 'a curly quote; use straight quotes (")',
    r"^'": "use double quotes",
    r"^(/[/*]|#)": "JSON has no comments",
    r"^,?\s*[]}]": "take out the comma before the closing bracket",
    r"^(True|False|None)\b": "write true, false or null",
    r"^\\": "write a backslash twice",
    r"^[\r\n]": "write a line break within a value as \\n",
    r"^$": "it is empty, or ends too soon",
} | {f"^(?:{pattern})": advice for pattern, advice in _ANYWHERE.items()}
_IN_A_VALUE = re.compile(
    f"(?P<curly>[{_CURLY}](?:.*[{_CURLY}]|[^{_CURLY}]*)\\Z)|[{_INVISIBLE}]|.*[{_INVISIBLE}]\\Z|\\w+:\u00a0"
)
_MAX_SEARCHED = 300
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?|\u201c([^\u201c\u201d"\n]*+)\u201d')


def straighten_quotes(json_text: str) -> str:
    """Outside a JSON string, curly quotes can only be a word processor's doing."""
    if "\u201c" not in json_text:
        return json_text
    return _JSON_STRING.sub(lambda s: s[0] if s[1] is None else f'"{s[1]}"', json_text)


def in_yaml(lines: Iterable[str]) -> str | None:
    """Advice on the lines at which the YAML parser stopped, if they hold a common mistake."""
    return next(filter(None, (_advice(_IN_YAML, line[:_MAX_SEARCHED]) for line in lines)), None)


def in_json(error: JSONDecodeError) -> str:
    """The likely cause. It quotes none of the text, which may be a secret."""
    rest = error.doc[error.pos : error.pos + _MAX_SEARCHED]
    return _advice(_IN_JSON, rest) or error.msg.lower().removesuffix(" at")


def in_unquoted(value: str) -> str | None:
    """Advice on an unquoted value whose curly quotes or invisible characters would be kept."""
    if value.isascii() or not (mistake := _IN_A_VALUE.match(value)):
        return None
    return _STRAIGHTEN if mistake["curly"] else _RETYPE


def _advice(mistakes: dict[str, str], text: str) -> str | None:
    return next((advice for pattern, advice in mistakes.items() if re.search(pattern, text)), None)
