"""Which of an identity's credentials rotation may revoke."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from tablewatch.credentials import Credential
from tablewatch.model.errors import Failure
from tablewatch.rotation.issuer import Issuer, Slot
from tablewatch.rotation.versions import Versions


@dataclass(frozen=True)
class Inventory:
    in_use: list[Slot]
    spent: list[Slot]
    foreign: list[Slot]
    """Not known to have been made or used by tablewatch, and so never touched."""

    def require_room(self, issuer: Issuer) -> None:
        if len(self.in_use) + len(self.foreign) >= issuer.capacity:
            others = ", ".join(slot.id for slot in self.foreign)
            raise Failure(
                f"all {issuer.capacity} slots of connection `{issuer.connection.name}` are taken;"
                f" remove one that tablewatch did not make ({others})"
            )


def take_inventory(issuer: Issuer, versions: Versions, pending: Credential | None) -> Inventory:
    kept = [credential for credential in (versions.current, pending) if credential]
    live = {issuer.rotated_value(credential) for credential in kept}
    known = list(_fingerprints(issuer, kept + versions.history))  # the history can lag
    # One value can stand in several versions, of which only some say which slot it has.
    in_use = {fingerprint for value, fingerprint in known if value in live}
    ours = {fingerprint for _, fingerprint in known}
    inventory = Inventory([], [], [])
    for slot in issuer.slots():
        if slot.fingerprint in in_use:
            inventory.in_use.append(slot)
        elif slot.marked or slot.fingerprint in ours:
            inventory.spent.append(slot)
        else:
            inventory.foreign.append(slot)
    return inventory


def _fingerprints(issuer: Issuer, history: list[Credential]) -> Iterator[tuple[str, str]]:
    for credential in history:
        with suppress(Failure):  # a placeholder, or a mistake since corrected
            yield issuer.rotated_value(credential), issuer.fingerprint(credential)
