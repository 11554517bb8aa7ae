"""What happens in a schedule, besides the faults of single calls. The seed picks one scenario.

Each is a script. `simulation.rounds` changes the data and runs the units, once for each tick.
"""

from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from tests.faults.damage import Damage
from tests.faults.faults import DOWN, HANGS, STALL_BEFORE, faults
from tests.faults.scheduler import START, clock
from tests.faults.settings import Pager, Settings
from tests.faults.worlds import BROKEN, DAILY, DBT, EMPTY

TEAM_ROUTES = (
    ("*orders", "*staff", "*refunds", "audit"),
    ("*revenue", "*refunds", "*temps", "*logins"),
)

_HOUR, _DAY = 3600, 86_400
_ALONE = (*[("lake",)] * 4, *[("moves",)] * 4, *[(DBT,)] * 3, ("mart",), ("temps",))
_TOGETHER = (
    ("mart", "audit"),
    ("audit", "lake", "mart"),
    ("moves", "temps"),
    ("mart", "moves"),
    (DBT, "mart"),
)


def ordinary(simulation):
    simulation.rounds(2, 4)


def runs_seconds_apart(simulation):
    """They keep several notifiers at work on different commits."""

    def run_by_hand():
        simulation.world.change()
        simulation.place.run(simulation.world, clock.datetime().replace(microsecond=0))

    for _ in range(faults.random.randint(1, 2)):
        for second in faults.random.sample(range(1, 5), 3):
            clock.after(second, run_by_hand)
        simulation.rounds(1)


def a_delivery_is_overtaken(simulation):
    """It stalls after reading the queue, and later runs delete the files that were in it."""
    faults.of_calls, faults.fails_often = [STALL_BEFORE], "get pause"
    simulation.rounds(3, 4)


def long_outage(simulation):
    """A destination's backlog grows long enough to be summarized."""
    simulation.rounds(1)
    simulation.outage(faults.random.choice(simulation.destinations), DOWN, _DAY)
    simulation.rounds(12, 14)


def a_destination_hangs(simulation):
    others = [name for name in simulation.destinations if name != "everyone"]
    simulation.outage(faults.random.choice(others or ["everyone"]), HANGS, _DAY)
    simulation.rounds(2, 3)


def silences(simulation):
    """Some start later, and some are added with a `--now` that lies in the future."""
    for _ in range(faults.random.randint(2, 3)):
        if faults.random.random() < 0.8:
            simulation.soon(simulation.add_silence)
        simulation.rounds(1)


def edits_to_a_route(simulation):
    def edit():
        before = [settings.team for settings in simulation.recorder.deployed]
        if before[-1]:
            team = random.choice([None, None, *(t for t in TEAM_ROUTES if t != before[-1])])
            faults.reach("team", "rerouted" if team else "removed")
        else:
            team = random.choice(TEAM_ROUTES)
            faults.reach("team", "re-added" if any(before) else "added")
        simulation.deploy(team=team)

    random = faults.random
    simulation.rounds(1, 2)
    for _ in range(random.choice([1, 2, 2])):
        simulation.soon(edit)
        simulation.rounds(1, 2)


def edits_to_the_pager(simulation):
    def edit():
        pager = recorder.settings.pager
        what = random.choice(list(edits)) if pager else "re-added"
        faults.reach("pager", what)
        edits[what](pager)

    def set_secret(name, value):
        faults.inject("secret", name, "is now", value)
        recorder.secrets[name] = value
        recorder.edited = clock.now

    def remove_with_its_key(pager):
        simulation.deploy(pager=None)
        set_secret(pager.secret, None)

    def put_back(pager):
        if recorder.secrets.get("pager", "its first key") is None:
            set_secret("pager", "a later key")
        simulation.deploy(pager=Pager())

    def move_to_a_new_address(pager):
        simulation.deploy(pager=pager._replace(address="new-pager"))
        if random.random() < 0.5:
            simulation.outage("pager", DOWN, _DAY)

    recorder, random = simulation.recorder, faults.random
    edits = {
        "removed": lambda pager: simulation.deploy(pager=None),
        "removed with its key": remove_with_its_key,
        "re-added": put_back,
        "renamed": lambda pager: simulation.deploy(pager=pager._replace(name="on-call")),
        "moved": move_to_a_new_address,
        "given another key": lambda pager: set_secret(pager.secret, f"key {clock.now - START}"),
    }
    simulation.rounds(1)
    faults.fails_often = random.choice([faults.fails_often, "page", "get secret"])
    for _ in range(random.randint(1, 2)):
        simulation.soon(edit)
        simulation.rounds(1, 2)


