"""The base class of config mappings: a pydantic model that validates YAML nodes.

pydantic builds each model's schema from its annotations. `reading_nodes` then puts a step before
each part of that schema, which hands it the node's text, items or entries. Only that step knows
whether `007` is wanted as text or as a number. Values given in Python pass through it unchanged.
"""

import re
from collections.abc import Callable, Collection, Iterable
from datetime import time, timedelta
from typing import Annotated, Any, ClassVar
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, GetCoreSchemaHandler
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

from tablewatch.config.fields import Name, Scalar, Sql, parse_duration, parse_time, parse_zone
from tablewatch.config.nodes import Node
from tablewatch.config.validated import Validated
from tablewatch.model.errors import BadInput, nearest

MAX_WORD = 100
"""The longest that a number, a duration or any other value that is not text may be."""

_Read = Callable[[Node], Any]


def _without_yaml_slips(regex: str) -> str:
    """YAML can change a regular expression into one that is valid, but matches nothing."""
    if "\b" in regex:
        raise ValueError("between double quotes, `\\b` is a backspace; use single quotes")
    return re.sub(r"(?<=[^\s|])\n\Z", "", regex)  # the line break that ends a `|` or `>` block


Regex = Annotated[Name, AfterValidator(_without_yaml_slips)]


class Section(Validated):
    """A mapping in a config file.

    - The docstring under a field is the key's description in the JSON Schema.
    - `Field(validation_alias="for")` gives a field a key that is not a Python name.
    - A validator with `mode="after"` reports a mistake by raising ValueError.
    - A field of type `Node` is left for the package that knows its shape to decode.
    """

    model_config: ClassVar[ConfigDict] = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        validate_by_name=True,
    )

    @classmethod
    def config_keys(cls) -> list[str]:
        return [str(field.validation_alias or name) for name, field in cls.model_fields.items()]

    @classmethod
    def offered_keys(cls) -> list[str]:
        """Those that hints and the JSON Schema show. A class may inherit keys that it refuses."""
        return cls.config_keys()

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        schema = handler(source)
        model: Any = handler.resolve_ref_schema(schema)
        while model["type"] != "model":
            model = model["schema"]
        # pydantic reuses a model's schema wherever the model appears, so it may be adapted already.
        if model["schema"]["type"] == "model-fields":
            for field in model["schema"]["fields"].values():
                field["schema"] = reading_nodes(field["schema"])
            model["schema"] = _before(_known_entries(cls), model["schema"])
        return schema


def reading_nodes(schema: Any) -> Any:
    """A copy of a pydantic core schema that also takes nodes."""
    match schema["type"]:
        case "default" | "function-after":
            return schema | {"schema": reading_nodes(schema["schema"])}
        case "nullable":
            return _before(_unless_empty, schema | {"schema": reading_nodes(schema["schema"])})
        case "union":
            return _chosen_by_shape(schema["choices"])
        case "list":
            items = reading_nodes(schema["items_schema"])
            return _before(_items, schema | {"items_schema": items, "fail_fast": True})
        case "dict":
            values = reading_nodes(schema["values_schema"])
            return _before(_entries, schema | {"values_schema": values, "fail_fast": True})
        case "literal":
            return _before(_one_of(schema["expected"]), schema)
        case "enum":
            return _before(_one_of([member.value for member in schema["members"]]), schema)
        case "definition-ref":  # another section, which adapts its own schema
            return schema
        case "is-instance" if schema["cls"] is Node:
            return schema
        case name if read := _SINGLE_VALUES.get(schema.get("cls", name)):
            return _before(read, schema)
    raise TypeError(f"a config cannot hold a value with the schema {schema}")


def unknown_word(node: Node, what: str, word: str, choices: Iterable[str]) -> BadInput:
    word, choices = word[:MAX_WORD], list(choices)
    hint = nearest(word, choices) or f"; choose from {', '.join(choices) or 'none'}"
    return node.error(f"unknown {what} `{word}`{hint}")


