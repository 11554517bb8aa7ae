"""YAML and JSON as a tree of nodes, each with its file and line.

Every scalar stays the text that was typed, so `no`, `007` and `1.10` are never guessed at.
The type of the field that takes a scalar decides what it means.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping, Set
from datetime import timedelta
from enum import Enum
from pathlib import Path
from types import NoneType
from typing import Any, NamedTuple, cast

import yaml
from msgspec import Struct

from tablewatch.config import typos
from tablewatch.model.errors import BadInput

MAX_BYTES = 10_000_000
MAX_DEPTH = 30
MAX_VALUES = 1_000_000

_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_NULLS = ("", "~", "null", "Null", "NULL")
# JSON spells an emoji as two escapes, which YAML parsers refuse.
_SURROGATE_PAIR = re.compile(r"(?i)(?<!\\)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}")
_SPECIAL_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufffe\uffff]")
_HASH_WORD = re.compile(r"[ \t]+(#[\w-]{1,80})[ \t]*(?:[\r\n]|#|\Z)")
_STANDARD_TAGS = "tag:yaml.org,2002:"


class Node(Struct, gc=False):
    value: str | list[Node] | dict[str, Node] | None
    source: str
    line: int
    """0 for a value that was given in Python, whose `source` says where in it."""

    def error(self, cause: str) -> BadInput:
        line = f":{self.line}" if self.line else ""
        return BadInput(f"{self.source}{line}: {cause}")

    def holding(self, value: str | list[Node] | dict[str, Node] | None) -> Node:
        """A node with another value, whose errors point at this node's line."""
        return Node(value, self.source, self.line)

    def content(self) -> object:
        """Its values without their lines: equal, and hashable, wherever the same is written."""
        if isinstance(self.value, dict):
            return "mapping", *self.value, *map(Node.content, self.value.values())
        if isinstance(self.value, list):
            return "list", *map(Node.content, self.value)
        return self.value

    def mapping(self, what: str) -> dict[str, Node]:
        if not isinstance(self.value, dict):
            raise self.mismatch(what, "a mapping of `key: value` lines")
        return self.value

    def mismatch(self, what: str, expected: str) -> BadInput:
        shapes = {list: "a list", dict: "a mapping", NoneType: "empty"}
        found = shapes.get(type(self.value)) or f"`{str(self.value)[:60]}`"
        return self.error(f"{what} must be {expected}, not {found}")


class Unquoted(str):
    """A value in another tool's file, which that tool may take for a number or a boolean."""


