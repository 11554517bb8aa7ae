"""A suggested suite, and its commented YAML."""

import glob
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Self

import yaml

from tablewatch.config import typos
from tablewatch.model.findings import Finding
from tablewatch.model.words import one_line

_PREFACE = """\
# Drafted by `tablewatch suggest`. It describes the data as it is, which may not be as it should be.
# Review it, then see what it would have alerted on with `tablewatch backtest`."""


@dataclass
class Line:
    content: Any
    reason: str = ""
    withdrawn: bool = False

    def lines(self, indent: int, prefix: str = "") -> list[str]:
        margin = " " * indent
        comment = [f"{margin}# {one_line(self.reason)}"] if self.reason else []
        return [*comment, f"{margin}{'# ' * self.withdrawn}{prefix}{_inline(self.content)}"]


@dataclass
class Entry:
    remark: str = ""
    settings: list[Line] = field(default_factory=list)
    checks: list[Line] = field(default_factory=list)


@dataclass
class Draft:
    heading: dict[str, str]
    tables: dict[str, Entry]
    exact: bool = True
    """Whether the keys of `tables` are names, in which nothing may be read as a glob."""

    @classmethod
    def of_globs(cls, heading: dict[str, str], globs: list[str]) -> Self:
        """A suite that only selects tables."""
        entry = Entry(checks=[Line("schema")])
        return cls(heading, dict.fromkeys(globs, entry), exact=False)

    def withdraw(self, findings: list[Finding]) -> None:
        """Comment out the checks that do not pass. Each table's findings are in their order."""
        by_table = defaultdict(list)
        for finding in findings:
            by_table[finding.key.table].append(finding)
        for name, entry in self.tables.items():
            for check, finding in zip(entry.checks, by_table[name], strict=False):
                if finding.failing:
                    check.withdrawn, check.reason = True, f"Does not pass now: {finding.summary}"

    def __str__(self) -> str:
        heading = {**self.heading, "every": "1h"}
        lines = [_PREFACE, *(_inline({key: value}) for key, value in heading.items()), "tables:"]
        for name, entry in self.tables.items():
            key = _inline(glob.escape(name) if self.exact else name)
            lines += ["", f"  # {one_line(entry.remark)}", f"  {key}:"]
            lines += [line for setting in entry.settings for line in setting.lines(4)]
            lines += ["    checks:", *(line for c in entry.checks for line in c.lines(6, "- "))]
        return "\n".join(lines) + "\n"


class _OneLine(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None if data.isprintable() and not typos.in_unquoted(data) else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_OneLine.add_representer(str, _OneLine.represent_str)


def _inline(content: Any) -> str:
    """A value, or a mapping of one key, without the brackets around it."""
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
