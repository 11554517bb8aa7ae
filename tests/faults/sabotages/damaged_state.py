"""Breaks the detection and repair of damaged state."""

from tablewatch.model.units import Observation
from tablewatch.notify.delivering.state import DeliveryState
from tablewatch.notify.notifier import UnitDelivery
from tablewatch.pipeline import attempt, repair, running
from tablewatch.store import journal
from tests.faults import scenarios
from tests.faults.sabotages import breaks
from tests.faults.store import FaultyStore


@breaks("a unit missed a run", scenarios.damaged_state)
def a_damaged_record_stops_every_unit(patch):
    def strictly(journal, monitor=""):
        return [journal.commits.value(name) for name in journal.store.scan("commit", monitor)]

    patch.setattr(journal.Journal, "heads", strictly)


@breaks("no error names the damage", scenarios.damaged_state)
def errors_do_not_say_where(patch):
    patch.setattr(FaultyStore, "location", lambda *_: "a file")


@breaks("lost alert for everyone", scenarios.damaged_state)
def a_deleted_record_is_a_fresh_start(patch):
    patch.setattr(journal.Journal, "require_record", lambda *_: None)


@breaks("lost change for everyone", scenarios.damaged_state)
def damaged_memory_is_dropped_at_once(patch):
    observations = running._observations

    def forgetting(unit, run):
        for observation in observations(unit, run):
            damaged = any(attempt.DAMAGED_MEMORY in f.details for f in observation.findings)
            yield Observation(observation.findings, memory=b"") if damaged else observation

    patch.setattr(running, "_observations", forgetting)


@breaks("the last word is wrong", scenarios.damaged_state)
def a_lost_delivery_state_loses_recoveries(patch):
    patch.setattr(DeliveryState, "assume_told", lambda *_: [])


@breaks("false alert for everyone", scenarios.damaged_state)
def repair_ignores_the_history(patch):
    patch.setattr(repair._Repairs, "_restore", lambda *_: False)


@breaks("a repair changed a healthy unit", scenarios.damaged_state)
def repair_drops_every_snapshot(patch):
    patch.setattr(repair._Repairs, "_memory_is_damaged", lambda repairs: repairs.commit.memory)


@breaks("a false alarm about damage", scenarios.a_delivery_is_overtaken)
def a_harmless_race_counts_as_damage(patch):
    patch.setattr(UnitDelivery, "was_overtaken", lambda _: False)
