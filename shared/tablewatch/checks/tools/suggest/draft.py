"""A suggested suite, and its commented YAML."""

import glob
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import yaml

from tablewatch.config import typos
from tablewatch.model.words import one_line

_PREFACE = """\
# Drafted by `tablewatch suggest`. It describes the data as it is, which may not be as it should be.
# Review it, then run it with `tablewatch check`."""

exact = glob.escape
"""A name in which nothing is read as a glob."""


@dataclass
class Line:
    content: Any
    reason: str = ""

    def text(self, prefix: str = "") -> str:
        comment = f"  # {one_line(self.reason)}" if self.reason else ""
        return f"{prefix}{_inline(json.dumps(self.content))}{comment}"


@dataclass
class Entry:
    remarks: list[str]
    settings: list[Line] = field(default_factory=list)
    without: list[str] = field(default_factory=list)
    checks: list[Line] = field(default_factory=list)

    def lines(self, key: str) -> Iterator[str]:
        """An entry that has nothing to set is only a comment, so that its table may be dropped."""
        is_empty = not (self.without or self.checks)
        yield ""
        yield from (f"  # {one_line(f'{key}: ' * is_empty + remark)}" for remark in self.remarks)
        if is_empty:
            return
        yield f"{Line(key).text('  ')}:"
        yield from (setting.text("    ") for setting in self.settings)
        if self.without:
            yield Line({"without": self.without}).text("    ")
        if self.checks:
            yield "    checks:"
            yield from (check.text("      - ") for check in self.checks)


def as_yaml(heading: list[Line], tables: dict[str, Entry]) -> str:
    lines = [_PREFACE, *(line.text() for line in heading), "tables:"]
    lines += (line for key, entry in tables.items() for line in entry.lines(key))
    return "\n".join(lines) + "\n"


class _OneLine(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None if data.isprintable() and not typos.in_unquoted(data) else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_OneLine.add_representer(str, _OneLine.represent_str)


@lru_cache(1024)
def _inline(as_json: str) -> str:
    """A value, or a mapping of one key, without the brackets around it. Many tables share lines."""
    content = json.loads(as_json)
    enclosed = content if isinstance(content, dict) else [content]
    text = yaml.dump(
        enclosed,
        Dumper=_OneLine,
        default_flow_style=True,
        sort_keys=False,
        allow_unicode=True,
        width=10**9,
    )
    return text.strip()[1:-1]
