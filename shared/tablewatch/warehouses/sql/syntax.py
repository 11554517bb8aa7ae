"""The small languages within SQL: struct types, JSON paths and escapes."""

import json
import re
from collections.abc import Iterator, Sequence

_QUOTED = r"""(?:"[^"]*")+|(?:`[^`]*`)+"""
_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r", "\0": r"\u0000"})


def struct_fields(native: str) -> Iterator[tuple[str, str]]:
    """The names and types in `STRUCT(a INT)`, `STRUCT<a INT64>` or `struct<a:int>`."""
    if not (struct := re.fullmatch(r"STRUCT[(<](.+[)>])", native, re.I | re.S)):
        return
    depth, declaration = 0, ""
    for token in re.findall(rf"{_QUOTED}|'[^']*'|.", struct[1], re.S):
        depth += (token in ("(", "<")) - (token in (")", ">"))
        if depth > 0 or (depth == 0 and token != ","):
            declaration += token
            continue
        if parts := re.fullmatch(rf" ?({_QUOTED}|[^:<(]+(?=:)|[^ ]+)[: ]+(.+)", declaration):
            name, mark = parts[1], parts[1][0]
            name = name[1:-1].replace(mark * 2, mark) if mark in '"`' else name
            yield name, parts[2].removesuffix(" NOT NULL")
        declaration = ""


def json_path(keys: Sequence[str]) -> str:
    plain = (
        k if k.isidentifier() and k.isascii() else json.dumps(k, ensure_ascii=False) for k in keys
    )
    return "$." + ".".join(plain)


def with_backslashes(text: str) -> str:
    """A text constant, for engines in which a backslash escapes."""
    return f"'{text.translate(_ESCAPES)}'"
