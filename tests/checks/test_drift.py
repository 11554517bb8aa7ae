import pytest

from tests.checks.loads import HOUR, MONDAY, Feed

SUITE = "tables: {silver.sales: {checks: [drift]}}"
DRIFT, RECOVERED = (
    "Drift in the data: silver.sales failing (suite)",
    "silver.sales recovered (suite)",
)
FAULTS = {
    "`amount` is about 100 times its usual size": {"amount": "amount * 100"},
    "`amount` is about 100 times smaller than usual": {"amount": "amount / 100"},
    "`amount` is zero in": {"amount": "amount * (id % 2)"},
    "`email` is null in": {"email": "CASE WHEN id % 4 > 0 THEN email END"},
    "`country` has a new value in": {"country": "replace(country, 'FR', 'fr')"},
    "one value of `country` makes up": {"country": "'DE'"},
}


def learnt(laptop, time="load time", **options):
    feed, days = Feed(laptop, time, **options).suite(SUITE), 9 if time == "none" else 1
    assert feed.live(range(days)) == []
    return feed, days


@pytest.mark.slow
@pytest.mark.parametrize(
    "table",
    [{"time": time} for time in ("load time", "event time", "date", "none")]
    + [{"time": "none", "is_rebuilt": True}],
    ids=str,
)
def test_each_fault_is_named_and_ends_with_the_next_usual_load(laptop, table):
    feed, day = learnt(laptop, **table)
    for words, spoilt in FAULTS.items():
        assert feed.live([day], **spoilt) == [(day, DRIFT)]
        assert words in feed.summary("drift")
        assert feed.last.result("drift")["details"]["columns"] == list(spoilt)
        assert feed.live([day + 1]) == [(day + 1, RECOVERED)]
        assert ("may still be wrong" in feed.summary("drift")) is not feed.is_rebuilt
        day += 2


def test_ids_and_calendar_columns_are_no_drift(laptop):
    feed, day = learnt(laptop)
    assert feed.live([day], id="id * 1000", order_month="12") == []


@pytest.mark.parametrize(
    ("today", "told"),
    [
        ({"country": "CASE WHEN id % 5 > 0 THEN 'DE' ELSE 'US' END"}, []),
        ({"email": "CASE WHEN id % 4 > 0 THEN 'u' || id END"}, []),
        ({"country": "'DE'"}, [(1, DRIFT)]),
        ({"email": "'u' || id"}, [(1, DRIFT)]),
    ],
    ids=str,
)
def test_a_small_loads_mix_may_shift_and_its_nulls_fill_unless_nearly_all_rows_change(
    laptop, today, told
):
    usual = {
        "country": "CASE WHEN id % 10 = 0 THEN 'DE' WHEN id % 10 = 1 THEN 'FR' ELSE 'US' END",
        "email": "CASE WHEN id % 10 = 0 THEN 'u' || id END",
    }
    feed = Feed(laptop, past_days=1).suite(SUITE)
    laptop.sql("DELETE FROM silver.sales")
    for day in range(-14, 0):
        feed.load(day, share=0.1, **usual)
    assert feed.live([0], share=0.1, **usual) == []
    assert feed.live([1], share=0.1, **usual | today) == told


@pytest.mark.parametrize(("one_in", "is_told"), [(6, True), (90, False)])
def test_some_rows_of_a_small_load_in_another_unit_are_found_but_not_one(laptop, one_in, is_told):
    feed = Feed(laptop, past_days=1).suite(SUITE)
    laptop.sql("DELETE FROM silver.sales")
    for day in range(-14, 0):
        feed.load(day, share=0.1)
    assert feed.live([0], share=0.1) == []
    cents = f"amount * CASE WHEN id % {one_in} = 0 THEN 100 ELSE 1 END"
    assert feed.live([1], share=0.1, amount=cents) == [(1, DRIFT)] * is_told
    assert ("`amount` mixes very different sizes" in feed.summary("drift")) is is_told
    assert feed.live([2], share=0.1) == [(2, RECOVERED)] * is_told


def test_a_new_value_goes_only_where_rows_may(laptop):
    feed, day = learnt(laptop)
    feed.live([day], country="replace(country, 'FR', 'Atlantis')")
    details = feed.last.result("drift")["details"]
    assert "new in country: Atlantis" in details.pop("private")
    assert "Atlantis" not in str(details)


def test_it_says_where_the_fault_is(laptop):
    feed, day = learnt(laptop)
    feed.live([day], amount="amount * CASE WHEN region = 'east' THEN 100 ELSE 1 END")
    assert feed.summary("drift").endswith("nearly all of the difference is in one `region`")


def test_a_fix_in_place_recovers_at_once(laptop):
    feed, day = learnt(laptop)
    feed.live([day], amount="amount * 100")
    laptop.sql("UPDATE silver.sales SET amount = amount / 100 WHERE amount > 100")
    assert feed.run(day, hour=7) == [RECOVERED]
    assert "may still be wrong" not in feed.summary("drift")


@pytest.mark.slow
@pytest.mark.parametrize(
    "spoilt", [{"amount": "amount * 100"}, {"country": "lower(country)"}], ids=str
)
def test_a_lasting_fault_lingers_until_it_is_accepted(laptop, spoilt):
    feed, day = learnt(laptop)
    told = [
        (d, title) for d, title in feed.live(range(day, 9), **spoilt) if "reminder" not in title
    ]
    assert told == [(1, DRIFT), (4, DRIFT.replace("failing", "still failing, and lingering"))]
    laptop.run("accept", "suite.yml", "--check", "drift")
    assert feed.run(8, hour=7) == ["drift accepted for silver.sales (suite)"]
    assert feed.live(range(9, 13), **spoilt) == []


