"""A translation as a suite: commented YAML for a person, or nodes to run at once."""

from collections import defaultdict
from decimal import Decimal
from textwrap import indent
from typing import Any

import yaml

from tablewatch.checks.tools.importing.translation import Entry, Spec, Translation, as_node
from tablewatch.config import typos
from tablewatch.config.nodes import Node, Unquoted
from tablewatch.model.words import one_line

_PREFACE = """\
# Made by `tablewatch import`. Like their sources, these checks read whole tables and judge empty
# ones. To read only the new rows of a large table, give it a `time_column`."""
_WIDTH = 110
_QUOTED_LINES = 40


def suite_node(translation: Translation, place: Node) -> Node:
    tables = {
        key: _settings(translation, key)
        | {"checks": [as_node(spec.plain(), e.place) for e in entries for spec in e.specs]}
        for key, entries in _by_table(translation.imported).items()
    }
    return as_node(_heading(translation) | {"tables": tables}, place)


def suite_text(translation: Translation) -> str:
    by_table, lines = _by_table(translation.entries), [_PREFACE]
    lines += [_block({key: value}) for key, value in _heading(translation).items()]
    lines += [line for entry in by_table.pop("", []) for line in _lines(entry)]
    lines.append("tables:")
    for key, entries in by_table.items():
        start = _block({key: _settings(translation, key) | {"checks": None}}).removesuffix(" null")
        if not any(entry.specs for entry in entries):
            start = _comment(start)
        lines += ["", indent(start, "  ")]
        lines += [indent(line, " " * 6) for entry in entries for line in _lines(entry)]
    return "\n".join(lines) + "\n"


def _heading(translation: Translation) -> dict[str, Any]:
    has_catalog = translation.settings.keys() & {"catalog", "catalog_name"}
    heading = {
        "catalog": None if has_catalog else translation.catalog,
        "every": None if "at" in translation.settings else "1h",
        "exclude": translation.exclude,
    }
    heading = {key: value for key, value in heading.items() if value}
    return heading | {"time_column": None, "skip_empty": False} | translation.settings


def _settings(translation: Translation, key: str) -> dict[str, Any]:
    return translation.table_settings.get(key, {})


def _by_table(entries: list[Entry]) -> dict[str, list[Entry]]:
    by_table = defaultdict(list)
    for entry in entries:
        by_table[entry.table.key if entry.table else ""].append(entry)
    return by_table


def _lines(entry: Entry) -> list[str]:
    if entry.reason:
        quoted = _block(entry.original).split("\n") if _has_parts(entry.original) else []
        quoted[_QUOTED_LINES:] = ["  ..."] * (len(quoted) > _QUOTED_LINES)
        heading = one_line(f"Not imported: {entry.label}: {entry.reason}")
        return [_comment(line) for line in (heading, *(f"  {line}" for line in quoted))]
    remarks = dict.fromkeys(spec.remark for spec in entry.specs if spec.remark)
    return [*(_comment(one_line(remark)) for remark in remarks), *map(_check, entry.specs)]


def _has_parts(original: Any) -> bool:
    """A single value would only repeat the label."""
    return isinstance(original.value if isinstance(original, Node) else original, dict | list)


def _check(spec: Spec) -> str:
    ((kind, options),) = spec.plain().items()
    short = f"- {kind}: {_dump(options, flow=True)}"
    if len(short) <= _WIDTH and not any("\n" in str(value) for value in options.values()):
        return short
    return "\n".join([f"- {kind}:", *(indent(_option(*item), "    ") for item in options.items())])


def _option(name: str, value: Any) -> str:
    if name == "rules":
        items = (f"  - {_dump(rule, flow=True)[1:-1]}" for rule in value)
        return "\n".join(["rules:", *items])
    return (
        f"{name}: {_dump(value, flow=True)}"
        if name == "critical" and isinstance(value, dict)
        else _block({name: value})
    )


def _comment(text: str) -> str:
    return "\n".join(f"# {one_line(line)}" for line in text.split("\n"))


def _block(content: Any) -> str:
    """A line for each key of a mapping, and one for a whole list of single values."""
    return _dump(content, flow=None)


def _dump(content: Any, flow: bool | None) -> str:
    text = yaml.dump(
        content,
        Dumper=_Dumper,
        default_flow_style=flow,
        sort_keys=False,
        allow_unicode=True,
        width=10**9,
    )
    return text.removesuffix("...\n").removesuffix("\n")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = "|" if "\n" in text else None
        is_odd = not text.replace("\n", "").isprintable() or text != text.strip()
        if is_odd or typos.in_unquoted(text) or "\\ud" in text.lower():
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", str(text), style)

    def represent_number(self, number: Decimal) -> yaml.ScalarNode:
        text = f"{number:f}"
        return self.represent_scalar(f"tag:yaml.org,2002:{'float' if '.' in text else 'int'}", text)

    def represent_node(self, node: Node) -> yaml.Node:
        """As it was typed, so that a number is not put in quotes."""
        if isinstance(node.value, Unquoted) and node.value.isprintable() and node.value.isascii():
            tag = self.resolve(yaml.ScalarNode, node.value, (True, False))
            return self.represent_scalar(tag, str(node.value))
        return self.represent_data(
            node.value.rstrip("\n") if isinstance(node.value, str) else node.value
        )

    def represent_entries(self, entries: dict[str, Any]) -> yaml.MappingNode:
        return self.represent_mapping(
            "tag:yaml.org,2002:map", entries, self.default_flow_style is True
        )


_Dumper.add_multi_representer(str, _Dumper.represent_text)
_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(Decimal, _Dumper.represent_number)
_Dumper.add_representer(Node, _Dumper.represent_node)
_Dumper.add_representer(dict, _Dumper.represent_entries)
