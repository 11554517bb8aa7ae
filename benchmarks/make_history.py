"""Fill a state folder with days of a suite's runs, every 15 minutes, through the real pipeline.

    make_history.py SUITE DUCKDB STATE DAYS

The suite is observed once. Each run then commits those findings with other values, and with a few
more tables failing for a while, since scanning is not what history slows down.
"""

import random
import sys
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from msgspec.structs import replace

from scale import NOW, STEP
from tablewatch import wiring
from tablewatch.credentials import from_variables
from tablewatch.model.findings import Status
from tablewatch.model.lineage import relation
from tablewatch.model.units import Observation, Run, Unit
from tablewatch.notify.destinations import Destination
from tablewatch.notify.direct import DirectTopic
from tablewatch.notify.message import Audience
from tablewatch.notify.notifier import Notifier
from tablewatch.pipeline.running import Pipeline
from tablewatch.store.local import LocalStore


class Replay(Unit):
    def __init__(self, suite: Unit, seen: Observation) -> None:
        self.id, self.bundle, self.catalog = suite.id, suite.bundle, suite.catalog
        self.schedule = suite.schedule
        self._seen, self._random, self._down = seen, random.Random(1), set()

    def observe(self, run: Run) -> Iterator[Observation]:
        findings, rng = self._seen.findings, self._random
        if rng.random() < 0.2:
            self._down = set(rng.sample(range(len(findings)), rng.randrange(3)))
        varied = [
            replace(
                finding,
                metric_value=finding.metric_value and finding.metric_value * rng.uniform(0.8, 1.2),
                relation=relation(None, finding.key.table),
                status=Status.FAILED if index in self._down else finding.status,
            )
            for index, finding in enumerate(findings)
        ]
        yield Observation(varied, usage=self._seen.usage, lineage=self._seen.lineage)


def main(config: Path, lake: Path, state: Path, days: int) -> None:
    store = LocalStore(state / "dev")
    deployment = wiring.deployment(state, "dev", store, from_variables, lake)
    (suite,) = wiring.units(deployment, "checks", [config]).units
    nowhere = Destination("(terminal)", lambda message: None, Audience.ROWS, takes_all=True)
    topic = DirectTopic(
        Notifier(deployment.journal, deployment.settings, deployment.secrets, [nowhere]), NOW
    )
    seen = []
    Pipeline(deployment.journal, topic, "dev", on_outcome=lambda o, _: seen.append(o)).dry_run(
        suite, NOW
    )
    pipeline, replay = (
        Pipeline(deployment.journal, topic, "dev"),
        Replay(suite, seen[0].observation),
    )
    for step in range(timedelta(days=days) // STEP, 0, -1):
        pipeline.run(replay, NOW - step * STEP)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]), int(sys.argv[4]))
