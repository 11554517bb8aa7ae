"""Turns differences into the changes that people read."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from tablewatch.model.changes import Change, Row
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.catalog import Kind
from tablewatch.watches.comparison import Difference
from tablewatch.watches.edits import Edit
from tablewatch.watches.kinds import MISSING_CONDITION
from tablewatch.watches.queries import Queries
from tablewatch.watches.scope import Subject
from tablewatch.watches.values import Cell, Cells, in_order

MAX_LISTED = 1_000_000
MAX_LISTED_CHARACTERS = 200_000_000
_BATCH = 10_000


class ChangeList:
    """Counts every difference, and lists as many as a function's memory can carry."""

    def __init__(
        self, subject: Subject, edit: Edit, queries: Queries, warehouse: Warehouse[Any]
    ) -> None:
        self.counts = Counter[str]()
        self.listed = 0
        scope, labels = subject.scope, subject.labels
        extra = [at for at in range(scope.key_size, len(labels)) if at not in subject.reported]
        self.filter_columns = [labels[at] for at in extra]
        self._shown = {at: labels[at] for at in (*subject.reported, *extra)}
        self.columns = [label for at, label in self._shown.items() if at >= scope.key_size]
        self._known = {at: label for at, label in self._shown.items() if at in edit.known}
        self._nested = [at for at in self._shown if scope.fields[at].kind is Kind.NESTED]
        self._edit = edit
        self._queries = queries
        self._warehouse = warehouse

    def changes(self, differences: Iterable[Difference]) -> Iterator[Change]:
        """Sorted within each batch, which for most runs is all of them."""
        remaining, size = iter(self._within_limits(differences)), self._edit.new.key_size
        while batch := list(islice(remaining, _BATCH)):
            batch.sort(key=lambda difference: (difference.kind, in_order(difference.row[:size])))
            found = self._current_rows([d.row[0] for d in batch if d.kind == MISSING_CONDITION])
            for difference in batch:
                key = difference.row[:size]
                yield self._change(key, difference, difference.after or found.get(key))

    def _within_limits(self, differences: Iterable[Difference]) -> Iterator[Difference]:
        room = MAX_LISTED_CHARACTERS
        for difference in differences:
            self.counts[difference.kind] += 1
            if room > 0 and self.listed < MAX_LISTED:
                cells = (difference.before or ()) + (difference.after or ())
                room -= sum(map(len, filter(None, cells)))
                self.listed += 1
                yield difference

    def _current_rows(self, values: list[Cell]) -> dict[Cells, Cells]:
        if not values:
            return {}
        sql, half = self._queries.current_rows(values), len(values) // 2
        if half and len(sql.encode()) > self._warehouse.max_statement_bytes:
            return self._current_rows(values[:half]) | self._current_rows(values[half:])
        return {(row[0],): tuple(row) for row in self._warehouse.stream(sql)}

    def _change(self, key: Cells, difference: Difference, now: Cells | None) -> Change:
        was = difference.before
        before = None if was is None else self._row(was, self._known)
        after = None if now is None else self._row(now, self._shown)
        if before and after:
            for at, label in self._known.items():
                old, new, respell = before[label], after[label], self._edit.forms[at]
                if old != new and respell(old) == respell(new):
                    before[label] = new  # only the spelling differs, which is not to be marked
        return Change(
            kind=difference.kind,
            key=list(key),
            before=before,
            after=after,
            rows_before=difference.rows_before,
            rows_after=difference.rows_after,
        )

    def _row(self, cells: Cells, labels: dict[int, str]) -> Row:
        row = {label: cells[at] for at, label in labels.items()}
        for at in self._nested:
            if at in labels:
                row[labels[at]] = self._edit.forms[at](cells[at])
        return row
