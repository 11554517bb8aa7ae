"""Rules about what each destination is told."""

from math import inf

from tests.faults.faults import faults
from tests.faults.oracle.case import compared, instant
from tests.faults.settings import MAIL_LIST
from tests.faults.worlds import ERROR, FAILURE, MONITORS_OF_MOVES
from tests.standins.dbt_cloud import TOKEN


def openings_and_closings(case):
    """A summary lists each of them too. A silence may hide both, but not just one."""
    for to in case.webhooks:
        arrived = _transitions(case, to)
        owed_after = _incidents_owed_after(case, to)
        due, possible, optional = [], [], {}
        for turn in case.truth.turns:
            if not turn.opens and turn.state in (FAILURE, ERROR):
                continue
            transition = turn.time, turn.table, "opened" if turn.opens else turn.state
            names = case.world.names(turn.table)
            if any(settings.routes(to, names) for settings in case.recorder.deployed):
                possible.append(transition)
            if turn.opens:
                began = turn.run.started if turn.run else turn.time.timestamp()
                unheard = case.may_be_unheard(turn) and transition not in arrived
                optional[turn.table] = unheard or began <= owed_after
            if case.routed(to, turn.table) and not optional[turn.table]:
                due.append(transition)
        if case.lost_state:  # forgotten incidents are closed, and opened again
            possible = arrived
        elif case.was_edited(to):  # one that comes back is told that they closed, but not when
            possible += [transition for transition in arrived if transition[2] == "removed"]
        else:
            possible = due
        yield from compared(f"alert for {to}", due, arrived, possible)


def turns_between_error_and_failure(case):
    """Short of a summary, an error that turns into a failure is told too, and the reverse."""
    for to in case.webhooks:
        if case.may_be_summarized or case.lost_state or case.was_edited(to):
            continue
        told = {
            (instant(message["time"]), line["subject"], message["kind"])
            for message in case.messages(to)
            for line in message["lines"]
        }
        lost, last_told = [], {}
        for turn in (turn for turn in case.truth.turns if case.routed(to, turn.table)):
            if turn.state not in (FAILURE, ERROR) or turn[:3] in told:
                last_told[turn.table] = turn.state
            # If a silence hid the turn before, this one returns to what was last told.
            elif not case.may_be_unheard(turn) and last_told.get(turn.table) != turn.state:
                lost.append(turn[:3])
        if lost:
            yield f"lost alert for {to}", lost


def order_and_last_word(case):
    """An incident opens before it closes, and the last word on each table is the true one."""
    for to in case.webhooks:
        opened, closed, last_word = set(), set(), {}
        for receipt in case.receipts(to):
            message = receipt.body
            if "held up" in message["title"]:
                faults.reach("backlog", "summarized")
            for incident in message["incidents"]:
                id = incident["incident_id"]
                (opened if incident["state"] == "opened" else closed).add(id)
                if id not in opened:
                    yield "out of order", (to, incident)
            for line in message["lines"] if message["kind"] != "change" else ():
                last_word[line["subject"]] = receipt
        failing = case.truth.failing
        wrong = [
            table
            for table in {*last_word, *failing}
            if not _is_right(case, to, table, last_word.get(table))
        ]
        exact = not (case.lost_state or case.was_edited(to))
        if wrong or (exact and len(opened - closed) != sum(case.routed(to, t) for t in failing)):
            yield "the last word is wrong", (to, wrong, failing)


def changed_rows(case):
    if case.world.monitor != "watches":
        return
    for to in case.webhooks:
        routed = case.routed(to, case.world.table)
        names = case.world.names(case.world.table)
        ever = any(settings.routes(to, names) for settings in case.recorder.deployed)
        after = case.recorder.edited if case.was_edited(to) else 0
        yield from _changes(case, to, case.messages(to), after if routed else inf, ever)


def mail_to_monitors(case):
    """One address that is refused keeps the mail from no other, and raises an alarm."""
    recorder = case.recorder
    if case.world.unit != "moves" or not recorder.settings.mail:
        return
    for address in (a for a in MONITORS_OF_MOVES if a != recorder.refused_address):
        mails = [mail for mail in case.messages("mail") if address in mail["to"]]
        yield from _changes(case, "a monitor", mails, 0, True)
    if recorder.refused_address and case.truth.changes and case.nothing_in_the_way:
        faults.reach("an address", "refused")
        if not any(recorder.refused_address in warning for warning in recorder.warnings):
            yield "a refused address raised no alarm", recorder.refused_address


def slack_and_mail(case):
    """They have the route of a webhook, so the same news, unless timing can tell them apart."""
    settings = case.recorder.settings
    mails = [mail for mail in case.messages("mail") if MAIL_LIST in mail["to"]]
    if any(mail["changes"] for mail in mails):
        yield "rows were mailed to a route", mails
    if case.may_be_summarized or case.recorder.silences or case.lost_state:
        return
    for to, messages in {"slack": case.messages("slack"), "mail": mails}.items():
        if getattr(settings, to):
            yield from compared(
                f"message for {to}", _news(case.messages("everyone")), _news(messages)
            )


