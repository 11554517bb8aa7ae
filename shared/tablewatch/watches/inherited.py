"""The keys of the BigQuery change-alert tool, which users bring along, as the plain ones."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tablewatch.config.decoding import Section, decode
from tablewatch.config.fields import Name
from tablewatch.config.nodes import Node
from tablewatch.watches.kinds import KINDS, MODIFIED_KEYS, WORDS

Columns = Annotated[list[Name], Field(max_length=1000)]
ChangeKind = Literal[
    "modified_keys", "missing_keys", "new_keys", "missing_condition", "new_condition"
]

_RENAMED = {
    "monitoring_title": "title",
    "monitoring_description": "description",
    "monitors": "notify",
    "full_table_name": "table",
    "other_reported_conditions": "show",
}
_ACTIONS = {"condition_change_action": "modified", "key_removal_action": "removed"}


class Control(Section):
    control_name: Name
    """A column that is part of the key or, in filters mode, is filtered on."""
    control_link: Literal["equals", "contains"] = "equals"
    """How the column is compared with the values. `contains` is for filters mode."""
    control_values: list[str | None] | None = None
    """A row must match one of these. In keys mode, leave it out to watch every key."""

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if self.control_link == "contains" and None in (self.control_values or ()):
            raise ValueError("`contains` cannot look for null; put quotes around the word")
        return self


class InheritedKeys(Section):
    monitoring_title: Name | None = None
    """The same as `title`."""
    monitoring_description: str | None = None
    """The same as `description`."""
    monitors: str | list[str] | None = None
    """The same as `notify`."""
    full_table_name: Name | None = None
    """The same as `table`."""
    controls_option: Literal["keys", "filters"] | None = None
    """`keys` follows rows by their key. `filters` follows the values in matching rows."""
    monitored_changes: Annotated[list[ChangeKind], Field(min_length=1)] | None = None
    """In place of `changes`: `*_keys` in keys mode, `*_condition` in filters mode."""
    controls: Annotated[list[Control], Field(min_length=1, max_length=100)] | None = None
    """The columns that make up the key, or the filters that a row must match."""
    conditions: Columns = []
    """The same as `columns`. In filters mode, the one column of `key`."""
    other_reported_conditions: Columns = []
    """The same as `show`."""
    condition_change_action: Node | None = None
    """`remove` stops watching a key once it has been reported as modified."""
    key_removal_action: Node | None = None
    """`remove` stops watching a key once it has been reported as missing."""


def with_plain_keys(root: Node) -> Node:
    """The two kinds may be mixed, so that a watch can be rewritten one key at a time."""
    entries, known = root.mapping("the watch"), InheritedKeys.config_keys()
    if not (at := {key: node for key, node in entries.items() if key in known}):
        return root
    plain = {key: node for key, node in entries.items() if key not in at}
    given = decode(root.holding(at), InheritedKeys, "the watch")
    _require_one_mode(given, at, root)
    for inherited, key, node in _translated(given, at):
        if key in entries:
            raise at[inherited].error(f"`{inherited}` and `{key}` say the same; keep one")
        plain[key] = node
    if given.controls:  # with the inherited keys, only the columns that are named are compared
        plain.setdefault("columns", root.holding([]))
    if given.controls_option == "filters":
        plain.setdefault("changes", _listing(root, ["entered", "left"]))
    return root.holding(plain)


def _require_one_mode(given: InheritedKeys, at: dict[str, Node], root: Node) -> None:
    if not given.controls_option:
        if given.controls:
            raise at["controls"].error("`controls` needs `controls_option`: keys or filters")
        return
    is_filtering, kinds = given.controls_option == "filters", KINDS[given.controls_option]
    mode, conditions = f"in {given.controls_option} mode", at.get("conditions", root)
    for kind in given.monitored_changes or ():
        if kind not in kinds:
            raise at["monitored_changes"].error(f"{mode}, `{kind}` is none of {', '.join(kinds)}")
    if not given.controls:
        return
    has = root.mapping("the watch").keys()
    if is_filtering and len(given.conditions) != 1 and "key" not in has:
        raise conditions.error(f"{mode}, `conditions` must name one column")
    if MODIFIED_KEYS in (given.monitored_changes or ()) and not (
        given.conditions or "columns" in has
    ):
        raise conditions.error("`modified_keys` needs columns in `conditions`")
    for control, node in zip(given.controls, decode(at["controls"], list[Node], ""), strict=True):
        if is_filtering and control.control_values is None:
            raise node.error(f"{mode}, each control needs `control_values`")
        if control.control_values is None and "control_values" in node.mapping("a control"):
            raise node.error("`control_values` is empty; to watch every key, leave it out")
        if not is_filtering and control.control_link != "equals":
            raise node.error(f"{mode}, `control_link` must be `equals`")


def _translated(given: InheritedKeys, at: dict[str, Node]) -> list[tuple[str, str, Node]]:
    """Each inherited key, with a plain key that it sets and that key's value."""
    is_filtering = given.controls_option == "filters"
    renamed = _RENAMED | {"conditions": "key" if is_filtering else "columns"}
    found = [(old, new, at[old]) for old, new in renamed.items() if old in at]
    if kinds := given.monitored_changes:
        words = [word for word, kind in WORDS.items() if kind in kinds]
        found.append(("monitored_changes", "changes", _listing(at["monitored_changes"], words)))
    if removing := [a for a in _ACTIONS if a in at and str(at[a].value).lower() == "remove"]:
        words = [_ACTIONS[action] for action in removing]
        found.append((removing[0], "stop_after", _listing(at[removing[0]], words)))
    if controls := given.controls:
        node = at["controls"]
        if not is_filtering:
            found.append(("controls", "key", _listing(node, [c.control_name for c in controls])))
        if filters := [_filter(node, c) for c in controls if c.control_values is not None]:
            found.append(("controls", "where", node.holding(filters)))
    return found


def _filter(node: Node, control: Control) -> Node:
    values = node.holding([node.holding(value) for value in control.control_values or ()])
    if control.control_link == "contains":
        values = node.holding({"contains": values})
    return node.holding({control.control_name: values})


def _listing(node: Node, words: list[str]) -> Node:
    return node.holding([node.holding(word) for word in words])
