"""Which of an identity's credentials rotation may revoke."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256

from tablewatch.credentials import Credential
from tablewatch.model.errors import Failure
from tablewatch.rotation.issuer import Issuer, Slot
from tablewatch.rotation.versions import Versions

_EARLIER = "earlier_slot"
"""A field that gives the slot of an earlier value, which did not itself say which one it has."""


@dataclass(frozen=True)
class Inventory:
    in_use: list[Slot]
    spent: list[Slot]
    foreign: list[Slot]
    """Not known to have been made or used by tablewatch, and so never touched."""
    to_remember: dict[str, str] = field(default_factory=dict)
    """Fields for the next version, without which the current value could never be revoked."""

    def require_room(self, issuer: Issuer) -> None:
        if len(self.in_use) + len(self.foreign) >= issuer.capacity:
            others = ", ".join(slot.id for slot in self.foreign)
            raise Failure(
                f"all {issuer.capacity} slots of connection `{issuer.connection.name}` are taken;"
                f" remove one that tablewatch did not make ({others})"
            )


def take_inventory(issuer: Issuer, versions: Versions, pending: Credential | None) -> Inventory:
    kept = [credential for credential in (versions.current, pending) if credential]
    live = {_digest(issuer, credential) for credential in kept}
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
    if (current := _digest(issuer, versions.current)) not in (value for value, _ in known):
        # It logs in, so it has a slot. That must be the only one that is not accounted for.
        if len(inventory.foreign) != 1:
            candidates = ", ".join(slot.id for slot in inventory.foreign + inventory.spent)
            raise Failure(
                f"secret `{versions.name}` could not be revoked later, since it does not say which"
                f" it is; put its id ({candidates}) in the field `secret_id`"
            )
        inventory.in_use.append(slot := inventory.foreign.pop())
        inventory.to_remember[_EARLIER] = f"{current} {slot.fingerprint}"
    return inventory


def _fingerprints(issuer: Issuer, history: list[Credential]) -> Iterator[tuple[str, str]]:
    """Pairs of a value's digest and the fingerprint of its slot."""
    for credential in history:
        with suppress(Failure):  # a placeholder, or a mistake since corrected
            if earlier := credential.fields().get(_EARLIER):
                value, _, fingerprint = earlier.partition(" ")
                yield value, fingerprint
            yield _digest(issuer, credential), issuer.fingerprint(credential)


def _digest(issuer: Issuer, credential: Credential) -> str:
    return sha256(issuer.rotated_value(credential).encode()).hexdigest()
