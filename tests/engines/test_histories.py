"""A sample of the histories in `tests/verdicts`, through each engine's own SQL."""

import pytest

from tests.engines.standins.engine import CLOUDS, only
from tests.verdicts.histories import history
from tests.verdicts.oracle import objections
from tests.verdicts.playing import play


@only("postgres", *CLOUDS)
@pytest.mark.parametrize(("seed", "mode"), [(2, "exact"), (4, "asked")])
def test_every_bad_row_is_reported_once(site, engine, seed, mode):
    made = history(seed, *((20, 20) if engine.name == "postgres" else (8, 7)))
    said = play(made, site, [mode])[mode]
    assert list(objections(made, said, mode)) == []
    assert any(what == "NEW_FAILURE" for run in said if run for *_, what in run.events)
