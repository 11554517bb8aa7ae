"""Prints what a session does, and ends the process with its status."""

import sys
from collections.abc import Iterable
from typing import NoReturn

from tablewatch.api import session as api
from tablewatch.cli import (
    HEALTHY,
    NOT_EVALUATED,
    complain,
    exit_status,
    note,
    tolerating_closed_output,
)
from tablewatch.cli.options import Options
from tablewatch.cli.output import ProgressLine, message_as_json, print_json, print_message
from tablewatch.model.errors import Failure
from tablewatch.model.units import Run
from tablewatch.notify.message import Message
from tablewatch.pipeline.attempt import Outcome
from tablewatch.pipeline.running import OnOutcome


class Session(api.Session):
    def __init__(
        self,
        options: Options,
        show: OnOutcome = lambda outcome, run: None,
        **lists: Iterable[object],
    ) -> None:
        """`show` gets each outcome before its messages are printed, and fills `--json`'s lists."""
        super().__init__(options, ProgressLine())
        self.status = HEALTHY
        self.messages: list[dict[str, object]] = []
        self._as_json = options.as_json
        self._show = show
        self._lists = lists

    def finish(self) -> NoReturn:
        self.finish_sending()
        self.exit()

    def exit(self) -> NoReturn:
        if self._as_json:
            with tolerating_closed_output():
                print_json(self._lists | {"messages": self.messages})
        sys.exit(self.status)

    def on_outcome(self, outcome: Outcome, run: Run) -> None:
        super().on_outcome(outcome, run)
        entry = outcome.entry
        self.status = max(self.status, exit_status(entry.statuses, changes=bool(entry.changes)))
        with tolerating_closed_output():
            self._show(outcome, run)

    @tolerating_closed_output()
    def on_message(self, message: Message) -> None:
        if self._as_json:
            self.messages.append(message_as_json(message))
        else:
            print_message(message)

    def on_note(self, text: str) -> None:
        super().on_note(text)
        note(text)

    def on_trouble(self, failure: Failure, about: str) -> None:
        super().on_trouble(failure, about)
        complain(failure, about)
        self.status = NOT_EVALUATED
