"""Score `tablewatch backtest` on labelled hourly series, beside Elementary's default rule.

    python score_anomalies.py [--nab DIR] [--seed N]     (needs duckdb and tablewatch)

A labelled window is found when any hour in it alerts. A run of alerting hours outside every window
is one false alarm per started day. The first 15% of a NAB series, and the first three weeks of a
generated one, are history only. These figures are not comparable with NAB's own scoreboard.
"""

from __future__ import annotations

import argparse
import csv
import gzip
import json
import math
import os
import random
import subprocess
import sys
import tempfile
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

import duckdb

WEEK = 168
SUITE = {
    "catalog_name": "scores",
    "thresholds": {"window_minutes": 60},
    "tables": {
        "main.series": {
            "time_column": "ts",
            "checks": [{"anomaly": {"metric": "avg", "column": "value"}}],
        }
    },
}


@dataclass(frozen=True)
class Series:
    values: dict[int, float]  # hours since 1970 -> that hour's mean, in order
    windows: list[range]
    history: int  # how many leading points are not scored


def hour(text: str) -> int:
    moment = datetime.fromisoformat(text)
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()) // 3600


def iso(hours: float) -> str:
    return datetime.fromtimestamp(hours * 3600, UTC).strftime("%Y-%m-%dT%H:%M:%S")


def nab(folder: Path) -> Iterator[Series]:
    for name, labels in json.loads((folder / "combined_windows.json").read_text()).items():
        points = defaultdict(list)
        with gzip.open(folder / f"{name}.gz", "rt") as file:
            for row in csv.DictReader(file):
                points[hour(row["timestamp"])].append(float(row["value"]))
        values = {h: sum(v) / len(v) for h, v in sorted(points.items())}
        windows = [range(hour(start), hour(end) + 1) for start, end in labels]
        yield Series(values, windows, int(len(values) * 0.15))


def volumes(seed: int) -> Iterator[Series]:
    """Ten weeks of table volumes with daily and weekly cycles, growth, and four incidents each."""
    rng, start = random.Random(seed), hour("2026-01-05")
    for _ in range(12):
        level, swing = 10 ** rng.uniform(3, 6), rng.uniform(0, 0.8)
        weekend, growth, noise = rng.uniform(0.2, 1), rng.uniform(0, 0.03), rng.uniform(0.02, 0.06)
        values = {
            start + i: level
            * (1 + swing * math.sin(i / 24 * math.tau))
            * (weekend if i % WEEK >= 120 else 1)
            * (1 + growth) ** (i / WEEK)
            * rng.lognormvariate(0, noise)
            for i in range(10 * WEEK)
        }
        windows = []
        for week in rng.sample(range(4, 10), 4):
            first = start + week * WEEK + rng.randrange(WEEK - 6)
            windows.append(range(first, first + rng.randint(1, 6)))
            factor = rng.choice((0.05, 0.5, 2))
            values |= {h: values[h] * factor for h in windows[-1]}
        yield Series(values, windows, 3 * WEEK)


def three_sigma(series: Series) -> set[int]:
    """Elementary 0.25's default: 3 deviations from the mean of 14 days, the point included."""
    alerts, recent = set(), deque[tuple[int, float]]()
    for at, value in series.values.items():
        recent.append((at, value))
        while recent[0][0] < at - 14 * 24:
            recent.popleft()
        mean = sum(v for _, v in recent) / len(recent)
        variance = sum((v - mean) ** 2 for _, v in recent) / max(len(recent) - 1, 1)
        if variance and abs(value - mean) > 3 * math.sqrt(variance):
            alerts.add(at)
    return alerts


def tablewatch(series: Series) -> set[int]:
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder, "rows.csv")
        rows.write_text("".join(f"{iso(h + 0.5)},{v}\n" for h, v in series.values.items()))
        with duckdb.connect(f"{folder}/scores.duckdb") as con:
            con.execute("CREATE TABLE series (ts TIMESTAMP, value DOUBLE)")
            con.execute(f"COPY series FROM '{rows}'")
        Path(folder, "suite.yml").write_text(json.dumps(SUITE))
        span = [
            "--from",
            iso(min(series.values) + 1) + "Z",
            "--to",
            iso(max(series.values) + 1) + "Z",
        ]
        command = ["backtest", "suite.yml", "--duckdb", "scores.duckdb", "--every", "1h", "--json"]
        done = subprocess.run(
            [sys.executable, "-m", "tablewatch", *command, *span], cwd=folder, capture_output=True
        )
    if done.returncode not in (0, 1):
        sys.exit(f"backtest exited {done.returncode}: {done.stderr.decode()[-150:]}")
    results = json.loads(done.stdout)["results"]
    failed = (r for r in results if r["status"] == "FAILED")
    alerting = (r for r in failed if not json.loads(r["details"]).get("lingering"))
    return {hour(r["check_timestamp"]) - 1 for r in alerting}


def score(name: str, detect: Callable[[Series], set[int]], data: list[Series]) -> float:
    labelled = found = false = 0
    for series in data:
        hours = list(series.values)[series.history :]
        alerts = detect(series).intersection(hours)
        windows = [w for w in series.windows if w[-1] >= hours[0]]
        labelled += len(windows)
        found += sum(not alerts.isdisjoint(w) for w in windows)
        stray = (h in alerts and not any(h in w for w in windows) for h in hours)
        false += sum(math.ceil(len(list(run)) / 24) for wrong, run in groupby(stray) if wrong)
    f1 = 2 * found / (labelled + found + false)
    print(f"  {name:12} found {found}/{labelled}, {false} false alarms, F1 {f1:.2f}")
    return f1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--nab", type=Path, default=Path(os.environ.get("TABLEWATCH_CORPUS", "."), "nab")
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--baseline-only", action="store_true")
    args = parser.parse_args()
    sets = {"NAB": (list(nab(args.nab)), 0.55), "volumes": (list(volumes(args.seed)), 0.95)}
    figures, missed = [], False
    for name, (data, target) in sets.items():
        print(name)
        baseline = score("three sigma", three_sigma, data)
        if not args.baseline_only:
            ours = score("tablewatch", tablewatch, data)
            missed |= ours < target
            figures.append(f"{name} F1 {ours:.2f} (three sigma {baseline:.2f}, target {target})")
    print("; ".join(figures))
    sys.exit(missed)


if __name__ == "__main__":
    main()
