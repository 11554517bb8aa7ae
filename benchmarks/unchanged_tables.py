"""Time a run over unchanged tables beside one that reads them, with a delay on each statement.

    python benchmarks/unchanged_tables.py [--tables 500] [--latency 0.3]

The tables and the suite are compare.py's. Each run is a whole process, 15 minutes after the one
whose state it starts from. Exits 1 if their verdicts differ, or the target is missed.
"""

import argparse
import json
import os
import runpy
import shutil
import statistics
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from compare import HERE, timed

TIMES_FASTER = 3


def delayed_run(latency: float, arguments: list[str]) -> None:
    from harness import Tap

    Tap(latency)
    sys.argv = ["tablewatch", *arguments]
    runpy.run_module("tablewatch", run_name="__main__")


def main() -> None:
    from harness import Job
    from make_estate import Table
    from run_tablewatch import suite

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", default="500")
    parser.add_argument("--latency", default="0.3")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        db = Path("estate.duckdb")
        timed(sys.executable, HERE / "make_estate.py", db, "--tables", args.tables)
        truth = json.loads(db.with_suffix(".truth.json").read_text())
        now = datetime.fromisoformat(truth["now"])
        tables = [Table(*name.split(".")) for name in truth["tables"]]
        Path("estate.yml").write_text(json.dumps(suite(Job(db, tables, now, True, 1))))

        def check(state: str, minutes: int, *more: str):
            command = [sys.executable, HERE / Path(__file__).name, "--delay", args.latency, "check"]
            command += ["estate.yml", "--duckdb", db, "--json", "--state", state, *more]
            return timed(*command, "--now", f"{now + timedelta(minutes=minutes)}Z", allowed=(0, 1))

        check("first", 0, "--if-changed")
        seconds, verdicts = {"reading": [], "skipping": []}, set()
        for _ in range(args.runs):
            for name, more in (("reading", ()), ("skipping", ("--if-changed",))):
                shutil.rmtree("state", ignore_errors=True)
                run = check(str(shutil.copytree("first", "state")), 15, *more)
                seconds[name].append(run.seconds)
                results = json.loads(run.output)["results"]
                verdicts.add(tuple((r["check_id"], r["status"]) for r in results))
    reading, skipping = (statistics.median(each) for each in seconds.values())
    print(
        f"reading {reading:.2f} s, skipping {skipping:.2f} s: {reading / skipping:.1f}x faster"
        f" (target {TIMES_FASTER}); the verdicts {'agree' if len(verdicts) == 1 else 'DIFFER'}"
    )
    sys.exit(len(verdicts) > 1 or reading / skipping < TIMES_FASTER)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--delay"]:
        delayed_run(float(sys.argv[2]), sys.argv[3:])
    else:
        main()
