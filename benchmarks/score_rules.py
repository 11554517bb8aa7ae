"""Count the row rules that `suggest` drafts on real tables and that fail in the next four weeks.

    python score_rules.py FOLDER [--seed N]

The folder is that of score_real.py. Each table is cut at 20 random dates. Rules are drafted from
the five weeks before a cut, and tried on those and the four weeks after it. No fault is planted.
"""

import argparse
import contextlib
import json
import random
import tempfile
from collections import Counter
from pathlib import Path

import duckdb

from score_estate import DAY, HISTORY, START, WHOLE, tablewatch
from score_real import SOURCES, read_sources

CUTS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda name: Path(name).resolve())
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rng, tables = random.Random(args.seed), {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), duckdb.connect() as con:
        read_sources(con, args.folder)
        for name in (source.name for source in SOURCES):
            [(first, last)] = con.execute(f"SELECT min(t), max(t) FROM raw.{name}").fetchall()
            for number in range(CUTS):
                cut = first + HISTORY + rng.randrange((last - first - HISTORY - WHOLE).days) * DAY
                moved = f"t + INTERVAL ({(START - cut).days}) DAY AS happened"
                tables[f"{name}_{number}"] = f"SELECT * EXCLUDE t, {moved} FROM memory.raw.{name}"

        def load_until(end: object) -> None:
            con.execute("ATTACH 'estate.duckdb'")
            for name, rows in tables.items():
                span = f"happened >= '{START - HISTORY}' AND happened < '{end}'"
                con.execute(f"CREATE OR REPLACE TABLE estate.{name} AS FROM ({rows}) WHERE {span}")
            con.execute("DETACH estate")

        load_until(START)
        draft = tablewatch("suggest", "--no-backtest", "--now", START.isoformat())
        Path("shop.yml").write_text(draft)
        load_until(START + WHOLE)
        results = json.loads(tablewatch("check", "shop.yml", "--no-state", "--json"))["results"]
    drafted = Counter(result["check_type"] for result in results if result["status"] != "SKIPPED")
    failed = [result for result in results if result["status"] in ("FAILED", "ERROR")]
    for result in failed:
        print(" ", result["table_name"], json.loads(result["details"])["summary"])
    for kind, count in drafted.items():
        print(f"{kind}: {sum(result['check_type'] == kind for result in failed)} of {count} failed")


if __name__ == "__main__":
    main()
