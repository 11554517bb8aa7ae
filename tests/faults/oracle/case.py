"""One unit's truth beside what was received, and the circumstances that lessen what is owed."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from math import inf

from tests.faults.recorder import Recorder
from tests.faults.settings import matches
from tests.faults.worlds import Truth, World

LONGEST_UNSUMMARIZED = 10
PROMPT_SECONDS = 9
"""Less than the shortest time for which a destination that hangs keeps its caller."""

instant = datetime.fromisoformat


@dataclass
class Case:
    recorder: Recorder
    world: World
    truth: Truth

    def receipts(self, to):
        return self.recorder.receipts_about(to, self.world)

    def messages(self, to):
        return [receipt.body for receipt in self.receipts(to)]

    @property
    def webhooks(self):
        """Those that were there at some time."""
        return ["everyone", *["team"] * any(s.team for s in self.recorder.deployed)]

    @property
    def is_listed(self):
        return self.world.unit in self.recorder.settings.units

    @property
    def was_damaged(self):
        return bool(self.recorder.damage) and self.recorder.damage.world is self.world

    @property
    def lost_state(self):
        """Then only what happens after the repair is owed."""
        return self.was_damaged and self.recorder.state_lost

    @property
    def may_be_summarized(self):
        return len(self.world.runs) > LONGEST_UNSUMMARIZED

    @property
    def nothing_in_the_way(self):
        """Whether the unit's runs, and its messages to `everyone`, had no reason to be late."""
        recorder = self.recorder
        outages = recorder.had_outage - {"team", "slack", "mail", "pager"}
        return not (recorder.random_faults or outages or self.was_damaged)

    def routed(self, to, table):
        """By the settings as they are at the end."""
        return self.recorder.settings.routes(to, self.world.names(table))

    def was_edited(self, to):
        return to == "team" and len({settings.team for settings in self.recorder.deployed}) > 1

    def silences(self, table):
        names = self.world.names(table)
        return [silence for silence in self.recorder.silences if matches(names, [silence.glob])]

    def may_be_unheard(self, turn):
        """Whether an incident may rightly come and go without a message of its own."""
        return turn.is_outage or self.may_be_silenced(turn) or self.came_before_any_send(turn)

    def acknowledged(self, table, time=None, before=inf, surely=False):
        """Whether the table's incident at `time` had been acknowledged as it then was.

        A reaction is sure to have been read only where nothing went wrong.
        """
        runs, turns = self.truth.runs, [t for t in self.truth.turns if t.table == table and t.run]
        turns = [turn for turn in turns if not time or turn.time <= time]
        for each in self.recorder.acknowledgements:
            if each.world is not self.world or table not in each.tables or each.made >= before:
                continue
            known = [turn for turn in turns if runs.index(turn.run) < each.runs]
            is_same_incident = known and not any(t.opens for t in turns[len(known) :])
            if (
                is_same_incident
                and known[-1].state == turns[-1].state
                and (each.sure or not surely)
            ):
                return True
        return False

    def may_be_silenced(self, turn):
        """A silence may have covered it by the time that it came to be delivered."""
        now = self.recorder.ticks[-1][0]
        silences = (s for s in self.silences(turn.table) if s.starts.timestamp() < now)
        return any(turn.time < silence.ends for silence in silences)

    def came_before_any_send(self, turn):
        """On a laptop, the first run that has something to send starts from the open incidents."""
        return (turn.run.committed if turn.run else turn.time.timestamp()) < self._first_send

    @cached_property
    def _first_send(self):
        if not self.recorder.on_laptop:
            return 0
        if self.world.monitor == "dbt":  # its truth does not say which run collected what
            return min(
                (receipt.sender.started for receipt in self.receipts("everyone")), default=inf
            )
        return min((run.committed for run in self.truth.runs_with_news if run.sends), default=inf)


def compared(what, due, arrived, allowed=None):
    """`allowed` is all that may arrive, where that is more than is due."""
    if lost := Counter(due) - Counter(arrived):
        yield f"lost {what}", list(lost)
    if invented := Counter(arrived) - Counter(due if allowed is None else allowed):
        yield f"false {what}", list(invented)
