"""A watch's settings, from a file or from a row of the settings table."""

from datetime import timedelta
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from tablewatch.config.decoding import Section, decode
from tablewatch.config.fields import Name, is_address, listed
from tablewatch.config.nodes import Node
from tablewatch.config.units import UnitFile

MODIFIED_KEYS = "modified_keys"
MISSING_KEYS, NEW_KEYS = "missing_keys", "new_keys"
MISSING_CONDITION, NEW_CONDITION = "missing_condition", "new_condition"
KINDS = {
    "keys": (MODIFIED_KEYS, MISSING_KEYS, NEW_KEYS),
    "filters": (MISSING_CONDITION, NEW_CONDITION),
}

Columns = Annotated[list[Name], Field(max_length=1000)]
ChangeKind = Literal[
    "modified_keys", "missing_keys", "new_keys", "missing_condition", "new_condition"
]


class TableName(NamedTuple):
    catalog: str | None
    schema: str
    name: str

    def __str__(self) -> str:
        return ".".join(filter(None, self))


def table_name(text: str) -> TableName:
    """Backticks come along when a name is copied from a query."""
    parts = text.strip().replace("`", "").rsplit(".", 2)
    if len(parts) < 2 or not all(parts):
        raise ValueError(f"`{text}` must be catalog.schema.table, or schema.table")
    return TableName(parts[0] if len(parts) == 3 else None, *parts[-2:])


def address(text: str) -> str:
    if not is_address(text.strip()):
        raise ValueError(f"`{text}` is not one email address, such as ana@example.com")
    return text.strip()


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


class WatchFile(UnitFile):
    monitoring_title: Name
    """The title of its messages."""
    monitoring_description: str | None = None
    """Text for its messages, such as what to do about a change."""
    monitors: str | list[str] | None = None
    """Email addresses of the people who follow it."""
    full_table_name: Name
    """`catalog.schema.table` or `schema.table`. It may hold `{env}`."""
    controls_option: Literal["keys", "filters"]
    """`keys` follows rows by their key. `filters` follows the values in matching rows."""
    monitored_changes: Annotated[list[ChangeKind], Field(min_length=1)]
    """The kinds of change to report: `*_keys` in keys mode, `*_condition` in filters mode."""
    controls: Annotated[list[Control], Field(min_length=1, max_length=100)]
    """The columns that make up the key, or the filters that a row must match."""
    conditions: Columns = []
    """The columns whose changes are reported. Filters mode takes exactly one."""
    other_reported_conditions: Columns = []
    """More columns to show with each change."""
    condition_change_action: Node | None = None
    """`remove` stops watching a key once it has been reported as modified."""
    key_removal_action: Node | None = None
    """`remove` stops watching a key once it has been reported as missing."""
    wait_if_empty: timedelta | None = None
    """How long to wait before reading again after a large loss of rows. By default, 1m, or 2s on
    DuckDB."""

    @model_validator(mode="after")
    def _check_table_and_monitors(self) -> Self:
        table_name(self.full_table_name)
        self.monitors = list(dict.fromkeys(map(address, listed(self.monitors))))
        return self

    @property
    def filtering(self) -> bool:
        return self.controls_option == "filters"

    @property
    def removing(self) -> list[str]:
        """The kinds of change after which a key is no longer watched."""
        actions = {
            MODIFIED_KEYS: self.condition_change_action,
            MISSING_KEYS: self.key_removal_action,
        }
        return [k for k, node in actions.items() if node and str(node.value).lower() == "remove"]


def decode_watch(root: Node) -> WatchFile:
    file, at = decode(root, WatchFile, "the watch"), root.mapping("the watch")
    mode, kinds = f"in {file.controls_option} mode", KINDS[file.controls_option]
    for kind in file.monitored_changes:
        if kind not in kinds:
            raise at["monitored_changes"].error(f"{mode}, `{kind}` is none of {', '.join(kinds)}")
    if file.filtering and len(file.conditions) != 1:
        raise at.get("conditions", root).error(f"{mode}, `conditions` must name one column")
    if MODIFIED_KEYS in file.monitored_changes and not file.conditions:
        raise at.get("conditions", root).error("`modified_keys` needs columns in `conditions`")
    nodes = decode(at["controls"], list[Node], "`controls`")
    for control, node in zip(file.controls, nodes, strict=True):
        if file.filtering and control.control_values is None:
            raise node.error(f"{mode}, each control needs `control_values`")
        if control.control_values is None and "control_values" in node.mapping("a control"):
            raise node.error("`control_values` is empty; to watch every key, leave it out")
        if not file.filtering and control.control_link != "equals":
            raise node.error(f"{mode}, `control_link` must be `equals`")
    return file
