"""One schedule: the real functions run through a seeded storm, and then until all is quiet."""

import logging
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple
from uuid import UUID, uuid4

import pytest

from tablewatch import aws, wiring
from tablewatch.clients.http import Service
from tablewatch.config.matching import Match
from tablewatch.credentials.aws import SecretsManager
from tablewatch.lambdas import monitor, notifier, telemetry
from tablewatch.lambdas.host import Host
from tablewatch.model.errors import Failure, as_failure
from tablewatch.model.units import Listing
from tablewatch.notify import backlog, hints
from tablewatch.notify.channels import slack
from tablewatch.notify.silences import Silence, stored_silences
from tablewatch.store import documents
from tablewatch.warehouses import duckdb
from tests.faults.cloud import VARIABLES, Cloud
from tests.faults.faults import faults
from tests.faults.lake import Lake
from tests.faults.oracle import judge
from tests.faults.scheduler import START, Lock, Pool, clock
from tests.faults.store import FaultyStore
from tests.faults.web import LONGEST_PAUSE, Web
from tests.faults.witness import WEBHOOKS, Witness
from tests.faults.worlds import WORLDS, Dbt

_TICK = 900
_TICKS_TO_SETTLE = 12
_DESTINATIONS = ("everyone", "team", "slack", "pager")


class Outcome(NamedTuple):
    violations: list
    reached: set
    fingerprint: int
    """Of its faults, in order, with the place of each among the calls."""


class _WarmHost(Host):
    """Reads its config once for all schedules."""

    deployment = cache(Host.deployment)


class _Datetime(datetime):
    @classmethod
    def now(cls, zone):
        return datetime.fromtimestamp(clock.now, zone)


class Simulation:
    def __init__(self):
        self._store = FaultyStore()
        self._host = _WarmHost("prod", Path(__file__).parent / "config", self._store, self._secret)
        self._listings = {}
        self._real_units = wiring.units

    def run(self, seed):
        clock.reset()
        faults.reset(seed)
        random, witness = faults.random, Witness(self._store)
        self._store.reset(witness)
        self._cloud, self._web = Cloud(self._host, witness), Web(witness)
        self._witness = Lake.witness = witness
        self._world = world = WORLDS[seed % len(WORLDS)](self._web)
        self._secrets, self._caches_secrets = SecretsManager(), random.random() < 0.7
        self._retired = False
        documents._MAX_INLINE_BYTES = random.choice([32_000, 32_000, 32_000, 330, 120])
        self._storm()
        faults.heal()
        if self._settles():
            if witness.spare_blobs():
                self._tick()  # the notifier works after the run that tidies up
            for violation in judge(world, witness, self._store.memory, self._retired):
                witness.object(*violation)
        else:
            witness.object("never quiet", self._store.memory.scan("lease"))
        return Outcome(witness.violations, faults.reached, hash(tuple(faults.struck)))

    def _storm(self):
        random, world = faults.random, self._world
        long_outage = {random.choice(_DESTINATIONS)} if random.random() < 0.04 else set()
        hurried = not long_outage and random.random() < 0.25
        ticks = random.randint(13, 16) if long_outage else 2 if hurried else random.randint(2, 5)
        retiring = random.random() < 0.12 and not isinstance(world, Dbt)
        silenced = random.randrange(ticks) if random.random() < 0.15 else None
        for tick in range(ticks):
            if tick == silenced:
                clock.after(random.uniform(0, random.choice([3, _TICK])), self._silence)
            if tick == 1:
                faults.down |= long_outage
            for service in (*_DESTINATIONS, *world.services, "secrets", "store", "sns"):
                if service not in long_outage and random.random() < 0.04:
                    begins = random.choice([0, random.uniform(0, 3)])
                    clock.after(begins, lambda service=service: self._outage(service))
            world.change()
            if retiring and tick == ticks - 1:
                faults.note("the unit leaves the config")
                faults.reach(world.monitor, "retired")
                self._retired = True
            elif hurried:
                for second in sorted(random.sample(range(1, 8), 4)):
                    clock.after(second, self._run_by_hand)
            self._tick()

    def _run_by_hand(self):
        """Runs that are seconds apart keep several notifiers at work on different commits."""
        self._world.change()
        self._cloud.run(self._world.monitor, self._world.unit, _Datetime.now(UTC))

    def _outage(self, service):
        faults.note(service, "goes down")
        faults.down.add(service)
        seconds = faults.random.choice([1, 30, 600, 1500])
        clock.after(seconds, lambda: faults.down.discard(service))

    def _silence(self):
        random, now = faults.random, _Datetime.now(UTC)
        match = Match(table=random.choice(["*", "*orders", "*revenue"]))
        ends = now + timedelta(seconds=random.uniform(0, 2 * _TICK))
        faults.note("a silence on", match.table, "until", ends)
        faults.reach(self._world.monitor, "silenced")
        silence = Silence(id="work", match=match, reason="work", starts=now, ends=ends)
        stored_silences(self._store.memory).put("work", silence, None)
        self._witness.silence = match.table, ends

    def _tick(self):
        self._cloud.tick(self._world.monitor)
        clock.run_until(clock.now + _TICK)

    def _settles(self):
        """Until a tick that nothing stands in the way of brings no news."""
        for _ in range(_TICKS_TO_SETTLE):
            idle, news = self._idle(), self._news()
            self._tick()
            if idle and self._idle() and self._news() == news:
                return True
        return False

    def _idle(self):
        memory, cloud = self._store.memory, self._cloud
        expiries = [float(lease.value) for lease in memory.scan("lease").values()]
        busy = clock.processes or cloud.queue or cloud.starting
        expiries.append(faults.latest + LONGEST_PAUSE)
        if self._witness.silence:
            expiries.append(self._witness.silence[1].timestamp())
        return not busy and all(expiry <= clock.now for expiry in expiries)

    def _news(self):
        bodies = self._witness.bodies
        return len(bodies("relic")) + sum(not m["quiet"] for to in WEBHOOKS for m in bodies(to))

    def _secret(self, name, fresh):
        return self._secrets(name, fresh or not self._caches_secrets)

    def _as_failure(self, error):
        """The product survives its own bugs as failures, which must not hide them here."""
        if not isinstance(error, Failure):
            self._witness.object("an unexpected exception", as_failure(error).cause)
        return as_failure(error)

    def _units(self, deployment, monitor):
        if monitor not in self._listings:
            self._listings[monitor] = listing = self._real_units(deployment, monitor)
            assert not listing.problems, listing.problems
        return Listing() if self._retired else self._listings[monitor]


