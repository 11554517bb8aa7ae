"""Rules about what is exported, and what is left in the store."""

from tests.faults.faults import faults
from tests.faults.oracle.case import compared


def exports(case):
    """A unit's own exports end with its config."""
    if case.is_listed and not case.lost_state:
        yield from compared("export", *case.world.exports(case.truth, case.recorder))


def history(case):
    world, keys = case.world, case.recorder.memory.list_blobs("runs/")
    own = [key for key in keys if f"/{world.monitor}-{world.unit}-" in key]
    numbers = {int(key.removesuffix(".json.gz")[-10:]) for key in own}
    if not case.lost_state:
        yield from compared("history", range(1, len(world.runs) + 1), numbers)


def damage_is_named(recorder):
    """Random faults could stop every run that meets it, before it can say so."""
    damage = recorder.damage
    if damage and damage.name and damage.was_read and not recorder.random_faults:
        said = [*recorder.warnings, *(message["text"] for message in recorder.bodies("everyone"))]
        if not any(damage.name in text and "tablewatch repair" in text for text in said):
            yield "no error names the damage", damage.name


def no_blob_is_leaked(recorder):
    leaked = recorder.spare_blobs()
    for world in recorder.worlds.values():
        if world.unit not in recorder.settings.units:
            # Only a unit's runs tidy up, so what others write after its last one stays.
            late = not world.runs or (world.monitor, "outlived its lease") in faults.reached
            leaked = {key for key in leaked if not late and "/ledger." not in key}
    if leaked:
        yield "a blob leaked", sorted(leaked)


RULES = (exports, history)
RULES_FOR_ALL_UNITS = (damage_is_named, no_blob_is_leaked)
