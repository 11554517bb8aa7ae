"""`volume` on a small table whose loads vary so much that twice the rows is a passing size."""

import pytest

from tablewatch.warehouses.duckdb.engine import DuckDB
from tests.checks.loads import Feed

ODD, RECOVERED = "Unusual volume: silver.sales failing (suite)", "silver.sales recovered (suite)"
SHARES = [0.1, 0.06, 0.15, 0.12, 0.07, 0.16, 0.09, 0.13, 0.05, 0.11]


def noisy(laptop, time="load time", **columns):
    feed = Feed(laptop, time, past_days=40).suite()
    laptop.sql("DELETE FROM silver.sales")
    for day in range(-28, 0):
        feed.load(day, share=SHARES[day % 10], **columns)
    feed.run(-1, hour=23)
    assert feed.live([0], hours=(3, 6), share=0.1, **columns) == []
    return feed


def write_twice(feed, day, share=0.1, **columns):
    """The second write is an hour later."""
    [(before,)] = feed.laptop.sql("SELECT COUNT(*) FROM silver.sales")
    feed.load(day, share=share, **columns)
    later = "REPLACE (loaded_at + INTERVAL 1 HOUR AS loaded_at)" * (feed.time == "load time")
    feed.laptop.sql(f"INSERT INTO silver.sales SELECT * {later} FROM silver.sales OFFSET {before}")


@pytest.fixture
def looks(monkeypatch):
    found, execute = [], DuckDB._execute

    def noting(warehouse, sql, *rest):
        found.extend([sql] * ("DISTINCT" in sql and '"sales"' in sql))
        return execute(warehouse, sql, *rest)

    monkeypatch.setattr(DuckDB, "_execute", noting)
    return found


@pytest.mark.parametrize("time", ["load time", "event time", "date"])
def test_a_load_that_was_written_twice_fails_until_the_next_good_one(laptop, time):
    feed = noisy(laptop, time)
    write_twice(feed, 1)
    assert feed.run(1) + feed.run(1, hour=7) == [ODD]
    result = feed.last.result("volume")
    rows = int(result["metric_value"])
    assert rows < result["details"]["expected_max"]
    assert f"written twice, as {rows // 2} rows repeat another" in feed.summary("volume")
    assert feed.live([2], share=0.1) == [(2, RECOVERED)]


@pytest.mark.parametrize("kept", ["MIN", "MAX"])
def test_deleting_either_copy_is_a_recovery(laptop, kept):
    feed = noisy(laptop)
    write_twice(feed, 1)
    assert feed.run(1) == [ODD]
    one_of_each = f"SELECT {kept}(rowid) FROM silver.sales GROUP BY id"
    laptop.sql(f"DELETE FROM silver.sales WHERE rowid NOT IN ({one_of_each})")
    assert feed.run(1, hour=7) == [RECOVERED]
    assert feed.summary("volume").startswith("103 rows;")


def test_it_does_not_recover_while_loads_are_written_twice_and_can_be_accepted(laptop):
    feed, told = noisy(laptop), []
    for day, share in enumerate([0.1, 0.1, 0.05, 0.1], start=1):
        write_twice(feed, day, share)
        told += feed.run(day)
    assert [title for title in told if "still failing" not in title] == [ODD]
    laptop.run("accept", "suite.yml", "--check", "volume")
    assert feed.run(4, hour=7) == ["volume accepted for silver.sales (suite)"]
    for day in (5, 6, 7):
        write_twice(feed, day)
        assert feed.run(day) == []


def test_a_usual_load_is_not_read_and_a_large_one_is_read_once(laptop, looks):
    feed = noisy(laptop)
    looks.clear()
    assert (feed.live([1], hours=(3, 4), share=0.09), looks) == ([], [])
    assert feed.live([2], hours=(3,), share=0.2) == []
    asked = len(looks)
    laptop.sql("UPDATE silver.sales SET amount = amount + 1")
    assert (feed.run(2, hour=4), asked > 0, len(looks)) == ([], True, asked)


def test_many_rows_that_are_alike_among_others_are_no_second_write(laptop):
    group = {"id": "CASE WHEN id % 5 < 2 THEN id END"}
    group |= {name: f"CASE WHEN id % 5 < 2 THEN {name} END" for name in ("amount", "email")}
    assert noisy(laptop).live([1], share=0.2, **group) == []


def test_a_second_write_is_found_where_some_rows_always_repeat(laptop):
    some_alike = {name: f"CASE WHEN id % 3 > 0 THEN {name} END" for name in ("id", "amount")}
    some_alike["email"] = "'a'"
    feed = noisy(laptop, **some_alike)
    write_twice(feed, 1, **some_alike)
    assert feed.run(1) == [ODD]
    assert "written twice" in feed.summary("volume")


def test_a_table_whose_rows_always_repeat_does_not_fail(laptop):
    alike = {"id": "id % 5", "amount": "1", "email": "'a'"}
    assert noisy(laptop, **alike).live([1], share=0.2, **alike) == []
