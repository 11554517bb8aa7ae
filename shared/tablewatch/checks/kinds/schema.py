from hashlib import sha1

from tablewatch.checks.engine.check import Check, Verdict, Verdicts, passed
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.scans import Steps
from tablewatch.checks.engine.state import CheckState
from tablewatch.checks.engine.target import Target
from tablewatch.config.fields import Name
from tablewatch.model.findings import Ending, Status
from tablewatch.model.words import count, some
from tablewatch.warehouses.catalog import NUMBERS, Column, Kind, Table

_FAMILIES = {"number": NUMBERS, "timestamp": (Kind.TIMESTAMP, Kind.INSTANT)}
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

    columns: dict[str, Name | None] | list[Name] | None = None
    """The names of the columns that it must have, or each name with its type."""
    allow_added: bool = False
    """Whether a new column passes."""

    def require_valid(self) -> None:
        if self.columns is not None and not self.columns:
            raise ValueError("`columns` must name at least one column")

    def has_a_past(self, target: Target) -> bool:
        return False

    @property
    def needs_state(self) -> bool:
        return not self.columns

    def why_not_acceptable(self) -> str | None:
        return "its columns are declared; edit the suite" if self.columns else None

    def evaluate(self, run: CheckRun) -> Steps[Verdicts]:
        yield from ()  # the run has read the catalog already
        table, state = run.target.table, run.state(SchemaState)
        size, accepted = count(len(table.columns), "column"), False
        if self.columns:
            changes = self._undeclared(table)
        elif state.columns is None:
            state.columns = _types(table)
            summary = f"first sighting of its {size}, with nothing yet to compare them to"
            verdict = Verdict(Status.PASSED, summary, 0, 0, {"first_sighting": True})
            verdict.ending = Ending.REMOVED if run.failure(None) else None
            return {None: verdict}
        else:
            accepted = self._use_acceptance(run, state)
            changes = self._unaccepted(table, state)
        changes = {how: names for how, names in changes.items() if names}
        parts = tuple(f"{how} {name}" for how, names in changes.items() for name in names)
        summary = "; ".join(f"{how} {some(names, _LISTED)}" for how, names in changes.items())
        summary = summary or f"{size}, as {'declared' if self.columns else 'accepted'}"
        cure = ("If this is intended, run `tablewatch accept` for the table.",)
        notes = cure if parts and not self.columns else ()
        verdict = Verdict(passed(not parts), summary, len(parts), 0, dict(changes), parts, notes)
        verdict.ending = Ending.ACCEPTED if accepted else None
        return {None: verdict}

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

    def _use_acceptance(self, run: CheckRun, state: SchemaState) -> bool:
        """An acceptance is of the schema that `accept` saw, and counts once."""
        token, now = run.acceptances.get(None), _types(run.target.table)
        if not token or token == state.used_acceptance:
            return False
        if token.partition(" ")[0] != fingerprint(run.target.table):
            return False
        changed, state.columns, state.used_acceptance = state.columns != now, now, token
        return changed

    def _unaccepted(self, table: Table, state: SchemaState) -> Changes:
        now, then = _types(table), state.columns or {}
        if self.allow_added:  # so that losing an added column is noticed
            state.columns = then = now | then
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
    return sha1(repr(sorted(_types(table).items())).encode()).hexdigest()[:16]


def _types(table: Table) -> dict[str, str]:
    return {column.name: column.native for column in table.columns}


def _is_of(column: Column, declared: str) -> bool:
    """A family such as `text`, or the engine's own name, with or without its sizes."""
    word, native = ("".join(text.lower().split()) for text in (declared, column.native))
    in_family = column.kind in _FAMILIES.get(word, (word,))
    return in_family or word in (native, native.partition("(")[0])
