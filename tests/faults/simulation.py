"""One schedule: the real product runs through a seeded scenario, and then until all is quiet."""

from contextlib import contextmanager
from datetime import timedelta
from hashlib import sha1
from math import ceil
from typing import NamedTuple

from tablewatch.config.matching import Match
from tablewatch.model.log import UnitId
from tablewatch.oncall import acknowledgements
from tablewatch.oncall.silences import add_silence
from tablewatch.store import documents
from tablewatch.store.journal import Journal
from tests.faults.faults import DOWN, HANGS, faults
from tests.faults.lake import Lake
from tests.faults.laptop import Laptop
from tests.faults.oracle import judge
from tests.faults.recorder import Acknowledgement, Recorder, Silence
from tests.faults.scenarios import SCENARIOS
from tests.faults.scheduler import clock
from tests.faults.settings import WEBHOOKS
from tests.faults.stack import Stack
from tests.faults.store import MemoryStore
from tests.faults.web import LONGEST_PAUSE, Web
from tests.faults.wiring import outside, wired
from tests.faults.worlds import DAILY, EMPTY, MONITORS_OF_MOVES, world_of
from tests.standins.slack import shown

_TICK, _DAY = 900, 86_400
_TICKS_TO_SETTLE = 12
_LONGEST_LEASE = 1000
_SCENARIO_BY_SEED = [scenario for scenario in SCENARIOS for _ in range(scenario.weight)]


class Outcome(NamedTuple):
    violations: list
    reached: set
    fingerprint: bytes | None
    """Of all that was done to the product, with the place of each among its calls.

    None if nothing went wrong.
    """


def scenario_of(seed):
    return _SCENARIO_BY_SEED[seed % len(_SCENARIO_BY_SEED)]


