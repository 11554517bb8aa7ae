"""Replays one schedule and prints all that happened: `python -m tests.faults SEED`."""

import sys

from tests.faults.faults import faults
from tests.faults.simulation import simulated

with simulated() as simulation:
    outcome = simulation.run(int(sys.argv[1]))
print(faults.log())
sys.exit(bool(outcome.violations))
