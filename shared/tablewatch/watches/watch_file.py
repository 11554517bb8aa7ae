"""A watch's settings, from a file or from a row of the settings table."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from tablewatch.config.decoding import decode, unknown_word
from tablewatch.config.fields import Name, Sql, is_address, listed
from tablewatch.config.nodes import Node
from tablewatch.config.units import UnitFile
from tablewatch.watches.inherited import Columns, InheritedKeys, with_plain_keys
from tablewatch.watches.kinds import KINDS, WORDS

Change = Literal["modified", "added", "removed", "entered", "left"]
Final = Literal["modified", "removed"]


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


class ColumnFilter(NamedTuple):
    column: str
    contains: bool
    values: list[str | None]


class WatchFile(UnitFile):
    table: Name
    """`catalog.schema.table` or `schema.table`. It may hold `{env}`."""
    key: Name | Annotated[list[Name], Field(min_length=1, max_length=100)]
    """The column, or columns, that say which row is which."""
    columns: Name | Columns | None = None
    """The columns whose changes are reported. By default, all the others."""
    where: Node | None = None
    """Which rows to watch: a SQL condition, or columns with the values that they may have."""
    notify: str | list[str] | None = None
    """Email addresses of the people who follow it."""
    title: Name | None = None
    """The title of its messages. By default, it names the table."""
    description: str | None = None
    """Text for its messages, such as what to do about a change."""
    show: Name | Columns = []
    """More columns to show with each change."""
    changes: Change | Annotated[list[Change], Field(min_length=1)] = [
        "modified",
        "added",
        "removed",
    ]
    """What to report. `entered` and `left` follow the key's values, however many rows have one."""
    stop_after: Final | list[Final] = []
    """The changes after which a key is no longer watched."""
    wait_if_empty: timedelta | None = None
    """How long to wait before reading again after a large loss of rows. By default, 1m, or 2s on
    DuckDB."""

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        table_name(self.table)
        self.notify = list(dict.fromkeys(map(address, listed(self.notify))))
        if self.filtering:
            if not {*self.kinds} <= {*KINDS["filters"]}:
                raise ValueError("`entered` and `left` cannot be mixed with other `changes`")
            if len(listed(self.key)) > 1 or self.columns:
                raise ValueError("`entered` and `left` take one `key` column, and no `columns`")
        elif self.columns == [] and WORDS["modified"] in self.kinds:
            raise ValueError("`columns` is empty, so nothing can be `modified`")
        return self

    @property
    def kinds(self) -> list[str]:
        return _kinds(self.changes)

    @property
    def final_kinds(self) -> list[str]:
        """The kinds of change after which a key is no longer watched."""
        return _kinds(self.stop_after)

    @property
    def filtering(self) -> bool:
        """Whether it follows a set of values, rather than rows."""
        return any(kind in KINDS["filters"] for kind in self.kinds)

    @property
    def sql_condition(self) -> Sql | None:
        is_sql = self.where and isinstance(self.where.value, str)
        return decode(self.where, Sql, "`where`") if self.where and is_sql else None

    def column_filters(self) -> Iterator[ColumnFilter]:
        """A list of mappings lets one column have several."""
        if not self.where or isinstance(self.where.value, str):
            return
        for each in self.where.value if isinstance(self.where.value, list) else [self.where]:
            for column, node in each.mapping("each item of `where`").items():
                yield _column_filter(column, node)


def decode_watch(root: Node) -> WatchFile:
    known = [*WatchFile.config_keys(), *InheritedKeys.config_keys()]
    for key, node in root.mapping("the watch").items():
        if key not in known:
            raise unknown_word(node, "key", key, known)
    file = decode(with_plain_keys(root), WatchFile, "the watch")
    list(file.column_filters())  # so that a mistake in them is found before anything runs
    return file


def _kinds(words: str | Sequence[str]) -> list[str]:
    given = [words] if isinstance(words, str) else words
    return [kind for word, kind in WORDS.items() if word in given]


def _column_filter(column: str, node: Node) -> ColumnFilter:
    what = f"`{column}` in `where`"
    if contains := isinstance(node.value, dict):
        if node.mapping(what).keys() != {"contains"}:
            raise node.error(f"{what} takes a value, a list of them, or `contains`")
        node = node.mapping(what)["contains"]
    if node.value is None:
        raise node.error(f"{what} has no values; to match null, write [null]")
    items = node if isinstance(node.value, list) else node.holding([node])
    values = decode(items, list[str | None], what)
    if contains and None in values:
        raise node.error("`contains` cannot look for null; put quotes around the word")
    return ColumnFilter(column, contains, values)
