import pytest

ADD = "ALTER TABLE silver.orders ADD note VARCHAR"


@pytest.mark.parametrize(
    ("change", "summary"),
    [
        (ADD, "added note"),
        ("ALTER TABLE silver.orders DROP email", "dropped email"),
        ("ALTER TABLE silver.orders ALTER id TYPE VARCHAR", "retyped id from BIGINT to VARCHAR"),
    ],
)
def test_a_change_fails_until_it_is_accepted(laptop, orders, change, summary):
    assert orders("schema").status == 0
    laptop.sql(change)
    assert laptop.check(minutes=1).result("schema")["details"]["summary"] == summary
    assert laptop.check(minutes=2).result("schema")["state_change"] == "STILL_FAILING"
    accepted = laptop.run("accept", "suite.yml", "--table", "silver.ord*").json["accepted"]
    assert [(a["suite"], a["table"], a["change"]) for a in accepted] == [
        ("suite", "silver.orders", summary)
    ]
    assert laptop.check(minutes=3).kinds == ["resolved"]
    assert laptop.run("accept", "suite.yml").json["accepted"] == []


def test_reverting_a_change_recovers(laptop, orders):
    orders("schema")
    laptop.sql(ADD)
    laptop.check(minutes=1)
    laptop.sql("ALTER TABLE silver.orders DROP note")
    assert laptop.check(minutes=2).kinds == ["resolved"]


def test_a_change_accepted_before_any_run_sees_it_never_alerts(laptop, orders):
    orders("schema")
    laptop.sql(ADD)
    laptop.run("accept", "suite.yml")
    assert laptop.check(minutes=1).kinds == []


def test_accepting_one_change_does_not_accept_the_next(laptop, orders):
    orders("schema")
    laptop.sql(ADD)
    laptop.run("accept", "suite.yml")
    laptop.sql("ALTER TABLE silver.orders DROP email")
    assert laptop.check(minutes=1).result("schema")["details"]["dropped"] == ["email"]


def test_the_accepted_schema_outlasts_a_missing_table(laptop, orders):
    orders("schema")
    laptop.sql("ALTER TABLE silver.orders RENAME TO old")
    assert laptop.check(minutes=1).kinds == ["error"]
    laptop.sql("CREATE TABLE silver.orders AS SELECT * EXCLUDE (email) FROM silver.old")
    assert laptop.check(minutes=2).result("schema")["status"] == "FAILED"


def test_an_allowed_addition_is_missed_when_it_goes(laptop, orders):
    orders("schema: {allow_added: true}")
    laptop.sql(ADD)
    assert laptop.check(minutes=1).status == 0
    laptop.sql("ALTER TABLE silver.orders DROP note")
    assert laptop.check(minutes=2).status == 1


def test_declared_columns_take_families_or_the_engines_own_types(orders):
    declared = (
        "{ID: integer, customer_id: text, region: varchar, email: , amount: 'DECIMAL(10, 2)',"
        " placed_at: timestamp, shipped_at: date}"
    )
    details = orders(f"schema: {{columns: {declared}}}").result("schema")["details"]
    assert details["added"] == ["silver_processed_timestamp"]
    assert details["dropped"] == ["shipped_at"]
    assert details["retyped"] == ["customer_id from text to BIGINT"]


def test_accepting_for_a_table_that_has_nothing_to_accept_is_refused(laptop, orders):
    orders("schema")
    ran = laptop.run("accept", "suite.yml", "--table", "silver.ordres")
    assert (ran.status, "`silver.ordres` matches no table" in ran.stderr) == (2, True)
