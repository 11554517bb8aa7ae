"""Which rows a rule judges, and how its incident goes on and ends."""

import re

import pytest

from tablewatch.warehouses.catalog import Version
from tablewatch.warehouses.duckdb.engine import DuckDB
from tablewatch.warehouses.errors import TooCostly

DAY = 1440
RANGE = "range: {column: amount, min: 0}"
QUERY = "sql: 'SELECT * FROM {rows} AS r WHERE amount < 0'"


class Orders:
    """A table, and a suite with one check on it. Times are in minutes from the first run."""

    def __init__(self, laptop):
        self.laptop = laptop
        laptop.sql("CREATE TABLE silver.orders (id INT, amount INT, ts TIMESTAMP)")
        self.last_id = 0
        self.load(-5)

    def load(self, minutes, amount=1, id=None):
        self.last_id += 1
        time = f"TIMESTAMP '2026-03-10 12:00' + INTERVAL ({minutes}) MINUTE"
        self.laptop.sql(
            f"INSERT INTO silver.orders VALUES ({id or self.last_id}, {amount}, {time})"
        )

    def start(self, check=RANGE, heading="", minutes=0):
        suite = f"{heading}\ntime_column: ts\ntables:\n  silver.orders:\n    checks: [{{{check}}}]"
        return self.laptop.check(suite, minutes=minutes)

    def run(self, minutes, *options):
        return self.laptop.check(None, *options, minutes=minutes)

    def titles(self, minutes):
        titles = (message["title"] for message in self.run(minutes).messages)
        return [title.removeprefix("[DEV] ").removesuffix(" (suite)") for title in titles]


@pytest.fixture
def orders(laptop):
    return Orders(laptop)


@pytest.fixture
def large(monkeypatch):
    version = Version("always the same", rows=50_000_000)
    monkeypatch.setattr(DuckDB, "versions", lambda self, tables: {t.sql: version for t in tables})


def refuse(monkeypatch, is_too_much):
    try_query = DuckDB.try_query

    def limited(self, sql, *limit):
        if is_too_much(sql):
            raise TooCostly("the query would read more than the limit")
        return try_query(self, sql, *limit)

    monkeypatch.setattr(DuckDB, "try_query", limited)


def test_a_daily_suite_judges_the_whole_day_and_nothing_older(orders):
    orders.load(-20 * 60, amount=-1)
    orders.load(-25 * 60, amount=-1)
    result = orders.start(heading="every: 1d").result("range")
    assert result["metric_value"] == 1
    assert result["details"]["rows_from"] == "2026-03-09T12:00:00Z"


def test_a_key_that_repeats_an_hour_later_is_found_unless_only_windows_count(orders):
    orders.start("unique: id}, {unique: {column: id, window_only: true}")
    orders.load(55, id=1)
    assert [result["status"] for result in orders.run(60).results] == ["FAILED", "PASSED"]


def test_bad_rows_linger_once_and_lapse_after_two_weeks(orders):
    orders.start()
    orders.load(10, amount=-1)
    assert orders.titles(15) == ["Values out of range: silver.orders failing"]
    orders.load(20)
    assert orders.titles(30) == ["Values out of range: silver.orders still failing, and lingering"]
    result = (later := orders.run(13 * DAY)).result("range")
    assert (result["status"], result["details"]["lingering"], later.kinds) == ("FAILED", True, [])
    (message,) = orders.run(15 * DAY).messages
    assert "range lapsed for silver.orders" in message["title"]
    assert "still 1 row with amount below 0" in message["text"]
    assert "recovered" not in message["title"] + message["text"]


def test_new_bad_rows_are_news_again_but_a_trickle_is_one_failure(orders):
    orders.start()
    told = []
    for step in range(1, 11):
        orders.load(15 * step - 1, amount=-(step % 2))
        told += [(step, "lingering" in title) for title in orders.titles(15 * step)]
    assert told == [(1, False), (2, True), (3, False)]


def test_accepted_rows_are_let_be_and_later_ones_are_not(laptop, orders):
    orders.load(-1, amount=-1)
    orders.start()
    (incident,) = laptop.run("status").json["incidents"]
    assert laptop.run("accept", "suite.yml", "--incident", incident["id"]).status == 0
    assert orders.titles(15) == ["range accepted for silver.orders"]
    orders.load(20, amount=-1)
    assert orders.run(30).result("range")["metric_value"] == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--check", "row_count"), "edit the suite"),
        (("--check", "row_cuont"), "did you mean `row_count`"),
        (("--incident", "0123"), "no suite has an open incident"),
    ],
)
def test_what_cannot_be_accepted_is_refused(laptop, orders, options, cause):
    orders.start("row_count: 5")
    ran = laptop.run("accept", "suite.yml", *options)
    assert (ran.status, cause in ran.stderr) == (2, True)


def test_a_table_has_not_recovered_while_something_else_is_open_on_it(laptop, orders):
    orders.load(-1, amount=-1, id=1)
    orders.start("range: {column: amount, min: 0}}, {unique: id")
    laptop.sql("UPDATE silver.orders SET amount = 1")
    assert orders.titles(1) == ["1 incident over in silver.orders, with others still open"]


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("check", [RANGE, QUERY, "references: {column: amount, to: silver.prices}"])
def test_a_table_that_is_being_reloaded_has_not_recovered(request, laptop, orders, check, is_large):
    if is_large:
        request.getfixturevalue("large")
    laptop.sql("CREATE TABLE silver.prices AS SELECT 1 AS amount")
    orders.load(-2 * DAY, amount=-1)
    orders.load(-1, amount=-1)
    orders.start(check)
    laptop.sql("CREATE TABLE kept AS FROM silver.orders; DELETE FROM silver.orders")
    assert [orders.run(1).kinds, orders.run(2, "--if-changed").kinds] == [[], []]
    laptop.sql("INSERT INTO silver.orders FROM kept")
    reloaded = orders.run(3)
    assert (reloaded.kinds, reloaded.results[0]["metric_value"]) == ([], 1)


