"""What a suite's messages tell the person on call to do, and how they count."""

import re
import shlex

from tests.checks.loads import HOUR, MONDAY, Feed


def rules(*checks):
    return f"tables: {{silver.sales: {{time_column: loaded_at, checks: [{', '.join(checks)}]}}}}"


def follow_advice(feed):
    command = re.search(r"`tablewatch (.*?)`", feed.last.messages[0]["text"])[1]
    return feed.laptop.run(*shlex.split(command), "suite.yml").json["accepted"]


def test_a_lingering_incident_gives_the_command_that_ends_it(laptop):
    feed = Feed(laptop, past_days=1).suite(rules("not_null: amount"))
    feed.run(-1)
    feed.live([0], amount="NULL")
    assert "lingering" in feed.live([1])[0][1]
    follow_advice(feed)
    assert feed.run(1, hour=7) == ["not_null accepted for silver.sales (suite)"]


def test_a_changed_schema_gives_a_command_that_accepts_only_that_table(laptop):
    feed = Feed(laptop, past_days=1).suite("tables: {silver.*: {checks: [schema]}}")
    laptop.sql('CREATE TABLE silver."a b" (n INT)')
    feed.run(0)
    laptop.sql('ALTER TABLE silver."a b" ADD m INT; ALTER TABLE silver.sales ADD m INT')
    feed.run(1)
    assert [each["table"] for each in follow_advice(feed)] == ["silver.a b"]


def test_a_rule_that_follows_a_renamed_column_is_not_called_unmonitored(laptop):
    feed = Feed(laptop, past_days=1).suite(rules("not_null: cost"))
    laptop.check(now=MONDAY)
    assert feed.suite(rules("not_null: amount")).run(1) == [
        "not_null closed for silver.sales (suite)"
    ]
    assert "no longer monitored" not in feed.last.messages[0]["text"]


def test_a_title_that_counts_tables_counts_the_new_ones_in_tables(laptop):
    laptop.sql("CREATE TABLE silver.a AS SELECT 1 AS m; CREATE TABLE silver.b AS SELECT 1 AS n")
    suite = "tables: {silver.*: {checks: [not_null: n, unique: n]}}"
    laptop.check(suite, now=MONDAY)
    laptop.sql("ALTER TABLE silver.b RENAME n TO m")
    [message] = laptop.check(now=MONDAY + HOUR).messages
    assert message["title"] == "[DEV] 2 tables could not be checked, 1 new (suite)"


def test_old_rows_that_an_update_spoilt_are_not_said_to_be_added(laptop):
    feed = Feed(laptop, past_days=2).suite(rules("not_null: amount"))
    feed.run(0)
    laptop.sql("UPDATE silver.sales SET amount = NULL WHERE rowid < 5")
    feed.run(1)
    assert "5 rows with a null amount (limit 0), added or changed since" in feed.summary("not_null")
