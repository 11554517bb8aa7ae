"""How much of a large PostgreSQL table a healthy run reads, by the server's own statistics.

    python -m benchmarks.large_table [--rows N]     (needs the tests' dependencies and PostgreSQL)

The table has an index on its time column. Each run follows a load of 1,000 rows.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

from tests.engines.standins import postgres

START, TICK, LOAD = datetime(2026, 4, 7), timedelta(minutes=15), 1000
MAX_PERCENT = 1
CHECKS = [
    {"unique": "id"},
    {"not_null": ["id", "amount"]},
    {"range": {"column": "amount", "min": 0}},
    {"accepted_values": {"column": "status", "values": ["new", "paid"]}},
    {"references": {"column": "customer", "to": "shop.customers", "to_column": "id"}},
    {"sql": "SELECT id FROM {rows} AS o WHERE amount > 1000"},
    {"freshness": 60},
    "row_count",
]
ROWS_READ = """
    SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relid = t.relid)
    FROM pg_stat_user_tables AS t WHERE relname = 'orders'
"""


def insert(first: int, rows: int, end: datetime, seconds_apart: float) -> str:
    return (
        f"INSERT INTO shop.orders SELECT {first} + i, i % 100, i % 500, 'new',"
        f" TIMESTAMP '{end}' - make_interval(secs => ({rows} - i) * {seconds_apart})"
        f" FROM generate_series(1, {rows}) AS i"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    rows = parser.parse_args().rows
    with (
        tempfile.TemporaryDirectory() as folder,
        postgres.start(Path(folder)) as server,
        contextlib.chdir(folder),
    ):
        server.load(
            "CREATE SCHEMA shop;"
            "CREATE TABLE shop.customers AS SELECT generate_series(0, 99) AS id;"
            "CREATE UNLOGGED TABLE shop.orders"
            " (id bigint, customer int, amount numeric, status text, loaded_at timestamp);"
            f"{insert(0, rows, START, 0.9)}; CREATE INDEX ON shop.orders (loaded_at); ANALYZE"
        )
        suite = {"tables": {"shop.orders": {"time_column": "loaded_at", "checks": CHECKS}}}
        Path("config").mkdir()
        Path("suite.yml").write_text(json.dumps(suite))
        Path("config/settings.yml").write_text(
            json.dumps({"connections": {"shop": server.connection}})
        )
        environment = os.environ | {"TABLEWATCH_SECRET_SHOP": json.dumps(server.secret)}
        shares = []
        for tick in range(5):
            now = START + tick * TICK
            if tick:
                server.load(insert(rows + tick * LOAD, LOAD, now, 0.5))
            [(before,)], started = server.sql(ROWS_READ), time.perf_counter()
            command = [sys.executable, "-m", "tablewatch", "check", "suite.yml", "--now", f"{now}Z"]
            subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
            seconds = time.perf_counter() - started
            time.sleep(1)  # a session publishes its counts as it ends
            read = server.sql(ROWS_READ)[0][0] - before
            shares.append(100 * read / rows)
            what = "after a load" if tick else "the first run, with the daily look"
            print(f"{what}: {read:,} rows, {shares[-1]:.3f}% of the table, in {seconds:.2f} s")
    sys.exit(max(shares[1:]) >= MAX_PERCENT)


if __name__ == "__main__":
    main()
