"""Drafts a suite from the data: `auto` and `drift` by glob, and each table's row rules."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any

from tablewatch.checks.engine.planner import Planner
from tablewatch.checks.engine.scans import finish, together
from tablewatch.checks.suites import suite as suites
from tablewatch.checks.tools.suggest.draft import Entry, Line, as_yaml, exact
from tablewatch.checks.tools.suggest.profile import profile
from tablewatch.checks.tools.suggest.proposals import propose
from tablewatch.checks.tools.suggest.schedule import Schedule
from tablewatch.checks.tools.suggest.trial import alarms_of, leave_out_noisy
from tablewatch.config import nodes
from tablewatch.deployment import Deployment
from tablewatch.model.errors import BadInput, Failure
from tablewatch.model.units import Progress

_TABLES_AT_ONCE = 128
"""Their answers and their backtest are all in memory together."""
_AUTO = "Late loads, odd sizes and changed columns, also in tables that come later."
_DRIFT = "Unusual nulls, magnitudes and values in new rows."


def suggest(
    deployment: Deployment,
    heading: dict[str, str],
    patterns: Sequence[str],
    now: datetime,
    progress: Progress,
    backtests: bool = True,
) -> str:
    """`heading` holds the suite's `connection` and `catalog`, where it needs them."""
    globs = list(dict.fromkeys(each if "." in each else f"{each}.*" for each in patterns or ["*"]))
    load = partial(_load, deployment, heading)
    suite, schedule, entries = load({"auto": globs}), Schedule(), dict[str, Entry]()
    with suite.opened(suite.context(now), "suggest") as suite_run:
        found = {run.key.table: run.target_or_failure for run in suite_run.prepare()}
        missing = [each.cause for each in found.values() if isinstance(each, Failure)]
        if missing := missing + [error.summary for error in suite_run.selection_errors()]:
            raise BadInput("\n".join(missing))
        targets = {name: each for name, each in found.items() if not isinstance(each, Failure)}
        has_only_files = all(target.table.is_input for target in targets.values())
        names = sorted(targets)
        for start in range(0, len(names), _TABLES_AT_ONCE):
            if start:
                suite_run.warehouse.free_memory()
            some = names[start : start + _TABLES_AT_ONCE]
            steps = together(*(profile(targets[name]) for name in some))
            profiles = dict(zip(some, finish(steps, Planner(suite_run.warehouse)), strict=True))
            alarms = alarms_of(profiles, load, now) if backtests else {}
            for name, each in profiles.items():
                entries[exact(name)] = entry = propose(each)
                leave_out_noisy(entry, alarms.get(name, {}))
                schedule.add(each)
            progress(start + len(some), len(names))
    lines = [Line({key: value}) for key, value in heading.items()]
    if has_only_files:
        for entry in entries.values():
            _add_drift(entry)
            entry.without.clear()
        return as_yaml(lines, entries)
    lines += [*schedule.lines(), Line({"auto": globs}, _AUTO)]
    for pattern in reversed(globs):
        if pattern in entries:
            _add_drift(entries[pattern])
        else:
            entries = {pattern: Entry([], checks=[Line("drift", _DRIFT)]), **entries}
    return as_yaml(lines, entries)


def _add_drift(entry: Entry) -> None:
    """For a table that no glob gives it to. One that is `without` it already has its own."""
    if "drift" not in entry.without:
        entry.checks.append(Line("drift", _DRIFT))


def _load(deployment: Deployment, heading: dict[str, str], keys: dict[str, Any]) -> suites.Suite:
    text = json.dumps(heading | keys, ensure_ascii=False)
    try:
        suite = suites.load(deployment, nodes.parse(text.encode(), "draft"), "suggested")
    except BadInput as error:  # about an argument, and there is no file to point into
        raise BadInput(re.sub(r"^draft:\d+: ", "", str(error))) from None
    assert suite
    return suite
