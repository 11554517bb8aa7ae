"""What a day of checks is billed by Snowflake's and BigQuery's stand-ins, polling and skipping.

    python -m benchmarks.warehouse_bill snowflake bigquery     (after `make standins`)

A suite runs every 15 minutes. On Snowflake, 500 tables are loaded between 01:00 and 03:00 by
another warehouse. On BigQuery, 60 tables are loaded as in count_scans.py. Some nightly loads hold a
bad row, which the next run must report. Polling reads every table in every run, so one hour of it
is played and counted 24 times. Exits 1 for a wrong verdict or a missed target.
"""

import argparse
import contextlib
import json
import random
import sys
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path

import pytest

from benchmarks.count_scans import CHECKS, TICK, TICKS
from tests.engines.site import Site
from tests.engines.standins.meter import Meter

START = datetime(2026, 4, 7, tzinfo=UTC)
COLUMNS = {"id": "int", "amount": "int", "status": "text", "loaded_at": "timestamptz"}
SKIPPING = range(4, 21), range(21, 21 + TICKS)
POLLING = range(20, 21), range(21, 25)
"""The ticks that build up state, as over the first night, and those that are billed."""
TIMES_FEWER = 8


@dataclass(frozen=True)
class Load:
    table: str
    period: int
    phase: int


def loads_for(name: str, rng: random.Random) -> list[Load]:
    if name == "snowflake":
        return [Load(f"shop.t{n}", TICKS, rng.randrange(5, 13)) for n in range(500)]
    periods = (1 if n % 20 == 0 else 4 if n % 20 < 4 else TICKS for n in range(60))
    return [Load(f"shop.t{n}", period, rng.randrange(5, 20)) for n, period in enumerate(periods)]


def bill_for_a_day(engine, site: Site, seed: int, skips: bool) -> dict[str, float]:
    rng, service, spoilt = random.Random(seed), engine.service, set()
    first_ticks, billed_ticks = SKIPPING if skips else POLLING
    arguments, times = ["--if-changed"] * skips, TICKS // len(billed_ticks)
    loads = loads_for(engine.name, rng)
    engine.create_many([load.table for load in loads], COLUMNS)
    for load in loads:
        engine.insert(load.table, COLUMNS, [(1, 1, "new", START - timedelta(hours=20))])
    suite = {
        "catalog": "lake",
        "tables": {"shop.*": {"time_column": "loaded_at", "checks": CHECKS}},
    }
    site.write("suite.yml", json.dumps(suite))
    for tick in [*first_ticks, *billed_ticks]:
        if tick == billed_ticks[0]:
            service.meter.uses.clear()
            service.statements.clear()
            service.bytes_billed = 0
        now = START + tick * TICK
        for load in (load for load in loads if (tick - load.phase) % load.period == 0):
            is_bad = load.period == TICKS and rng.random() < 0.05
            engine.insert(load.table, COLUMNS, [(tick, -1 if is_bad else 1, "new", now - TICK / 3)])
            spoilt |= {load.table} if is_bad else set()
        ran = site.check(None, *arguments, now=now)
        failing = {r["table_name"].lower() for r in ran.results if r["status"] == "FAILED"}
        if ran.status > 1 or failing != spoilt:
            sys.exit(f"wrong verdicts at {now}: {sorted(failing ^ spoilt)} {ran.stderr}")
    bill = {"statements": len(service.statements)}
    if engine.name == "bigquery":
        bill["GiB billed"] = service.bytes_billed / 2**30
    else:
        bill |= {f"seconds billed, AUTO_SUSPEND {s}": replayed(service.meter, s) for s in (600, 60)}
    return {what: amount * times for what, amount in bill.items()}


def replayed(meter: Meter, stops_after: int) -> float:
    other = Meter(meter.least_seconds)
    other.stops_after = stops_after
    for time in meter.uses:
        other.now = time
        other.use()
    return other.billed_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="+", choices=["snowflake", "bigquery"])
    parser.add_argument("--seed", type=int, default=1)
    args, ratios = parser.parse_args(), []
    for name in args.engines:
        print(name, flush=True)
        bills = []
        for skips in (True, False):
            with (
                tempfile.TemporaryDirectory() as folder,
                contextlib.chdir(folder),
                pytest.MonkeyPatch.context() as patch,
                import_module(f"tests.engines.standins.{name}").start(Path(folder)) as engine,
            ):
                site = Site(Path(folder), engine, patch)
                bills.append(bill_for_a_day(engine, site, args.seed, skips))
        skipping, polling = bills
        fewer, more = (bill.pop("statements") for bill in bills)
        print(f"  statements: {more:,} polling, {fewer:,} skipping")
        for what in skipping:
            ratios.append(polling[what] / skipping[what])
            figures = f"{polling[what]:,.1f} polling, {skipping[what]:,.1f} skipping"
            print(
                f"  {what}: {figures}, {ratios[-1]:.1f}x fewer (target {TIMES_FEWER})", flush=True
            )
    sys.exit(min(ratios) < TIMES_FEWER)


if __name__ == "__main__":
    main()
