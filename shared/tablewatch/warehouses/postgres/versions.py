"""Versions of PostgreSQL's tables, from the counters that its statistics keep."""

from collections import defaultdict
from collections.abc import Iterable
from hashlib import sha1
from typing import NamedTuple

from tablewatch.warehouses.base import Row
from tablewatch.warehouses.catalog import Version

# It gives a row for each part of each table: the table itself, its partitions and its children.
# Asking for a size takes a lock for a moment, so a part that a load has or wants locked gives none.
VERSIONS = """WITH RECURSIVE parts(root, oid) AS (
  SELECT c.oid, c.oid FROM pg_catalog.pg_class c
  JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND {}
  UNION
  SELECT root, inhrelid FROM parts JOIN pg_catalog.pg_inherits ON inhparent = parts.oid
)
SELECT n.nspname, root.relname,
  CASE
    WHEN c.relkind = 'v' THEN 'view'
    WHEN c.relkind = 'f' THEN 'foreign'
    WHEN am.amname <> 'heap' THEN 'storage'
    WHEN pg_catalog.pg_is_in_recovery() THEN 'replica'
    WHEN current_setting('track_counts') = 'off' THEN 'uncounted'
    WHEN root.relrowsecurity AND pg_catalog.row_security_active(root.oid) THEN 'policy'
  END,
  concat_ws(' ', c.oid, c.relfilenode, c.relnatts, pg_stat_get_tuples_inserted(c.oid),
    pg_stat_get_tuples_updated(c.oid), pg_stat_get_tuples_deleted(c.oid)),
  CASE
    WHEN c.relkind = 'p' THEN 0
    WHEN am.amname = 'heap' AND c.oid NOT IN (
      SELECT relation FROM pg_catalog.pg_locks
      WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL
    ) THEN pg_catalog.pg_relation_size(c.oid)
  END,
  pg_stat_get_live_tuples(c.oid),
  CASE WHEN c.reltuples > 0 AND c.relpages > 0
    THEN CAST(current_setting('block_size') AS float) * c.relpages / c.reltuples
    ELSE 32 + 8 * c.relnatts
  END,
  (SELECT concat_ws(' ', pg_postmaster_start_time(), pg_stat_get_db_stat_reset_time(oid))
    FROM pg_catalog.pg_database WHERE datname = current_database()),
  (SELECT left(md5(concat(pg_postmaster_start_time(), txid_current_snapshot())), 16))
FROM parts
JOIN pg_catalog.pg_class root ON root.oid = parts.root
JOIN pg_catalog.pg_namespace n ON n.oid = root.relnamespace
JOIN pg_catalog.pg_class c ON c.oid = parts.oid
LEFT JOIN pg_catalog.pg_am am ON am.oid = c.relam"""

_WHY_UNKNOWN = {
    "view": "it is a view",
    "foreign": "it is a foreign table, or has one as a partition",
    "storage": "an extension stores its rows",
    "replica": "a replica keeps no count of the rows that it receives",
    "uncounted": "the server has `track_counts` off",
    "policy": "a row security policy decides which of its rows are seen",
}


class _Part(NamedTuple):
    trouble: str | None
    """A key of `_WHY_UNKNOWN`."""
    counters: str
    """With its file's number and how many columns it has ever had.

    TRUNCATE changes only the first, and replacing a column only the second.
    """
    size: int | None
    """In bytes. It grows at once, whereas a session may keep its counts back for a while."""
    live_rows: int
    bytes_per_row: float
    """As last analysed, or else a guess that is on the low side."""
    counted_since: str
    """Counters that were reset could come back to the values that they had."""
    snapshot: str
    """It stays the same until any transaction in the cluster has written something and ended."""


def versions_from(rows: Iterable[Row]) -> dict[tuple[str, str], Version]:
    """By schema and table, from the rows of `VERSIONS`."""
    parts = defaultdict(list)
    for schema, table, *values in rows:
        parts[schema, table].append(_Part(*values))
    return {table: _version(some) for table, some in parts.items()}


def _version(parts: list[_Part]) -> Version:
    rows, first = _estimated_rows(parts), parts[0]
    if trouble := next((part.trouble for part in parts if part.trouble), None):
        return Version(why_unknown=_WHY_UNKNOWN[trouble], rows=rows)
    counters = sorted(f"{part.counters} {part.size}" for part in parts)
    token = _digest((first.counted_since, counters))
    return Version(token, proof=first.snapshot, rows=rows, token_across_restarts=_digest(counters))


def _digest(value: object) -> str:
    return sha1(repr(value).encode()).hexdigest()[:16]


def _estimated_rows(parts: list[_Part]) -> int | None:
    """The statistics alone would make a table look empty after a reset, and on a replica."""
    sizes = [part.size for part in parts if part.size is not None]
    # A table with an empty file may have its rows on other servers, as under Citus.
    if len(sizes) < len(parts) or not any(sizes):
        return None
    each = zip(parts, sizes, strict=True)
    return round(sum(max(part.live_rows, size / part.bytes_per_row) for part, size in each))
