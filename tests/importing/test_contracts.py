"""A contract under config/contracts/ is a unit like any suite."""

import pytest

from tests.support import tablewatch

PATH = "config/contracts/sales/orders.odcs.yaml"
CONTRACT = """
apiVersion: v3.1.0
kind: DataContract
status: active
description:
  purpose: “Orders”
team: {name: Sales}
servers:
  - {server: test, type: duckdb, schema: bronze, environment: dev}
  - {server: live, type: duckdb, schema: silver, environment: production}
schema:
  - name: orders
    properties:
      - {name: id, required: true}
    quality:
      - {type: text, description: Totals agree with the ledger}
"""
UNCHECKED = "bronze.orders: quality rule `text` (line 15) is not checked: it is a description"


def with_settings(settings):
    return f"{CONTRACT}customProperties: [{{property: tablewatch, value: {{{settings}}}}}]\n"


@pytest.fixture(autouse=True)
def orders(laptop):
    laptop.sql("CREATE TABLE bronze.orders AS SELECT CAST(NULL AS INT) AS id")
    laptop.sql("CREATE TABLE silver.orders AS SELECT 1 AS id")
    laptop.write("config/settings.yml", "connections: {lake: {type: duckdb, path: lake.duckdb}}")
    laptop.write(PATH, CONTRACT)


def test_it_alerts_its_team_and_follows_edits(laptop):
    assert laptop.run("check").kinds == ["failure"]
    (incident,) = laptop.run("status").json["incidents"]
    assert (incident["unit"], incident["team"], incident["severity"]) == (
        "checks/orders",
        "Sales",
        "CRITICAL",
    )
    laptop.write(PATH, CONTRACT.replace("required: true", "required: false"))
    assert (laptop.run("check", minutes=1).status, laptop.run("status").json["incidents"]) == (
        0,
        [],
    )


def test_the_environment_chooses_the_server(laptop):
    ran = laptop.run("check", "--env", "prod")
    assert (ran.status, {result["table_name"] for result in ran.results}) == (0, {"silver.orders"})


def test_a_rule_that_is_not_checked_shows_everywhere(laptop):
    assert laptop.run("check").result("unchecked")["status"] == "SKIPPED"
    assert UNCHECKED in tablewatch("validate").stderr
    assert UNCHECKED in tablewatch("validate", PATH).stderr
    assert UNCHECKED in tablewatch("plan").stdout
    assert UNCHECKED in tablewatch("doctor").stdout
    assert UNCHECKED in laptop.run("status").json["units"][0]["unchecked"][0]
    assert "checks/orders has 1 rule that it cannot check" in tablewatch("status").stderr


def test_it_shows_in_a_list_that_is_too_long_for_passes(laptop):
    rules = "".join(f"      - {{metric: rowCount, mustBeLessThan: {n}}}\n" for n in range(2, 50))
    laptop.write(PATH, CONTRACT + rules)
    assert "is not checked" in tablewatch("check").stdout


def test_it_runs_as_its_import_does(laptop):
    suite = tablewatch("import", PATH, "--server", "test").stdout
    direct = laptop.run("check", PATH).verdicts
    assert direct.pop(("bronze.orders", "unchecked")) == "SKIPPED"
    assert laptop.check(suite).verdicts == direct != {}


def test_a_custom_property_takes_a_suites_keys(laptop):
    laptop.write(PATH, with_settings("every: 1d, name: sales, server: live, connection: lake"))
    (plan,) = laptop.run("plan").json["plans"]
    assert (plan["suite"], plan["runs_per_month"], [*plan["reads"]]) == (
        "sales",
        30,
        ["silver.orders"],
    )


@pytest.mark.parametrize(
    "text", [with_settings("environments: [prod]"), CONTRACT.replace("active", "retired")]
)
def test_it_does_not_run_when_retired_or_meant_for_elsewhere(laptop, text):
    laptop.write(PATH, text)
    assert tablewatch("validate").stdout == "dev: valid (nothing runs)\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (with_settings("evry: 1d"), "orders.odcs.yaml:16: unknown key `evry`"),
        (with_settings("environments: [prd]"), "unknown environment `prd`"),
        (with_settings("server: gone"), "there is no server `gone`; choose from test, live"),
        (CONTRACT.replace("kind: DataContract", ""), "this is no ODCS contract"),
        (
            CONTRACT.replace("- name: orders", "- name: orders\n    physicalType: topic"),
            "nothing that can be checked",
        ),
        (
            CONTRACT.replace("required: true", "required: maybe"),
            "yaml:13: `required` must be true or false",
        ),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_a_mistake_is_named(laptop, text, cause):
    laptop.write(PATH, text)
    ran = tablewatch("validate")
    assert (ran.status, cause in ran.stderr) == (2, True), ran.stderr


def test_it_cannot_share_its_name_with_a_suite(laptop):
    laptop.write("config/suites/orders.yml", "bronze_tables: [orders]")
    assert "`orders` is also the name of" in tablewatch("validate").stderr
