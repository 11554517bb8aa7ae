"""Validates a node with pydantic, and words a mistake with its file, line and cause."""

from functools import cache
from typing import Annotated, Any, TypeVar, cast

from pydantic import GetPydanticSchema, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from tablewatch.config.nodes import Node
from tablewatch.config.sections import Section, reading_nodes, unknown_word
from tablewatch.model.errors import BadInput

__all__ = ["Section", "decode", "unknown_word"]

T = TypeVar("T")

# Both tables are keyed by pydantic's error types.
_EXPECTED = {
    "mismatch": "{expected}",
    "bool_parsing": "true or false",
    "int_parsing": "a whole number",
    "float_parsing": "a number",
    "finite_number": "a number",
}
_COMPLAINTS = {
    "value_error": "{what}: {error}",
    "missing": "{what} needs `{key}`",
    "greater_than": "{what} must be above {gt:,.15g}",
    "greater_than_equal": "{what} must be at least {ge:,.15g}",
    "less_than": "{what} must be below {lt:,.15g}",
    "less_than_equal": "{what} must be at most {le:,.15g}",
    "too_short": "{what} must not be empty",
    "string_too_short": "{what} must not be empty",
    "too_long": "{what} is longer than the limit of {max_length:,}",
    "string_too_long": "{what} is longer than the limit of {max_length:,}",
}


def decode(node: Node, kind: type[T], what: str) -> T:
    """`what` names the node in an error. Raises `BadInput` for the first mistake in the file."""
    try:
        return cast(T, _validator(cast(Any, kind))(node, by_name=False))
    except ValidationError as invalid:
        mistakes = [(error, *_find(error, node, what)) for error in invalid.errors()]
    # A missing key comes last, since a mistake in a key that is there says more.
    raise _explained(*min(mistakes, key=lambda m: (m[0]["type"] == "missing", m[1].line)))


@cache
def _validator(kind: Any) -> Any:
    if isinstance(kind, type) and issubclass(kind, Section):
        return kind.model_validate
    from_nodes = GetPydanticSchema(lambda source, handler: reading_nodes(handler(source)))
    return TypeAdapter(Annotated[kind, from_nodes], config=Section.model_config).validate_python


def _find(error: ErrorDetails, node: Node, what: str) -> tuple[Node, str]:
    """The node that an error is about, and its name.

    A step that leads to no node is a missing key, or names the alternative of a union.
    """
    for step in error["loc"]:
        if isinstance(node.value, list) and isinstance(step, int):
            node, what = node.value[step], f"each item of {what}"
        elif isinstance(node.value, dict) and isinstance(step, str) and step in node.value:
            node, what = node.value[step], f"`{step}`"
    return node, what


def _explained(error: ErrorDetails, node: Node, what: str) -> BadInput:
    kind, context = error["type"], error.get("ctx", {})
    if kind == "unknown_word":
        return unknown_word(node, what, str(node.value).strip(), context["choices"])
    if kind in _EXPECTED:
        return node.mismatch(what, _EXPECTED[kind].format_map(context))
    complaint = _COMPLAINTS.get(kind, "{what}: {message}")
    key = error["loc"][-1] if error["loc"] else None
    return node.error(complaint.format(what=what, key=key, message=error["msg"], **context))
