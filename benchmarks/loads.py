"""The checks that configure themselves, at scale.

    loads.py auto     10,000 nightly tables: every run must fit a function of 1 GB and 15 minutes
    loads.py drift    100 tables of 50 columns, beside Soda Core computing the same metrics

Each figure is a whole process, and every run's verdicts are checked. Exits 1 on a missed target.
"""

import argparse
import json
import shutil
import statistics
import sys
from collections import defaultdict
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

import drift_tables
from compare import HERE, Bench, Run, timed
from scale import CACHE, FUNCTION_MEGABYTES, NOW, STEP, tablewatch

FUNCTION_SECONDS = 900
DAY = timedelta(days=1)


def show(name: str, runs: list[Run]) -> float:
    seconds = statistics.median(run.seconds for run in runs)
    busy = statistics.median(run.processor_seconds for run in runs)
    peak = max(run.megabytes for run in runs)
    print(f"  {name:40}{seconds:7.2f} s {busy:7.2f} s of processor {peak:6.0f} MB", flush=True)
    return seconds


def failures(run: Run) -> set[tuple[str, str]]:
    results = json.loads(run.output)["results"]
    return {
        (r["table_name"], r["check_type"]) for r in results if r["status"] in ("FAILED", "ERROR")
    }


def nightly_tables(count: int) -> Path:
    """Five weeks of loads, and tomorrow's. In that, 1% of the tables get none and 1% a third."""
    if not (db := CACHE / f"nightly_{count}.duckdb").exists():
        (unfinished := db.with_suffix(".unfinished")).unlink(missing_ok=True)
        with duckdb.connect() as con:
            con.execute(f"ATTACH '{unfinished}' AS lake (BLOCK_SIZE 16384); USE lake")
            con.execute("BEGIN; CREATE SCHEMA shop")
            for n in range(count):
                tomorrow = {0: 0, 1: 20}.get(n % 100, 60)
                con.execute(
                    f"""CREATE TABLE shop.t{n} AS SELECT range AS id, range % 97 AS amount,
                        TIMESTAMP '{NOW:%F} 02:00' + to_days(range // 60 - 34)
                        + to_minutes((hash({n}, range // 60) % 50)::INT) AS loaded_at
                    FROM range({35 * 60 + tomorrow})"""
                )
            con.execute("COMMIT")
        unfinished.rename(db)
    return db


def auto(count: int) -> bool:
    db, runs = nightly_tables(count), defaultdict[str, list[Run]](list)
    with TemporaryDirectory() as folder:
        (suite := Path(folder, "shop.yml")).write_text('{every: 1h, auto: "shop.*"}')
        check = "check", suite, "--duckdb", db, "--state", folder, "--json"

        def run(name: str, after: timedelta, *options: str) -> Run:
            runs[name].append(done := tablewatch(*check, *options, now=NOW + after))
            return done

        last = run("the first run", timedelta(), "--if-changed")
        while "read in a later run" in last.output and not failures(last):
            later = len(runs["runs that read more tables' past"]) + 1
            last = run("runs that read more tables' past", later * STEP / 15, "--if-changed")
        quiet = failures(last) | failures(run("nothing has changed", 4 * STEP, "--if-changed"))
        found = failures(run("every table is read, after a night", DAY))
    for name, some in runs.items():
        show(f"{name} ({len(some)})", some)
    kinds = {0: "cadence", 1: "volume"}
    planted = {(f"shop.t{n}", kinds[n % 100]) for n in range(count) if n % 100 in kinds}
    print(f"  {len(found & planted)} of {len(planted)} found, {len(quiet | found - planted)} false")
    every = [each for some in runs.values() for each in some]
    fits = all(r.megabytes <= FUNCTION_MEGABYTES and r.seconds <= FUNCTION_SECONDS for r in every)
    return fits and found == planted and not quiet


def drift(rounds: int) -> bool:
    db, bench, runs = CACHE / "drift_100.duckdb", Bench(CACHE, None, 1), defaultdict(list)
    if not db.exists():
        drift_tables.build(db)
    with TemporaryDirectory() as name:
        suite, learnt, state = (Path(name, each) for each in ("shop.yml", "learnt", "state"))
        suite.write_text('{every: 1h, tables: {"shop.*": {checks: [drift]}}}')
        check = "check", suite, "--duckdb", db, "--json", "--state"
        show("tablewatch, learning four weeks", [tablewatch(*check, learnt, now=NOW - DAY)])
        for _ in range(rounds):
            shutil.rmtree(state, ignore_errors=True)
            shutil.copytree(learnt, state)
            runs["tablewatch"].append(run := tablewatch(*check, state))
            answers = {"tablewatch": sorted(table for table, _ in failures(run))}
            for peer in ("soda3", "soda4"):
                runs[peer].append(
                    run := timed(bench.peer(peer), HERE / "drift_tables.py", peer, db)
                )
                answers[peer] = json.loads(run.output.splitlines()[-1])
            if wrong := [who for who, tables in answers.items() if tables != drift_tables.SPOILT]:
                sys.exit(f"{wrong[0]} did not find just the spoilt tables: {answers[wrong[0]]}")
    seconds = {who: show(who, some) for who, some in runs.items()}
    ratio = min(seconds["soda3"], seconds["soda4"]) / seconds["tablewatch"]
    print(f"  {ratio:.1f}x faster than the faster Soda Core (target 2x)")
    return ratio >= 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workload", choices=("auto", "drift"))
    parser.add_argument("--tables", type=int, default=10_000, help="for auto")
    parser.add_argument("--runs", type=int, default=3, help="for drift")
    args = parser.parse_args()
    CACHE.mkdir(parents=True, exist_ok=True)
    sys.exit(not (auto(args.tables) if args.workload == "auto" else drift(args.runs)))


if __name__ == "__main__":
    main()
