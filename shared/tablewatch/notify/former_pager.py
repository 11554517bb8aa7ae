"""Resolves the alerts of a pager that has been removed from the settings, or given another key."""

from tablewatch.credentials import Secrets
from tablewatch.model.errors import Failure, TransientError
from tablewatch.model.log import UnitId
from tablewatch.notify.channel import Pager, PagerTarget, alert_key
from tablewatch.notify.destinations import BoundPager, channel_from


class AlertsLeftOpen(Failure):
    """Only a person can resolve them now."""


def resolve_former_alerts(
    target: PagerTarget | None, groups: list[str], unit: UnitId, secrets: Secrets
) -> AlertsLeftOpen | None:
    reason = "its address and secret were not recorded"
    if target:
        channel = channel_from(target.options)
        assert isinstance(channel, Pager)
        pager = BoundPager(channel, secrets.named(target.secret), secrets.environment)
        try:
            if pager.target().key_digest == target.key_digest:
                for group in groups:
                    pager.resolve(unit, group)
                return None
            reason = f"secret `{target.secret}` no longer holds the key that opened them"
        except TransientError:
            raise
        except Failure as failure:
            reason = failure.cause
    alerts = ", ".join(f"{g} ({alert_key(secrets.environment, unit, g)})" for g in groups)
    return AlertsLeftOpen(f"resolve these alerts of {unit} by hand, since {reason}: {alerts}")