def read(path: Path, *, is_foreign: bool = False) -> Node:
    """`is_foreign` is for another tool's file, whose free text must not be taken for mistakes."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: cannot be read: {error.strerror}") from None
    return parse(data, str(path), is_json=path.suffix.lower() == ".json", is_foreign=is_foreign)


def parse(data: bytes, source: str, *, is_json: bool = False, is_foreign: bool = False) -> Node:
    if len(data) > MAX_BYTES:
        raise BadInput(f"{source}: larger than the limit of {MAX_BYTES:,} bytes")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{source}:{line}: {error.reason}; save the file as UTF-8") from None
    if is_json:
        text = typos.straighten_quotes(text)
        _require_json(text, source)
        text = _SPECIAL_IN_YAML.sub(lambda character: json.dumps(character[0])[1:-1], text)
    text = _SURROGATE_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)
    try:
        return _Builder(text, source, is_foreign).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, source) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise BadInput(f"{source}:{line}: {error.reason}; save the file as UTF-8") from None


def from_python(value: object, source: str, depth: int = 0) -> Node:
    """Dicts, lists and single values, as if they had been read from a file."""
    node = Node(None, source, 0)
    if depth > MAX_DEPTH:
        raise node.error(_TOO_DEEP)
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, Mapping):
        node.value = {
            str(k): from_python(v, f"{source}[{k!r}]", depth + 1) for k, v in value.items()
        }
    elif isinstance(value, Iterable) and not isinstance(value, str | bytes):
        # A set's order differs between processes, and would read as an edit to the check.
        items = sorted(value, key=str) if isinstance(value, Set) else value
        node.value = [from_python(v, f"{source}[{n}]", depth + 1) for n, v in enumerate(items)]
    elif isinstance(value, timedelta):
        node.value = f"{value.total_seconds():.0f}s"
    elif callable(value) or isinstance(value, bytes):
        raise node.error(f"a config cannot hold a {type(value).__name__}")
    elif value is not None:
        node.value = str(value).lower() if isinstance(value, bool) else str(value)
    return node


def _require_json(text: str, source: str) -> None:
    """The YAML parser would accept some broken JSON, such as a stray quote, as plain text."""
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        raise BadInput(f"{source}:{error.lineno}: not valid JSON: {typos.in_json(error)}") from None
    except RecursionError:
        pass  # the YAML parser reports the depth too, and gives the line


def _syntax_error(error: yaml.MarkedYAMLError, text: str, source: str) -> BadInput:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    if "nesting depth" in str(error.problem):  # the parser looks ahead, and has a limit of its own
        return BadInput(f"{source}:{line}: {_TOO_DEEP}")
    start = error.context_mark.line + 1 if error.context_mark else line
    cause = f"not valid YAML: {error.problem}"
    if start != line:
        cause += f" {error.context} from line {start}"
    lines = text.splitlines()
    if advice := typos.in_yaml(
        lines[n - 1] for n in (line, start, line - 1) if 0 < n <= len(lines)
    ):
        cause += f"; {advice}"
    elif re.search("expected (key|'-')|not allowed in this context", str(error.problem)):
        cause += "; check that the line is indented like those that it belongs with"
    return BadInput(f"{source}:{line}: {cause}")


class _Anchored(NamedTuple):
    """A value with a YAML anchor, and how much each alias of it counts towards the limits."""

    node: Node
    values: int
    characters: int
    levels: int


class _Builder:
    """Builds from parser events, since PyYAML's own composer has no limits and allows repeats."""

    def __init__(self, text: str, source: str, is_foreign: bool) -> None:
        self._is_foreign = is_foreign
        self._next = cast(Callable[[], Any], yaml.CBaseLoader(text).get_event)
        self._text = text
        self._source = source
        self._anchors: dict[str, _Anchored] = {}
        self._values = self._characters = self._deepest = 0

    def document(self) -> Node:
        self._next()
        if isinstance(self._next(), yaml.StreamEndEvent):
            return Node(None, self._source, 1)
        root = self._node(self._next(), 0)
        self._next()
        if not isinstance(event := self._next(), yaml.StreamEndEvent):
            another = self._node(self._next(), 0)
            if another.value is not None or not isinstance(self._next(), yaml.DocumentEndEvent):
                start = Node(None, self._source, event.start_mark.line + 1)
                raise start.error("a second document starts here; keep one in a file")
        return root

    def _node(self, event: Any, depth: int) -> Node:
        node = Node(None, self._source, event.start_mark.line + 1)
        self._values += 1
        self._deepest = depth if depth > self._deepest else self._deepest
        if depth > MAX_DEPTH or self._values > MAX_VALUES:
            self._require_limits(node)
        if not event.anchor:
            self._fill(node, event, depth)
        elif type(event) is yaml.AliasEvent:
            self._expand(event.anchor, node, depth)
        else:
            values, characters, deepest = self._values - 1, self._characters, self._deepest
            self._deepest = depth
            self._fill(node, event, depth)
            added = self._values - values, self._characters - characters, self._deepest - depth
            self._anchors[event.anchor] = _Anchored(node, *added)
            self._deepest = max(self._deepest, deepest)
        return node

    def _fill(self, node: Node, event: Any, depth: int) -> None:
        if event.tag and not event.tag.startswith(_STANDARD_TAGS):
            raise node.error(f"`{event.tag[:60]}` is read as a tag; put quotes around the value")
        if type(event) is yaml.ScalarEvent:
            node.value = event.value if event.style else self._unquoted(event, node)
            self._characters += len(event.value)
        elif type(event) is yaml.MappingStartEvent:
            node.value = self._mapping(depth)
        else:
            node.value = []
            while type(item := self._next()) is not yaml.SequenceEndEvent:
                node.value.append(self._node(item, depth + 1))

    def _unquoted(self, event: yaml.ScalarEvent, node: Node) -> str | None:
        if self._is_foreign:
            return None if event.value in _NULLS else Unquoted(event.value)
        if advice := typos.in_unquoted(event.value):
            raise node.error(advice)
        end = None if event.value else event.end_mark
        if end and (word := _HASH_WORD.match(self._text, end.index)):
            raise node.error(f"`{word[1]}` is read as a comment; put quotes around it")
        return None if event.value in _NULLS else event.value

    def _expand(self, anchor: str, alias: Node, depth: int) -> None:
        if not (original := self._anchors.get(anchor)):
            raise alias.error(f"no anchor `{anchor}`; put quotes around a name starting with *")
        alias.value = original.node.value
        self._values += original.values
        self._characters += original.characters
        self._deepest = max(self._deepest, depth + original.levels)
        self._require_limits(alias)

    def _require_limits(self, node: Node) -> None:
        if self._deepest > MAX_DEPTH:
            raise node.error(_TOO_DEEP)
        if self._values > MAX_VALUES:
            raise node.error(f"more than the limit of {MAX_VALUES:,} values")
        if self._characters > MAX_BYTES:
            raise node.error(f"its aliases make it larger than the limit of {MAX_BYTES:,} bytes")

    def _mapping(self, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._node(event, depth + 1)
            if not isinstance(name := key.value, str):
                raise key.error("a key must be text; put quotes around one that holds { or [")
            if name in entries:
                raise key.error(f"`{name}` is repeated from line {entries[name].line}")
            entries[name] = Node(self._node(self._next(), depth + 1).value, key.source, key.line)
        if not (merge := entries.pop("<<", None)):
            return entries
        bases = merge.value if isinstance(merge.value, list) else [merge]
        return {k: v for base in reversed(bases) for k, v in base.mapping("`<<`").items()} | entries
