"""A monitor leaves Lambda concurrency for the notifier, and still runs every unit."""

from datetime import timedelta

import pytest

from tablewatch.aws import AwsFailure
from tablewatch.lambdas import concurrency
from tablewatch.model.errors import Failure
from tablewatch.model.log import UnitId
from tablewatch.store.base import Record
from tablewatch.store.journal import Journal, slug
from tests.support import NOW


@pytest.fixture
def suites(functions, laptop, monkeypatch):
    """Makes that many healthy suites, in an account whose quota is 10."""
    monkeypatch.setattr(concurrency, "_quota", lambda hour: 10)
    (laptop.folder / "config/suites/lake.yml").unlink()
    suite = "{catalog: lake, tables: {bronze.orders: {time_column: null, checks: [schema]}}}"

    def make(number):
        for n in range(number):
            laptop.write(f"config/suites/s{n}.yml", suite)
        return [f"s{n}" for n in range(number)]

    return make


def tick(functions, minutes=0):
    return functions.checks(time=(NOW + timedelta(minutes=minutes)).isoformat())["started"]


def finish(functions):
    """Runs all that was started, and all that it starts. Gives the most that were going at once."""
    most = 0
    while functions.started:
        most = max(most, len(functions.started))
        functions.checks(**functions.started.pop(0))
    return most


def lease(account, name, seconds, suffix=""):
    expiry = str(account.store.clock() + seconds).encode()
    account.store.put("lease", slug(UnitId("checks", name)) + suffix, Record(expiry, "v"), None)


def have_run(account):
    return {commit.unit.name for commit in Journal(account.store).heads()}


def test_a_small_account_runs_two_units_at_a_time_until_all_have_run(functions, account, suites):
    names = suites(26)
    assert len(tick(functions)) == 24  # Lambda would stop a chain of more than 16
    assert finish(functions) == 2
    assert len(tick(functions, 1)) == 2
    finish(functions)
    assert have_run(account) == set(names)
    assert (tick(functions, 2), account.alarms()) == ([], [])


def test_a_usual_account_starts_every_unit_at_once(functions, suites, monkeypatch):
    suites(26)
    monkeypatch.setattr(concurrency, "_quota", lambda hour: 1000)
    tick(functions)
    assert len(functions.started) == 26


def test_a_quota_that_cannot_be_read_is_taken_to_be_small(functions, suites, monkeypatch):
    def denied(hour):
        raise AwsFailure("read the quotas", "AccessDeniedException", "")

    suites(5)
    monkeypatch.setattr(concurrency, "_quota", denied)
    assert (len(tick(functions)), len(functions.started)) == (5, 2)


def test_runs_that_are_going_take_up_room_and_deliveries_do_not(functions, account, suites):
    suites(4)
    lease(account, "s0", 600)
    lease(account, "s1", 600, "/slack")
    assert (sorted(tick(functions)), len(functions.started)) == (["s1", "s2", "s3"], 1)
    lease(account, "s2", 600)
    assert tick(functions) == []


def test_a_chain_ends_when_others_have_taken_the_room(functions, account, suites):
    suites(4)
    lease(account, "s0", 600)
    lease(account, "s1", 600)
    functions.checks(unit="s2", then=[{"unit": "s3"}])
    assert functions.started == []


def test_a_run_that_fails_still_starts_the_next(functions, suites):
    suites(1)
    with pytest.raises(Failure, match="no suite `gone`"):
        functions.checks(unit="gone", then=[{"unit": "s0"}])
    assert functions.started == [{"unit": "s0"}]


def test_units_whose_runs_were_killed_hold_up_no_other(functions, account, suites):
    suites(8)
    lease(account, "s0", -1)
    lease(account, "s1", -1)
    tick(functions)
    assert {run["then"][-1]["unit"] for run in functions.started} == {"s0", "s1"}


def test_a_unit_that_has_waited_half_an_hour_for_room_raises_an_alarm(functions, account, suites):
    suites(3)
    tick(functions)
    finish(functions)
    lease(account, "s0", 600)
    lease(account, "s1", 600)
    assert (tick(functions, 44), account.alarms()) == ([], [])
    tick(functions, 45)
    (alarm,) = account.alarms()
    assert "checks runs are waiting" in alarm
    assert "Met by: checks/s2" in alarm
