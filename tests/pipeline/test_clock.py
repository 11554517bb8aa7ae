"""A time in the future, from a mistyped `--now` or a wrong clock, mutes nothing."""

from datetime import UTC, datetime, timedelta

import pytest

from tablewatch.store.base import Store
from tests.support import NOW

SUITE = "tables: {silver.orders: {time_column: null, checks: [row_count]}}"
FUTURE = NOW.replace(year=2072)


@pytest.fixture(autouse=True)
def _empty_table(laptop):
    laptop.sql("CREATE TABLE silver.orders (id INT)")


def test_a_run_far_in_the_future_shows_its_results_and_stores_nothing(laptop):
    ran = laptop.check(SUITE, now=FUTURE)
    assert (ran.status, ran.messages) == (1, [])
    assert "in the future" in ran.stderr
    assert laptop.check().kinds == ["failure"]


def test_state_that_a_wrong_clock_wrote_heals(laptop, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Store, "clock", staticmethod(FUTURE.timestamp))
        assert laptop.check(SUITE, now=FUTURE).kinds == ["failure"]
        laptop.run("report", now=FUTURE)
    status = laptop.run("status")
    assert status.status == 3
    assert "2072" in status.stderr

    assert laptop.check().kinds == []
    assert laptop.run("status").status == 1
    assert "reminder" in laptop.check(minutes=25 * 60).messages[0]["title"]
    laptop.sql("INSERT INTO silver.orders VALUES (1)")
    assert "recovered after 1d 2h" in laptop.check(minutes=26 * 60).messages[0]["text"]
    laptop.run("report", minutes=26 * 60)
    assert "recovered after 1d 2h" in (laptop.folder / "report.html").read_text()
    assert len(laptop.run("history").results) == 3


def test_a_run_at_the_present_follows_one_played_some_hours_forward(laptop):
    present = datetime.now(UTC)
    assert laptop.check(SUITE, now=present + timedelta(hours=5)).kinds == ["failure"]
    laptop.sql("INSERT INTO silver.orders VALUES (1)")
    assert laptop.check(now=present + timedelta(hours=4)).kinds == []
    assert laptop.check(now=present).kinds == ["resolved"]


def test_a_clock_that_was_hours_ahead_puts_off_no_reminder(laptop, monkeypatch):
    def check(hours):
        monkeypatch.setattr(Store, "clock", staticmethod((NOW + timedelta(hours=hours)).timestamp))
        return laptop.check(SUITE, minutes=60 * hours).kinds

    assert [check(20), check(0), check(5)] == [["failure"], [], ["failure"]]
