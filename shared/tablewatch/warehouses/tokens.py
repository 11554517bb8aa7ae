"""Asks an engine for many tables' change tokens in few statements."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tablewatch.model.errors import TransientError
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.catalog import Table, Version
from tablewatch.warehouses.errors import Cancelled, QueryFailed
from tablewatch.warehouses.parallel import QueryPool

_MAX_SPLITS = 128
"""So that tables which all refuse to give a token do not cost a statement each."""

Ask = Callable[[Sequence[Table]], Sequence[object]]
"""Gives a token or None for each table, in their order."""


def with_tokens(
    warehouse: Warehouse[Any], tables: Sequence[Table], ask: Ask, batch_size: int
) -> dict[str, Version]:
    """Adds to what the catalog knows of each table's version. One that has none stays so."""
    asked = [table for table in tables if table.version.token]
    tokens: dict[str, object] = {}
    splits = 0
    with QueryPool[Sequence[Table], Sequence[object]](warehouse, None) as pool:
        for start in range(0, len(asked), batch_size):
            batch: Sequence[Table] = asked[start : start + batch_size]
            pool.add(batch, partial(ask, batch))
        for batch, answer in pool:
            if not isinstance(answer, QueryFailed):
                tokens.update(zip((table.sql for table in batch), answer, strict=True))
            elif not isinstance(answer, TransientError | Cancelled) and splits < _MAX_SPLITS:
                # One table that may not be read fails the whole statement.
                middle, splits = len(batch) // 2, splits + (len(batch) > 1)
                for half in (batch[:middle], batch[middle:]) if middle else ():
                    pool.add(half, partial(ask, half))
    return {table.sql: _with_token(table.version, tokens.get(table.sql)) for table in tables}


def _with_token(version: Version, token: object) -> Version:
    if not version.token:
        return version
    if token is None:
        return version._replace(token=None, why_unknown="the warehouse gave no version for it")
    return version._replace(token=f"{version.token} {token}")
