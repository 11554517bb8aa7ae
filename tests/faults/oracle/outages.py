"""Rules about a connection that is down, whose messages speak for all the units that it stops."""

from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

from tests.faults.faults import faults
from tests.faults.oracle.case import PROMPT_SECONDS, instant
from tests.faults.worlds import ERROR

_NEVER = datetime.max.replace(tzinfo=UTC)


class Heard(NamedTuple):
    """An outage, as a destination has it."""

    opened: datetime
    closed: datetime
    ending: str | None
    first_heard: float


def a_stopped_unit_is_reported(case):
    """By an outage that covers its run, or a later one, or else by an error of its own."""
    for turn, runs in _spells(case):
        for to in case.webhooks:
            excused = case.lost_state or case.was_edited(to) or case.recorder.had_wrong_clock
            if excused or not case.routed(to, turn.table) or _own_alerts(case, to, turn):
                continue
            if case.may_be_silenced(turn) or case.came_before_any_send(turn):
                continue
            if any(not run.cut_off and not run.slow for run in runs):
                yield "a unit's own error was hidden by an outage", (to, turn)
            elif not any(heard.closed >= runs[-1].time for heard in _heard(case.recorder, to)):
                yield f"lost outage for {to}", turn


def a_stopped_unit_has_no_message_of_its_own(case):
    """Unless something else was wrong with it, or the connection worked for others meanwhile."""
    recorder = case.recorder
    for turn, runs in _spells(case):
        if (
            case.was_damaged
            or recorder.had_wrong_clock
            or any(not r.cut_off or r.slow for r in runs)
        ):
            continue
        others = [c for c in recorder.contacts if c.unit != case.world.unit and c.time > turn.time]
        may_have_ended = any(
            contact.at < runs[-1].committed for contact in others if contact.worked
        )
        if _own_alerts(case, "everyone", turn) and not (may_have_ended or recorder.random_faults):
            yield "an outage was told for each unit", turn
        elif len(recorder.worlds) > 1:
            faults.reach("an outage", "shared")


def an_outage_and_its_end_are_prompt(case):
    """Its end is told once any unit has worked, whatever the schedules of the others."""
    recorder = case.recorder
    if recorder.random_faults or recorder.had_outage - {"warehouse"} or recorder.on_laptop:
        return
    if recorder.silences or recorder.had_wrong_clock or recorder.damage:
        return
    heard, ends = _heard(recorder, "everyone"), _times_of_ends(recorder)
    for turn, _ in _spells(case):
        in_time = (h for h in heard if h.first_heard < turn.run.started + PROMPT_SECONDS)
        if not (any(h.closed >= turn.time for h in in_time) or _own_alerts(case, "everyone", turn)):
            yield "an outage was told late", turn
    for outage in heard:
        last_failure = max(
            c.time for c in recorder.contacts if not c.worked and c.time <= outage.closed
        )
        first = min(
            (c.at for c in recorder.contacts if c.worked and c.time > last_failure), default=None
        )
        if first and ends.get(outage.opened, first) > first + PROMPT_SECONDS:
            yield "a return was told late", outage


def outages_are_true_and_end(recorder):
    """Each opens with a run that failed to connect, and all have ended once the faults stop."""
    failed = {contact.time for contact in recorder.contacts if not contact.worked}
    worked = {contact.time for contact in recorder.contacts if contact.worked}
    for to in ("everyone", "team"):
        heard = _heard(recorder, to)
        was_edited = to == "team" and len({settings.team for settings in recorder.deployed}) > 1
        if recorder.state_lost or was_edited:
            continue
        if any(outage.closed is _NEVER for outage in heard):
            yield "an outage never ended", (to, heard)
        if recorder.had_wrong_clock:
            continue
        for outage in heard:
            if outage.opened not in failed or (
                outage.ending == "recovered" and outage.closed not in worked
            ):
                yield "a false outage or return", (to, outage)
        if any(later.opened < earlier.closed for earlier, later in pairwise(sorted(heard))):
            yield "outages overlap", (to, heard)


def no_outage_is_left_open_at_a_pager(recorder):
    if None in recorder.alerts.values() or recorder.state_lost:
        return
    for alert, text in recorder.alerts.items():
        is_listed = any(alert.dedup_key in warning for warning in recorder.warnings)
        if "/connections/" in text and not is_listed:
            yield "the pager is wrong", (alert, text)


RULES = (
    a_stopped_unit_is_reported,
    a_stopped_unit_has_no_message_of_its_own,
    an_outage_and_its_end_are_prompt,
)
RULES_FOR_ALL_UNITS = (outages_are_true_and_end, no_outage_is_left_open_at_a_pager)


def _spells(case):
    """Each error about the whole unit that began with its connection, and the runs that had it."""
    for turn in case.truth.turns:
        if turn.state == ERROR and turn.is_outage:
            runs = case.truth.runs[case.truth.runs.index(turn.run) :]
            end = next((n for n, run in enumerate(runs) if run.seen or run.retires), len(runs))
            yield turn, runs[:end]


def _own_alerts(case, to, turn):
    incidents = (incident for message in case.messages(to) for incident in message["incidents"])
    own = (incident for incident in incidents if incident["table_name"] == turn.table)
    return any(instant(incident["opened_at"]) == turn.time for incident in own)


def _heard(recorder, to):
    first, last = {}, {}
    for receipt in recorder.receipts_about_outages(to):
        for incident in receipt.body["incidents"]:
            first.setdefault(id := incident["incident_id"], receipt.time)
            last[id] = last.get(id, {}) | incident
    return [
        Heard(
            instant(i["opened_at"]),
            instant(i["closed_at"]) if "closed_at" in i else _NEVER,
            i.get("ending"),
            first[id],
        )
        for id, i in last.items()
    ]


def _times_of_ends(recorder):
    return {
        instant(incident["opened_at"]): receipt.time
        for receipt in recorder.receipts_about_outages("everyone")
        for incident in receipt.body["incidents"]
        if incident["state"] == "closed"
    }