def units_leave_the_config(simulation):
    """Over half come back, as after a deploy that was a mistake."""
    random, units = faults.random, simulation.recorder.settings.units
    simulation.rounds(1, 3)
    simulation.deploy(units=random.choice([(), (), units[1:]]))
    simulation.rounds(1, 2)
    if random.random() < 0.55:
        faults.reach(simulation.world.monitor, "came back")
        simulation.deploy(units=units)
        simulation.rounds(0, 1)


def a_mistyped_time(simulation):
    simulation.rounds(1)
    faults.inject("someone mistypes the year")
    simulation.place.run(simulation.world, clock.datetime() + timedelta(days=46 * 365))
    simulation.rounds(1, 2)


def a_wrong_clock(simulation):
    """The state is left holding times in the future, and perhaps leases and pauses too."""
    simulation.rounds(0, 3)
    simulation.wait_until_idle()
    simulation.recorder.had_wrong_clock = True
    clock.error = faults.random.choice([10 * _HOUR, 46 * 365 * _DAY])
    faults.inject("the clock is ahead by", clock.error)
    simulation.rounds(1, 2)
    simulation.wait_until_idle()
    faults.note("the clock is put right")
    clock.error = 0
    simulation.rounds(1)
    if not simulation.recorder.random_faults and faults.random.random() < 0.5:
        for _ in range(6):  # long enough for a reminder
            simulation.tick()


def damaged_state(simulation):
    recorder, world = simulation.recorder, simulation.world
    simulation.rounds(1, 2)
    simulation.wait_until_idle()
    recorder.damage = damage = Damage.somewhere(recorder.memory, world, recorder.references())
    if not damage:
        return
    recorder.state_lost = damage.is_deleted_ledger
    recorder.last_repair = clock.now
    simulation.rounds(1, 2)
    simulation.wait_until_idle()
    # The truth about dbt comes from its events, so the oracle cannot do without those.
    if faults.random.random() < 0.5 or damage.kind == "dbt-events":
        damage.restore(recorder.references())
    else:
        faults.reach(damage.kind, "repaired")
        damage.repaired = True
        # With random faults, a rebuilt record may take in a run that died just before its commit.
        rebuilt = damage.kind == "commit" and not recorder.random_faults
        recorder.state_lost |= bool(damage.name) and not (rebuilt or damage.is_in_history())
        simulation.repair()
    simulation.rounds(1, 2)


