"""What a suite's past runs would have found, and done to its incidents. It stores nothing."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from uuid import NAMESPACE_URL, uuid5

from tablewatch.checks.planner import measure
from tablewatch.checks.replay import Replay
from tablewatch.checks.series import Series
from tablewatch.checks.suite import Suite
from tablewatch.incidents import IncidentUpdate
from tablewatch.model.errors import BadInput
from tablewatch.model.findings import Finding, Key
from tablewatch.model.incidents import StateChange
from tablewatch.model.log import Entry
from tablewatch.model.units import Progress
from tablewatch.model.words import tally

_MOST_VERDICTS = 1_000_000

Judged = list[tuple[Finding, StateChange]]


def backtest(
    suite: Suite, series: Series, progress: Progress, note: Callable[[str], None]
) -> Iterator[tuple[Entry, Judged]]:
    """Each window's log entry and findings. `note` is told of checks that are left out."""
    with suite.connection.open(suite.id, "backtest") as warehouse:
        survey = suite.survey(warehouse, series.first)
        replay = Replay(survey, series, partial(measure, warehouse=warehouse, progress=progress))
        if (verdicts := series.count * max(1, len(replay.trials))) > _MOST_VERDICTS:
            cure = "use a shorter span, a longer --every or fewer tables"
            raise BadInput(f"{verdicts:,} verdicts is over the limit of {_MOST_VERDICTS:,}; {cure}")
        if kinds := Counter(trial.key.check for trial in replay.left_out):
            note(f"checks left out, having no window of time: {tally(kinds)}")
        unit, environment, streaks = suite.id, suite.environment, dict[Key, int]()
        with survey.other_tables.opened:
            for number, (time, decided) in enumerate(replay, 1):
                incidents = replay.recall.incidents.values()
                update = IncidentUpdate(
                    incidents, streaks.items(), unit=str(unit), number=number, time=time
                )
                findings, removed = suite.conclude(decided, replay.recall)
                judged = [(finding, update.apply(finding)) for finding in findings]
                update.remove(removed)
                replay.recall.incidents, streaks = update.open, update.streaks
                entry = Entry(
                    unit=unit,
                    number=number,
                    time=time,
                    run_id=str(uuid5(NAMESPACE_URL, f"backtest:{environment}/{unit}/{time}")),
                    environment=environment,
                    catalog=suite.catalog,
                    open=list(update.open.values()),
                    closed=update.closed,
                )
                yield entry, judged
                progress(number, series.count)
