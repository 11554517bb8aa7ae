"""A gold table that is loaded once a day, for `auto` and `drift` to learn from."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb

_DAYS = 28


def add_sales(lake: Path, last_load: datetime) -> None:
    """Four weeks of healthy loads."""
    with duckdb.connect(lake) as database:
        rows = _loads(last_load - timedelta(days=_DAYS), last_load)
        database.execute(f"CREATE TABLE gold.sales AS {rows}")


def load_wrongly(lake: Path, time: datetime) -> None:
    """The rows come twice, and their amounts are in cents."""
    with duckdb.connect(lake) as database:
        in_cents = f"SELECT * REPLACE (amount * 100 AS amount) FROM ({_loads(time, time)})"
        database.execute(f"INSERT INTO gold.sales {in_cents} UNION ALL {in_cents}")


def _loads(first: datetime, last: datetime) -> str:
    start, end = (f"TIMESTAMP '{time.astimezone(UTC):%F %T}'" for time in (first, last))
    return f"""
        SELECT loaded_at, 5 + hash(loaded_at, n) % 9000 / 100 AS amount,
            ['DE', 'FR', 'GB', 'US'][1 + n % 4] AS country
        FROM generate_series({start}, {end}, INTERVAL 1 DAY) AS days (loaded_at),
            range(600) AS numbers (n)
        WHERE n < 540 + hash(loaded_at) % 60"""
