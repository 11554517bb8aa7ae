"""The messages that a log would give a destination that hears of everything. Pure."""

from collections.abc import Iterator
from datetime import timedelta

from tablewatch.model.log import Entry
from tablewatch.notify.delivering.due import due_messages
from tablewatch.notify.delivering.state import DeliveryState
from tablewatch.notify.message import Audience, Message
from tablewatch.notify.writing.compose import Composer


class Preview:
    def __init__(self, repeat: timedelta | None) -> None:
        self._state = DeliveryState()
        self._repeat = repeat

    def messages(self, entry: Entry) -> Iterator[Message]:
        """Entries are given in order."""
        state, wanted = self._state, {incident.id for incident in entry.open}
        composer = Composer(entry, Audience.ROWS, None, {}, lambda incident: ())
        for due in due_messages(state, entry, wanted, (), self._repeat):
            yield (message := composer.incidents(due, state.told, [], []))
            state.record_sent(entry, due, message, None)
        state.finish(entry, wanted)