def outage_of_a_daily_unit(simulation):
    """Ticks come every minute here, as they do by default."""
    simulation.rounds(1)
    simulation.wait_until_idle()
    clock.run_until((clock.now // _DAY + 1) * _DAY)
    minutes = faults.random.choice([1, 1, 2, 5, 9])
    simulation.outage(
        faults.random.choice(["warehouse", "warehouse", "secrets"]), DOWN, 60 * minutes
    )
    simulation.world.change()
    for _ in range(2 * minutes + 2):
        simulation.tick(seconds=60)


def a_shared_outage(simulation):
    """The warehouse is down for several units, some of which run only daily."""

    def run_by_hand():
        simulation.place.run(first, clock.datetime().replace(microsecond=0))

    def break_it():
        faults.inject("the table of", last.unit, "cannot be read")
        recorder.broken_unit = last.unit

    random, recorder = faults.random, simulation.recorder
    first, *_, last = recorder.worlds.values()
    seconds = random.choice([0.5, 2, 600, 1500])
    simulation.soon(lambda: simulation.outage("warehouse", DOWN, seconds))
    if seconds <= 2:
        clock.after(5, run_by_hand)
    simulation.rounds(1)
    events = [
        lambda: None,
        lambda: simulation.deploy(units=()),
        lambda: simulation.deploy(pager=None),
        simulation.add_silence,
        *[break_it] * 2 * (last.monitor == "watches"),
    ]
    random.choice(events)()
    simulation.rounds(1)
    simulation.wait_until_idle()
    recorder.broken_unit = None


def acknowledgements(simulation):
    """A reminder is due at every tick here."""
    random, world = faults.random, simulation.world
    faults.fails_often = random.choice([faults.fails_often, "page"])
    world.tables = world.tables | {next(iter(world.tables)): random.choice([EMPTY, EMPTY, BROKEN])}
    simulation.tick()
    for _ in range(random.randint(1, 2)):
        if random.random() < 0.4:
            simulation.react()
        else:
            simulation.soon(simulation.acknowledge)
        if random.random() < 0.6:
            simulation.rounds(1)
    clock.run_until(clock.now + 2)  # the last may be still to come


class Scenario(NamedTuple):
    script: Callable
    weight: int
    without_faults: float = 0
    """The share of its schedules with no random faults, in which promptness can be judged."""
    on_laptop: float = 0.2
    units: tuple = (*_ALONE, *_TOGETHER)
    with_team: float = 0.3
    may_silence: bool = True
    needs: dict = {}
    """Settings that it cannot do without."""

    def settings(self):
        """Each has only some destinations, since more would mostly repeat each other."""
        random = faults.random
        chosen = Settings(
            units=random.choice(self.units),
            team=TEAM_ROUTES[0] if random.random() < self.with_team else None,
            slack=random.random() < 0.3,
            mail=random.random() < 0.35,
            pager=Pager() if random.random() < 0.3 else None,
        )
        return chosen._replace(**self.needs)


_TABLES_ONLY = tuple(units for units in (*_ALONE, *_TOGETHER) if DBT not in units)
_SHARING = (("mart", "audit"), ("audit", "temps"), ("mart", "nightly"), ("mart", "rota"))
_REMINDING = {"slack": True, "pager": Pager(), "repeat_seconds": 900}
SCENARIOS = (
    Scenario(ordinary, 18, on_laptop=0.3),
    Scenario(runs_seconds_apart, 10, units=_ALONE),
    Scenario(a_delivery_is_overtaken, 2, on_laptop=0.3, units=_ALONE),
    Scenario(long_outage, 2, units=_ALONE),
    Scenario(a_destination_hangs, 4, without_faults=0.7, on_laptop=0.5, units=_TOGETHER),
    Scenario(silences, 9, without_faults=0.3),
    Scenario(edits_to_a_route, 7, without_faults=0.2, with_team=0.75),
    Scenario(edits_to_the_pager, 8, without_faults=0.2, needs={"pager": Pager()}),
    Scenario(units_leave_the_config, 8, without_faults=0.2, on_laptop=0.5, units=_TABLES_ONLY),
    Scenario(a_mistyped_time, 1, on_laptop=0.7),
    Scenario(a_wrong_clock, 5, without_faults=0.3, on_laptop=0.5, may_silence=False),
    Scenario(damaged_state, 12, without_faults=0.5, on_laptop=0.3),
    Scenario(a_shared_outage, 5, without_faults=0.4, units=_SHARING, with_team=0.6),
    Scenario(
        acknowledgements, 5, 0.3, units=(("lake",), ("mart",)), may_silence=False, needs=_REMINDING
    ),
    Scenario(outage_of_a_daily_unit, 4, 0.4, on_laptop=0, units=tuple((u,) for u in DAILY)),
)
