"""Plays seeds on DuckDB, on every core."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest

from tests.engines.site import Site
from tests.engines.standins.duckdb import DuckDB
from tests.verdicts.histories import history
from tests.verdicts.oracle import differences, objections
from tests.verdicts.playing import MODES, play

TABLES, STEPS = 20, 20


def played(seed):
    """One seed in ten is played in several modes, and they are compared."""
    made, modes = history(seed, TABLES, STEPS), list(MODES)
    modes = modes[1:] if seed % 10 == 9 else [modes[seed % len(modes)]]
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(folder)
        said = play(
            made, Site(Path(folder), DuckDB(Path(folder, "lake.duckdb")), monkeypatch), modes
        )
    found = [each for mode in modes for each in objections(made, said[mode], mode)]
    return made, said, [*found, *(differences(made, said) if len(modes) > 1 else ())]


def objections_to(seed):
    return [f"seed {seed}: {objection}" for objection in played(seed)[2]]


def objections_to_all(seeds):
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return [each for some in pool.map(objections_to, seeds) for each in some]
