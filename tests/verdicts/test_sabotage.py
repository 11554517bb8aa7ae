"""The oracle notices each of these ways of breaking the product."""

from collections import Counter
from datetime import timedelta

import pytest

from tablewatch.checks.engine import check_run, target
from tablewatch.checks.rows import arrivals, bad_rows, query_tracking, tracking, verdicts
from tablewatch.checks.windows import cache as window_cache
from tablewatch.checks.windows import window_check
from tests.verdicts.seeds import objections_to


def wrap(monkeypatch, owner, name, replacement):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: replacement(original, *a, **k))


def start_each_run_at_the_window(monkeypatch):
    def forgetting(original, self):
        self._run.stored.shape, self._run.stored.start = "", self._run.now
        return original(self)

    wrap(monkeypatch, tracking.Tracking, "_prepared_state", forgetting)


def never_look_for_late_rows(monkeypatch):
    monkeypatch.setattr(arrivals.Arrivals, "take_changes", lambda self: [])


def look_at_a_large_table_only_once(monkeypatch):
    def once(self, size):
        return self._state.looked_at is None or size <= arrivals.LARGE_TABLE

    monkeypatch.setattr(arrivals.Arrivals, "is_look_due", once)


def recover_without_a_look(monkeypatch):
    monkeypatch.setattr(tracking.Tracking, "_would_recover", False)


def forget_bad_rows_after_reporting_them(monkeypatch):
    def forgetting(original, self, *arguments):
        verdict = original(self, *arguments)
        self._state.bad.stop_counting(None)
        return verdict

    wrap(monkeypatch, tracking.Tracking, "_verdict", forgetting)


def never_judge_a_querys_rows_again(monkeypatch):
    monkeypatch.setattr(query_tracking.QueryTracking, "_to_judge_again", lambda self, changes: [])


def report_old_bad_rows_again(monkeypatch):
    def repeating(original, self, rows, tolerated):
        return original(self, rows, tolerated) + Counter(self.open_rows())

    wrap(monkeypatch, bad_rows.BadRows, "add", repeating)


def ignore_acceptances(monkeypatch):
    monkeypatch.setattr(check_run.CheckRun, "is_accepted", lambda self, segment: False)


def lapse_after_a_day(monkeypatch):
    monkeypatch.setattr(verdicts, "LAPSES_AFTER", timedelta(days=1))


def keep_a_rate_to_its_window(monkeypatch):
    def unstretched(original, measurement, start, end, cursor, accepted):
        return original(measurement, measurement.target.window_start, end, None, accepted)

    wrap(monkeypatch, window_check, "_period", unstretched)


def trust_a_version_for_ever(monkeypatch):
    monkeypatch.setattr(target, "daily_read_due", lambda read_at, *_: read_at + timedelta(1000))


def skip_rows_that_come_due_later(monkeypatch):
    monkeypatch.setattr(check_run.CheckRun, "depends_on_time", lambda *arguments: None)


def let_no_row_leave_a_skipped_window(monkeypatch):
    def first(self, question):
        return dict(self.entries[0].groups) if self.entries else None

    monkeypatch.setattr(window_cache.WindowCache, "answer", first)


@pytest.mark.parametrize(
    ("sabotage", "seed"),
    [
        (start_each_run_at_the_window, 0),
        (never_look_for_late_rows, 0),
        (look_at_a_large_table_only_once, 5),
        (recover_without_a_look, 15),
        (forget_bad_rows_after_reporting_them, 0),
        (never_judge_a_querys_rows_again, 0),
        (report_old_bad_rows_again, 0),
        (ignore_acceptances, 5),
        (lapse_after_a_day, 5),
        (keep_a_rate_to_its_window, 20),
        (trust_a_version_for_ever, 24),
        (skip_rows_that_come_due_later, 42),
        (let_no_row_leave_a_skipped_window, 9),
    ],
)
def test_the_oracle_objects(monkeypatch, sabotage, seed):
    sabotage(monkeypatch)
    assert any(objections_to(each) for each in range(seed, seed + 50, 5))
