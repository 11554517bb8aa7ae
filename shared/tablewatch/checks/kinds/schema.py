from hashlib import sha1
from typing import Self

import msgspec
from pydantic import model_validator

from tablewatch.checks.check import Check, Metrics, Values, Verdict, passed
from tablewatch.checks.target import Target
from tablewatch.config.fields import Name
from tablewatch.model.words import count, some
from tablewatch.warehouses.catalog import NUMBERS, Column, Kind, Table

_FAMILIES = {"number": NUMBERS, "timestamp": (Kind.TIMESTAMP, Kind.INSTANT)}
_LISTED = 10

Changes = dict[str, list[str]]
"""What was added, dropped and retyped."""


class Schema(Check):
    """Against the declared columns, or else those last accepted. The first run accepts its own."""

    key = "schema"
    headline = "Schema changes"
    metric_name = "changed_columns"
    shorthand = "columns"
    remembers = True
    has_segments = False

    columns: dict[str, Name | None] | list[Name] | None = None
    allow_added: bool = False

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        if self.columns is not None and not self.columns:
            raise ValueError("`columns` must name at least one column")
        return self

    def metrics(self, target: Target) -> Metrics:
        return {}

    def judge(self, target: Target, values: Values) -> Verdict:
        table = target.table
        changes = self._undeclared(table) if self.columns else self._unaccepted(target)
        changes = {how: names for how, names in changes.items() if names}
        parts = tuple(f"{how} {name}" for how, names in changes.items() for name in names)
        source = "declared" if self.columns else "accepted"
        summary = "; ".join(f"{how} {some(names, _LISTED)}" for how, names in changes.items())
        summary = summary or f"{count(len(table.columns), 'column')}, as {source}"
        cure = ("If this is intended, run `tablewatch accept` for the table.",)
        notes = cure if parts and not self.columns else ()
        return Verdict(passed(not parts), summary, len(parts), 0, dict(changes), parts, notes)

    def _undeclared(self, table: Table) -> Changes:
        declared = self.columns if isinstance(self.columns, dict) else {}
        found = {name: table.find(name) for name in self.columns or ()}
        added = [column.name for column in table.columns if column not in found.values()]
        return {
            "added": [] if self.allow_added else added,
            "dropped": [name for name, column in found.items() if not column],
            "retyped": [
                f"{name} from {kind} to {column.native}"
                for name, column in found.items()
                if column and (kind := declared.get(name)) and not _is_of(column, kind)
            ],
        }

    def _unaccepted(self, target: Target) -> Changes:
        assert target.memo
        memo, now = target.memo, _types(target.table)
        stored = memo.read()
        then = msgspec.json.decode(bytes(stored), type=dict[str, str]) if stored else now
        if then != now and memo.accepts(fingerprint(target.table)):
            then = now
        if self.allow_added:  # so that losing an added column is noticed
            then = now | then
        memo.write(msgspec.json.encode(then))
        return {
            "added": [name for name in now if name not in then],
            "dropped": [name for name in then if name not in now],
            "retyped": [
                f"{name} from {kind} to {now[name]}"
                for name, kind in then.items()
                if now.get(name, kind) != kind
            ],
        }


def fingerprint(table: Table) -> str:
    """What `accept` records, so that it accepts the schema that it saw and no later one."""
    return sha1(repr(sorted(_types(table).items())).encode()).hexdigest()[:16]


def _types(table: Table) -> dict[str, str]:
    return {column.name: column.native for column in table.columns}


def _is_of(column: Column, declared: str) -> bool:
    """A family such as `text`, or the engine's own name, with or without its sizes."""
    word, native = ("".join(text.lower().split()) for text in (declared, column.native))
    in_family = column.kind in _FAMILIES.get(word, (word,))
    return in_family or word in (native, native.partition("(")[0])
