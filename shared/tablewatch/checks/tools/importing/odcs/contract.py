"""A contract's objects and their properties, under the names that the warehouse has for them."""

from collections.abc import Iterator
from functools import cached_property
from typing import TypeVar

from tablewatch.checks.tools.importing.fields import Fields
from tablewatch.checks.tools.importing.odcs.servers import Location, resolved
from tablewatch.checks.tools.importing.sql_text import identifier
from tablewatch.checks.tools.importing.translation import Table, Untranslatable
from tablewatch.config.nodes import Node

E = TypeVar("E", bound="Element")


class Element:
    """What objects and properties have in common."""

    def __init__(self, node: Node, what: str, place: Location) -> None:
        self.node = node
        self.fields = Fields(node, what)
        if not (name := self.fields.text("physicalName") or self.fields.text("name")):
            raise node.error(f"{what} needs a `name`")
        try:
            self.physical_name = resolved(name, place.variables)
        except Untranslatable as unset:
            raise node.error(str(unset)) from None
        self.properties = [Property(each, self, place) for each in self.fields.nodes("properties")]

    def property_named(self, name: str) -> "Property":
        if found := named(self.properties, name):
            return found
        raise Untranslatable(f"`{self.physical_name}` has no property `{name}`")

    @property
    def every_property(self) -> Iterator["Property"]:
        """With those within others, but not those of an array's items."""
        for each in self.properties:
            yield each
            yield from each.every_property


class Property(Element):
    def __init__(self, node: Node, holder: Element, place: Location) -> None:
        self.parent = holder if isinstance(holder, Property) else None
        super().__init__(node, "each property", place)
        self.options = self.fields.inner("logicalTypeOptions")
        self.logical_type = (self.fields.text("logicalType") or "").lower()

    @property
    def path(self) -> list[str]:
        return [*(self.parent.path if self.parent else ()), self.physical_name]

    @property
    def column(self) -> str:
        return ".".join(self.path)

    def sql(self, engine: str | None) -> str:
        return ".".join(identifier(name, engine) for name in self.path)

    @property
    def zone(self) -> str | None:
        """None for UTC."""
        zone = self.options.text("defaultTimezone")
        return None if (zone or "UTC").upper().removeprefix("ETC/") == "UTC" else zone


class Object(Element):
    def __init__(self, node: Node, place: Location) -> None:
        super().__init__(node, "each item of `schema`", place)
        name, schema, catalog = [*reversed(self.physical_name.split(".", 2)), None, None][:3]
        self.table = Table(name or "", schema or place.schema, catalog or place.catalog)

    @cached_property
    def zone(self) -> str | None:
        """That of its timestamps which carry none, if they all have the same."""
        local = (p for p in self.every_property if p.logical_type == "timestamp" or p.zone)
        zones = {each.zone for each in local if not each.options.is_true("timezone")}
        return zones.pop() if len(zones) == 1 else None

    def require_zone(self, prop: Property, has_offset: bool = True) -> None:
        """`has_offset` is about what the property is compared with."""
        if prop.zone != self.zone and not (has_offset and prop.options.is_true("timezone")):
            raise Untranslatable("a table's timestamps must all have the same `defaultTimezone`")


class Contract:
    def __init__(self, fields: Fields, place: Location, is_3_0: bool) -> None:
        self.fields = fields
        self.place = place
        self.is_3_0 = is_3_0
        self.objects = [Object(node, place) for node in fields.nodes("schema")]

    def find(self, reference: str, within: Object | None = None) -> tuple[Object, Property]:
        """From `object.property`, `/schema/id/properties/id`, or a property of `within`."""
        reference = reference.strip()
        if "#" in reference:
            raise Untranslatable(f"`{reference}` is in another contract")
        names = reference.strip("/").split("/")[1::2] if "/" in reference else reference.split(".")
        if len(names) == 1 and within:
            return within, within.property_named(names[0])
        if len(names) < 2:
            raise Untranslatable(f"`{reference}` does not name an object and its property")
        if not (found := named(self.objects, names[0])):
            raise Untranslatable(f"the contract has no object `{names[0]}`")
        prop = found.property_named(names[1])
        for name in names[2:]:
            prop = prop.property_named(name)
        return found, prop


def named(elements: list[E], name: str) -> E | None:
    for key in ("name", "id", "physicalName"):
        if found := next((each for each in elements if each.fields.text(key) == name), None):
            return found
    return None
