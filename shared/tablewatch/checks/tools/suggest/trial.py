"""Backtests the checks that learn, and leaves out those that would have raised repeated alarms."""

from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from tablewatch.checks.suites.suite import Suite
from tablewatch.checks.time.column import Form
from tablewatch.checks.tools.backtest import Times, backtest
from tablewatch.checks.tools.suggest.draft import Entry, Line, exact
from tablewatch.checks.tools.suggest.profile import Profile
from tablewatch.model.findings import Finding, Status
from tablewatch.model.incidents import StateChange
from tablewatch.model.units import no_progress

_DAYS = 14
_DAYS_TO_LEARN = 8
_REPEATED = 2
"""One alarm in two weeks may well have been a real incident."""

Alarms = dict[str, list[tuple[datetime, Finding]]]
"""By the kind of check."""


def alarms_of(
    profiles: dict[str, Profile], load: Callable[[dict[str, Any]], Suite], now: datetime
) -> dict[str, Alarms]:
    """By table, with one run a day. A table with too short a past is not tried."""
    tables = {
        exact(name): _as_replayed(profile)
        for name, profile in profiles.items()
        if profile.days >= _DAYS_TO_LEARN + _DAYS / 2
    }
    alarms = defaultdict[str, Alarms](lambda: defaultdict(list))
    if tables:
        times = Times(now - timedelta(days=_DAYS), timedelta(days=1), _DAYS + 1)
        for entry, judged in backtest(load({"tables": tables}), times, no_progress, lambda _: None):
            for finding, change in judged:
                if change is StateChange.NEW_FAILURE and finding.status is Status.FAILED:
                    alarms[finding.key.table][finding.key.check].append((entry.time, finding))
    return alarms


def _as_replayed(profile: Profile) -> dict[str, Any]:
    """Rows whose times do not show their arrival are taken to come a day at a time."""
    assert profile.times
    time = profile.times.time
    if profile.shows_arrival and not profile.target.table.is_input:
        return {"time_column": profile.time_column, "checks": ["cadence", "volume", "drift"]}
    is_exact = time.is_date or time.form is Form.EPOCH
    return {
        "time_column": profile.time_column if is_exact else time.day_sql,
        "checks": ["drift"] + ["volume"] * (not profile.target.table.is_input),
    }


def leave_out_noisy(entry: Entry, alarms: Alarms) -> None:
    for kind, some in alarms.items():
        time, last = some[-1]
        example = f"on {time:%d %b}: {last.summary}"
        if len(some) < _REPEATED:
            entry.remarks.append(f"`{kind}` would have alerted once, {example}")
            continue
        entry.remarks.append(f"`{kind}` would have alerted {len(some)} times, last {example}")
        columns = Counter(name for _, finding in some for name in finding.parts)
        if kind != "drift":
            entry.without.append(kind)
        elif restless := [exact(name) for name, times in columns.items() if times >= _REPEATED]:
            entry.without.append(kind)
            entry.checks.append(Line({"drift": {"exclude": restless}}, "Those alerted repeatedly."))
