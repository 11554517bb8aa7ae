"""Rules about when units run and messages arrive."""

from itertools import pairwise

from tests.faults.faults import faults
from tests.faults.oracle.case import PROMPT_SECONDS, instant
from tests.faults.oracle.messages import is_reminder
from tests.faults.worlds import DAILY, ERROR, FAILURE

_TICK, _DAY = 900, 86_400


def the_last_run_saw_the_present(case):
    if case.is_listed and not case.world.is_up_to_date(case.recorder):
        yield "the present state was never seen", case.world.runs[-1:]


def every_tick_runs_the_unit(case):
    """Whatever is wrong with another unit or a destination."""
    world = case.world
    if case.nothing_in_the_way and world.unit not in DAILY:
        ticks = [time for time, settings in case.recorder.ticks if world.unit in settings.units]
        if missed := [t for t in ticks if not any(0 <= run.started - t < 5 for run in world.runs)]:
            yield "a unit missed a run", (world.unit, missed)


def news_is_prompt(case):
    """Neither a destination that hangs nor a silence that has yet to start holds it up."""
    if not case.nothing_in_the_way:
        return
    arrivals = {}
    for receipt in reversed(case.receipts("everyone")):
        message = receipt.body
        tables = (
            [case.world.unit] if message["changes"] else [i["subject"] for i in message["lines"]]
        )
        arrivals |= {(instant(message["time"]), table): receipt.time for table in tables}
    news = [
        (turn.run, turn.table)
        for turn in case.truth.turns
        if turn.opens and turn.run and not turn.is_outage
    ]
    for run, table in [*news, *((change.run, case.world.unit) for change in case.truth.changes)]:
        limit = run.started + PROMPT_SECONDS
        silenced = any(
            silence.starts.timestamp() < limit and silence.ends.timestamp() > run.started - 1
            for silence in case.silences(table)
        )
        if run.sends and not silenced and arrivals.get((run.time, table), limit) >= limit:
            yield "news was late", (table, run)


def silences_are_kept(case):
    for receipt in case.receipts("everyone"):
        message = receipt.body
        tables = [line["subject"] for line in message["lines"]]
        if message["kind"] != "resolved":
            for table in [case.world.unit] if message["kind"] == "change" else tables:
                for silence in case.silences(table):
                    began = max(silence.added, silence.starts.timestamp()) + 1
                    if began < receipt.sender.started and receipt.time < silence.ends.timestamp():
                        yield "sent during a silence", (message["title"], silence)


def no_early_reminders(case):
    """One that is in doubt may be made up for by the next run's."""
    repeat = case.recorder.settings.repeat_seconds
    for to in case.webhooks:
        latest = {}
        for receipt in case.receipts(to):
            message = receipt.body
            if receipt.in_doubt or message["kind"] not in (FAILURE, ERROR):
                continue
            time = instant(message["time"]).timestamp()
            tables = [line["subject"] for line in message["lines"]]
            gaps = [time - latest[table] for table in tables if table in latest]
            if case.recorder.had_wrong_clock:
                gaps = [gap for gap in gaps if gap >= 0]
            if is_reminder(message) and min(gaps, default=repeat) < repeat:
                yield "reminded too soon", (to, message["title"])
            latest |= dict.fromkeys(tables, time)


def no_missing_reminders(case):
    """Only silences and acknowledgements stop them."""
    recorder, world = case.recorder, case.world
    if not case.nothing_in_the_way or world.monitor != "checks" or world.unit in DAILY:
        return
    for table in case.truth.failing:
        about = [r for r in case.receipts("everyone") if table in r.body["text"]]
        if about and not recorder.silences and not case.acknowledged(table):
            runs_since = [run for run in world.runs if run.started > about[-1].time]
            if len(runs_since) > recorder.settings.repeat_seconds / _TICK + 1:
                yield "a reminder never came", table


def daily_units_are_retried_with_backoff(case):
    """After 1, 2, 4 and more minutes, and not again once they have worked.

    Only a unit that is alone has a tick every minute, and nobody to find the connection back.
    """
    if case.world.unit not in DAILY or len(case.recorder.worlds) > 1:
        return
    failures = 0
    for run, following in pairwise(case.truth.runs):
        failures = 0 if run.seen else failures + 1
        if following.time.timestamp() // _DAY != run.time.timestamp() // _DAY:
            continue
        if run.seen and run.slow:
            continue  # it may have run out of time for some tables, which is worth another try
        faults.reach(case.world.monitor, "retried")
        wait = 60 * 2 ** (failures - 1)
        if not failures or (following.time - run.time).total_seconds() < min(wait, 3600):
            yield "run again too soon", (run, following)
        if not case.recorder.random_faults and following.started - run.started > wait + 61:
            yield "retried too late", (run, following)


RULES = (
    the_last_run_saw_the_present,
    every_tick_runs_the_unit,
    news_is_prompt,
    silences_are_kept,
    no_early_reminders,
    no_missing_reminders,
    daily_units_are_retried_with_backoff,
)
