"""What a suite's past runs would have found, and done to its incidents. It stores nothing."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from math import inf
from typing import NamedTuple
from uuid import NAMESPACE_URL, uuid5

from msgspec.structs import replace

from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.planner import Planner
from tablewatch.checks.engine.target import Target
from tablewatch.checks.suites.suite import Suite
from tablewatch.checks.tools.replay import Replay
from tablewatch.incidents import IncidentUpdate
from tablewatch.model.errors import BadInput
from tablewatch.model.findings import Finding, Key
from tablewatch.model.incidents import Incident, StateChange
from tablewatch.model.log import Entry
from tablewatch.model.units import Progress
from tablewatch.model.words import tally

_MOST_VERDICTS = 1_000_000

Judged = list[tuple[Finding, StateChange]]


class Times(NamedTuple):
    """When the runs would have been."""

    first: datetime
    every: timedelta
    runs: int


def backtest(
    suite: Suite, times: Times, progress: Progress, note: Callable[[str], None]
) -> Iterator[tuple[Entry, Judged]]:
    """Each run's log entry and findings. `note` is told of checks that are left out."""
    first, every, count = times
    context = suite.context(first)
    context.schedule = replace(suite.schedule, every=every)
    context.replay, context.histories_left = True, inf
    with suite.opened(context, "backtest") as suite_run:
        runs = suite_run.prepare()
        left_out = {run.key for run in runs if not _has_a_past(run)}
        if (verdicts := count * max(1, len(runs) - len(left_out))) > _MOST_VERDICTS:
            cure = "use a shorter span, a longer --every or fewer tables"
            raise BadInput(f"{verdicts:,} verdicts is over the limit of {_MOST_VERDICTS:,}; {cure}")
        if kinds := Counter(run.key.check for run in runs if run.key in left_out):
            note(f"checks left out, having no window of time: {tally(kinds)}")
        replay = Replay(Planner(suite_run.warehouse, None, progress), first, every, count)
        targets = (run.target_or_failure for run in runs)
        replay.windows = {t.table.sql: t.window_length for t in targets if isinstance(t, Target)}
        unit, environment = suite.id, suite.environment
        incidents, streaks = dict[Key, Incident](), dict[Key, int]()
        for replay.index in range(count):
            number, time = replay.index + 1, first + replay.index * every
            context.now = time
            runs = suite_run.prepare([run.stored for run in runs], incidents)
            suite_run.checks = [run for run in runs if run.key not in left_out]
            suite_run.decide(replay)
            findings, removed = suite_run.conclude()
            update = IncidentUpdate(
                incidents.values(), streaks.items(), unit=str(unit), number=number, time=time
            )
            judged = [(finding, update.apply(finding)) for finding in findings]
            update.remove(removed)
            update.share_messages()
            incidents, streaks = update.open, update.streaks
            entry = Entry(
                unit=unit,
                number=number,
                time=time,
                run_id=str(uuid5(NAMESPACE_URL, f"backtest:{environment}/{unit}/{time}")),
                environment=environment,
                catalog=suite.catalog,
                open=list(incidents.values()),
                closed=update.closed,
            )
            yield entry, judged
            progress(number, count)


def _has_a_past(run: CheckRun) -> bool:
    """A check of a missing table is kept, so that its error is seen."""
    target = run.target_or_failure
    return not isinstance(target, Target) or run.check.has_a_past(target)
