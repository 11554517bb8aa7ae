from datetime import timedelta

import pytest

from tablewatch.model.findings import Severity
from tests.notify.world import failing, passing

HOUR = timedelta(hours=1)


def hours_of_messages(world, hours, *findings):
    start = world.now + 2 * HOUR
    for _ in range(hours // 2 + 1):
        world.run(*findings, minutes=120)
    return [(message.time - start) / HOUR for message in world.take()]


def test_a_week_of_an_unattended_critical_failure_makes_ten_messages_with_its_recovery(world):
    assert hours_of_messages(world, 7 * 24, failing("a")) == [0, 4, 12, 28, 52, 76, 100, 124, 148]
    world.run(passing("a"))
    assert world.titles() == ["a recovered"]


@pytest.mark.parametrize(
    ("repeat", "hours"), [("", [0, 24, 48]), ("repeat: 20h", [0, 20, 40])], ids=["default", "set"]
)
def test_a_warning_is_repeated_daily_unless_repeat_is_set(world, repeat, hours):
    world.configure(f"destinations: {{team: {{type: console}}}}\n{repeat}")
    assert hours_of_messages(world, 49, failing("a", severity=Severity.WARNING)) == hours


def test_news_starts_the_schedule_again(world):
    assert hours_of_messages(world, 13, failing("a")) == [0, 4, 12]
    assert hours_of_messages(world, 13, failing("a"), failing("b")) == [0, 4, 12]


def test_a_daily_job_that_starts_a_little_early_still_reminds(world):
    for _ in range(3):
        world.run(failing("a", severity=Severity.WARNING), minutes=24 * 60 - 0.05)
    assert len(world.take()) == 3