def pager(case):
    """Each failing table is in an open alert at the present pager, and no other alert is open.

    One that cannot be resolved any more must be listed in an alarm.
    """
    recorder, failing = case.recorder, case.truth.failing
    if None in recorder.alerts.values():
        return
    source = f"/{case.world.monitor}/{case.world.unit}\n"
    alerts = {alert: text for alert, text in recorder.alerts.items() if source in text}
    pager = recorder.settings.pager
    place = pager and (pager.address, recorder.secrets.get(pager.secret, TOKEN))
    here = [text for alert, text in alerts.items() if alert[:2] == place]
    unpaged = [table for table in failing if pager and not any(table in text for text in here)]
    left_open = [
        alert
        for alert in alerts
        if not (failing and alert[:2] == place)
        and not any(alert.dedup_key in warning for warning in recorder.warnings)
    ]
    if unpaged or left_open:
        yield "the pager is wrong", (unpaged, left_open, alerts)
    could_resolve = not (recorder.secrets or {"pager", "new-pager"} & recorder.had_outage)
    if could_resolve and any("by hand" in warning for warning in recorder.warnings):
        yield "a false alarm about open alerts", recorder.warnings


def events_on_the_topic(case):
    """Subscribers hear of all that the webhook does, and of more only in a silence or an outage."""
    if case.recorder.on_laptop or case.lost_state:
        return
    messages = case.messages("everyone")
    events = [event for event in case.recorder.events if event["unit"] == case.world.unit]
    heard = {
        (incident["id"], "closed" if event["kind"] == "resolution" else "opened")
        for event in events
        for incident in event["incidents"]
    }
    heard |= {event["time"] for event in events if event["kind"] == "change"}
    due = {(i["incident_id"], i["state"]) for message in messages for i in message["incidents"]}
    due |= {message["time"] for message in messages if message["kind"] == "change"}
    of_outages = {i["id"] for event in events for i in event["incidents"] if i["outage"]}
    allowed = due | {(id, state) for id in of_outages for state in ("opened", "closed")}
    yield from compared("event", due, heard, heard if case.recorder.silences else allowed)


RULES = (
    openings_and_closings,
    turns_between_error_and_failure,
    order_and_last_word,
    changed_rows,
    mail_to_monitors,
    slack_and_mail,
    pager,
    events_on_the_topic,
)


def is_reminder(message):
    return "a reminder" in (message.get("title") or message["text"])


def _news(messages):
    return [*dict.fromkeys(message["id"] for message in messages if not is_reminder(message))]


def _transitions(case, to):
    """The time, table and kind of each opening and closing that arrived."""
    told = {(i["incident_id"], i["state"]): i for m in case.messages(to) for i in m["incidents"]}
    arrived = [
        (instant(i.get("closed_at", i["opened_at"])), i["table_name"], i.get("ending", "opened"))
        for i in told.values()
        if case.world.is_predictable(i["table_name"])
    ]
    return _as_first_dated(case, arrived) if case.recorder.had_wrong_clock else arrived


def _as_first_dated(case, arrived):
    """An incident that a wrong clock opened is dated anew by the first run at the right time."""
    first_dated = {}
    for turn in (turn for turn in case.truth.turns if turn.opens and turn.run):
        later = (run.time for run in case.truth.runs if run.committed > turn.run.committed)
        corrected = next((time for time in later if time < turn.time), turn.time)
        for time in (corrected, turn.time):  # of two incidents, the later one is still open
            first_dated[time, turn.table, "opened"] = turn.time, turn.table, "opened"
    return [first_dated.get(transition, transition) for transition in arrived]


def _incidents_owed_after(case, to):
    """The moment after which every incident that opens must reach the destination."""
    recorder = case.recorder
    if case.lost_state:
        return recorder.last_repair
    if not case.was_edited(to):
        return 0
    if recorder.deployed[0].team and all(settings.team for settings in recorder.deployed):
        return recorder.edited
    # One that is added starts from how things stand when it is first delivered to.
    return min((r.time for r in case.receipts(to) if r.time > recorder.edited), default=inf)


def _is_right(case, to, table, receipt):
    """Whether `receipt` may be the last that a destination heard of a table."""
    believed = receipt and receipt.body["kind"] != "resolved" and receipt.body["kind"]
    state = case.truth.failing.get(table)
    if receipt and receipt.sent_overdue:
        return True
    if state and case.routed(to, table):
        return believed == state
    if state or not believed:
        return not believed or case.was_edited(to)
    if all(settings.team for settings in case.recorder.deployed) or to != "team":
        return False
    # It was away when the incident ended. It hears so with the unit's next news, if it is back.
    news = [run for run in case.truth.runs_with_news if run.started > case.recorder.edited]
    return not (case.recorder.settings.team and news) or receipt.in_doubt


def _changes(case, to, messages, owed_after, ever_routed):
    arrived = [
        (
            instant(m["time"]),
            *c["key"],
            *(c[side] and c[side]["project"] for side in ("before", "after")),
        )
        for m in messages
        for c in m["changes"]
    ]
    changes = case.truth.changes if ever_routed else []
    due = [change for change in changes if change.run.started > owed_after]
    possible = [change[:4] for change in changes]
    if case.lost_state:  # both the run and the one that it compares with must follow the repair
        due = [change for change in due if change.earlier_run.started > case.recorder.last_repair]
        possible = arrived
    yield from compared(f"change for {to}", [change[:4] for change in due], arrived, possible)
    times = [time for time, *_ in arrived]
    if not (case.lost_state or case.recorder.had_wrong_clock) and times != sorted(times):
        yield "out of order", (to, arrived)
