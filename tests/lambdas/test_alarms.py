"""The alarms that tablewatch raises itself say when their trouble has passed."""

import time

import pytest

from tablewatch.store.base import Store
from tests.lambdas.template import resources


@pytest.fixture
def after(functions, account, monkeypatch):
    """Ticks that many minutes after the start, and gives the titles of the alarms that follow."""
    start = time.time()

    def tick(minutes):
        monkeypatch.setattr(Store, "clock", staticmethod(lambda: start + 60 * minutes))
        functions.tick()
        return [alarm.partition("\n")[0].partition(": ")[2] for alarm in account.alarms()]

    return tick


def test_it_clears_once_after_half_an_hour_of_ticks_and_is_news_if_it_returns(after, laptop):
    broken = laptop.write("config/suites/broken.yml", "tabels: []")
    assert [after(minutes) for minutes in (0, 40, 80)] == [["a suite cannot be read"], [], []]
    broken.unlink()
    assert [after(minutes) for minutes in (120, 149)] == [[], []]
    assert [after(minutes) for minutes in (151, 190)] == [["cleared: a suite cannot be read"], []]
    broken.write_text("tabels: []")
    assert after(191) == ["a suite cannot be read"]


def test_every_cloudwatch_alarm_says_when_it_clears():
    alarms = [r["Properties"] for r in resources().values() if r["Type"].endswith("::Alarm")]
    assert len(alarms) > 10
    assert all(alarm["OKActions"] == alarm["AlarmActions"] for alarm in alarms)
