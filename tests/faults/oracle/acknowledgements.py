"""Rules about what an acknowledgement stops, and about who is shown it."""

from tests.faults.faults import faults
from tests.faults.oracle.case import instant
from tests.faults.oracle.messages import is_reminder
from tests.faults.worlds import ERROR, FAILURE
from tests.standins.slack import shown


def no_reminder_of_what_is_acknowledged(case):
    for receipt in case.receipts("everyone") if case.recorder.acknowledgements else ():
        message = receipt.body
        if is_reminder(message) and message["kind"] in (FAILURE, ERROR):
            time, before = instant(message["time"]), receipt.sender.started
            tables = [line["subject"] for line in message["lines"]]
            if all(case.acknowledged(table, time, before, surely=True) for table in tables):
                yield "reminded of what is acknowledged", message["title"]


def a_pager_escalates_until_everything_is_acknowledged(case):
    recorder = case.recorder
    if None in recorder.alerts.values() or recorder.silences or not recorder.acknowledgements:
        return
    source = f"/{case.world.monitor}/{case.world.unit}\n"
    for alert in (alert for alert, text in recorder.alerts.items() if source in text):
        title, text = recorder.last_pages[alert]
        state = ERROR if "could not be checked" in title else FAILURE
        tables = [t for t, now in case.truth.failing.items() if now == state and f"- {t}:" in text]
        if alert in recorder.acknowledged_alerts:
            faults.reach("an alert", "acknowledged")
            if not all(map(case.acknowledged, tables)):
                yield "nobody is paged for what is not acknowledged", (alert, tables)
        elif tables and all(case.acknowledged(table, surely=True) for table in tables):
            yield "the pager was not told of an acknowledgement", (alert, tables)


def slack_shows_what_has_ended(case):
    """A message whose sender never learnt its id cannot be edited."""
    recorder = case.recorder
    if case.lost_state or recorder.had_late_slack_call:
        return
    for receipt in case.receipts("slack"):
        message = receipt.body
        if not message["begins_thread"] or receipt.in_doubt:
            continue
        thread = [
            m for m in case.messages("slack") if message["ts"] in (m["ts"], m.get("thread_ts"))
        ]
        if not any(table in shown(m) for m in thread for table in case.truth.failing):
            faults.reach("a message", "edited")
            if not recorder.slack_labels.get(message["ts"], (None, False))[1]:
                yield "a message was not marked as ended", message["text"]


RULES = (
    no_reminder_of_what_is_acknowledged,
    a_pager_escalates_until_everything_is_acknowledged,
    slack_shows_what_has_ended,
)
