"""The manual's recipes, as they stand, with the real tools: each passes good data and stops bad."""

import atexit
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

PAGE = Path(__file__).parents[2] / "docs" / "pipelines.md"
RECIPES = dict(re.findall(r"```(?:python|yaml)\n# (\S+)\n(.*?)```", PAGE.read_text(), re.DOTALL))


@pytest.fixture(params=[True, False], ids=["good", "bad"])
def is_good(request, laptop):
    for name, text in RECIPES.items():
        laptop.write(name, text)
    ids = [1, 2, 3 if request.param else 2]
    pd.DataFrame({"order_id": ids, "amount": [5.0, 0.0, 7.5]}).to_parquet("orders.parquet")
    return request.param


def run(*command):
    return subprocess.run(command, capture_output=True, text=True)


def test_a_script(is_good):
    done = run(sys.executable, "example.py")
    assert done.stdout.endswith("4 passed\n" if is_good else "3 passed, 1 failed\n")
    assert (done.returncode == 0, "ChecksFailed" not in done.stderr) == (is_good, is_good)


def test_pytest(is_good):
    done = run(sys.executable, "-m", "pytest", "-q", "test_orders.py")
    assert done.returncode == (0 if is_good else 1)
    assert ("1 of 3 rows with a repeated order_id" in done.stdout) != is_good


def test_the_github_step(is_good):
    steps = yaml.safe_load(RECIPES[".github/workflows/data.yml"])["jobs"]["data"]["steps"]
    (script,) = (step["run"] for step in steps if step.get("run", "").startswith("tablewatch"))
    done = run(
        "bash", "-ec", f'tablewatch() {{ "$0" -m tablewatch "$@"; }}; {script}', sys.executable
    )
    assert done.returncode == (0 if is_good else 1)
    assert ("<failure" in Path(steps[-1]["with"]["path"]).read_text()) != is_good


def test_dagster(is_good, monkeypatch):
    monkeypatch.setenv("DAGSTER_DISABLE_TELEMETRY", "1")
    import dagster

    names = runpy.run_path("orders_assets.py")
    assets = [names[name] for name in ("staged_orders", "orders_are_sound", "loaded_orders")]
    result = dagster.materialize(assets, raise_on_error=False)
    (evaluation,) = result.get_asset_check_evaluations()
    assert (evaluation.passed, Path("loaded.parquet").exists()) == (is_good, is_good)


@pytest.fixture(scope="module")
def airflow_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    (home / "dags").mkdir()
    (home / "dags" / "orders_dag.py").write_text(RECIPES["orders_dag.py"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AIRFLOW_HOME", str(home))
        patch.setenv("AIRFLOW__CORE__LOAD_EXAMPLES", "false")
        patch.setenv("AIRFLOW__CORE__HOSTNAME_CALLABLE", "socket.gethostname")  # asks no DNS
        from airflow.utils.db import initdb

        initdb()
        yield home
    atexit.unregister(sys.modules["airflow.settings"].dispose_orm)  # it logs to a closed stream


def test_airflow(is_good, airflow_home):
    dag_run = runpy.run_path(os.fspath(airflow_home / "dags" / "orders_dag.py"))["pipeline"].test()
    states = {task.task_id: task.state for task in dag_run.get_task_instances()}
    stopped = {"check": "failed", "load": "upstream_failed"}
    assert states == (dict.fromkeys(stopped, "success") if is_good else stopped)
    assert Path("loaded.parquet").exists() == is_good
