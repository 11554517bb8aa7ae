"""Past a stated limit, the command refuses with the limit's size, in little memory and time."""

import json
import subprocess
import sys

import pytest

from tablewatch.config.nodes import MAX_BYTES
from tablewatch.dbt import artifacts

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (384 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60,) * 2)
from tablewatch.__main__ import run
run()
"""
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")


def capped(*arguments):
    command = [sys.executable, "-c", CAPPED, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def chain(first, link, length):
    """Anchors, each of which holds the one before."""
    links = (f"a{n + 1}: &a{n + 1} {link.replace('*', f'*a{n}')}" for n in range(length))
    return "\n".join([f"a0: &a0 {first}", *links])


TOO_MUCH = {
    "deep.yml": (lambda: "team: " + "[" * 5_000_000, "limit of 30 levels"),
    "deep.json": (lambda: '{"a":' * 1_000_000, "limit of 30 levels"),
    "deep by aliases.yml": (lambda: chain("x", "[*]", 1200), "limit of 30 levels"),
    "laughs.yml": (lambda: chain("x", "[*, *, *, *, *, *]", 20), "limit of 1,000,000 values"),
    "merges.yml": (lambda: chain("{k: x}", "{<<: [*, *, *, *]}", 12), "limit of 1,000,000 values"),
    "long by aliases.yml": (
        lambda: chain("x" * 1_000_000, "[*, *, *, *]", 8),
        "limit of 10,000,000 bytes",
    ),
    "many.json": (lambda: "[" + "[]," * 3_300_000 + "[]]", "limit of 1,000,000 values"),
    "mistakes.yml": (lambda: "environments: [" + "[]," * 900_000 + "]", "a single value"),
    "digits.yml": (lambda: "thresholds: {null_pct: " + "1" * 9_000_000 + "x}", "limit of 100"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_a_config_past_a_limit(laptop, name):
    text, limit = TOO_MUCH[name]
    ran = capped("check", laptop.write(name, text().encode()))
    assert (ran.returncode, limit in ran.stderr) == (2, True), ran.stderr[-500:]
    assert len(ran.stderr) < 200


@pytest.mark.parametrize(
    ("name", "command", "limit"),
    [
        ("config/settings.yml", ["validate"], MAX_BYTES),
        ("config/watches/watch.json", ["watch"], MAX_BYTES),
        ("target/manifest.json", ["dbt", "ingest", "target"], artifacts.MAX_BYTES),
        ("target/run_results.json", ["dbt", "ingest", "target"], artifacts.MAX_BYTES),
    ],
)
def test_a_huge_file_is_not_read(laptop, name, command, limit):
    with laptop.write(name, "").open("wb") as file:
        file.truncate(5_000_000_000)
    ran = capped(*command)
    assert (ran.returncode, f"limit of {limit:,} bytes" in ran.stderr) == (2, True)


def test_a_watch_on_too_many_rows_fetches_none(laptop):
    laptop.sql("CREATE VIEW silver.huge AS SELECT range AS id FROM range(20000001)")
    watch = {
        "monitoring_title": "Huge",
        "full_table_name": "silver.huge",
        "controls_option": "keys",
        "controls": [{"control_name": "id"}],
        "monitored_changes": ["new_keys"],
    }
    ran = capped("watch", laptop.write("watch.json", json.dumps(watch)), "--duckdb", laptop.lake)
    assert (ran.returncode, "the limit is 20,000,000" in ran.stdout) == (3, True)


def test_ten_thousand_tables_with_their_own_checks_are_within_the_limits(laptop):
    checks = """
    checks:
      - unique: id
      - not_null: [id, customer_id, amount]
      - range: {column: amount, min: 0, max: 1000}
      - accepted_values: {column: status, values: [new, paid, shipped]}"""
    suite = "tables:" + "".join(f"\n  silver.table_{n}:{checks}" for n in range(10_000))
    assert capped("validate", laptop.write("suite.yml", suite)).stdout == "dev: valid (1 suite)\n"
