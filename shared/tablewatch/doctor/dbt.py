"""Checks dbt Cloud, the connection for failed rows, and the destination for dbt's events."""

from tablewatch.dbt.cloud.account import Account
from tablewatch.doctor.prober import Prober
from tablewatch.model.units import Unit
from tablewatch.notify.destinations import channels

_FIX = "Check `host` and `account_id` under `dbt.cloud` in the settings, and the token's rights."


def diagnose(prober: Prober, units: list[Unit]) -> None:
    for account in (unit for unit in units if isinstance(unit, Account)):
        prober.probe("dbt Cloud", account.id.name, account.probe, _FIX)
        if account.connection:
            prober.connection(account.connection)
        if name := account.events_to:
            prober.destination(name, channels(prober.deployment.settings)[name])
