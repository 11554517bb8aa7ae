"""What a contract says of an object's columns: that they exist, their types, keys and options."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from tablewatch.checks.tools.importing.fields import Fields, text_of
from tablewatch.checks.tools.importing.limits import number
from tablewatch.checks.tools.importing.odcs.contract import Contract, Object, Property
from tablewatch.checks.tools.importing.translation import Options, Spec, Untranslatable
from tablewatch.config.nodes import Node

Make = Callable[[], Iterable[Spec]]

_LOGICAL_TYPES = {
    "string": ["text", "other"],
    **{name: [name] for name in ("integer", "number", "boolean", "date", "timestamp", "time")},
    **{name: ["nested"] for name in ("object", "array", "map")},
    "vector": ["nested", "other"],
}
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_DESCRIPTIVE = (
    *("timezone", "defaultTimezone"),
    *("elementType", "distanceMetric", "embeddingModel", "embeddingModelVersion"),
)


class Rule(NamedTuple):
    label: str
    node: Node
    make: Make


def rules(each: Object, contract: Contract) -> Iterator[Rule]:
    if each.properties:
        yield Rule("its columns", each.node, partial(_columns, each, contract))
    keys = [prop for prop in each.properties if prop.fields.is_true("primaryKey")]
    if keys:
        unique = _critical("unique", {"columns": [key.column for key in keys]})
        yield Rule("primary key", keys[0].node, lambda: [unique])
    for prop in each.every_property:
        for key, node, make in _of_property(prop, each, contract, keys):
            yield Rule(f"{prop.column}: {key}", node, make)


def _of_property(
    prop: Property, each: Object, contract: Contract, keys: list[Property]
) -> Iterator[tuple[str, Node, Make]]:
    fields, options, on = prop.fields, prop.options, {"column": prop.column}
    if fields.is_true("required") or prop in keys:
        yield "required", prop.node, partial(_required, [prop.column], prop.parent, contract)
    if fields.is_true("unique") and keys != [prop]:
        yield "unique", fields["unique"], lambda: [_critical("unique", on)]
    if node := fields.get("enum") or options.get("enum"):
        yield "enum", node, partial(_enum, on, fields if "enum" in fields else options)
    if given := [key for key in _BOUNDS if key in options]:
        yield ", ".join(given), options[given[0]], partial(_range, prop, each)
    if given := [key for key in ("minLength", "maxLength") if key in options]:
        yield ", ".join(given), options[given[0]], partial(_length, on, options)
    for key, node in options.items():
        is_storage = key == "format" and prop.logical_type != "string"
        if not is_storage and key not in (
            *_BOUNDS,
            *_DESCRIPTIVE,
            "minLength",
            "maxLength",
            "enum",
        ):
            yield key, node, partial(_option, key, prop, contract)
    for key in ("items", "map"):
        if key in fields:
            yield key, fields[key], _inner_values


def _critical(kind: str, options: Options, remark: str = "") -> Spec:
    return Spec(kind, options | {"severity": "CRITICAL"}, remark)


def _columns(each: Object, contract: Contract) -> list[Spec]:
    """A contract describes what its readers rely on, so other columns may be there too."""
    physical: Options = {}
    logical: Options = {}
    for prop in each.every_property:
        native = prop.fields.text("physicalType")
        if prop.parent:  # a field of JSON has no type
            logical[prop.column] = None
        elif native and contract.place.has_physical_types:
            physical[prop.column] = re.sub(r"\[(\d+)\]$", r"(\1)", native)
        else:
            logical[prop.column] = _logical_type(prop, contract)
    ignored = any("physicalType" in p.fields and p.column in logical for p in each.properties)
    remark = "Types are compared by `logicalType`, since no server of the contract has this engine"
    specs = [
        _critical("schema", {"columns": physical, "allow_added": True, "exact_types": True}),
        _critical("schema", {"columns": logical, "allow_added": True}, remark * ignored),
    ]
    return [spec for spec in specs if spec.options["columns"]]


def _logical_type(prop: Property, contract: Contract) -> list[str] | str | None:
    if not prop.logical_type:
        return None
    if prop.logical_type == "date" and contract.is_3_0:  # it had no other type for times
        return ["date", "timestamp", "time"]
    types = _LOGICAL_TYPES.get(prop.logical_type, [prop.logical_type])
    return types if types[1:] else types[0]


def _required(columns: list[str], parent: Property | None, contract: Contract) -> list[Spec]:
    """A field is required only where its object is there."""
    where = parent and f"{parent.sql(contract.place.engine)} IS NOT NULL"
    on = {"columns": columns} if columns[1:] else {"column": columns[0]}
    return [_critical("not_null", on | {"where": where})]


def _enum(on: Options, holder: Fields) -> list[Spec]:
    nodes = (
        n.value.get("value", n) if isinstance(n.value, dict) else n for n in holder.nodes("enum")
    )
    values = [text_of(node, "each value of `enum`") for node in nodes if node.value is not None]
    return [_critical("accepted_values", on | {"values": values})]


def _length(on: Options, options: Fields) -> list[Spec]:
    texts = {"min": options.text("minLength"), "max": options.text("maxLength")}
    return [_critical("length", on | {side: number(t) for side, t in texts.items() if t})]


def _range(prop: Property, each: Object) -> list[Spec]:
    if prop.logical_type in ("time", "string"):
        raise Untranslatable(f"`range` takes no {prop.logical_type}; write an `expression`")
    sides: list[Options] = []
    for key, allowed, excluded in (("Minimum", "min", "above"), ("Maximum", "max", "below")):
        bound, exclusive = prop.options.text(key.lower()), prop.options.text(f"exclusive{key}")
        if (exclusive or "").lower() in ("true", "false"):  # as ODCS 3.0 has it
            is_exclusive = prop.options.is_true(f"exclusive{key}")
            bound, exclusive = (None, bound) if is_exclusive else (bound, None)
        given = {allowed: bound, excluded: exclusive}
        sides += [{side: _bound(text, prop, each)} for side, text in given.items() if text]
    joined: Options = {side: bound for one in sides for side, bound in one.items()}
    is_doubled = joined.keys() >= {"min", "above"} or joined.keys() >= {"max", "below"}
    ranges = sides if is_doubled or not sides else [joined]
    return [_critical("range", {"column": prop.column} | bounds) for bounds in ranges]


def _bound(text: str, prop: Property, each: Object) -> object:
    if prop.logical_type in ("integer", "number"):
        return number(text)
    if prop.logical_type != "timestamp":
        return text
    each.require_zone(prop, has_offset=bool(re.search(r":.*(Z|[-+]\d\d(:?\d\d)?)$", text)))
    return text if ":" in text else f"{text} 00:00:00"  # to `range`, a date lasts all day


def _option(key: str, prop: Property, contract: Contract) -> list[Spec]:
    options = prop.options
    match key:
        case "pattern":
            return [_critical("pattern", {"column": prop.column, "regex": options.text(key)})]
        case "required":
            inner = [f"{prop.column}.{name}" for name in options.texts(key)]
            return _required(inner, prop, contract) if inner else []
        case "multipleOf":
            if (step := number(options.text(key) or "")) <= 0:
                raise Untranslatable("it must be above 0")
            column = prop.sql(contract.place.engine)
            times = f"{column} * 1.0 / {step:f}"
            rule = f"ABS({times} - ROUND({times})) < 1e-6"
            if prop.logical_type == "integer" and not step % 1:
                rule = f"MOD({column}, {step:.0f}) = 0"
            return [_critical("expression", {"rule": rule})]
        case "format":
            raise Untranslatable("the standard does not define its formats; add a `pattern`")
        case "uniqueItems" | "normalized" if not options.is_true(key):
            return []
        case "minItems" | "minProperties" if not number(options.text(key) or ""):
            return []
    if prop.logical_type in ("array", "map", "object", "vector"):
        return _inner_values()
    raise Untranslatable("the standard has no such option")


def _inner_values() -> list[Spec]:
    raise Untranslatable("no check looks at the items of a value; write a rule of type `sql`")
