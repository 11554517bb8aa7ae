"""`auto`, `cadence` and `volume` over days of loads."""

import re
from datetime import UTC, datetime

import pytest

from tablewatch.warehouses.catalog import Version
from tablewatch.warehouses.duckdb.engine import DuckDB
from tests.checks.loads import DAY, HOUR, LATE, MONDAY, ODD, RECOVERED, Feed

CADENCE = "tables: {silver.sales: {checks: [cadence]}}"
every_time = pytest.mark.parametrize("time", ["load time", "event time", "date", "none"])


def learnt(laptop, time, **options):
    """Returns the feed, and the next day, which is a Tuesday."""
    feed, days = Feed(laptop, time, **options).suite(), 15 if time == "none" else 1
    feed.run(-1, hour=23)
    assert feed.live(range(days), hours=(3, 4)) == []
    return feed, days


@pytest.mark.slow
@every_time
def test_a_missed_load_is_one_alert_and_its_end_says_whether_it_was_made_up(laptop, time):
    feed, day = learnt(laptop, time)
    assert feed.run(day, hour=3) == []
    assert feed.run(day, hour=12) == [LATE]
    assert re.match(r"due by \d\d:\d\d, last loaded 1d \d+h ago", feed.summary("cadence"))
    assert laptop.sql(
        feed.last.messages[0]["text"].partition("SELECT")[2].partition("\n")[0].join(["SELECT", ""])
    )
    assert feed.live([day + 1]) == [(day + 1, RECOVERED)]
    assert "has not been made up" in feed.summary("cadence")


def test_a_load_that_makes_up_for_a_missed_one_is_not_too_large(laptop):
    feed, day = learnt(laptop, "load time")
    feed.run(day, hour=12)
    assert feed.live([day + 1], share=2) == [(day + 1, RECOVERED)]
    assert "was made up" in feed.summary("cadence")


@pytest.mark.slow
@every_time
@pytest.mark.parametrize("share", [0.5, 2])
def test_a_short_or_doubled_load_fails_until_the_next_usual_one(laptop, time, share):
    feed, day = learnt(laptop, time)
    assert feed.live([day], share=share) == [(day, ODD)]
    assert re.match(r"[\d,]+ rows; Tuesdays bring (about )?(1,[01]00|9\d0)", feed.summary("volume"))
    assert feed.live([day + 1]) == [(day + 1, RECOVERED)]
    assert feed.summary("volume").endswith("the one that failed may still be wrong")
    assert feed.live(range(day + 2, day + 7)) == []
    assert "failed" not in feed.summary("volume")


def test_the_first_run_judges_the_latest_load_from_the_tables_own_past(laptop):
    feed = Feed(laptop).suite()
    feed.load(0, where="region <> 'north' OR id % 10 = 0", share=0.75)
    assert feed.run(0) == [ODD]


def test_a_short_load_says_in_which_column_the_rows_are_missing(laptop):
    feed = Feed(laptop).suite()
    feed.load(0, where="country <> 'US'")
    feed.run(0)
    assert feed.summary("volume").endswith("nearly all of the difference is in one `country`")
    assert feed.last.result("volume")["details"]["private"] == ["country = US"]


def test_a_load_that_is_under_way_is_not_short(laptop):
    feed, day = learnt(laptop, "load time")
    feed.run(day, hour=1.75)
    feed.load(day, hour=1.9, share=0.3)
    assert feed.run(day, hour=2) == []
    feed.load(day, hour=2.1, share=0.7)
    assert feed.run(day, hour=2.25) + feed.run(day, hour=3) == []


def test_a_rebuilt_table_is_judged_by_its_size_and_noticed_when_it_freezes(laptop):
    feed, day = learnt(laptop, "none", is_rebuilt=True)
    assert feed.live([day], share=0.6) == [(day, ODD)]
    assert feed.summary("volume") == "the table has 600 rows; it usually has about 1,000"
    assert feed.live([day + 1]) == [(day + 1, RECOVERED)]
    assert feed.run(day + 2, hour=12) == [LATE]


