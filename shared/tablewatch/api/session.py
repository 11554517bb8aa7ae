"""Runs units on this machine, from the store to the destinations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from time import sleep
from typing import TYPE_CHECKING

from tablewatch.api.options import Options
from tablewatch.model.clock import latest_plausible
from tablewatch.model.errors import BadInput, Failure, as_failure
from tablewatch.model.log import NOUNS, Entry, UnitId
from tablewatch.model.results import Result
from tablewatch.model.units import Listing, Progress, Run, Unit, no_progress
from tablewatch.model.words import moment
from tablewatch.pipeline.attempt import Outcome
from tablewatch.pipeline.dispatch import agenda, describe_lost
from tablewatch.pipeline.renames import renames_of
from tablewatch.pipeline.running import Pipeline, Report
from tablewatch.store.base import Conflict

if TYPE_CHECKING:
    from tablewatch.notify.destinations import Destination
    from tablewatch.notify.direct import DirectTopic
    from tablewatch.notify.message import Message

_TRIES_FOR_A_TURN = 90


class Session:
    """Gathers what happens. The command line's subclass also prints it, as it happens."""

    def __init__(self, options: Options, progress: Progress = no_progress) -> None:
        self.options = options
        self.results: list[Result] = []
        self.notes: list[str] = []
        self.troubles: list[tuple[str, Failure]] = []
        """What could not be run, stored or delivered, and why."""
        deployment, stack = options.deployment, options.deployed
        if stack and options.send:
            raise BadInput("--send is for local runs; use `tablewatch run` to have a stack deliver")
        self._only_looks = options.state is None and not options.send
        self.topic = _NoTopic() if self._only_looks else self._direct_topic()
        self._pipeline = Pipeline(
            deployment.journal,
            stack.topic if stack else self.topic,
            deployment.environment,
            progress=progress,
            on_outcome=self.on_outcome,
            delivers=options.send or bool(stack),
            if_changed=options.if_changed,
        )

    def run(self, units: Sequence[Unit], listing: Listing | None = None) -> None:
        """`listing` has all of their monitor's units, where those are known."""
        if self.options.send:
            with self._isolated("reactions"):
                self.topic.read_reactions()
        for unit in units:
            with self._isolated(unit.id.name):
                self._follow_renames(listing or Listing([unit], of_some_files=True), unit.id)
                self._run(unit)

    def run_monitor(self, monitor: str, files: Sequence[Path]) -> None:
        """The units in these files; or all in the config folder, retiring those that are gone."""
        options = self.options
        units = options.units(monitor, files)
        if sources := [unit for unit in units if unit.lists_units]:
            self.run(sources)
            units = options.units(monitor, files)
        gone, listing = [], Listing(units, of_some_files=bool(files))
        if not files and not options.stack:
            journal = self._pipeline.journal
            due = agenda(journal, monitor, listing, options.time, sends=options.send)
            gone = due.retire
            if due.lost:
                self.on_note(describe_lost(due.lost))
        if not units and not gone:
            options.refuse_misspelt_environment()
            where = ", ".join(map(str, files or [options.folder]))
            self.on_note(f"no {NOUNS[monitor]} in {where} runs in {options.deployment.environment}")
        for unit in gone:
            with self._isolated(unit.name):
                self._follow_renames(listing, unit)
        self.run([unit for unit in units if not unit.lists_units], listing)
        for unit in gone:
            with self._isolated(unit.name):
                self._report(self._pipeline.retire(unit, options.time), unit.name)

    def refresh(self, units: Sequence[UnitId]) -> None:
        """Tells destinations of new acknowledgements."""
        for unit in units:
            with self._isolated(unit.name):
                self.topic.wake(unit, refresh=True)

    def finish_sending(self) -> None:
        with self._isolated("delivery"):
            troubles = self.topic.finish()
            causes = {(name, failure.cause): failure for (_, name), failure in troubles.items()}
            for (name, _), failure in causes.items():
                self.on_trouble(failure, f"destination `{name}`")

    def on_outcome(self, outcome: Outcome, run: Run) -> None:
        self.results += outcome.results
        if outcome.entry.waiting and not run.if_changed:  # someone asked, and has had no answer
            self.on_trouble(Failure(outcome.entry.waiting), outcome.entry.unit.name)
        self.topic.note_commit(outcome.entry.unit)

    def on_message(self, message: "Message") -> None:
        """Gets each message, whether or not it is sent anywhere."""

    def on_note(self, text: str) -> None:
        self.notes.append(text)

    def on_trouble(self, failure: Failure, about: str) -> None:
        self.troubles.append((about, failure))

    @contextmanager
    def _isolated(self, about: str) -> Iterator[None]:
        """One unit's trouble does not stop the others."""
        try:
            yield
        except BadInput:
            raise
        except Exception as error:
            self.on_trouble(as_failure(error), about)

    def _follow_renames(self, listing: Listing, unit: UnitId) -> None:
        options = self.options
        if options.stack or options.time > latest_plausible(options.store.clock):
            return
        for old, new in renames_of(self._pipeline.journal, listing, unit).items():
            from tablewatch.renaming import rename

            rename(options.deployment, old, new, options.time)
            self.on_note(f"{new.name} carries on from {old.name}")

    def _run(self, unit: Unit) -> None:
        options = self.options
        if self._only_looks or (options.stack and unit.scheduled):
            self._pipeline.dry_run(unit, options.time)
            return
        if options.stack and options.now:
            raise BadInput("--now cannot be used to commit to a stack")
        waits = options.stack or unit.part
        report = self._in_turn(unit) if waits else self._pipeline.run(unit, options.time)
        self._report(report, unit.id.name)
        if report.superseded or report.too_early:
            why = f"{unit.id.name} has a run at or after this time"
            if report.too_early:
                why = f"{moment(options.time)} is more than a day in the future"
            self.on_note(f"{why}, so this run is not stored or sent")
            self._pipeline.dry_run(unit, options.time)

    def _in_turn(self, unit: Unit) -> Report:
        """No tick would make up for this run, so it waits for another that is at work."""
        time = self.options.time
        for _ in range(_TRIES_FOR_A_TURN):
            try:
                report = self._pipeline.run(unit, time)
            except Conflict:
                sleep(2)
                continue
            if not (report.superseded and unit.part) or self.options.now:
                return report
            time = datetime.now(UTC)  # a run of other tables started later, but went first
        return self._pipeline.run(unit, time)

    def _report(self, report: Report, unit: str) -> None:
        for failure in report.troubles:
            self.on_trouble(failure, unit)

    def _direct_topic(self) -> "DirectTopic":
        from tablewatch.notify.direct import DirectTopic
        from tablewatch.notify.notifier import Notifier

        deployment = self.options.deployment
        notifier = Notifier(
            deployment.journal,
            deployment.settings,
            deployment.secrets,
            self._destinations(),
            delivers=self.options.send,
            report_left_open=lambda _, name, left: self.on_trouble(left, f"destination `{name}`"),
        )
        return DirectTopic(notifier, self.options.time)

    def _destinations(self) -> "list[Destination]":
        from tablewatch.notify.destinations import destinations, terminal

        deployment = self.options.deployment
        if not self.options.send:
            return [terminal(self.on_message)]
        others = destinations(deployment.settings, deployment.secrets, consoles=False)
        return [terminal(self.on_message), *others]


class _NoTopic:
    """A run that neither stores nor sends has no messages, so it need not load the notifier."""

    def publish(self, entry: Entry) -> None: ...

    def wake(self, unit: UnitId, refresh: bool = False) -> None: ...

    def note_commit(self, unit: UnitId) -> None: ...

    def read_reactions(self) -> None: ...

    def finish(self) -> dict[tuple[UnitId, str], Failure]:
        return {}
