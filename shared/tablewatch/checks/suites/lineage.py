"""Which of a suite's tables feed which, so that an alert can point at a likely cause."""

from collections import defaultdict
from itertools import pairwise

from tablewatch.checks.suites.file import Rules
from tablewatch.checks.suites.selection import Selection
from tablewatch.model.lineage import Lineage, relation

_MEDALLION = ("bronze", "silver", "gold")


def lineage(
    selection: Selection, rules: Rules, catalog: str | None, team: str | None = None
) -> Lineage:
    """What `upstream` says, and that a table feeds its namesake in the next layer."""
    listed = [rule.layer.lower() for rule in rules.rules if rule.layer]
    medallion = iter(_MEDALLION)
    # Bronze, silver and gold keep their order, wherever the suite lists them among other layers.
    layers = [
        next(medallion) if layer in _MEDALLION else layer
        for layer in dict.fromkeys([*listed, *_MEDALLION])
    ]
    parents, namesakes = defaultdict[str, set[str]](set), defaultdict[str, list[str]](list)
    teams = {}
    for selected in selection:
        owners = (rule.owned.team for rule in reversed(selected.rules))
        teams[relation(catalog, selected.name)] = next(filter(None, owners), team)
        schema, _, table = selected.name.lower().partition(".")
        if schema in layers:
            namesakes[table].append(schema)
        for name in (name for rule in selected.rules for name in rule.upstream):
            other, _, rest = name.partition(".")
            parent = relation(catalog and other, rest) if "." in rest else relation(catalog, name)
            parents[relation(catalog, selected.name)].add(parent)
    for table, schemas in namesakes.items():
        for before, after in pairwise(sorted(schemas, key=layers.index)):
            parents[relation(catalog, f"{after}.{table}")].add(
                relation(catalog, f"{before}.{table}")
            )
    return Lineage(parents={name: sorted(parents[name]) for name in sorted(parents)}, teams=teams)