@pytest.mark.slow
def test_a_new_size_lingers_after_three_days_and_lapses_into_the_normal_one(laptop):
    feed, day = learnt(laptop, "load time")
    told = [
        (d, title) for d, title in feed.live(range(day, 25), share=3) if "reminder" not in title
    ]
    assert told == [
        (1, ODD),
        (4, "Unusual volume: silver.sales still failing, and lingering (suite)"),
        (18, "volume lapsed for silver.sales (suite)"),
    ]
    assert feed.live([25]) == [(25, ODD)]


@pytest.mark.slow
@pytest.mark.parametrize("later", [1, 3])
def test_after_an_acceptance_the_old_size_or_the_new_one_may_go_on(laptop, later):
    feed, day = learnt(laptop, "load time")
    feed.live([day], share=3)
    laptop.run("accept", "suite.yml", "--check", "volume")
    assert feed.run(day, hour=7) == ["volume accepted for silver.sales (suite)"]
    assert feed.live(range(day + 1, day + 10), share=later) == []


def test_a_holiday_is_neither_judged_nor_learnt_from(laptop):
    feed = Feed(laptop).suite("auto: silver.*\nholidays: [2026-03-10, 2026-03-11]")
    assert feed.live([0]) + feed.run(1, hour=12) + feed.live([2], share=0.1) == []
    assert feed.live(range(3, 10)) == []
    assert feed.run(10, hour=12) == [LATE]


@pytest.mark.parametrize(("holidays", "status"), [("US", "SKIPPED"), ("de-by", "FAILED")])
def test_a_countrys_holidays_are_known(laptop, holidays, status):
    Feed(laptop, past_days=1)
    suite = f"holidays: {holidays}\ntime_column: loaded_at\nsilver_tables: [sales]"
    assert (
        laptop.check(suite, now=MONDAY.replace(month=7, day=3, hour=12)).results[0]["status"]
        == status
    )


@pytest.mark.parametrize("holidays", ["Narnia", "XX", "2026-13-01"])
def test_unknown_holidays_are_refused(laptop, holidays):
    ran = laptop.check(f"auto: silver.*\nholidays: {holidays}")
    assert (ran.status, f"not `{holidays}`" in ran.stderr) == (2, True)


@pytest.mark.parametrize("time", ["load time", "none"])
def test_a_declared_due_time_needs_no_past_and_keeps_to_its_days(laptop, time):
    check = 'cadence: {due: "03:00", active_days: mon-fri}'
    feed = Feed(laptop, time, past_days=1).suite(f"tables: {{silver.sales: {{checks: [{check}]}}}}")
    feed.run(-1, hour=23)
    assert feed.live(range(5), hours=(3,)) + feed.run(5) + feed.run(6) + feed.run(7, hour=2) == []
    assert feed.run(7, hour=3) == [LATE]
    assert feed.summary("cadence").startswith("due by 03:00, last loaded 3d")
    assert feed.live([7], hour=5) == [(7, RECOVERED)]
    assert feed.run(8, hour=3) == [LATE]


def test_a_static_table_is_never_late_but_may_not_lose_its_rows(laptop):
    laptop.sql("CREATE TABLE silver.sales AS FROM range(500)")
    feed = Feed.__new__(Feed)
    feed.laptop = laptop
    assert feed.suite().run(0) == []
    assert feed.last.result("cadence")["details"]["learning"] is True
    assert feed.run(30) == []
    assert "no habit" in feed.summary("cadence")
    laptop.sql("DELETE FROM silver.sales")
    assert feed.run(31) == [ODD]


def test_exact_counts_take_the_place_of_scans(laptop, monkeypatch):
    def versions(self, tables):
        [(rows,)] = execute_rows(self)
        return {t.sql: Version(str(rows), proof="", rows=rows, rows_are_exact=True) for t in tables}

    def execute_rows(warehouse):
        return warehouse.query("SELECT COUNT(*) FROM silver.sales")

    monkeypatch.setattr(DuckDB, "versions", versions)
    feed, day = learnt(laptop, "date")
    scans, execute = [], DuckDB._execute
    monkeypatch.setattr(
        DuckDB, "_execute", lambda s, sql, *a: scans.append(sql) or execute(s, sql, *a)
    )
    assert feed.live(range(day, day + 7), hours=range(2, 5)) == []
    assert [sql for sql in scans if '"sales"' in sql and "03-1" not in sql] == []


