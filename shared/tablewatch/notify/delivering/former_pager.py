"""Resolves the alerts of a pager that has been removed from the settings, or given another key."""

from tablewatch.aws import may_pass
from tablewatch.credentials import Secrets
from tablewatch.model.errors import Failure
from tablewatch.model.log import UnitId
from tablewatch.notify.channel import Pager, alert_key
from tablewatch.notify.delivering.records import FormerAlerts
from tablewatch.notify.destinations import BoundPager, channel_from

_KEEP_TRYING_SECONDS = 2 * 3600
"""A pager is often replaced because it is gone for good, so its outage may never end."""


class AlertsLeftOpen(Failure):
    """Only a person can resolve them now."""


def resolve_former_alerts(
    alerts: FormerAlerts, unit: UnitId, secrets: Secrets, now: float
) -> AlertsLeftOpen | None:
    """Returns those that cannot be resolved. Raises a failure that is worth another try."""
    unit = unit._replace(name=alerts.paged_as or unit.name)
    keys = {g: alert_key(secrets.environment, unit, g, alerts.label) for g in sorted(alerts.groups)}
    reason = "its address and secret were not recorded"
    if target := alerts.pager:
        channel = channel_from(target.options)
        assert isinstance(channel, Pager)
        try:
            pager = BoundPager(channel, secrets.named(target.secret)).with_current_key()
            if pager.target().key_digest == target.key_digest:
                for key in keys.values():
                    pager.resolve(key)
                return None
            reason = f"secret `{target.secret}` no longer holds the key that opened them"
        except Failure as failure:
            if may_pass(failure) and abs(now - alerts.since) < _KEEP_TRYING_SECONDS:
                raise
            reason = failure.cause
    listed = ", ".join(f"{group} ({key})" for group, key in keys.items())
    return AlertsLeftOpen(f"resolve these alerts of {unit} by hand, since {reason}: {listed}")
