"""Sends the summary from the notifier function, which has the destinations' secrets."""

from contextlib import suppress
from datetime import datetime, timedelta

from tablewatch.aws import may_pass
from tablewatch.lambdas.host import Host
from tablewatch.lambdas.telemetry import logger
from tablewatch.notify.notifier import Notifier
from tablewatch.notify.summary.sending import SummarySender
from tablewatch.store.base import Conflict, Missing

_ALARM_AFTER = timedelta(hours=1)


def send_summary(host: Host, notifier: Notifier, now: datetime, deadline: float) -> None:
    """What fails here is tried again at the next tick."""

    def report() -> bytes | None:
        with suppress(Missing):  # the report function has yet to write it
            return host.store.read_blob("report/index.html")
        return None

    settings = host.settings.summary
    assert settings
    sender = SummarySender(
        notifier.journal,
        host.environment,
        settings,
        notifier.destinations,
        report,
        host.settings.report_url or notifier.report_url,
        deadline,
    )
    try:
        troubles = sender.send_due(now)
    except Conflict:
        return
    is_late = sender.oldest_unsent and now - sender.oldest_unsent > _ALARM_AFTER
    for name, failure in troubles.items():
        if is_late or not may_pass(failure):
            host.alarms.sound(f"destination `{name}` did not take the summary", failure.cause)
        else:
            logger.warning("the summary is behind", destination=name, cause=failure.cause)