def test_a_dropped_table_is_one_quiet_error_that_lapses(laptop):
    feed = Feed(laptop, past_days=1).suite()
    laptop.sql("CREATE TABLE silver.old AS SELECT 1; CREATE TABLE silver.x__dbt_tmp AS SELECT 1")
    feed.run(0)
    laptop.sql("DROP TABLE silver.old; DROP TABLE silver.x__dbt_tmp")
    runs = [laptop.check(now=MONDAY + days * DAY) for days in (1, 2, 5, 17, 18)]
    assert [ran.kinds for ran in runs] == [[], ["error"], [], ["resolved"], []]
    assert "lapsed" in runs[3].messages[0]["title"]


@pytest.mark.parametrize("is_extra", [False, True])
def test_a_late_or_extra_load_in_the_first_week_is_not_expected_a_week_later(laptop, is_extra):
    feed = Feed(laptop, "none", past_days=1).suite(CADENCE)
    feed.run(-1, hour=23)
    feed.live(range(1 + is_extra), hours=(3,))
    feed.run(1, hour=11)
    feed.live([1], hours=(13,), hour=12)
    assert feed.live(range(2, 10), hours=(3, 22)) == []
    assert feed.run(10, hour=12) == [LATE]


@pytest.mark.parametrize(("day", "titles"), [(0, []), (3, [LATE])])
def test_a_backtest_allows_for_rows_that_come_a_day_after_their_date(laptop, day, titles):
    Feed(laptop, "date").suite(every="6h").load(0)
    span = (
        "--from",
        (MONDAY - 3 * DAY).isoformat(),
        "--to",
        (MONDAY + day * DAY + 18 * HOUR).isoformat(),
    )
    replayed = laptop.run("backtest", "suite.yml", *span).messages
    assert [message["title"][6:] for message in replayed][:1] == titles


@pytest.mark.parametrize(("time", "column"), [("date", "order_date"), ("load time", "loaded_at")])
def test_a_backfill_is_named_and_its_query_reaches_the_old_days(laptop, time, column):
    feed, day = learnt(laptop, time)
    feed.live([day])
    feed.load(day - 70, share=3)
    assert feed.run(day, hour=7) == [ODD]
    found = re.search(
        rf"; ([\d,]+) have an old `{column}`, as in a backfill$", feed.summary("volume")
    )
    query = re.search("SELECT.*", feed.last.messages[0]["text"])[0]
    assert f"{laptop.sql(query)[-1][1]:,}" == found[1]


@pytest.mark.parametrize(
    ("time", "kept", "options", "severity"),
    [
        ("load time", 0, "", "CRITICAL"),
        ("date", 0, "", "CRITICAL"),
        ("none", 0, "", "CRITICAL"),
        ("load time", 5, "", "WARNING"),
        ("load time", 0, "severity: WARNING", "WARNING"),
    ],
)
def test_an_emptied_table_is_critical_unless_a_severity_is_set(
    laptop, time, kept, options, severity
):
    feed = Feed(laptop, time).suite(
        f"tables: {{silver.sales: {{checks: [volume: {{{options}}}]}}}}"
    )
    feed.run(-1, hour=23)
    feed.live([0], hours=(3, 6))
    laptop.sql(f"DELETE FROM silver.sales WHERE rowid >= {kept}")
    assert feed.run(0, hour=9) == [ODD]
    assert f"Severity: {severity}" in feed.last.messages[0]["text"]


def test_a_table_may_not_lose_its_rows_before_a_load_has_been_seen(laptop):
    feed = Feed(laptop, "date").suite()
    feed.run(-1, hour=23)
    laptop.sql("DELETE FROM silver.sales")
    assert feed.run(0) == [ODD]


@pytest.mark.parametrize(("share", "titles"), [(1, []), (0.5, [ODD, RECOVERED])])
def test_a_load_that_is_run_again_replaces_the_first_attempt(laptop, share, titles):
    feed = Feed(laptop).suite()
    told = feed.live([0], share=share)
    laptop.sql("DELETE FROM silver.sales WHERE loaded_at > '2026-03-09'")
    told += feed.live([0], hours=(10,), hour=9.5)
    assert [title for _, title in told] == titles
    assert re.match(r"1,0\d\d rows", feed.summary("volume"))


