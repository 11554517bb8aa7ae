"""Contracts in the Open Data Contract Standard, 3.0 to 3.2."""

import re
from dataclasses import replace
from functools import partial

from tablewatch.checks.tools.importing.fields import Fields
from tablewatch.checks.tools.importing.odcs import links, properties, quality, stray_keys
from tablewatch.checks.tools.importing.odcs.contract import Contract, Object
from tablewatch.checks.tools.importing.odcs.servers import location
from tablewatch.checks.tools.importing.translation import Entry, Translation
from tablewatch.config.nodes import Node

_ABOUT_THE_CONTRACT = ("generalavailability", "ga", "endofsupport", "es", "endoflife", "el")


def require_contract(root: Node) -> None:
    kind = root.mapping("a contract").get("kind", root.holding(None))
    if str(kind.value).strip().lower() != "datacontract":
        raise kind.error("this is no ODCS contract, which has `kind: DataContract`")


def own_settings(root: Node) -> dict[str, Node]:
    """The value of its custom property `tablewatch`: a suite's keys, `server` and `schema`."""
    for node in Fields(root, "the contract").nodes("customProperties"):
        entries = node.value if isinstance(node.value, dict) else {}
        if "value" in entries and entries.get("property", node).value == "tablewatch":
            return dict(entries["value"].mapping("the property `tablewatch`"))
    return {}


def team_of(root: Node) -> Node | None:
    """Its name. In ODCS 3.0 a team is only a list of people."""
    team = Fields(root, "the contract").get("team")
    named = Fields(team, "`team`").get("name") if team and isinstance(team.value, dict) else None
    return own_settings(root).get("team", named)


def translate(root: Node, translation: Translation) -> None:
    fields, settings = Fields(root, "the contract"), own_settings(root)
    version = fields.text("apiVersion") or "missing"
    if not (found := re.fullmatch(r"v?3\.([0-2])(\.\d+)?", version.strip())):
        place = fields.get("apiVersion", root)
        raise place.error(f"`apiVersion` is {version[:20]}; ODCS 3.0 to 3.2 can be read")
    if "tables" in settings:
        raise settings["tables"].error("a contract takes no `tables`; put those checks in a suite")
    about_the_server = {
        key: settings.pop(key) for key in [*settings] if key in ("server", "schema")
    }
    own = Fields(root.holding(about_the_server), "the property `tablewatch`")
    choices = translation.choices
    choices = replace(
        choices,
        server=choices.server or own.text("server"),
        schema=choices.schema or own.text("schema"),
    )
    has_catalog = bool(settings.keys() & {"catalog", "catalog_name"})
    contract = Contract(fields, location(fields, choices, has_catalog), is_3_0=found[1] == "0")
    settings.pop("team", None)
    for key, node in settings.items():
        if translation.settings.setdefault(key, node).content() != node.content():
            raise node.error(f"another contract has a different `{key}`; import each by itself")
    for key, reason in stray_keys.find(fields, stray_keys.OF_A_CONTRACT):
        translation.refuse(Entry(None, key, fields[key], {key: fields[key]}), reason)
    for each in contract.objects:
        of_table = {"team": team_of(root), "timezone": each.zone}
        translation.table_settings[each.table.key] = {k: v for k, v in of_table.items() if v}
        _add_object(each, contract, translation)
    for node in fields.nodes("slaProperties"):
        name = Fields(node, "each item of `slaProperties`").text("property") or "an SLA"
        if name.lower() not in _ABOUT_THE_CONTRACT:
            links.add_service_level(name, node, contract, translation)


def _add_object(each: Object, contract: Contract, translation: Translation) -> None:
    if (each.fields.text("physicalType") or "").lower() == "topic":
        translation.refuse(Entry(each.table, "all its rules", each.node), "a topic is not a table")
        return

    def add(label: str, node: Node, make: properties.Make, original: object = None) -> None:
        translation.add(Entry(each.table, label, node, original), contract.place.engine, make)

    for rule in properties.rules(each, contract):
        add(*rule)
    for prop in (None, *each.every_property):
        holder, prefix = (prop.fields, f"{prop.column}: ") if prop else (each.fields, "")
        known = stray_keys.OF_A_PROPERTY if prop else stray_keys.OF_AN_OBJECT
        for key, reason in stray_keys.find(holder, known):
            translation.refuse(Entry(each.table, prefix + key, holder[key]), reason)
        for node in holder.nodes("quality"):
            make: properties.Make = partial(quality.specs, node, each, prop, contract)
            add(prefix + quality.label(node), node, make, node)
        for node in holder.nodes("relationships"):
            make = partial(links.foreign_key, node, each, prop, contract)
            add(f"{prefix}relationship", node, make, node)
