"""Classes that a config chooses by name. Each is imported only when it is chosen."""

from importlib import import_module
from typing import Generic, TypeVar, cast

from msgspec import Struct

from tablewatch.config.decoding import decode, unknown_word
from tablewatch.config.nodes import Node

T = TypeVar("T")


class Plugins(Struct, Generic[T], frozen=True):
    what: str
    package: str
    classes: dict[str, str]
    """Maps the name in the config to `module.Class` within the package."""

    def load(self, name: str) -> type[T]:
        module, _, attribute = self.classes[name].rpartition(".")
        return cast(type[T], getattr(import_module(f"{self.package}.{module}"), attribute))

    def named(self, name: str, node: Node) -> type[T]:
        if name not in self.classes:
            raise unknown_word(node, self.what, name, self.classes)
        return self.load(name)

    def typed(self, node: Node, what: str) -> tuple[type[T], Node]:
        """The class that a mapping's `type` names, and the rest of the mapping."""
        options = dict(node.mapping(what))
        if (kind := options.pop("type", None)) is None:
            raise node.error(f"{what} needs `type`: one of {', '.join(self.classes)}")
        return self.named(decode(kind, str, "`type`").lower(), kind), node.holding(options)