def test_deleting_a_second_copy_of_a_load_is_a_recovery(laptop):
    feed, day = learnt(laptop, "load time")
    feed.live([day], hours=(3,))
    assert feed.live([day], hour=5.5) == [(day, ODD)]
    laptop.sql("DELETE FROM silver.sales WHERE loaded_at > '2026-03-10 05:00'")
    assert feed.run(day, hour=7) == [RECOVERED]


def test_a_load_in_the_hour_before_the_clocks_go_back_is_not_forgotten(laptop):
    laptop.sql("""
        CREATE TABLE silver.sales AS
        SELECT TIMESTAMPTZ '2026-10-25 00:20Z' - INTERVAL (range) DAY AS loaded_at FROM range(28)
    """)
    laptop.write("suite.yml", "every: 15m\ntimezone: Europe/Berlin\nauto: silver.*")
    midnight = datetime(2026, 10, 25, tzinfo=UTC)
    assert [laptop.check(now=midnight, minutes=m).kinds for m in (0, 45, 60, 300)] == [[]] * 4


def test_taking_out_a_declared_due_time_does_not_bring_back_an_old_learnt_one(laptop):
    feed, day = learnt(laptop, "load time")
    feed.suite("tables: {silver.sales: {checks: [cadence: '05:00', volume, schema]}}").live([day])
    assert feed.suite().run(day, hour=8) == []


def test_loads_can_resume_after_months(laptop):
    feed = Feed(laptop, past_days=1).suite("tables: {silver.sales: {checks: [cadence: '05:00']}}")
    assert feed.run(0) == [LATE]
    assert feed.live([80]) == [(80, RECOVERED)]


@pytest.mark.parametrize("time", ["date", "none"])
def test_a_daily_run_notices_one_missed_load_and_takes_no_deletion_or_edit_for_it(laptop, time):
    feed = Feed(laptop, time, past_days=9).suite(CADENCE, every="1d")
    days = 9 if time == "none" else 2
    assert feed.live(range(days)) == []
    assert feed.run(days, hour=5.9) == [LATE]
    laptop.sql("DELETE FROM silver.sales WHERE id < 500")
    assert feed.run(days, hour=7) == []
    laptop.sql("UPDATE silver.sales SET amount = 1")
    assert feed.run(days, hour=8) == []
    assert feed.live([days + 1]) == [(days + 1, RECOVERED)]


def test_the_habit_of_a_table_of_dates_names_the_days_that_its_rows_have(laptop):
    feed = Feed(laptop, "date").suite(CADENCE)
    laptop.sql("DELETE FROM silver.sales WHERE isodow(order_date) > 5")
    feed.run(0)
    assert feed.last.result("cadence")["details"]["habit"] == "on weekdays"


def test_a_daily_run_expects_no_load_from_the_holiday_before_it(laptop):
    feed = Feed(laptop, "none", past_days=1).suite(f"holidays: 2026-03-18\n{CADENCE}", every="1d")
    assert feed.live(range(9), hours=(25,)) == []
    assert feed.run(9, hour=25) == []


def estimate(monkeypatch, rows):
    version = Version(str(rows), rows=rows)
    monkeypatch.setattr(DuckDB, "versions", lambda _, tables: {t.sql: version for t in tables})


def test_a_table_that_is_too_large_to_count_may_not_be_emptied(laptop, monkeypatch):
    estimate(monkeypatch, 50_000_000)
    feed, day = learnt(laptop, "load time")
    laptop.sql("CREATE TABLE kept AS FROM silver.sales; TRUNCATE silver.sales")
    estimate(monkeypatch, 0)
    assert feed.run(day, hour=1) == [ODD]
    laptop.sql("INSERT INTO silver.sales FROM kept")
    estimate(monkeypatch, 49_000_000)
    assert feed.run(day, hour=2) == [RECOVERED]


