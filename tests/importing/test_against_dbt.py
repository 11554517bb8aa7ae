"""The same tests through real dbt and through `import` give the same verdicts.

dbt-utils is in no package registry. Its macros are taken from a public manifest that embeds them,
so its tests are compared only where the corpus is.
"""

import gzip
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.engines.standins.process import TOOLS
from tests.importing import shop
from tests.importing.verdicts import verdicts
from tests.support import NOW, tablewatch

HERE = Path(__file__).parent
PYTHON = TOOLS / "dbt/bin/python"
CORPUS = os.environ.get("TABLEWATCH_CORPUS")
WITH_UTILS = CORPUS and Path(CORPUS, "dbt/v12-1.12-duckdb-versioned/manifest.json.gz")
SOURCES = ("by_time", "by_day")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not PYTHON.exists(), reason="`make test-slow` installs dbt"),
]


def install_utils(project):
    macros = json.loads(gzip.decompress(WITH_UTILS.read_bytes()))["macros"].values()
    package = project / "dbt_packages/dbt_utils"
    (package / "macros").mkdir(parents=True)
    (package / "dbt_project.yml").write_text("name: dbt_utils")
    (project / "packages.yml").write_text("packages: [local: dbt_packages/dbt_utils]")
    texts = (macro["macro_sql"] for macro in macros if macro["package_name"] == "dbt_utils")
    (package / "macros/all.sql").write_text("\n".join(texts))


def name_tests(project):
    """Edits the text, since dumping it again would hide how dbt reads `yes` and `01`."""
    path = project / "models/own_tests.yml"
    utils = yaml.safe_load((project / "utils_tests.yml").read_text()) if WITH_UTILS else []
    listed = "".join(f"      - {json.dumps(test)}\n" for test in utils)
    root = yaml.compose(
        path.read_text().replace("    data_tests:\n", f"    data_tests:\n{listed}", 1)
    )
    for number, test in enumerate(listed_in(root)):
        key, body = test.value[0]
        holder, kind = (test, body.value) if key.value == "test_name" else (body, key.value)
        holder.value += yaml.compose(f"name: t{number}_{kind.rpartition('.')[2]}").value
    path.write_text(yaml.serialize(root))


def listed_in(node):
    for item in node.value if isinstance(node.value, list) else ():
        key, child = item if isinstance(item, tuple) else (None, item)
        yield from child.value if key and key.value == "data_tests" else listed_in(child)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = shutil.copytree(HERE / "dbt_project", tmp_path_factory.mktemp("dbt") / "shop")
    if WITH_UTILS:
        install_utils(project)
    name_tests(project)
    states = json.dumps({state: shop.statements(state, NOW) for state in shop.STATES}).encode()
    quiet = {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DBT_PROFILES_DIR": str(project)}
    command = [PYTHON, HERE / "run_dbt.py"]
    done = subprocess.run(
        command, input=states, cwd=project, env=os.environ | quiet, capture_output=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return project


def dbts_verdicts(project, state):
    outcomes = json.loads((project / "outcomes.json").read_text())[state]
    return {name: in_our_words(name, *outcome) for name, outcome in outcomes.items()}


def in_our_words(name, status, message):
    if status != "error":
        return status
    if name in SOURCES:
        return "fail"
    # The one known difference: comparing the row counts of two empty tables crashes dbt-utils.
    compares_counts = name.endswith(("equal_rowcount", "fewer_rows_than"))
    return "pass" if compares_counts and "None is not of type" in message else message


@pytest.mark.parametrize("source", ["target/manifest.json", "models/own_tests.yml"])
@pytest.mark.parametrize("state", shop.STATES)
def test_the_verdicts_are_dbts(laptop, project, state, source):
    imported = tablewatch("import", project / source, "--engine", "duckdb")
    assert imported.stderr.endswith("imported, 0 not imported\n")
    laptop.sql(shop.statements(state, NOW))
    assert verdicts(laptop.check(imported.stdout)) == {
        f"freshness of raw.{name}" if name in SOURCES else name: verdict
        for name, verdict in dbts_verdicts(project, state).items()
    }


def test_each_test_both_passes_and_fails_in_dbt(project):
    by_state = [dbts_verdicts(project, state) for state in shop.STATES]
    seen = {name: {verdicts[name] for verdicts in by_state} for name in by_state[0]}
    assert len(seen) >= (68 if WITH_UTILS else 30)
    assert " ".join(n for n, words in seen.items() if "pass" not in words or len(words) < 2) == ""
