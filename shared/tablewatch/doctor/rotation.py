"""Checks that the next rotation of each connection's secret can work. Nothing is rotated."""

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
        if connection.engine.dialect.name in ISSUERS.classes:
            name = connection.secret.name
            prober.probe("rotation", name, partial(_check_rotation, prober, rotation, name), _FIX)


@explained("read the secret's versions")
def _check_rotation(prober: Prober, rotation: Rotation, name: str) -> str | None:
    versions = Versions(rotation.client, name)
    if not versions.rotates:
        prober.record(Health.SKIPPED, "rotation", name, "is not enabled")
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
