"""The notifier function: takes each message on its queue as a wake-up for a unit.

At each tick it also reads reactions in chats, and sends the summary if that is due.
"""

import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from math import ceil
from time import monotonic, time

from aws_lambda_powertools.utilities.typing import LambdaContext
from pydantic import AliasPath, Field, ValidationError

from tablewatch.aws import AwsFailure, client, explained, may_pass
from tablewatch.config.events import IncomingEvent
from tablewatch.lambdas.entry import Json, deadline, entry_point
from tablewatch.lambdas.host import Host
from tablewatch.lambdas.telemetry import chart, count, logger
from tablewatch.model.errors import Failure, TransientError, as_failure
from tablewatch.model.log import UnitId
from tablewatch.notify.channel import PartlyRefused
from tablewatch.notify.destinations import destinations
from tablewatch.notify.notifier import Notifier
from tablewatch.pipeline.sns import REFRESH, WAKE, tell_notifier
from tablewatch.store.base import Conflict, Missing
from tablewatch.store.formats import DamagedState
from tablewatch.store.journal import Journal

_SECONDS_TO_RECORD = 45
_LONGEST_PAUSE_SECONDS = 900
_TRIES = 12
"""The queue's `maxReceiveCount`. The pauses between that many tries add up to about an hour."""
_PAUSE_AFTER_TIMEOUT_SECONDS = 30
"""Otherwise every batch on the queue would wait for the same silent destination in turn."""


class QueueMessage(IncomingEvent):
    id: str = Field(alias="messageId")
    receipt: str = Field(alias="receiptHandle")
    tries: int = Field(
        validation_alias=AliasPath("attributes", "ApproximateReceiveCount"), strict=False
    )
    sent_ms: int | None = Field(
        None, validation_alias=AliasPath("attributes", "SentTimestamp"), strict=False
    )
    body: str


class QueueBatch(IncomingEvent):
    expected = "a batch of SQS messages"

    messages: list[QueueMessage] = Field(alias="Records")


class WakeUp(IncomingEvent):
    """All that the notifier reads of an event."""

    kind: str
    monitor: str
    unit: str


def _work(host: Host, event: Json, context: LambdaContext) -> Json:
    if "tick" in event:
        return _tick(host, context)
    batch = QueueBatch.parse(event).messages
    if host.local:
        from tablewatch.lambdas.sam_local import print_messages

        print_messages(host.deployment(drivers=False), [r.body for r in batch])
        return {"batchItemFailures": []}
    notifier = _notifier(host)
    again, by_unit = [], defaultdict[UnitId, list[tuple[QueueMessage, WakeUp]]](list)
    for record in batch:
        try:
            wake = WakeUp.model_validate_json(record.body)
            by_unit[UnitId(wake.monitor, wake.unit)].append((record, wake))
        except ValidationError:
            logger.error("a message on the queue is not an event", id=record.id)
            again.append(_put_off(record, []))
    last_try = {u for u, records in by_unit.items() if any(r.tries >= _TRIES for r, _ in records)}
    refreshed = {u for u, records in by_unit.items() if any(w.kind == REFRESH for _, w in records)}
    until = deadline(context, _SECONDS_TO_RECORD)
    deliver = partial(_deliver, host, notifier, last_try, refreshed, until)
    with ThreadPoolExecutor(len(by_unit) or 1) as pool:
        for records, failures in zip(by_unit.values(), pool.map(deliver, by_unit), strict=True):
            again += [_put_off(r, failures) for r, wake in records if _retried(wake, failures)]
            if sent := [r.sent_ms for r, wake in records if r.sent_ms and wake.kind != WAKE]:
                chart("DeliveryLag", max(time() - min(sent) / 1000, 0), "Seconds")
    count("Retries", len(again))
    return {"batchItemFailures": again}


def _notifier(host: Host) -> Notifier:
    return Notifier(
        Journal(host.store),
        host.settings,
        host.secrets,
        destinations(host.settings, host.secrets),
        os.environ.get("TABLEWATCH_REPORT_URL"),
        pause_after_timeout=_PAUSE_AFTER_TIMEOUT_SECONDS,
        report_left_open=lambda unit, name, alerts: host.alarms.ensure(
            f"destination `{name}` has alerts left open", alerts.cause, unit
        ),
    )


def _tick(host: Host, context: LambdaContext) -> Json:
    notifier, until, now = _notifier(host), deadline(context, _SECONDS_TO_RECORD), datetime.now(UTC)
    # Half of the time is kept for the summary. The queue retries a refresh that fails.
    units = notifier.read_reactions(now, (monotonic() + until) / 2)
    for unit in units:
        tell_notifier(os.environ["TABLEWATCH_QUEUE"], REFRESH, unit)
    if host.settings.summary:
        from tablewatch.lambdas.summary import send_summary

        send_summary(host, notifier, now, until)
    return {"acknowledged": list(map(str, units))}


def _deliver(
    host: Host,
    notifier: Notifier,
    last_try: set[UnitId],
    refreshed: set[UnitId],
    until: float,
    unit: UnitId,
) -> list[Failure]:
    """Gives what is worth another try. Refusals raise an alarm, and wait for the next tick."""
    passing: list[Failure] = []
    try:
        troubles = notifier.deliver(unit, datetime.now(UTC), until, refresh=unit in refreshed)
        for name, failure in troubles.items():
            if may_pass(failure):
                logger.warning("behind", unit=str(unit), destination=name, cause=failure.cause)
                passing.append(failure)
                if unit in last_try:  # the dead letters' alarm is quiet if older ones set it off
                    host.alarms.sound(f"destination `{name}` is down", failure.cause, unit)
                elif not isinstance(failure, Conflict):
                    host.alarms.keep_open(f"destination `{name}` is down")
            elif isinstance(failure, DamagedState | Missing):
                host.alarms.sound("the stored state is damaged", failure.cause, unit)
            else:
                title = f"destination `{name}` refuses messages"
                host.alarms.sound(
                    title, failure.cause, unit, clears=not isinstance(failure, PartlyRefused)
                )
    except DamagedState as damage:
        host.alarms.sound("the stored state is damaged", damage.cause, unit)
    except Exception as error:
        passing.append(as_failure(error))
        logger.error("cannot deliver", unit=str(unit), cause=passing[-1].cause)
    return passing


def _retried(wake: WakeUp, failures: list[Failure]) -> bool:
    """Each tick sends a new wake-up. Through an outage, retrying those too would pile them up."""
    return any(wake.kind != WAKE or isinstance(failure, Conflict) for failure in failures)


def _put_off(record: QueueMessage, failures: list[Failure]) -> Json:
    """Bring the message back after a pause that doubles, or as long as a destination asks."""
    waits = (f.retry_after or 0 if isinstance(f, TransientError) else 0 for f in failures)
    asked = min(waits, default=0)
    pause = max(2**record.tries, ceil(asked))
    with suppress(AwsFailure), explained("put a message off"):  # it comes back anyway, later
        client("sqs").change_message_visibility(
            QueueUrl=os.environ["TABLEWATCH_QUEUE"],
            ReceiptHandle=record.receipt,
            VisibilityTimeout=min(pause, _LONGEST_PAUSE_SECONDS),
        )
    return {"itemIdentifier": record.id}


handler = entry_point("notifier", _work)
