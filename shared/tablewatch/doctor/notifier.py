"""Checks each destination."""

from tablewatch.doctor.diagnosis import Health
from tablewatch.doctor.prober import Prober
from tablewatch.model.units import Unit
from tablewatch.notify.destinations import channels


def diagnose(prober: Prober, _: list[Unit]) -> None:
    configured = channels(prober.deployment.settings)
    for name, channel in configured.items():
        prober.destination(name, channel)
    if not configured:
        summary = "nobody is told of a failure"
        fix = "Add one under `destinations` in the settings."
        prober.record(Health.WARNING, "destination", "(none)", summary, fix=fix)
