"""Reads the values of another tool's file, whose unknown keys are not ours to refuse."""

from tablewatch.config import typos
from tablewatch.config.nodes import Node, Unquoted


def text_of(node: Node, what: str) -> str:
    """For a value that a check will use, in which pasted quotes or spaces would do harm."""
    if not isinstance(node.value, str):
        raise node.mismatch(what, "a single value")
    if isinstance(node.value, Unquoted) and (advice := typos.in_unquoted(node.value)):
        raise node.error(f"{what} has {advice}")
    return str(node.value)


def items_of(node: Node | None, what: str) -> list[Node]:
    if node is None or node.value is None:
        return []
    if not isinstance(node.value, list):
        raise node.mismatch(what, "a list")
    return node.value


def texts_of(node: Node | None, what: str) -> list[str]:
    """Nulls are dropped."""
    return [text_of(item, what) for item in items_of(node, what) if item.value is not None]


class Fields(dict[str, Node]):
    """A mapping's entries that have a value."""

    def __init__(self, node: Node | None, what: str) -> None:
        entries = {} if node is None or node.value is None else node.mapping(what)
        super().__init__({key: item for key, item in entries.items() if item.value is not None})
        self.empty = entries.keys() - self.keys()
        for key in self:
            if isinstance(key, Unquoted) and (advice := typos.in_unquoted(key)):
                raise self[key].error(f"the key `{key[:60]}` has {advice}")

    def text(self, key: str) -> str | None:
        return text_of(self[key], f"`{key}`") if key in self else None

    def texts(self, key: str) -> list[str]:
        return texts_of(self.get(key), f"`{key}`")

    def nodes(self, key: str) -> list[Node]:
        return items_of(self.get(key), f"`{key}`")

    def inner(self, key: str) -> "Fields":
        return Fields(self.get(key), f"`{key}`")

    def is_true(self, key: str) -> bool:
        word = (self.text(key) or "false").lower()
        if word not in ("true", "yes", "on", "false", "no", "off"):
            raise self[key].mismatch(f"`{key}`", "true or false")
        return word in ("true", "yes", "on")