def _before(read: _Read, schema: Any) -> CoreSchema:
    inner = {key: value for key, value in schema.items() if key != "ref"}
    return core_schema.no_info_before_validator_function(
        lambda value: read(value) if type(value) is Node else value, inner
    )


def _mismatch(expected: str) -> PydanticCustomError:
    return PydanticCustomError("mismatch", "must be {expected}", {"expected": expected})


def _chosen_by_shape(choices: list[Any]) -> CoreSchema:
    """The value's shape picks one alternative, so that only that one reports its errors."""
    shapes = {"list": "[]", "dict": "{}", "definition-ref": "{}"}
    by_shape = {shapes.get(choice["type"], '""'): reading_nodes(choice) for choice in choices}
    if len(by_shape) < len(choices):
        raise TypeError("a union may have one single value, one list and one mapping")

    def shape_of(given: Any) -> str:
        value = given.value if type(given) is Node else given
        is_mapping = isinstance(value, dict | BaseModel)
        shape = "[]" if isinstance(value, list | tuple) else "{}" if is_mapping else '""'
        return shape if shape in by_shape and value is not None else next(iter(by_shape))

    return core_schema.tagged_union_schema(dict(by_shape.items()), shape_of)


def _unless_empty(node: Node) -> Node | None:
    return None if node.value is None else node


def _items(node: Node) -> list[Node]:
    if isinstance(node.value, str | dict):
        raise _mismatch("a list")
    return node.value or []


def _entries(node: Node) -> dict[str, Node]:
    """A key with nothing under it, as when its lines are commented out, holds no entries."""
    if isinstance(node.value, str | list):
        raise _mismatch("a mapping of `key: value` lines")
    return node.value or {}


def _known_entries(section: type[Section]) -> _Read:
    """pydantic would refuse an unknown key too, but without naming the nearest known one."""
    known = frozenset(section.config_keys())

    def read(node: Node) -> dict[str, Node]:
        if not known.issuperset(entries := _entries(node)):
            key = next(key for key in entries if key not in known)
            raise _unknown_key(entries[key], key, section.offered_keys())
        return entries

    return read


def _unknown_key(node: Node, key: str, keys: Collection[str]) -> BadInput:
    if node.value is None and not key.isidentifier():  # `{max: 1,000}` has the empty key `000`
        advice = "put quotes around a value that holds a comma, and a space after a colon"
        return node.error(f"`{key[:MAX_WORD]}` is read as a key; {advice}")
    return unknown_word(node, "key", key, keys)


def _text(node: Node) -> str:
    if not isinstance(node.value, str):
        raise _mismatch("a single value")
    return node.value


def _sql(node: Node) -> Sql:
    sql = Sql(_text(node))
    sql.node = node
    return sql


def _word(node: Node) -> str:
    if len(word := _text(node).strip()) > MAX_WORD:
        raise PydanticCustomError("too_long", "is too long", {"max_length": MAX_WORD})
    return word


def _one_of(choices: list[str]) -> _Read:
    by_lower_case = {choice.lower(): choice for choice in choices}

    def read(node: Node) -> str:
        if (choice := by_lower_case.get(_text(node).strip().lower())) is None:
            raise PydanticCustomError("unknown_word", "is unknown", {"choices": choices})
        return choice

    return read


def _parsed(parse: Callable[[str], time | timedelta | ZoneInfo]) -> _Read:
    def read(node: Node) -> Any:
        word = _word(node)
        try:
            return parse(word)
        except ValueError as expected:
            raise _mismatch(str(expected)) from None

    return read


_SINGLE_VALUES: dict[str | type, _Read] = {
    "str": _text,
    "bool": _word,
    "int": lambda node: _word(node).removesuffix("."),
    "float": _word,
    "timedelta": _parsed(parse_duration),
    "time": _parsed(parse_time),
    ZoneInfo: _parsed(parse_zone),
    Scalar: lambda node: Scalar(_text(node)),
    Sql: _sql,
}
