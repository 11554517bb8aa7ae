"""Time each command that has no benchmark of its own, on 13 tables and on 1,000.

    commands.py

The store holds a day of runs, 15 minutes apart. Each figure is a whole process, and the median of
three.
"""

import json
import shutil
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from compare import HERE, Run, timed
from scale import NOW, STEP, estate, stored_history, write_suite

SIZES = (13, 1000)
# A child's peak memory starts at its parent's, which reading a long output would raise.
UNREAD = ("sh", "-c", 'exec "$0" -m tablewatch "$@" >/dev/null', sys.executable)


def commands(folder: Path, db: Path) -> dict[str, tuple[str | Path, ...]]:
    suite = write_suite(db, folder / "suites")
    learning = folder / "learning.yml"
    learning.write_text(json.dumps(json.loads(suite.read_text()) | {"volume_anomalies": True}))
    lake = ("--duckdb", db)
    return {
        "validate": ("validate", suite, *lake),
        "plan": ("plan", *lake),
        "doctor": ("doctor", *lake),
        "check": ("check", *lake),
        "check, with a first anomaly history": ("check", learning, *lake),
        "run": ("run", "estate", *lake),
        "suggest": ("suggest", "bronze", "silver", *lake),
        "backtest, 24 windows": (
            "backtest",
            "--from",
            f"{NOW - 92 * STEP}",
            "--every",
            "1h",
            *lake,
        ),
        "coverage": ("coverage", *lake),
        "accept": ("accept", *lake),
        "ack": ("ack", "--table", "*"),
        "summary": ("summary",),
        "backup": ("backup", folder / "backup.zip"),
        "repair": ("repair",),
        "status": ("status",),
        "history of a table": ("history", "--table", "bronze.t0000"),
        "history, the day as CSV": ("history", "--format", "csv"),
        "report, the first": ("report", "--out", folder / "report.html"),
        "silence add": ("silence", "add", "--table", "bronze.*", "--for", "1h", "--reason", "r"),
        "dead-letters": ("dead-letters",),
        "monitors list": ("monitors", "list", HERE / "orders_watch.json", *lake),
    }


def measured(tables: int) -> dict[str, list[Run]]:
    db = estate(tables)
    with TemporaryDirectory() as name:
        folder, state = Path(name), Path(name, "state")
        (folder / "suites").mkdir()
        listed = commands(folder, db)
        past = stored_history(folder / "suites/estate.yml", db, days=1)
        common = ("--config", folder, "--state", state, "--now", NOW.isoformat())

        def once(arguments: tuple[str | Path, ...]) -> Run:
            shutil.rmtree(state, ignore_errors=True)
            (folder / "backup.zip").unlink(missing_ok=True)
            shutil.copytree(past, state)
            return timed(*UNREAD, *arguments, *common, allowed=(0, 1))

        return {
            command: [once(arguments) for _ in range(3)] for command, arguments in listed.items()
        }


def main() -> None:
    columns = [measured(tables) for tables in SIZES]
    print(" " * 38 + "".join(f"{f'{tables:,} tables':>19}" for tables in SIZES))
    for command in columns[0]:
        cells = (
            f"{statistics.median(run.seconds for run in column[command]):7.2f} s"
            f"{max(run.megabytes for run in column[command]):7.0f} MB"
            for column in columns
        )
        print(f"{command:38}{''.join(cells)}")


if __name__ == "__main__":
    main()
