"""Checks that the next rotation of each connection's secret can work. Nothing is rotated."""

import os
from functools import partial

from tablewatch.aws import client, explained
from tablewatch.doctor.diagnosis import Health
from tablewatch.doctor.prober import Prober
from tablewatch.model.units import Unit
from tablewatch.model.words import count
from tablewatch.rotation.inventory import take_inventory
from tablewatch.rotation.steps import ISSUERS, Rotation
from tablewatch.rotation.versions import CURRENT, PENDING, Versions

_FIX = "See Rotation in docs/secrets.md for what each engine needs."


def diagnose(prober: Prober, _: list[Unit]) -> None:
    connections = prober.deployment.connections
    rotation = Rotation(client("secretsmanager"), connections)
    for connection in connections.declared.values():
        has_issuer = connection.engine.dialect.name in ISSUERS.classes
        if has_issuer and connection.options.login_name == "secret":
            name = connection.secret.name
            prober.probe("rotation", name, partial(_check_rotation, prober, rotation, name), _FIX)


@explained("read the secret's versions")
def _check_rotation(prober: Prober, rotation: Rotation, name: str) -> str | None:
    if "rds!" in name:  # the function may not even describe such a secret
        prober.record(Health.SKIPPED, "rotation", name, "is done by Amazon RDS")
        return None
    versions = Versions(rotation.client, name)
    if not versions.rotates:
        prober.record(Health.SKIPPED, "rotation", name, "is not enabled")
        return None
    this_function = os.environ.get("AWS_LAMBDA_FUNCTION_NAME")
    if this_function and versions.function and this_function not in versions.function.split(":"):
        prober.record(Health.SKIPPED, "rotation", name, "is done by another function")
        return None
    issuer = rotation.issuer(versions)
    issuer.administrator = prober.deployment.secrets.named(issuer.administrator.name)
    issuer.try_administrator()
    inventory = take_inventory(issuer, versions, None)
    inventory.require_room(issuer)
    if versions.at(PENDING) not in (None, versions.at(CURRENT)):
        fix = "If this lasts, read the rotation function's log; docs/secrets.md says how to resume."
        prober.record(Health.WARNING, "rotation", name, "has begun and not finished", fix=fix)
        return None
    others = (
        f"; it leaves alone {count(len(inventory.foreign), 'credential')}"
        if inventory.foreign
        else ""
    )
    return f"the administrator logs in, and there is a slot to use{others}"