def test_columns_can_be_left_out_and_may_come_and_go(laptop):
    feed, day = learnt(laptop)
    feed.suite("tables: {silver.sales: {checks: [drift: {exclude: am*}]}}")
    assert feed.live([day], amount="amount * 100") == []
    laptop.sql("ALTER TABLE silver.sales DROP country; ALTER TABLE silver.sales ADD note TEXT")
    assert feed.run(day + 1) == []


def test_a_backtest_finds_the_same_fault(laptop):
    feed = Feed(laptop).suite(SUITE)
    for day in range(4):
        feed.load(day, amount=f"amount * {100 if day == 2 else 1}")
    ran = laptop.run("backtest", "suite.yml", "--from", "2026-03-09", "--to", "2026-03-13")
    assert [(m["time"][:13], m["kind"]) for m in ran.messages if "reminder" not in m["title"]] == [
        ("2026-03-11T03", "failure"),
        ("2026-03-12T03", "resolved"),
    ]


def test_bad_rows_that_share_a_value_say_so(laptop):
    feed = Feed(laptop, past_days=1)
    feed.suite("time_column: loaded_at\ntables: {silver.sales: {checks: [expression: amount > 0]}}")
    feed.run(-1)
    feed.live([0], amount="CASE WHEN region = 'east' AND id % 5 = 0 THEN -1 ELSE amount END")
    bad = feed.last.result("expression")["metric_value"]
    assert feed.summary("expression").endswith(f"; all {bad} share one `region`")
    assert "east" not in feed.summary("expression")


@pytest.mark.parametrize(
    ("rows", "bad", "is_named"), [(250_000, 60, True), (250_001, 60, False), (1000, 5, False)]
)
def test_a_large_whole_table_and_a_few_bad_rows_are_not_searched(laptop, rows, bad, is_named):
    laptop.sql(
        "CREATE TABLE silver.sales AS SELECT 'r' || range % 50 AS region,"
        f" CASE WHEN range % 50 = 0 AND range < {50 * bad} THEN -1 ELSE 1 END AS amount"
        f" FROM range({rows})"
    )
    ran = laptop.check("tables: {silver.sales: {checks: [expression: amount > 0]}}")
    result = ran.result("expression")
    assert (result["metric_value"], "`region`" in result["details"]["summary"]) == (bad, is_named)


@pytest.mark.parametrize(
    ("spoilt", "words"),
    [
        (lambda day: {"amount": f"amount * {1 + day % 3 * 6}"}, "the size of `amount`"),
        (
            lambda day: {"email": f"CASE WHEN id % 10 >= {day % 3 * 3} THEN email END"},
            "the nulls in `email`",
        ),
    ],
)
def test_it_says_when_a_range_is_too_wide_to_catch_anything(laptop, spoilt, words):
    feed = Feed(laptop, past_days=1).suite(SUITE)
    for day in range(14):
        feed.load(day, **spoilt(day))
    assert feed.run(13) == []
    assert feed.summary("drift").endswith(f"rows; too varied for a fault to be noticed: {words}")


def test_steady_columns_are_not_called_too_varied(laptop):
    feed, _ = learnt(laptop)
    assert feed.summary("drift").endswith(" rows")


@pytest.mark.parametrize("how", ["renamed", "excluded"])
def test_a_failing_column_that_is_no_longer_followed_has_not_recovered(laptop, how):
    feed = Feed(laptop, past_days=10).suite(SUITE)
    assert feed.live([0], amount="amount * 100") == [(0, DRIFT)]
    if how == "renamed":
        laptop.sql("ALTER TABLE silver.sales RENAME amount TO price")
    else:
        feed.suite(SUITE.replace("drift", "drift: {exclude: amount}"))
    [(_, title)] = feed.live([1], amount="amount * 100")
    assert "recovered" not in title
    assert feed.summary("drift") == "it no longer follows `amount`"


def scheduled(laptop, minutes):
    ran = laptop.check(None, "--if-changed", now=MONDAY + 2 * HOUR, minutes=minutes)
    return [message["title"][6:] for message in ran.messages]


@pytest.mark.parametrize(("is_finished", "titles"), [(True, []), (False, [DRIFT])])
def test_a_scheduled_run_waits_for_the_rest_of_a_load(laptop, is_finished, titles):
    feed = Feed(laptop).suite(SUITE, every="15m")
    scheduled(laptop, 0)
    feed.load(0, hour=2.2, where="country = 'US'")
    assert scheduled(laptop, 15) == []
    if is_finished:
        feed.load(0, hour=2.3, where="country <> 'US'")
    assert scheduled(laptop, 30) + scheduled(laptop, 45) + scheduled(laptop, 60) == titles


@pytest.mark.parametrize(("amount", "titles"), [("amount", [DRIFT]), ("amount / 100", [])])
def test_a_load_that_is_edited_while_a_run_waits_for_its_rest_is_judged(laptop, amount, titles):
    feed = Feed(laptop).suite(SUITE, every="15m")
    scheduled(laptop, 0)
    feed.load(0, hour=2.2, share=0.6, amount="amount * 100")
    assert scheduled(laptop, 15) == []
    laptop.sql("UPDATE silver.sales SET email = NULL WHERE id % 200 = 0")
    laptop.sql(f"UPDATE silver.sales SET amount = {amount} WHERE loaded_at > '2026-03-09'")
    assert scheduled(laptop, 30) + scheduled(laptop, 45) == titles