class Simulation:
    def run(self, seed):
        clock.reset()
        faults.reset(seed)
        self._set_up(scenario := scenario_of(seed))
        scenario.script(self)
        faults.stop()
        recorder = self.recorder
        if self._settle():
            for violation in judge(recorder):
                recorder.violation(*violation)
        else:
            recorder.violation("never quiet", recorder.memory.scan("lease"))
        fingerprint = sha1(repr(faults.fingerprint).encode()).digest() if faults.disrupted else None
        return Outcome(recorder.violations, faults.reached, fingerprint)

    @property
    def destinations(self):
        settings = self.recorder.settings
        optional = ("team", "slack", "mail", "pager")
        return ["everyone", *(name for name in optional if getattr(settings, name))]

    def rounds(self, fewest, most=None):
        """In each, the data changes, services may go down, and every monitor gets a tick."""
        random, worlds = faults.random, self.recorder.worlds.values()
        own = dict.fromkeys(service for world in worlds for service in world.services)
        for _ in range(random.randint(fewest, most or fewest)):
            for service in (*self.destinations, *own, "secrets", "store", "sns"):
                if faults.enabled and random.random() < 0.04:
                    kind = (
                        random.choice([DOWN, DOWN, HANGS]) if service in self.destinations else DOWN
                    )
                    seconds = random.choice([0.5, 30, 600, 1500])
                    self.soon(lambda outage=(service, kind, seconds): self.outage(*outage))
            if faults.enabled and self._may_silence and random.random() < 0.02:
                self.soon(self.add_silence)
            for world in worlds:
                if world.unit not in DAILY or len(worlds) == 1:
                    world.change()
            self.tick()

    def tick(self, seconds=_TICK):
        clock.run_until(ceil(clock.now / seconds) * seconds)
        self.recorder.ticks.append((clock.now, self.recorder.settings))
        for monitor in dict.fromkeys(world.monitor for world in self.recorder.worlds.values()):
            self.place.tick(monitor)
        clock.run_until(clock.now + seconds)

    def soon(self, action):
        """Just before the next tick, or while its runs and their messages are under way."""
        if faults.random.random() < 0.5:
            action()
        else:
            clock.after(faults.random.uniform(0, faults.random.choice([0.4, 1.2])), action)

    def outage(self, service, kind, seconds):
        if service not in faults.outages:
            faults.inject(service, kind, "for", seconds)
            faults.outages[service] = kind
            self.recorder.had_outage.add(service)
            clock.after(seconds, lambda: faults.outages.pop(service, None))

    def deploy(self, **changes):
        """What is already running goes on with the old settings."""
        recorder = self.recorder
        faults.inject("a deploy changes", changes)
        recorder.deployed.append(recorder.settings._replace(**changes))
        recorder.edited = clock.now

    def add_silence(self):
        random, now = faults.random, clock.datetime()
        glob = random.choice(["*", "*", "*orders", "*revenue", "*staff"])
        starts = now + timedelta(seconds=random.choice([0, 0, random.uniform(0, 2 * _TICK)]))
        ends = starts + timedelta(seconds=random.uniform(0, 2 * _TICK))
        given_now = now
        if random.random() < 0.2:  # as with `--now`, for next month's maintenance
            given_now = starts = now + timedelta(days=30)
            ends = starts + timedelta(hours=1)
        faults.inject("a silence on", glob, "from", starts, "until", ends)
        faults.reach(self.world.monitor, "silenced", "at once" if starts == now else "later")
        add_silence(self.recorder.memory, Match(table=glob), "work", starts, ends, given_now)
        self.recorder.silences.append(Silence(glob, clock.now, starts, ends))

    def acknowledge(self):
        """Some of the open incidents, as `tablewatch ack` does."""
        recorder, world, journal = self.recorder, self.world, Journal(self.recorder.memory)
        if not (head := journal.head(unit := UnitId(world.monitor, world.unit))):
            return
        entry = journal.latest(head.value)
        chosen = [
            i
            for i in entry.open
            if i.finding.key.table != world.unit and faults.random.random() < 0.8
        ]
        if not (tables := {incident.finding.key.table for incident in chosen}):
            return
        faults.inject("someone acknowledges", sorted(tables))
        incidents = {incident.id: incident.finding.status for incident in chosen}
        new = acknowledgements.Acknowledgement(
            by="ana", at=clock.datetime(), incidents=incidents, number=entry.number
        )
        acknowledgements.acknowledge(recorder.memory, unit, new, entry.open)
        recorder.acknowledgements.append(
            Acknowledgement(world, tables, len(world.runs), clock.now, True)
        )
        self.place.refresh(world)

    def react(self):
        """With :eyes:, to the latest message in Slack about a failure of the unit."""
        recorder, world = self.recorder, self.world
        self.wait_until_idle()
        messages = [receipt.body for receipt in recorder.receipts_about("slack", world)]
        if not (messages := [m for m in messages if m["group"] not in (None, "errors")]):
            return
        faults.inject("someone reacts to", messages[-1]["text"])
        self._web.slack.react(messages[-1], f"U{len(recorder.acknowledgements)}")
        self.place.read_reactions()
        self.wait_until_idle()
        tables = {table for table in world.tables if table in shown(messages[-1])}
        failing = {table for table, state in (world.runs[-1].seen or {}).items() if state == EMPTY}
        sure = not (recorder.random_faults or recorder.on_laptop or recorder.had_outage)
        made = Acknowledgement(
            world, tables & failing if sure else set(world.tables), len(world.runs), clock.now, sure
        )
        recorder.acknowledgements.append(made)

    def repair(self):
        faults.inject("someone runs `tablewatch repair`")
        self.place.repair(self.world.monitor)
        self.wait_until_idle()

    def wait_until_idle(self):
        """Until nothing is running or on its way. Returns False if that does not come."""
        return self._wait(lambda: clock.processes or self.place.busy)

    def _set_up(self, scenario):
        random = faults.random
        settings, on_laptop = scenario.settings(), random.random() < scenario.on_laptop
        faults.given(scenario.script.__name__, "on a laptop" * on_laptop, settings)
        faults.reach(scenario.script.__name__, "laptop" if on_laptop else "stack")
        memory = MemoryStore()
        memory.clock = clock.shown
        self.recorder = Lake.recorder = recorder = Recorder(memory, settings, on_laptop)
        recorder.random_faults = faults.enabled = random.random() >= scenario.without_faults
        if random.random() < 0.15:
            recorder.refused_address = random.choice(MONITORS_OF_MOVES)
        self.place = (Laptop if on_laptop else Stack)(recorder, outside.host_for)
        if on_laptop:
            self.place.share_without_send = random.choice([0.3, 0.6])
        web = self._web = Web(recorder)
        recorder.worlds = {unit: world_of(unit, web.dbt) for unit in settings.units}
        self.world = recorder.worlds[settings.units[0]]
        """The one that a scenario singles out."""
        self._may_silence = scenario.may_silence
        outside.reset(recorder, self.place, web, caches_secrets=random.random() < 0.7)
        documents._MAX_INLINE_BYTES = random.choice([32_000, 32_000, 32_000, 330, 120])

    def _settle(self):
        """Until a tick that nothing stands in the way of brings no news."""
        recorder = self.recorder
        self.place.share_without_send = 0
        for _ in range(_TICKS_TO_SETTLE):
            if not self._wait(self._is_held_up):
                return False
            before = self._news()
            if recorder.damage and recorder.damage.repaired:
                self.repair()  # the damage may not have shown yet, or the repair may have died
            self.tick()
            retrying = any(w.unit in DAILY and w.runs and not w.runs[-1].seen for w in self._worlds)
            if self._news() == before and not (self._is_held_up() or retrying):
                if recorder.spare_blobs():
                    # Runs tidy up, and the notifier works after them.
                    self.tick(_DAY if self.world.unit in DAILY else _TICK)
                return True
        return not self._is_held_up() and self._news() == before

    @property
    def _worlds(self):
        return self.recorder.worlds.values()

    def _wait(self, condition):
        for _ in range(60):
            if not condition():
                return True
            clock.run_until((clock.now // _TICK + 1) * _TICK)
        return False

    def _is_held_up(self):
        """By work under way, a lease, a pause that a destination asked for, or a silence."""
        ends = [float(lease.value) for lease in self.recorder.memory.scan("lease").values()]
        ends = [end for end in ends if end < clock.now + _LONGEST_LEASE]
        ends.append(faults.last_fault + LONGEST_PAUSE)
        soon = clock.datetime() + timedelta(days=1)
        ends += [s.ends.timestamp() for s in self.recorder.silences if s.starts < soon]
        return bool(clock.processes) or self.place.busy or max(ends) > clock.now

    def _news(self):
        recorder = self.recorder
        messages = sum(not body["quiet"] for to in WEBHOOKS for body in recorder.bodies(to))
        return messages, len(recorder.receipts["relic"]), recorder.last_repair


@contextmanager
def simulated():
    with wired():
        yield Simulation()


def run_all(seeds):
    with simulated() as simulation:
        return {seed: simulation.run(seed) for seed in seeds}