def test_an_estimate_that_included_deleted_rows_shows_no_loss(laptop, monkeypatch):
    monkeypatch.setattr("tablewatch.checks.loads.usual_sizes.LARGE_TABLE", 50_000)
    monkeypatch.setattr("tablewatch.checks.loads.time_column_reader.LARGE_TABLE", 50_000)
    estimate(monkeypatch, 100_000)
    feed, day = learnt(laptop, "load time")
    estimate(monkeypatch, 25_000)
    assert feed.live([day]) == []


def test_an_edit_that_has_it_learn_afresh_is_no_recovery(laptop):
    feed, day = learnt(laptop, "load time")
    laptop.sql("DELETE FROM silver.sales WHERE loaded_at < '2026-02-28'")
    assert feed.run(day, hour=0) == [ODD]
    (title,) = feed.suite("time_column: loaded_at\nauto: silver.*").run(day, hour=1)
    assert title == "volume closed for silver.sales (suite)"


def test_a_late_rebuild_is_not_said_to_lack_the_missed_rows(laptop):
    feed = Feed(laptop, is_rebuilt=True, past_days=1).suite(CADENCE)
    feed.live(range(9))
    assert feed.run(9, hour=12) == [LATE]
    assert feed.live([10]) == [(10, RECOVERED)]
    assert "made up" not in feed.summary("cadence")


@pytest.mark.parametrize(("is_reloaded", "titles"), [(True, []), (False, [ODD])])
def test_a_scheduled_run_waits_for_an_emptied_table_to_be_reloaded(laptop, is_reloaded, titles):
    def scheduled(minutes):
        ran = laptop.check(None, "--if-changed", now=MONDAY + 6 * HOUR, minutes=minutes)
        return [message["title"][6:] for message in ran.messages]

    Feed(laptop).suite(every="15m").load(0)
    scheduled(0)
    laptop.sql("CREATE TABLE main.kept AS FROM silver.sales; DELETE FROM silver.sales")
    assert scheduled(15) == []
    if is_reloaded:
        laptop.sql("INSERT INTO silver.sales FROM main.kept")
    assert scheduled(30) + scheduled(45) + scheduled(60) == titles


@pytest.mark.parametrize(("day", "share", "titles"), [(1, 0.3, []), (1, 3, [ODD]), (2, 0.3, [ODD])])
def test_the_load_that_holds_a_holidays_rows_may_be_short(laptop, day, share, titles):
    feed = Feed(laptop).suite("auto: silver.*\nholidays: 2026-03-09")
    feed.live(range(day))
    assert feed.live([day], share=share) == [(day, title) for title in titles]


def test_a_scheduled_run_learns_again_at_once_when_the_timezone_is_edited(laptop):
    feed = Feed(laptop).suite()
    feed.load(0, share=0.2)
    assert feed.run(0) == [ODD]
    ran = laptop.check(
        "every: 1h\ntimezone: Europe/Berlin\nauto: silver.*", "--if-changed", now=MONDAY + 7 * HOUR
    )
    assert (ran.result("volume")["status"], ran.messages) == ("FAILED", [])


@pytest.mark.slow
def test_loads_that_were_far_too_short_do_not_make_the_next_one_usual(laptop):
    feed = Feed(laptop).suite("tables: {silver.sales: {checks: [volume]}}")
    for day in (0, 2, 4, 8):
        assert feed.live([day], share=0.15) == [(day, ODD)]
        feed.live(range(day + 1, 8 if day == 4 else day + 2))


def test_the_date_of_the_newest_rows_is_not_given_as_the_time_of_a_load(laptop):
    feed = Feed(laptop, "date").suite(CADENCE)
    feed.run(-1)
    assert feed.summary("cadence").endswith("its newest rows are dated 1d 6h ago")


def test_a_load_that_also_deletes_old_rows_is_not_late(laptop):
    def scheduled(hour):
        ran = laptop.check(None, "--if-changed", now=MONDAY + hour * HOUR)
        return ran.result("cadence")["status"], ran.messages

    feed = Feed(laptop).suite("tables: {silver.sales: {checks: [{cadence: {due: '03:00'}}]}}")
    scheduled(2)
    feed.load(0)
    laptop.sql("DELETE FROM silver.sales WHERE loaded_at < '2026-03-02'")
    assert scheduled(3) == ("PASSED", [])
