"""Rotations between runs, through the real clients and the functions' own cache of secrets."""

from contextlib import suppress
from datetime import timedelta
from itertools import count

import pytest

from tablewatch import wiring
from tablewatch.credentials.aws import SecretsManager
from tablewatch.model.findings import Status
from tablewatch.pipeline.running import Pipeline
from tablewatch.store.local import LocalStore
from tests.engines.standins.engine import CLOUDS, only
from tests.rotation.vault import KEYRINGS, STEPS, Killed, Vault, secrets_manager
from tests.support import NOW

SUITE = """
catalog: lake
tables:
  silver.orders: {time_column: null, checks: [unique: id]}
"""


class Function:
    """A warm checks function, whose cache does not expire within a test."""

    minutes = count()

    def __init__(self, vault):
        store = LocalStore(vault.config.parent / "state")
        self.deployment = wiring.deployment(vault.config, "dev", store, SecretsManager())

    def run(self):
        findings = []
        (suite,) = wiring.units(self.deployment, "checks").units
        pipeline = Pipeline(
            self.deployment.journal,
            self,
            "dev",
            on_outcome=lambda outcome, _: findings.extend(outcome.observation.findings),
        )
        report = pipeline.run(suite, NOW + timedelta(minutes=next(self.minutes)))
        assert [f.status for f in findings] == [Status.PASSED], findings
        assert not report.troubles

    def publish(self, entry):
        pytest.fail(f"an alert was raised: {entry.open}")


@pytest.fixture
def vault(engine, tmp_path):
    engine.create("silver.orders", {"id": "int"}, [(1,), (2,)])
    with KEYRINGS[engine.name](engine.service).listening() as keyring, secrets_manager() as client:
        vault = Vault(client, keyring, tmp_path)
        (vault.config / "suites").mkdir()
        (vault.config / "suites/orders.yml").write_text(SUITE)
        yield vault


@only(*CLOUDS)
def test_a_rotation_that_dies_after_each_step_fails_no_run(vault):
    warm = Function(vault)
    warm.run()
    for _ in range(2):
        token = vault.begin()
        for done in range(1, len(STEPS) + 1):
            vault.run(token, *STEPS[:done])  # each try starts again from the first step
            warm.run()
            Function(vault).run()
    # The warm function began with this one, and had to notice that it was revoked.
    assert not vault.works(vault.first)
    assert len(vault.keyring.slots) == 2


@only(*CLOUDS)
def test_a_rotation_that_dies_within_a_step_fails_no_run(vault):
    vault.rotate()
    for moment in count():
        token = vault.begin()
        with vault.killing(moment), suppress(Killed):
            vault.run(token)
            break
        Function(vault).run()
        vault.run(token)
    Function(vault).run()
    assert moment >= 8
    assert len(vault.keyring.slots) == 2
