"""How a snapshot stands to a watch whose settings, or whose columns' types, have changed since."""

from collections.abc import Callable
from operator import itemgetter

from tablewatch.warehouses.catalog import Kind, Names
from tablewatch.watches.scope import Filter, Scope
from tablewatch.watches.values import Cell, Cells, form

_SPELLED_ONE_WAY = (Kind.TEXT, Kind.INTEGER, Kind.BOOLEAN, Kind.DATE, Kind.BINARY, Kind.OTHER)


class Edit:
    """From the snapshot's scope to today's, which is most often the same."""

    def __init__(self, old: Scope, new: Scope) -> None:
        stored = Names("column", ((name, position) for position, name in enumerate(old.names)))
        self.old, self.new = old, new
        self._sources = [stored.get(name) for name in new.names]
        self.known = [position for position, at in enumerate(self._sources) if at is not None]
        """Which of today's columns the snapshot has."""
        pairs = [
            (field, field if at is None else old.fields[at])
            for field, at in zip(new.fields, self._sources, strict=True)
        ]
        self.forms = [form(a.kind, b.kind, retyped=a.native != b.native) for a, b in pairs]
        self.has_plain_key = all(
            a.kind is b.kind and a.kind in _SPELLED_ONE_WAY for a, b in pairs[: new.key_size]
        )
        """Whether equal keys always have the same text."""
        self.key: Callable[[Cells], Cells] = (
            itemgetter(slice(new.key_size)) if self.has_plain_key else self._respelt_key
        )

        added = [each for each in new.filters if each not in old.filters]
        self._tests = [self._test(each) for each in added if self._can_test(each)]
        new_sql = new.where != old.where
        self.has_untested_filter = len(self._tests) < len(added) or bool(new_sql and new.where)
        """Whether a new filter is SQL, or is on a column that the snapshot cannot speak for."""
        self.widened = any(each not in new.filters for each in old.filters)
        """Whether rows may be read now that were there all along."""
        self.widened |= bool(new_sql and old.where)
        self.needs_old_filters = self.has_untested_filter or self.widened
        """Whether only the table, read with the old filters, can tell a change from the edit."""

    def still_covered(self, rows: list[Cells]) -> list[Cells]:
        """Stored rows in today's layout, less those that today's filters would have left out."""
        if self.new.filtering and not self.old.filtering:
            rows = [(*row, "1") for row in rows]
        if self.old.names != self.new.names or self.old.filtering != self.new.filtering:
            sources = [*self._sources, -1] if self.new.filtering else self._sources
            rows = [tuple(None if at is None else row[at] for at in sources) for row in rows]
        return list(filter(self.covers, rows)) if self._tests else rows

    def covers(self, row: Cells) -> bool:
        """`row` may be only a key."""
        return all(matches(row[at]) for at, matches in self._tests if at < len(row))

    def _respelt_key(self, row: Cells) -> Cells:
        key = row[: self.new.key_size]
        return tuple(respell(cell) for respell, cell in zip(self.forms, key, strict=False))

    def _can_test(self, each: Filter) -> bool:
        source = self._sources[self.new.names.index(each.column)]
        return source is not None and self.old.names[source] in self.old.identifying

    def _test(self, each: Filter) -> tuple[int, Callable[[Cell], bool]]:
        position = self.new.names.index(each.column)
        if each.contains:
            return position, lambda c: c is not None and any(str(v) in c for v in each.values)
        respell = self.forms[position]
        values = set(map(respell, each.values))
        return position, lambda cell: respell(cell) in values
