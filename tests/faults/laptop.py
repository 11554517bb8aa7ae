"""A laptop: the real command line's sessions, with and without `--send`."""

from contextlib import suppress
from itertools import count
from math import inf

from tablewatch.cli.options import Options
from tablewatch.cli.session import Session
from tablewatch.model.errors import Failure
from tablewatch.pipeline.repair import repair_all
from tests.faults.aws import Aws
from tests.faults.faults import faults
from tests.faults.scheduler import Process, clock

FUNCTION = "laptop"


class Laptop(Aws):
    busy = False

    def __init__(self, recorder, host_for):
        super().__init__(recorder)
        self.share_without_send = 0
        self._host_for = host_for
        self._numbers = count(1)

    def tick(self, monitor, time=None):
        """`tablewatch check`, `watch` or `dbt collect`, as cron or a person would start it."""

        def work(process):
            process.time = time or clock.datetime().replace(microsecond=0)
            process.sends = faults.random.random() >= self.share_without_send
            faults.given("starts", monitor, "--send" * process.sends, "--now", process.time)
            faults.reach(FUNCTION, monitor, "--send" if process.sends else "without --send")
            session = Session(self._options(process))
            session.run_monitor(monitor, ())
            with suppress(SystemExit):
                session.finish()

        self._start("command", work)

    def run(self, world, time):
        self.tick(world.monitor, time)

    def refresh(self, world):
        """Without `--send`, destinations hear with the next run that has it."""

    def read_reactions(self):
        """Each run with `--send` does."""

    def repair(self, monitor):
        def work(process):
            journal = self._options(process).journal
            self._recorder.repaired(repair_all(journal, "", "prod"))

        self._start("repair", work)

    def _options(self, process):
        host = self._host_for(process)
        options = Options(host.config, "prod", process.time, as_json=True, send=process.sends)
        options.store, options.deployment = host.store, host.deployment()
        return options

    def _start(self, what, work):
        def run():
            try:
                work(process)
            except Failure as failure:
                self._recorder.warned(failure.cause)
            except Exception as error:
                self._recorder.violation("an unexpected exception", repr(error))
            finally:
                self._recorder.ended(process)

        if clock.processes:
            faults.reach(FUNCTION, what, "overlapped")
        name = f"{what} {next(self._numbers)}"
        clock.start(process := Process(FUNCTION, name, inf, self._recorder.settings), run)
