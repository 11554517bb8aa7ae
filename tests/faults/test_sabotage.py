"""The simulation notices when the product is broken on purpose."""

import pytest

from tests.faults.sabotages import all_sabotages
from tests.faults.simulation import scenario_of, simulated


@pytest.mark.parametrize(("sabotage", "rule", "during"), all_sabotages())
def test_it_is_caught(sabotage, rule, during):
    def broken(seed):
        return rule in dict(simulation.run(seed).violations)

    seeds = (seed for seed in range(50_000) if during in (None, scenario_of(seed).script))
    with simulated() as simulation:
        with pytest.MonkeyPatch.context() as patch:
            sabotage(patch)
            seed = next(filter(broken, seeds), None)
        assert seed is not None
        assert not broken(seed)
