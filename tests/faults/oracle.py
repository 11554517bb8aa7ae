"""Once all is quiet: compares what was true with what each destination received."""

from collections import Counter
from datetime import datetime, timedelta
from fnmatch import fnmatch

from tests.faults.faults import faults
from tests.faults.witness import WEBHOOKS
from tests.faults.worlds import ERROR, FAILURE, Truth

_LONGEST_UNSUMMARIZED = 10
_REPEAT = timedelta(hours=1)

_instant = datetime.fromisoformat


def judge(world, witness, store, retired):
    """Yields each rule that was broken, with the evidence."""
    if not retired and world.unseen(witness):
        yield "the present state was never seen", witness.looks[-1]
    verdicts = [list(_against(truth, world, witness)) for truth in world.truths(witness)]
    yield from min(verdicts, key=len)
    yield from _topic(witness)
    yield from _slack(witness)
    if not retired:  # a unit's own exports end with its config
        yield from _compared("export", *world.exports(witness))
    numbers = [int(key.removesuffix(".json.gz")[-10:]) for key in store.list_blobs("runs/")]
    yield from _compared("history", range(1, len(witness.looks) + 1), numbers)
    leaked = witness.spare_blobs()
    if retired:
        # Only a unit's runs tidy up, so what others write after its last one stays.
        late = not witness.looks or (world.monitor, "outlived its lease") in faults.reached
        leaked = {key for key in leaked if not late and "/ledger." not in key}
    if leaked:
        yield "a blob leaked", sorted(leaked)


def _against(truth: Truth, world, witness):
    for to in WEBHOOKS:
        messages = witness.bodies(to)
        turns = [turn for turn in truth.turns if _routed(to, turn[1])]
        yield from _transitions(to, turns, world, witness)
        yield from _order(to, witness.receipts[to], truth)
        yield from _reminders(to, witness.receipts[to])
        if len(witness.looks) <= _LONGEST_UNSUMMARIZED:
            yield from _every_turn(to, [t for t in turns if not _hushed(t, witness)], messages)
        changes = [
            (_instant(m["time"]), *c["key"], *(_project(c[side]) for side in ("before", "after")))
            for m in messages
            for c in m["changes"]
        ]
        yield from _compared(f"change for {to}", truth.changes, changes)
        if changes != sorted(changes, key=lambda change: change[0]):
            yield "out of order", (to, changes)
    yield from _pager(truth, witness)


def _routed(to, table):
    return to == "everyone" or table.endswith(("orders", "moves"))


def _hushed(turn, witness):
    """Whether a silence may have covered it by the time that it came to be delivered."""
    time, table, *_ = turn
    return witness.silence and fnmatch(table, witness.silence[0]) and time < witness.silence[1]


def _project(row):
    return row and row["project"]


def _compared(what, due, arrived):
    due, arrived = Counter(due), Counter(arrived)
    if lost := due - arrived:
        yield f"lost {what}", list(lost)
    if invented := arrived - due:
        yield f"false {what}", list(invented)


def _transitions(to, turns, world, witness):
    """A summary lists every opening and closing too. A silence may hide both, but not just one."""
    told = {(i["incident_id"], i["state"]): i for m in witness.bodies(to) for i in m["incidents"]}
    arrived = [
        (_instant(i.get("closed_at", i["opened_at"])), i["table_name"], i.get("ending", "opened"))
        for i in told.values()
        if world.knows(i["table_name"], witness)
    ]
    due, hidden = [], {}
    for time, table, state, opens in turns:
        if opens:
            hidden[table] = (
                _hushed((time, table), witness) and (time, table, "opened") not in arrived
            )
        if (opens or state not in (FAILURE, ERROR)) and not hidden[table]:
            due.append((time, table, "opened" if opens else state))
    yield from _compared(f"alert for {to}", due, arrived)


def _every_turn(to, turns, messages):
    """Short of a summary, an error that turns into a failure is told too, and the reverse."""
    told = {
        (_instant(m["time"]), line["subject"], m["kind"]) for m in messages for line in m["lines"]
    }
    if lost := [t[:3] for t in turns if t[2] in (FAILURE, ERROR) and t[:3] not in told]:
        yield f"lost alert for {to}", lost


def _order(to, receipts, truth):
    """An incident opens before it closes, and the last word on each table is the true one."""
    opened, closed, last_word = set(), set(), {}
    for receipt in receipts:
        message = receipt.body
        if "held up" in message["title"]:
            faults.reach("backlog", "summarized")
        for incident in message["incidents"]:
            id = incident["incident_id"]
            (opened if incident["state"] == "opened" else closed).add(id)
            if id not in opened:
                yield "out of order", (to, incident)
        for line in message["lines"] if message["kind"] != "change" else ():
            # A request that outlives its function's timeout can arrive after any other.
            state = truth.failing.get(line["subject"], "resolved")
            last_word[line["subject"]] = state if receipt.sent_overdue else message["kind"]
    believed = {table: kind for table, kind in last_word.items() if kind != "resolved"}
    failing = {table: state for table, state in truth.failing.items() if _routed(to, table)}
    if believed != failing or len(opened - closed) != len(failing):
        yield "the last word is wrong", (to, believed, failing)


def _reminders(to, receipts):
    """One that is in doubt may be made up for by the next run's."""
    latest = {}
    sure = (receipt.body for receipt in receipts if not receipt.in_doubt)
    for message in (m for m in sure if m["kind"] in (FAILURE, ERROR)):
        time, tables = _instant(message["time"]), [line["subject"] for line in message["lines"]]
        if _reminds(message) and any(time - latest[t] < _REPEAT for t in tables if t in latest):
            yield "reminded too soon", (to, message["title"])
        latest |= dict.fromkeys(tables, time)


def _reminds(message):
    return "a reminder" in message.get("title", message["text"])


def _pager(truth, witness):
    """Each failing table is in an open alert, and none is open once all is well."""
    if None not in (texts := witness.paging.values()):
        unpaged = [table for table in truth.failing if not any(table in text for text in texts)]
        if unpaged or (any(texts) and not truth.failing):
            yield "the pager is wrong", (witness.paging, truth.failing)


def _slack(witness):
    """It has the same route as a webhook, so the same news, unless timing can tell them apart."""
    if len(witness.looks) <= _LONGEST_UNSUMMARIZED and not witness.silence:
        due, arrived = (
            [*dict.fromkeys(m["id"] for m in witness.bodies(to) if not _reminds(m))]
            for to in ("everyone", "slack")
        )
        yield from _compared("message for slack", due, arrived)


def _topic(witness):
    """Subscribers hear of all that the webhook does, and of more only in a silence."""
    messages = witness.bodies("everyone")
    heard = {
        (incident["id"], "closed" if event["kind"] == "resolution" else "opened")
        for event in witness.events
        for incident in event["incidents"]
    }
    heard |= {event["time"] for event in witness.events if event["kind"] == "change"}
    due = {(i["incident_id"], i["state"]) for message in messages for i in message["incidents"]}
    due |= {message["time"] for message in messages if message["kind"] == "change"}
    if lost := due - heard:
        yield "lost event", lost
    if (invented := heard - due) and not witness.silence:
        yield "false event", invented
