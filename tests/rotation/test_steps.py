import io
import json
import zipfile
from contextlib import suppress
from itertools import count

import pytest
from moto.awslambda_simple.models import LambdaSimpleBackend
from moto.core.config import default_user_config

from tablewatch import aws
from tablewatch.credentials.aws import CACHE_SECONDS
from tablewatch.model.errors import BadInput, Failure, Unauthorized
from tablewatch.rotation.versions import Versions
from tablewatch.warehouses import retries
from tests.rotation.vault import ADMINISTRATOR, SECRET, STEPS, Killed

pytestmark = pytest.mark.slow  # each test makes several RSA keys


def only(*names):
    return pytest.mark.parametrize("keyring", names, indirect=True)


def test_the_replaced_credential_works_until_the_next_rotation(vault, keyring):
    values = [vault.first]
    for _ in range(3):
        values.append(vault.rotate())
        assert [vault.works(value) for value in values] == [False] * (len(values) - 2) + [True] * 2
        assert len(keyring.slots) == 2


def test_steps_can_be_repeated(vault, keyring):
    vault.rotate()
    token = vault.begin()
    vault.run(token, "createSecret")
    pending = vault.value("AWSPENDING")
    vault.run(token, *(step for step in STEPS for _ in range(2)), *STEPS)
    assert vault.value() == pending
    assert vault.works(pending)
    assert vault.works(vault.value("AWSPREVIOUS"))
    assert len(keyring.slots) == 2


@pytest.mark.parametrize("afterwards", ["resumed", "cancelled"])
def test_a_kill_at_any_moment_locks_nobody_out_and_strands_no_slot(vault, keyring, afterwards):
    vault.rotate()
    for moment in count():
        before, token = vault.value(), vault.begin()
        with vault.killing(moment), suppress(Killed):
            vault.run(token)
            break
        assert vault.works(before)
        assert vault.works(vault.value())
        vault.run(token if afterwards == "resumed" else vault.begin())
        assert vault.value() != before
        held = {keyring.slot_of(vault.value(stage)) for stage in ("AWSCURRENT", "AWSPREVIOUS")}
        assert held == set(keyring.slots)
    assert moment >= 8


def test_a_lost_reply_strands_no_slot(vault, keyring, monkeypatch):
    monkeypatch.setattr(retries, "PAUSES", [0])
    for _ in range(2):  # to making the new one, and then to revoking the first
        keyring.lose_replies, before, token = 1, vault.value(), vault.begin()
        with suppress(Failure):
            vault.run(token)
        vault.run(token)
        assert not keyring.lose_replies
        assert vault.value() != before
        assert set(keyring.slots) == {keyring.slot_of(before), keyring.slot_of(vault.value())}


@only("bigquery", "databricks")
def test_other_peoples_credentials_are_left_alone(vault, keyring):
    theirs = [keyring.issue()]
    token = vault.begin()
    with vault.killing(1), pytest.raises(Killed):
        vault.run(token)
    theirs.append(keyring.issue())
    vault.run(token)
    vault.rotate()
    assert all(map(vault.works, theirs))
    assert len(keyring.slots) == 4


def test_with_every_slot_taken_by_others_it_refuses_and_names_them(vault, keyring):
    theirs = [keyring.issue() for _ in range(keyring.capacity - 1)]
    with pytest.raises(Failure, match=f"all {keyring.capacity} slots") as refusal:
        vault.rotate()
    assert keyring.slot_of(theirs[0]) in refusal.value.cause
    assert all(map(vault.works, [vault.value(), *theirs]))


def test_a_new_credential_is_given_time_to_spread(vault, keyring):
    keyring.unknown_for = 5
    assert vault.rotate() != vault.first
    assert not keyring.unknown_for


def test_a_new_credential_that_never_works_does_not_become_current(vault, keyring):
    keyring.unknown_for, token = 1000, vault.begin()
    with pytest.raises(Unauthorized):
        vault.run(token)
    with pytest.raises(Unauthorized):
        vault.run(token, "finishSecret")
    assert vault.value() == vault.first
    assert vault.works(vault.first)
    assert sum(vault.slept) < 600


@only("databricks")
def test_a_rotation_right_after_another_waits_for_caches_to_expire(vault):
    vault.rotate()
    assert sum(vault.slept) == 0
    token = vault.begin()
    with vault.killing(0), pytest.raises(Killed):
        vault.run(token)
    assert sum(vault.slept) > CACHE_SECONDS
    assert vault.works(vault.first)
    vault.slept.clear()
    vault.age(3600)
    vault.run(token)
    assert sum(vault.slept) == 0
    assert not vault.works(vault.first)


def test_nothing_is_revoked_while_the_current_credential_is_refused(vault, keyring):
    del keyring.slots[keyring.slot_of(vault.rotate())]
    with pytest.raises(Unauthorized, match=SECRET):
        vault.rotate()
    assert vault.works(vault.first)


def test_a_value_put_back_by_hand_is_not_revoked(vault):
    second = vault.rotate()
    third = vault.rotate()
    vault.put({key: value for key, value in second.items() if key != "secret_id"})
    vault.rotate()
    assert vault.works(second)
    assert not vault.works(third)


@only("databricks")
def test_a_history_that_lags_costs_no_credential_in_use(vault, monkeypatch):
    before = vault.rotate()
    monkeypatch.setattr(Versions, "history", [])
    assert vault.works(vault.rotate())
    assert vault.works(before)


@only("databricks")
def test_a_first_secret_that_does_not_give_its_id_is_revoked_like_any_other(vault, monkeypatch):
    del vault.first["secret_id"]
    vault.put(vault.first)
    monkeypatch.setattr(Versions, "history", [])
    vault.run(vault.begin(), "createSecret", "setSecret")
    vault.rotate()
    assert vault.works(vault.first)
    vault.rotate()
    assert not vault.works(vault.first)