@contextmanager
def simulated():
    """Gives the product simulated time, threads, randomness and services. Its logic is its own."""
    simulation = Simulation()
    for module in wiring.MONITORS.values():
        __import__(module)
    stand_ins = {
        "monotonic": (time.monotonic, lambda: clock.now - START + 1),
        "sleep": (time.sleep, clock.sleep),
        "uuid4": (uuid4, lambda: UUID(int=faults.random.getrandbits(128))),
        "ThreadPoolExecutor": (ThreadPoolExecutor, Pool),
        "as_failure": (as_failure, simulation._as_failure),
    }
    with pytest.MonkeyPatch.context() as patch:
        for module in [m for name, m in sys.modules.items() if name.startswith("tablewatch.")]:
            for name, (real, stand_in) in stand_ins.items():
                if getattr(module, name, None) is real:
                    patch.setattr(module, name, stand_in)
        for module in (backlog, hints):  # these hold a lock across a call
            patch.setattr(module, "Lock", Lock)
        for module in (monitor, notifier):
            patch.setattr(module, "datetime", _Datetime)
        for name, value in VARIABLES.items():
            patch.setenv(name, value)
        patch.setattr(aws, "_client", lambda *_: simulation._cloud)
        patch.setattr(Service, "_session", property(lambda _: simulation._web))
        patch.setattr(slack, "payload", lambda m, real=slack.payload: real(m) | {"id": m.id})
        patch.setattr(duckdb, "DuckDB", Lake)
        patch.setattr(wiring, "units", simulation._units)
        patch.setattr(notifier, "destinations", _once(notifier.destinations))
        patch.setattr(documents, "_MAX_INLINE_BYTES", documents._MAX_INLINE_BYTES)
        patch.setattr(telemetry.metrics, "add_metric", lambda *_: None)
        logging.disable()
        try:
            yield simulation
        finally:
            logging.disable(logging.NOTSET)


def run_all(seeds):
    with simulated() as simulation:
        return {seed: simulation.run(seed) for seed in seeds}


def _once(function):
    results = []

    def remembered(*arguments):
        if not results:
            results.append(function(*arguments))
        return results[0]

    return remembered
