"""The config in the clone works before any run, and whatever else is running."""

import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from tablewatch.cli.options import Options
from tablewatch.doctor.prober import DOCTOR
from tests.support import NOW, tablewatch

CONFIG = Path(__file__).parents[2] / "config"


@pytest.mark.parametrize("command", ["doctor", "plan", "suggest silver.orders"])
def test_a_command_finds_the_demo_lake(laptop, command):
    ran = tablewatch(*command.split(), "--config", CONFIG)
    assert ran.status == 0, ran.stdout + ran.stderr
    assert "orders" in ran.stdout


def test_auto_has_a_past_to_judge_by_in_the_demo_lake(laptop):
    ran = tablewatch("check", "--table", "sales", "--config", CONFIG, "--now", NOW, "--json")
    assert ran.verdicts == {
        ("gold.sales", kind): "PASSED" for kind in ("cadence", "volume", "schema", "drift")
    }


def test_a_run_keeps_its_lake_while_another_process_runs_at_another_time(laptop):
    (suite,) = Options(CONFIG, now=NOW).units("checks")
    other = ["watch", "--config", CONFIG, "--now", str(NOW - timedelta(days=1))]
    subprocess.run([sys.executable, "-m", "tablewatch", *other], check=True)
    with suite.connection.open(DOCTOR, "run") as lake:
        ((newest,),) = lake.query("SELECT max(silver_processed_timestamp) FROM silver.orders")
    assert newest > NOW.replace(tzinfo=None)
