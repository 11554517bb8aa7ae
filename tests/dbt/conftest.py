import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.dbt.driver import Dbt
from tests.engines.standins.process import TOOLS
from tests.standins import dbt_cloud, newrelic

HERE = Path(__file__).parent
MENDED = ["--vars", "{mended: true}"]
COMMANDS = {
    "mended": ["build", *MENDED],
    "fresh": ["source", "freshness", *MENDED],
    "broken": ["build"],
    "stale": ["source", "freshness"],
    "docs": ["docs", "generate"],
}
# One process, since importing dbt takes longer than any of these.
RUN_ALL = """
import json, sys
from dbt.cli.main import dbtRunner
for name, command in json.loads(sys.argv[1]).items():
    if error := dbtRunner().invoke([*command, "--quiet", "--target-path", name]).exception:
        raise error
"""


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """The project, with a target folder that real dbt wrote for each of `COMMANDS`."""
    python = TOOLS / "dbt/bin/python"
    if not python.exists():
        pytest.skip("dbt is not installed; `make test-slow` installs it")
    folder = shutil.copytree(HERE / "project", tmp_path_factory.mktemp("dbt") / "shop")
    quiet = {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DBT_PROFILES_DIR": str(folder)}
    command = [python, "-c", RUN_ALL, json.dumps(COMMANDS)]
    subprocess.run(command, cwd=folder, env=os.environ | quiet, check=True)
    return folder


@pytest.fixture
def cloud():
    with dbt_cloud.DbtCloud() as cloud:
        yield cloud


@pytest.fixture
def new_relic():
    with newrelic.NewRelic() as new_relic:
        yield new_relic
        assert not new_relic.dropped


@pytest.fixture
def dbt(laptop, monkeypatch):
    monkeypatch.setenv("TABLEWATCH_SECRET_DBT", dbt_cloud.TOKEN)
    monkeypatch.setenv("TABLEWATCH_SECRET_OBSERVABILITY", newrelic.LICENSE_KEY)
    return Dbt(laptop)
