"""The parts of a contract that point at properties: relationships and service levels."""

import re
from decimal import Decimal
from functools import partial

from tablewatch.checks.tools.importing import limits
from tablewatch.checks.tools.importing.fields import Fields
from tablewatch.checks.tools.importing.odcs.contract import Contract, Object, Property
from tablewatch.checks.tools.importing.translation import Entry, Spec, Translation, Untranslatable
from tablewatch.config.nodes import Node

_MINUTES = {
    **dict.fromkeys(("s", "sec", "second"), Decimal(1) / 60),
    **dict.fromkeys(("m", "min", "minute"), Decimal(1)),
    **dict.fromkeys(("h", "hr", "hour"), Decimal(60)),
    **dict.fromkeys(("d", "day"), Decimal(1440)),
    **dict.fromkeys(("w", "week"), Decimal(7 * 1440)),
    **dict.fromkeys(("y", "yr", "year"), Decimal(365 * 1440)),
}
_AMOUNT = r"\d+(?:\.\d+)?"
_ISO_DURATION = rf"p(?:{_AMOUNT}[ywd])*(?:t(?:{_AMOUNT}[hms])+)?"
_NOT_TRANSLATED = {
    **dict.fromkeys(
        ("frequency", "fy", "timeofavailability"), "no rule is defined for it; see `cadence`"
    ),
    **dict.fromkeys(("retention", "re"), "it may be a least or a greatest age; see `range`"),
}


def foreign_key(node: Node, each: Object, prop: Property | None, contract: Contract) -> list[Spec]:
    fields = Fields(node, "a relationship")
    if (kind := fields.text("type") or "foreignKey") != "foreignKey":
        raise Untranslatable(f"the standard has no relationship `{kind}`")
    own = [contract.find(name, each) for name in _listed(fields, "from")]
    own = own or ([(each, prop)] if prop else [])
    theirs = [contract.find(name) for name in _listed(fields, "to")]
    others = {other for other, _ in theirs}
    if len(own) != len(theirs) or len(others) != 1 or any(holder is not each for holder, _ in own):
        raise Untranslatable("it must lead from this object's properties to as many of one other")
    options = {
        "columns": [key.column for _, key in own],
        **others.pop().table.as_seen_from(each.table),
        "to_column": [key.column for _, key in theirs],
    }
    return [Spec("references", options | {"severity": "CRITICAL"})]


def _listed(fields: Fields, key: str) -> list[str]:
    is_one = key in fields and isinstance(fields[key].value, str)
    return [fields.text(key) or ""] if is_one else fields.texts(key)


def add_service_level(name: str, node: Node, contract: Contract, translation: Translation) -> None:
    fields = Fields(node, "each item of `slaProperties`")
    if name.lower() not in ("latency", "ly", "freshness"):
        reason = _NOT_TRANSLATED.get(name.lower(), "it is not about a table's rows")
        translation.refuse(Entry(None, f"service level `{name}`", node, node), reason)
        return
    elements = fields.text("element") or contract.fields.text("slaDefaultElement") or ""
    for element in elements.split(","):
        entry = Entry(None, f"service level `{name}`", node, node)
        make = partial(_freshness, entry, element, fields, contract)
        translation.add(entry, contract.place.engine, make)


def _freshness(entry: Entry, element: str, fields: Fields, contract: Contract) -> list[Spec]:
    if not element:
        raise Untranslatable("it has no `element` that says which column holds the time")
    only = contract.objects[0] if len(contract.objects) == 1 else None
    each, prop = contract.find(element, only)
    entry.table = each.table
    each.require_zone(prop)
    allowed = limits.Span(high=_minutes(fields.text("value") or "", fields.text("unit") or "d"))
    return [limits.freshness(limits.Levels(critical=allowed), prop.column)]


def _minutes(value: str, unit: str) -> Decimal:
    written = value.strip() + unit.strip() * bool(re.fullmatch(_AMOUNT, value.strip()))
    if re.fullmatch(rf"{_AMOUNT} *M", written):
        raise Untranslatable("`M` may be months or minutes; write d or min")
    value = value.strip().lower()
    amounts = re.findall(rf"({_AMOUNT}) *([a-z]*)", value)
    if re.fullmatch(_ISO_DURATION, value):
        amounts = re.findall(rf"({_AMOUNT})([a-z])", value)
    elif not re.fullmatch(rf"{_AMOUNT} *[a-z]*", value):
        amounts = []
    total = Decimal(0)
    for amount, word in amounts:
        word = word or unit.strip().lower()
        if not (
            size := _MINUTES.get(word) or (word != "ms" and _MINUTES.get(word.removesuffix("s")))
        ):
            raise Untranslatable(f"`{word}` is not a unit of time such as d, h or min")
        total += Decimal(amount) * size
    if not total:
        raise Untranslatable(f"`{value}` is not a length of time")
    return Decimal(f"{total:.6f}").normalize()
