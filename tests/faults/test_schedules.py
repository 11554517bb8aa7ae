"""Over ten thousand schedules. `TABLEWATCH_SEEDS=20000-99999` tries others."""

import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context

import pytest

from tests.faults.damage import WAYS
from tests.faults.faults import DOWN, HANGS, OF_CALLS, OF_EVENTS, faults
from tests.faults.scenarios import SCENARIOS
from tests.faults.simulation import run_all, simulated

CHOSEN = os.environ.get("TABLEWATCH_SEEDS")
FIRST, LAST = map(int, (CHOSEN or "0-10399").split("-"))
MONITORS = ("checks", "watches", "dbt")
SENDS = ("send", "post", "page", "mail")
STATE = ("commit", "ledger", "cursor", "roster", "entry", "memory", "index", "rows", "changes")

OF_A_RUN = [
    *("put lease", "write state", "write spilled", "put commit", "delete blobs", "delete lease"),
    *("invoke", "publish events", "wake", "write runs", "put cursor", "publish alarms"),
    *("get commit", "scan cursor", "read blob", "list blobs", "get secret"),
    *("get outage", "put outage"),
]
OF_THE_NOTIFIER = [
    *(*SENDS, "put roster", "put lease", "put ledger", "write spilled", "delete blobs"),
    *("put pause", "delete lease", "put cursor", "put off", "publish alarms"),
    *("get commit", "get ledger", "scan silence", "read blob", "get secret"),
    *("edit", "get ack", "get outage"),
]
CALLS = [
    *product(["a monitor"], OF_A_RUN),
    *product(MONITORS, ["put lease", "write state", "put commit", "publish events", "put cursor"]),
    *product(["notifier"], OF_THE_NOTIFIER),
    *product(["laptop"], ["send", "put commit", "put ledger", "put cursor"]),
    *product(["checks"], ["query warehouse", "write results", "insert"]),
    *product(["watches"], ["query warehouse"]),
    *product(["dbt"], ["query dbt", "upload"]),
]
SITUATIONS = [
    *product(["tick", "run", "event"], OF_EVENTS),
    *product(["event"], ["reordered", "dead-lettered"]),
    *product(MONITORS, ["run"], ["overlapped"]),
    ("notifier", "notifier", "overlapped"),
    ("laptop", "command", "overlapped"),
    *product([*MONITORS, "notifier"], ["outlived its lease"]),
    *product(["notifier", "laptop"], ["read a blob that was gone"]),
    *product([*MONITORS, "notifier"], ["get secret"], [DOWN]),
    *product(["a monitor"], ["scan commit", "put cursor"], [DOWN]),
    ("notifier", "get commit", DOWN),
    *product(["checks", "watches"], ["query warehouse"], [DOWN]),
    *product(["notifier", "laptop"], SENDS, [DOWN, HANGS]),
    *product(["dbt"], ["query dbt", "upload"], [DOWN]),
    *product(["lost a race for"], ["lease", "commit", "ledger", "cursor"]),
    *product(["everyone", "team", "slack", "mail", "pager", "relic", "dq_results"], ["repeated"]),
    *product(MONITORS, ["silenced"], ["at once", "later"]),
    *product(["checks", "watches"], ["retired", "came back", "retried"]),
    *product(["laptop"], MONITORS, ["--send", "without --send"]),
    *product(["team"], ["added", "removed", "re-added", "rerouted"]),
    *product(["pager"], ["removed", "removed with its key", "re-added", "renamed", "moved"]),
    ("pager", "given another key"),
    *product(STATE, [*WAYS, "restored", "repaired"]),
    *((each.script.__name__, "stack") for each in SCENARIOS),
    *((each.script.__name__, "laptop") for each in SCENARIOS if each.on_laptop),
    ("an address", "refused"),
    ("backlog", "summarized"),
    ("an outage", "shared"),
    ("an alert", "acknowledged"),
    ("a message", "edited"),
]


needs_many = pytest.mark.skipif(bool(CHOSEN), reason="it describes the usual range")


@pytest.fixture(scope="module")
def outcomes():
    """By seed."""
    shares = [range(start, min(start + 200, LAST + 1)) for start in range(FIRST, LAST + 1, 200)]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return {seed: each for share in pool.map(run_all, shares) for seed, each in share.items()}


def test_no_schedule_breaks_a_guarantee(outcomes):
    broken = {seed: each.violations[0] for seed, each in outcomes.items() if each.violations}
    report = [f"python -m tests.faults {seed}  # {broken[seed]}"[:300] for seed in broken]
    assert not report, "\n".join([f"{len(report)} schedules fail; replay one with", *report[:20]])


@needs_many
def test_over_ten_thousand_of_the_schedules_differ_in_what_goes_wrong(outcomes):
    assert len({each.fingerprint for each in outcomes.values()} - {None}) > 10_000


@needs_many
def test_every_fault_struck_at_every_kind_of_call(outcomes):
    reached = {point for each in outcomes.values() for point in each.reached}
    reached |= {("a monitor", *point[1:]) for point in reached if point[0] in MONITORS}
    wanted = [*((*call, fault) for call in CALLS for fault in OF_CALLS), *SITUATIONS]
    missed = [point for point in wanted if point not in reached]
    assert not missed, "\n".join(map(str, missed))


def test_a_seed_does_the_same_whatever_ran_before_it():
    def logs(seeds):
        with simulated() as simulation:
            return {seed: simulation.run(seed) and faults.log() for seed in seeds}

    assert logs(range(40)) == logs(reversed(range(40)))


def test_the_oracle_uses_none_of_the_products_logic():
    """The tests' shared support imports the command line, which loads its commands only on use."""
    listing = "import sys, tests.faults.oracle; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    logic = ("notify", "pipeline", "store", "incidents", "checks", "watches", "dbt")
    assert not {f"tablewatch.{package}" for package in logic}.intersection(loaded)
