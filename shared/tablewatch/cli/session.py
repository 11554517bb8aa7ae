"""Runs units from the command line, and gathers what to print and how to exit."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from time import sleep
from typing import NoReturn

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
from tablewatch.model.errors import BadInput, Failure, as_failure
from tablewatch.model.log import NOUNS
from tablewatch.model.units import Listing, Run, Unit
from tablewatch.model.words import moment
from tablewatch.notify.destinations import Destination, destinations, terminal
from tablewatch.notify.direct import DirectTopic
from tablewatch.notify.message import Message
from tablewatch.notify.notifier import Notifier
from tablewatch.pipeline.attempt import Outcome
from tablewatch.pipeline.dispatch import agenda, describe_lost
from tablewatch.pipeline.running import Pipeline, Report, Watcher
from tablewatch.store.base import Conflict

_TRIES_FOR_A_TURN = 90


class Session:
    def __init__(
        self, options: Options, show: Watcher = lambda outcome, run: None, **lists: Sequence[object]
    ) -> None:
        """`show` gets each outcome before its messages are printed, and fills `--json`'s lists."""
        self.status = HEALTHY
        self._options = options
        self._show = show
        self._lists = lists
        self.messages: list[dict[str, object]] = []
        deployment, stack = options.deployment, options.deployed
        if stack and options.send:
            raise BadInput("--send is for local runs; use `tablewatch run` to have a stack deliver")
        notifier = Notifier(
            deployment.journal,
            deployment.settings,
            deployment.secrets,
            self._destinations(),
            delivers=options.send,
            report_left_open=lambda _, name, alerts: self._trouble(alerts, f"destination `{name}`"),
        )
        self.topic = DirectTopic(notifier, options.time)
        self._pipeline = Pipeline(
            deployment.journal,
            stack.topic if stack else self.topic,
            deployment.environment,
            progress=ProgressLine(),
            watcher=self._watch,
            delivers=options.send or bool(stack),
            if_changed=options.if_changed,
        )

    def run(self, units: Sequence[Unit]) -> None:
        for unit in units:
            with self._isolated(unit.id.name):
                self._run(unit)

    def run_monitor(self, monitor: str, files: Sequence[Path]) -> None:
        """The units in these files; or all in the config folder, retiring those that are gone."""
        options = self._options
        units = options.units(monitor, files)
        if sources := [unit for unit in units if unit.lists_units]:
            self.run(sources)
            units = options.units(monitor, files)
        gone = []
        if not files and not options.stack:
            journal = self._pipeline.journal
            due = agenda(journal, monitor, Listing(units), options.time, sends=options.send)
            gone = due.retire
            if due.lost:
                note(describe_lost(due.lost))
        if not units and not gone:
            options.refuse_misspelt_environment()
            where = ", ".join(map(str, files or [options.folder]))
            note(f"no {NOUNS[monitor]} in {where} runs in {options.deployment.environment}")
        self.run([unit for unit in units if not unit.lists_units])
        for unit in gone:
            with self._isolated(unit.name):
                self._note(self._pipeline.retire(unit, options.time), unit.name)

    def finish(self) -> NoReturn:
        with self._isolated("delivery"):
            troubles = self.topic.finish()
            causes = {(name, failure.cause): failure for (_, name), failure in troubles.items()}
            for (name, _), failure in causes.items():
                self._trouble(failure, f"destination `{name}`")
        if self._options.as_json:
            with tolerating_closed_output():
                print_json(self._lists | {"messages": self.messages})
        sys.exit(self.status)

    @contextmanager
    def _isolated(self, about: str) -> Iterator[None]:
        """One unit's trouble does not stop the others."""
        try:
            yield
        except BadInput:
            raise
        except Exception as error:
            self._trouble(as_failure(error), about)

    def _run(self, unit: Unit) -> None:
        options = self._options
        if options.stack and unit.scheduled:
            self._pipeline.dry_run(unit, options.time)
            return
        if options.stack and options.now:
            raise BadInput("--now cannot be used to commit to a stack")
        report = self._in_turn(unit) if options.stack else self._pipeline.run(unit, options.time)
        self._note(report, unit.id.name)
        if report.superseded or report.too_early:
            why = f"{unit.id.name} has a run at or after this time"
            if report.too_early:
                why = f"{moment(options.time)} is more than a day in the future"
            note(f"{why}, so this run is not stored or sent")
            self._pipeline.dry_run(unit, options.time)

    def _in_turn(self, unit: Unit) -> Report:
        """No tick would make up for this run, so it waits for another that is at work."""
        for _ in range(_TRIES_FOR_A_TURN):
            with suppress(Conflict):
                return self._pipeline.run(unit, self._options.time)
            sleep(2)
        return self._pipeline.run(unit, self._options.time)

    def _destinations(self) -> list[Destination]:
        deployment = self._options.deployment
        if not self._options.send:
            return [terminal(self._print)]
        others = destinations(deployment.settings, deployment.secrets, consoles=False)
        return [terminal(self._print), *others]

    @tolerating_closed_output()
    def _print(self, message: Message) -> None:
        if self._options.as_json:
            self.messages.append(message_as_json(message))
        else:
            print_message(message)

    def _watch(self, outcome: Outcome, run: Run) -> None:
        entry = outcome.entry
        self.status = max(self.status, exit_status(entry.statuses, changes=bool(entry.changes)))
        with tolerating_closed_output():
            self._show(outcome, run)

    def _note(self, report: Report, unit: str) -> None:
        for failure in report.troubles:
            self._trouble(failure, unit)

    def _trouble(self, failure: Failure, about: str) -> None:
        complain(failure, about)
        self.status = NOT_EVALUATED
