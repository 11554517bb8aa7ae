import pytest

from tablewatch import doctor, wiring
from tablewatch.credentials.aws import SecretsManager
from tests.rotation.vault import ADMINISTRATOR, SECRET


def examined(vault):
    deployment = wiring.deployment(vault.config, "dev", None, SecretsManager())
    reply = doctor.handle_request(deployment, ["rotation"], {})
    return {d["name"]: d for d in reply["diagnoses"]}


def test_it_proves_the_set_up_and_changes_nothing(vault, keyring):
    vault.rotate()
    slots = dict(keyring.slots)
    assert [d["status"] for d in examined(vault).values()] == ["PASSED", "PASSED"]
    assert keyring.slots == slots


def test_it_finds_a_revoked_administrator(vault, keyring):
    vault.put(keyring.administrator | _revoked(vault), ADMINISTRATOR)
    found = examined(vault)[SECRET]
    assert found["status"] == "FAILED"
    assert ADMINISTRATOR in found["fix"]


def test_it_finds_that_no_slot_is_free(vault, keyring):
    for _ in range(keyring.capacity - 1):
        keyring.issue()
    found = examined(vault)[SECRET]
    assert found["status"] == "FAILED"
    assert "slots" in found["summary"]
    assert "administrator" not in found["fix"]


@pytest.mark.parametrize("keyring", ["databricks"], indirect=True)
def test_it_tells_of_a_rotation_that_is_stuck_or_off(vault):
    vault.run(vault.begin(), "createSecret")
    assert examined(vault)[SECRET]["status"] == "WARNING"
    vault.client.delete_secret(SecretId=ADMINISTRATOR, ForceDeleteWithoutRecovery=True)
    assert examined(vault)[ADMINISTRATOR]["status"] == "FAILED"
    vault.disable()
    assert [d["status"] for d in examined(vault).values()] == ["SKIPPED"]


def _revoked(vault):
    """A credential of the right form that is not the administrator's."""
    return {k: v for k, v in vault.first.items() if k in ("private_key", "client_secret")}
