"""Checks at ten and twenty times the load, and commands after 90 days of history.

    scale.py tables history

Each figure is a whole process: the median of three runs, or for history of fifteen, taken in turn
on the two stores. Exits 1 when a target is missed.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import make_estate
from compare import HERE, Run, timed
from harness import Job
from run_tablewatch import suite

CACHE = Path.home() / ".cache" / "tablewatch-bench"
NOW = datetime(2026, 1, 15, 12, tzinfo=UTC)
STEP = timedelta(minutes=15)
FUNCTION_MEGABYTES = 1024
HISTORY_TABLES = 1000
NOISE = 1.25  # how much slower still counts as "as fast"


def estate(tables: int) -> Path:
    db = CACHE / f"estate_{tables}_1.duckdb"
    if not db.with_suffix(".truth.json").exists():
        timed(sys.executable, HERE / "make_estate.py", db, "--tables", str(tables))
    return db


def write_suite(db: Path, folder: Path) -> Path:
    names = list(json.loads(db.with_suffix(".truth.json").read_text())["tables"])
    job = Job(db, [make_estate.Table(*name.split(".")) for name in names], NOW, True, 1)
    (path := folder / "estate.yml").write_text(json.dumps(suite(job)))
    return path


def tablewatch(*arguments: str | Path, now: datetime = NOW) -> Run:
    command = sys.executable, "-m", "tablewatch", *arguments, "--now", now.isoformat()
    return timed(*command, allowed=(0, 1))


def middle(name: str, runs: list[Run]) -> Run:
    seconds, peak = statistics.median(r.seconds for r in runs), max(r.megabytes for r in runs)
    print(f"  {name:44}{seconds:7.2f} s {peak:6.0f} MB", flush=True)
    return replace(runs[-1], seconds=seconds, megabytes=peak)


def tables() -> bool:
    def check(db: Path, now: datetime = NOW, *options: str) -> Run:
        with TemporaryDirectory() as folder:
            config = write_suite(db, Path(folder))
            return tablewatch("check", config, "--duckdb", db, "--state", folder, *options, now=now)

    runs = {}
    for count in (500, 5000, 10_000):
        runs[count] = middle(f"{count:,} tables", [check(estate(count)) for _ in range(3)])
    stale = middle("10,000 tables, all stale", [check(estate(10_000), NOW + 8 * STEP, "--json")])
    output = json.loads(stale.output)
    failed = Counter(r["check_type"] for r in output["results"] if r["status"] == "FAILED")
    ratio = runs[5000].seconds / runs[500].seconds
    print(f"  5,000 tables take {ratio:.1f}x the time of 500 (target 12x)")
    print(
        f"  {failed.total():,} failures of {len(failed)} types: {len(output['messages'])} messages"
    )
    fits = max(runs[10_000].megabytes, stale.megabytes) <= FUNCTION_MEGABYTES
    return ratio <= 12 and fits and len(output["messages"]) == len(failed)


def stored_history(config: Path, db: Path, days: int) -> Path:
    if not (folder := CACHE / f"history_{db.stem}_{days}").exists():
        shutil.rmtree(unfinished := folder.with_suffix(".unfinished"), ignore_errors=True)
        timed(sys.executable, HERE / "make_history.py", config, db, unfinished, str(days))
        unfinished.rename(folder)
    return folder


def copy_or_link(source: str, target: str) -> None:
    (os.link if source.endswith(".gz") else shutil.copy)(source, target)


def history() -> bool:
    db, runs = estate(HISTORY_TABLES), defaultdict(list)
    with TemporaryDirectory(dir=CACHE) as name:
        config, page = write_suite(db, Path(name)), Path(name, "report.html")
        commands = {
            "check": ("check", config, "--duckdb", db),
            "status": ("status",),
            "report": ("report", "--out", page),
        }
        states = {days: Path(name, f"state_{days}") for days in (1, 90)}
        for days, state in states.items():
            shutil.copytree(stored_history(config, db, days), state, copy_function=copy_or_link)
            first = tablewatch(*commands["report"], "--state", state)
            middle(f"{days} days: the first report", [first])
        for step, command, days in product(range(1, 16), commands, states):
            now = NOW + timedelta(seconds=step)
            run = tablewatch(*commands[command], "--state", states[days], now=now)
            runs[days, command].append(replace(run, output=""))
        seconds = {key: middle("{} days: {}".format(*key), runs[key]).seconds for key in runs}
        opening, size = time_to_open(page), page.stat().st_size
    print(f"  the {size / 1e6:.1f} MB report opens, with 30 days of charts, in {opening:.2f} s")
    return opening <= 2 and all(seconds[90, c] <= NOISE * seconds[1, c] for c in commands)


def time_to_open(report: Path) -> float:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page()
        page.goto(f"{report.as_uri()}#table/bronze.t0000?days=30")
        page.wait_for_function("() => document.querySelector('canvas')")
        return page.evaluate("performance.now()") / 1000


def main() -> None:
    workloads = {"tables": tables, "history": history}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="+", choices=workloads)
    met = [print(name, flush=True) or workloads[name]() for name in parser.parse_args().workloads]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
