"""What can be told of a connection without reaching it."""

import subprocess
import sys

import pytest

from tablewatch.warehouses.budget import read_budget
from tests.support import tablewatch

SETTINGS = """
    connections:
      lake: {type: databricks, host: example.cloud.databricks.com, warehouse_id: abc123}
      snow: {type: snowflake, account: example-test}
      big: {type: bigquery, project: example}
      shop: {type: postgres, host: db.example.com, database: shop}
"""


@pytest.mark.parametrize(
    ("connection", "complaint"),
    [
        ("type: databricks, host: 'http://example.com', warehouse_id: a", "an https address"),
        ("type: databricks, host: 'https://me:pw@example.com', warehouse_id: a", "no user"),
        ("type: databricks, host: example.com", "needs `warehouse_id`"),
        ("type: bigquery, max_bytes_billed: 1000", "must be at least 10,485,760"),
        ("type: postgres, host: a, database: b, sslmode: prefer", "verify-full"),
        ("type: postgres, host: a, database: b, sslrootcert: [c]", "a single value"),
    ],
)
def test_a_bad_connection_is_refused_with_its_line(laptop, connection, complaint):
    laptop.write("config/settings.yml", f"connections:\n  lake: {{{connection}}}")
    ran = tablewatch("validate")
    assert ran.status == 2
    assert "settings.yml:2" in ran.stderr
    assert complaint in ran.stderr


def test_validating_imports_no_driver(laptop):
    laptop.write("config/settings.yml", SETTINGS)
    command = [sys.executable, "-X", "importtime", "-m", "tablewatch", "validate"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "tablewatch.warehouses.remote" in imports
    assert not any(f" {name}" in imports for name in ("psycopg", "google.", "snowflake.connector"))


def test_a_missing_driver_names_the_extra_that_installs_it(laptop, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.setenv("TABLEWATCH_SECRET_SHOP", "{}")
    laptop.write("config/settings.yml", SETTINGS)
    laptop.write("suite.yml", "{connection: shop, silver_tables: [orders]}")
    ran = tablewatch("check", "suite.yml", "--json")
    assert "its `postgres` extra" in ran.result("run")["details"]["summary"]


@pytest.mark.parametrize(
    ("text", "amount", "is_bytes"),
    [
        ("500GB", 500e9, True),
        ("1.5 TiB", 1.5 * 2**40, True),
        ("1,000 mb", 1e9, True),
        ("10485760", 10 * 2**20, True),
        ("500m", 30_000, False),
        ("1h 30m", 5400, False),
    ],
)
def test_a_budget_is_a_size_or_a_time(text, amount, is_bytes):
    assert read_budget(text)[:2] == (amount, is_bytes)


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("daily_budget: 5GB", "only BigQuery bills bytes"),
        ("daily_budget: $5", "a size such as 500GB"),
        ("daily_budget: 0", "a size such as 500GB"),
        ("wake: 1h", "`wake`"),
    ],
)
def test_a_limit_that_could_not_be_kept_is_refused(laptop, option, said):
    laptop.write("config/settings.yml", f"connections: {{a: {{type: duckdb, path: a, {option}}}}}")
    ran = tablewatch("validate")
    assert (ran.status, said in ran.stderr) == (2, True)