@pytest.mark.parametrize("check", [RANGE, QUERY])
def test_naming_a_time_column_does_not_fix_the_old_bad_rows(laptop, orders, check):
    orders.load(-2 * DAY, amount=-1)
    assert laptop.check(f"tables: {{silver.orders: {{checks: [{check}]}}}}").kinds == ["failure"]
    (message,) = orders.start(check, minutes=5).messages
    assert "recovered" not in message["title"]
    assert "no longer among those that it checks" in message["text"]


@pytest.mark.parametrize(
    ("options", "words"),
    [("min: -5", "the rule has been edited"), ("min: 0, tolerance: 1", "few enough bad rows")],
)
def test_a_looser_rule_does_not_say_that_rows_were_fixed(orders, options, words):
    orders.load(-1, amount=-1)
    orders.start()
    ran = orders.start(f"range: {{column: amount, {options}}}", minutes=5)
    assert ran.result("range")["details"]["summary"].startswith(words)


def test_a_rates_recovery_speaks_of_the_latest_rows(orders):
    orders.load(-1, amount=-1)
    orders.start("range: {column: amount, min: 0, tolerance: 10%}")
    assert orders.run(60).kinds == []
    orders.load(70)
    assert "the latest rows are within the limit" in orders.run(75).messages[0]["text"]


def test_inactive_hours_postpone_rows_and_do_not_count_as_age(orders):
    orders.start("range: {column: amount, min: 0}}, {freshness: 90", "active_hours: 09:00-13:00")
    orders.load(120, amount=-1)
    assert {result["status"] for result in orders.run(180).results} == {"SKIPPED"}
    morning = orders.run(21 * 60 + 30)
    assert [(r["status"], r["metric_value"]) for r in morning.results] == [
        ("FAILED", 1),
        ("PASSED", 30),
    ]


def test_a_table_without_the_default_time_column_is_judged_whole(laptop, orders):
    orders.load(-90 * DAY, amount=-1)
    ran = laptop.check("tables: {silver.orders: {checks: [range: {column: amount, min: 0}]}}")
    assert (ran.result("range")["metric_value"], ran.result("range")["status"]) == (1, "FAILED")


def test_a_skipped_run_is_not_behind(orders):
    orders.start()
    summary = orders.run(15, "--if-changed").result("range")["details"]["summary"]
    assert summary == "no new rows since 2026-03-10 12:00 UTC"


@pytest.mark.usefixtures("large")
class TestALargeTable:
    def test_it_gets_only_a_daily_look_at_its_history(self, laptop, orders):
        orders.start()
        reads = [laptop.run("plan", "suite.yml", minutes=m).json["plans"][0] for m in (15, DAY)]
        assert [plan["reads"]["silver.orders"] for plan in reads] == [
            ["the rows after 2026-03-10 11:55 UTC"],
            ["the rows after 2026-03-10 11:55 UTC", "a count of all rows"],
        ]

    def test_a_long_gap_is_caught_up_in_pieces(self, orders):
        orders.start()
        orders.load(20 * DAY, amount=-1)
        result = orders.run(30 * DAY).result("range")
        assert "caught up to 2026-03-26 12:00 UTC so far" in result["details"]["summary"]
        assert orders.run(30 * DAY + 1).kinds == ["failure"]

    def test_a_piece_over_the_cost_limit_is_shortened(self, orders, monkeypatch):
        orders.start()
        orders.load(5 * 60)
        orders.load(11 * 60)
        orders.load(15 * 60, amount=-1)
        refuse(monkeypatch, lambda sql: "03-10 11:55" in sql and "03-11 04:00" in sql)
        assert orders.run(16 * 60).result("range")["status"] == "FAILED"

    def test_a_look_over_the_cost_limit_is_reported_once(self, orders, monkeypatch):
        refuse(monkeypatch, lambda sql: re.search(r'"orders"(?! WHERE)', sql))
        assert orders.start("unique: id").kinds == ["error"]
        orders.load(2 * DAY - 5)
        assert orders.run(2 * DAY).kinds == []
        orders.load(2 * DAY + 5, id=9)
        orders.load(2 * DAY + 6, id=9)
        assert orders.run(2 * DAY + 15).kinds == ["failure"]


@pytest.mark.parametrize(
    "check",
    [
        "sql: {query: 'SELECT * FROM {rows} AS r WHERE amount < 0', whole_table: true}",
        f"threshold: {{metric: bad_rows, rules: [{RANGE}], max: 0}}",
        "threshold: {metric: distinct_count, column: amount, max: 1}",
    ],
)
def test_a_count_of_faults_needs_rows_to_recover(laptop, orders, check):
    orders.load(-1, amount=-1)
    assert orders.start(check).kinds == ["failure"]
    laptop.sql("DELETE FROM silver.orders")
    assert orders.run(60).kinds == []
    orders.load(65)
    assert orders.run(70).kinds == ["resolved"]
