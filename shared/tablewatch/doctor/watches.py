"""Checks each watch's table, and each row of the settings table."""

from functools import partial

from tablewatch.doctor.dry_run import dry_run
from tablewatch.doctor.prober import Prober
from tablewatch.model.units import Unit
from tablewatch.watches.settings_table import SettingsTable
from tablewatch.watches.watch import Watch

_FIX = "Correct the names of the table and its columns, or grant SELECT on it (docs/warehouses.md)."
_ROW_FIX = "Correct that row of the settings table."


def diagnose(prober: Prober, units: list[Unit]) -> None:
    for unit in (unit for unit in units if isinstance(unit, Watch | SettingsTable)):
        action = (
            unit.probe
            if isinstance(unit, Watch)
            else partial(dry_run, prober, unit, "row", lambda _: _ROW_FIX)
        )
        if prober.can_connect(unit.connection, "watch", unit.id.name):
            prober.probe("watch", unit.id.name, action, _FIX)