@only("databricks")
def test_a_secret_that_cannot_be_told_from_another_is_not_rotated(vault, keyring, monkeypatch):
    other, its_id = keyring.issue(), vault.first.pop("secret_id")
    vault.put(vault.first)
    monkeypatch.setattr(Versions, "history", [])
    with pytest.raises(Failure, match=f"{its_id}.*`secret_id`"):
        vault.rotate()
    assert vault.works(vault.first)
    assert vault.works(other)


@only("databricks")
def test_a_scoped_secret_is_replaced_by_one_of_the_same_scope(vault, keyring):
    keyring.slots[vault.first["secret_id"]]["scopes"] = ["sql"]
    lake = keyring.connection | {"scope": "sql"}
    vault.settings.write_text(json.dumps({"connections": {"lake": lake}}))
    vault.rotate()
    vault.rotate()
    assert [slot["scopes"] for slot in keyring.slots.values()] == [["sql"], ["sql"]]
    assert not vault.works(vault.first)


def test_earlier_placeholders_and_other_fields_do_no_harm(vault):
    for value in ("change me", "{not json", {"private_key": "x"}, vault.first | {"note": [1]}):
        vault.put(value)
    assert vault.rotate()["note"] == [1]


def test_it_needs_the_administrators_secret(vault):
    vault.put(vault.first, ADMINISTRATOR)
    with pytest.raises(Failure) as refusal:
        vault.rotate()
    words = refusal.value.cause + refusal.value.detail
    assert vault.first.get("client_secret", "PRIVATE KEY") not in words
    assert vault.value() == vault.first
    vault.client.delete_secret(SecretId=ADMINISTRATOR, ForceDeleteWithoutRecovery=True)
    with pytest.raises(Failure, match=ADMINISTRATOR):
        vault.rotate()


@only("snowflake")
def test_an_encrypted_key_is_followed_by_one_with_the_same_passphrase(vault, keyring):
    vault.put(keyring.issue("open sesame"))
    rotated = vault.rotate()
    assert "ENCRYPTED" in rotated["private_key"]
    assert rotated["passphrase"] == "open sesame"
    assert vault.works(rotated)


@only("snowflake")
def test_a_key_saved_through_a_console_is_rotated(vault):
    vault.put(vault.first | {"private_key": vault.first["private_key"].replace("\n", "\\n")})
    assert vault.works(vault.rotate())


@only("snowflake")
def test_slots_that_only_look_empty_are_not_overwritten(vault, keyring):
    keyring.hides_keys = True
    with pytest.raises(Failure, match="must be in RSA_PUBLIC_KEY or"):
        vault.rotate()
    assert vault.works(vault.first)


@only("databricks")
def test_rotation_holds_if_databricks_rounds_a_lifetime(vault, keyring):
    make = keyring.make
    keyring.make = lambda lifetime, _=None: make(lifetime // 86400 * 86400)
    others = keyring.issue()
    rotated = [vault.rotate() for _ in range(4)]
    assert list(map(vault.works, [*rotated, others])) == [False, False, True, True, True]


@only("databricks")
def test_what_cannot_be_rotated_is_refused_with_the_reason(vault, keyring):
    def refused(reason, token=None, step="createSecret"):
        with pytest.raises(Failure, match=reason):
            vault.run(token or vault.begin(), step)

    cancelled = vault.begin()
    refused("has not been created", step="setSecret")
    refused("has not been created", step="finishSecret")
    refused("is not pending", cancelled)
    with pytest.raises(BadInput, match="not one of"):
        vault.run(vault.begin(), "dropSecret")
    vault.put("dapi-personal-token")
    refused("has no `client_secret` to rotate")
    vault.settings.write_text("connections: {lake: {type: duckdb, path: x}}")
    refused("replaced by hand")
    vault.settings.write_text("connections: {pond: {type: duckdb, path: x}}")
    refused("no connection in the settings uses")
    vault.disable()
    refused("not enabled")
    assert len(keyring.slots) == 1


@pytest.mark.parametrize("immediately", [True, False])
def test_it_follows_the_calls_that_secrets_manager_makes(vault, keyring, monkeypatch, immediately):
    monkeypatch.setitem(default_user_config, "lambda", {"use_docker": False})
    monkeypatch.setattr(
        LambdaSimpleBackend, "invoke", lambda *_, body, **__: vault.handle(json.loads(body))
    )
    role = aws.client("iam").create_role(RoleName="r", AssumeRolePolicyDocument="{}")["Role"]
    with zipfile.ZipFile(code := io.BytesIO(), "w") as archive:
        archive.writestr("app.py", "")
    function = aws.client("lambda").create_function(
        FunctionName="rotation",
        Runtime="python3.13",
        Role=role["Arn"],
        Handler="app.handler",
        Code={"ZipFile": code.getvalue()},
    )
    vault.client.rotate_secret(
        SecretId=SECRET,
        RotationLambdaARN=function["FunctionArn"],
        RotationRules={"AutomaticallyAfterDays": 30},
        RotateImmediately=immediately,
    )
    assert (vault.value() != vault.first) == immediately
    assert vault.works(vault.value())
    assert len(keyring.slots) == 1 + immediately


@pytest.mark.parametrize("keyring", ["databricks"], indirect=True)
def test_an_entra_secret_is_not_taken_for_one_of_databricks_own(vault, keyring):
    connection = keyring.connection | {"login": "entra"}
    vault.settings.write_text(json.dumps({"connections": {"lake": connection}}))
    with pytest.raises(Failure, match="rotates no secret for `login: entra`"):
        vault.rotate()
    assert len(keyring.slots) == 1
