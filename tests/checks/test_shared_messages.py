"""Checks that one event makes fail together are told of in one message."""

from tests.checks.loads import Feed

BOTH = "Unusual volume and drift in the data: silver.sales"
RECOVERED = "silver.sales recovered (suite)"
WITH_ERRORS = (1, 3)
BAD_LOAD = {"share": 0.4, "amount": "amount * 100"}


def learnt(laptop, checks):
    feed = Feed(laptop).suite(
        f"auto: silver.*\ntables: {{silver.sales: {{time_column: loaded_at, checks: [{checks}]}}}}"
    )
    assert feed.live([0]) == []
    return feed


def test_a_short_load_with_wrong_values_is_one_message_and_one_reminder(laptop):
    feed = learnt(laptop, "drift")
    assert feed.live([1], **BAD_LOAD) == [(1, f"{BOTH} failing (suite)")]
    text = feed.last.messages[0]["text"]
    assert ("Tuesdays bring" in text, "100 times its usual size" in text) == (True, True)
    assert feed.live([2], **BAD_LOAD) == [(2, f"{BOTH} still failing, a reminder (suite)")]
    assert feed.live([3]) == [(3, RECOVERED)]


def test_checks_that_share_a_message_end_one_by_one(laptop):
    feed = learnt(laptop, "drift")
    feed.live([1], **BAD_LOAD)
    assert feed.live([2], hours=(5,), amount="amount * 100") == [
        (2, "1 incident over in silver.sales, with others still open (suite)")
    ]
    assert feed.run(2) == ["Drift in the data: silver.sales still failing, a reminder (suite)"]


def test_a_failure_that_begins_later_is_its_own_message(laptop):
    feed = learnt(laptop, "drift")
    feed.live([1], share=0.4)
    assert feed.live([2], hours=(5,), **BAD_LOAD) == [
        (2, "Drift in the data: silver.sales failing (suite)")
    ]


def test_a_renamed_column_is_one_message_with_the_checks_that_it_stops(laptop):
    feed = learnt(laptop, "not_null: amount, range: {column: amount, min: 0}")
    laptop.sql("ALTER TABLE silver.sales RENAME amount TO cost")
    assert feed.run(0, 7, WITH_ERRORS) == [
        "Schema changes: silver.sales failing, and 2 checks could not be run (suite)"
    ]
    text = feed.last.messages[0]["text"]
    assert ("dropped amount" in text, "[not_null, range]" in text) == (True, True)
    laptop.run("accept", "suite.yml")
    assert feed.run(0, 8, WITH_ERRORS) == ["schema accepted for silver.sales (suite)"]
    feed.load(1)
    assert feed.run(1, 8, WITH_ERRORS) == [
        "silver.sales still could not be checked, a reminder (suite)"
    ]


def test_a_column_that_is_dropped_after_another_change_is_one_message_too(laptop):
    feed = learnt(laptop, "not_null: amount")
    laptop.sql("ALTER TABLE silver.sales ADD note TEXT")
    feed.run(0, hour=7)
    laptop.sql("ALTER TABLE silver.sales DROP amount")
    assert feed.run(0, 8, WITH_ERRORS) == [
        "Schema changes: silver.sales failing, and 1 check could not be run (suite)"
    ]
