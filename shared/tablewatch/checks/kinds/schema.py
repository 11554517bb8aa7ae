import re
from fnmatch import fnmatchcase
from hashlib import sha1
from shlex import quote
from typing import Annotated

from pydantic import Field

from tablewatch.checks.engine.check import Check, Verdict, Verdicts, passed
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.scans import Steps
from tablewatch.checks.engine.state import CheckState
from tablewatch.checks.engine.target import Target
from tablewatch.checks.options.type_names import is_of_type, readings
from tablewatch.config.fields import Name, fits, listed
from tablewatch.model.findings import Ending, Status
from tablewatch.model.words import count, some
from tablewatch.warehouses.catalog import NO_TYPE, Column, Table
from tablewatch.warehouses.dialect import Dialect

_LISTED = 10

Changes = dict[str, list[str]]
"""What was added, dropped and retyped."""


class SchemaState(CheckState):
    columns: dict[str, str] | None = None
    """Each accepted column's type."""
    used_acceptance: str | None = None


class Schema(Check):
    """The columns, against the declared ones or else those first seen or last accepted."""

    key = "schema"
    headline = "Schema changes"
    metric_name = "changed_columns"
    shorthand = "columns"
    has_segments = False

    columns: dict[str, Name | list[Name] | None] | list[Name] | None = None
    """The names of the columns that it must have, or each name with its type or types."""
    allow_added: bool = False
    """Whether a new column passes."""
    forbidden: Annotated[list[Name], Field(min_length=1)] | None = None
    """Names or globs of the columns that it must not have."""
    exact_names: bool = False
    """Whether the letter case of `columns` and `forbidden` matters."""
    exact_types: bool = False
    """Whether a type such as `integer` is the engine's own of that name, rather than a family."""

    @classmethod
    def refused_options(cls) -> dict[str, str]:
        return super().refused_options() | {"where": ""}

    def require_valid(self) -> None:
        if self.columns is not None and not self.columns:
            raise ValueError("`columns` must name at least one column")

    @property
    def _is_declared(self) -> bool:
        return bool(self.columns or self.forbidden)

    def has_a_past(self, target: Target) -> bool:
        return False

    @property
    def needs_state(self) -> bool:
        return not self._is_declared

    def why_not_acceptable(self) -> str | None:
        return "its columns are declared; edit the suite" if self._is_declared else None

    def evaluate(self, run: CheckRun) -> Steps[Verdicts]:
        yield from ()  # the run has read the catalog already
        table, state = run.target.table, run.state(SchemaState)
        size, accepted = count(len(table.columns), "column"), False
        if self._is_declared:
            changes = self._undeclared(table, run.target.warehouse.dialect)
        elif state.columns is None:
            state.columns = _types(table)
            summary = f"first sighting of its {size}, with nothing yet to compare them to"
            verdict = Verdict(Status.PASSED, summary, 0, 0, {"first_sighting": True})
            verdict.ending = Ending.REMOVED if run.failure(None) else None
            return {None: verdict}
        else:
            accepted = self._use_acceptance(run, state)
            changes = self._unaccepted(table, state, run.target.warehouse.dialect)
        changes = {how: names for how, names in changes.items() if names}
        parts = tuple(f"{how} {name}" for how, names in changes.items() for name in names)
        summary = "; ".join(f"{how} {some(names, _LISTED)}" for how, names in changes.items())
        summary = summary or f"{size}, as {'declared' if self._is_declared else 'accepted'}"
        cure = (f"If this is intended, run `tablewatch accept --table {quote(run.key.table)}`.",)
        notes = cure if parts and not self._is_declared else ()
        verdict = Verdict(passed(not parts), summary, len(parts), 0, dict(changes), parts, notes)
        verdict.ending = Ending.ACCEPTED if accepted else None
        return {None: verdict}

    def _undeclared(self, table: Table, dialect: Dialect) -> Changes:
        declared = self.columns if isinstance(self.columns, dict) else {}
        found = {name: self._find(table, name) for name in self.columns or ()}
        added = [column.name for column in table.columns if column not in found.values()]
        return {
            "added": [] if self.allow_added or not self.columns else added,
            "dropped": [name for name, column in found.items() if not column],
            "retyped": [
                f"{name} from {' or '.join(types)} to {column.native}"
                for name, column in found.items()
                if column and (types := listed(declared.get(name)))
                if not column.has_no_type
                if not any(
                    is_of_type(reading, each, dialect, self.exact_types)
                    for each in types
                    for reading in readings(table, column, dialect)
                )
            ],
            "forbidden": [c.name for c in table.columns if self._is_forbidden(c.name)],
        }

    def _find(self, table: Table, name: str) -> Column | None:
        column = table.find(name)
        return None if column and self.exact_names and column.name != name else column

    def _is_forbidden(self, name: str) -> bool:
        if self.exact_names or not self.forbidden:
            return any(fnmatchcase(name, glob) for glob in self.forbidden or ())
        return fits(name, self.forbidden)

    def _use_acceptance(self, run: CheckRun, state: SchemaState) -> bool:
        """An acceptance is of the schema that `accept` saw, and counts once."""
        token, now = run.acceptances.get(None), _types(run.target.table)
        if not token or token == state.used_acceptance:
            return False
        if token.partition(" ")[0] != fingerprint(run.target.table):
            return False
        changed, state.columns, state.used_acceptance = state.columns != now, now, token
        return changed

    def _unaccepted(self, table: Table, state: SchemaState, dialect: Dialect) -> Changes:
        now, then = _types(table), state.columns or {}
        for column in (column for column in table.columns if column.name in then):
            if then[column.name] == NO_TYPE:
                then[column.name] = column.native
            natives = (reading.native for reading in readings(table, column, dialect))
            if column.has_no_type or then[column.name] in natives:
                now[column.name] = then[column.name]
        if self.allow_added:  # so that losing an added column is noticed
            state.columns = then = now | then
        return {
            "added": [name for name in now if name not in then],
            "dropped": [name for name in then if name not in now],
            "retyped": [
                f"{name} from {kind} to {now[name]}"
                for name, kind in then.items()
                if _plain(now.get(name, kind)) != _plain(kind)
            ],
        }


def fingerprint(table: Table) -> str:
    return sha1(repr(sorted(_types(table).items())).encode()).hexdigest()[:16]


def _types(table: Table) -> dict[str, str]:
    return {column.name: column.native for column in table.columns}


def _plain(native: str) -> str:
    """BigQuery spells a nested or sized type in more than one way, by how it is asked."""
    return re.sub(r" NOT NULL| COLLATE '[^']*'|, 0(?=\))|`", "", native)
