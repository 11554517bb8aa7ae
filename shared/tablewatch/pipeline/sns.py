"""Publishes commits: as JSON to the stack's events topic, and as text to its mail topic."""

from contextlib import suppress
from dataclasses import dataclass
from time import monotonic, sleep
from typing import Any

from msgspec import json

from tablewatch.aws import AwsFailure, client, explained
from tablewatch.model.errors import TransientError
from tablewatch.model.events import CHANGED, VERSION, Event, events_of
from tablewatch.model.incidents import StateChange
from tablewatch.model.log import Entry, UnitId
from tablewatch.model.words import count, moment, one_line
from tablewatch.store.base import Conflict, Store

WAKE = "wake"
"""The `kind` of a message that is for the notifier alone."""
REFRESH = "refresh"
"""Likewise, for a unit whose incidents have been acknowledged."""

ATTRIBUTES = ("environment", "monitor", "unit", "kind", "state_change", "severity", "team")
"""What a subscription can filter on. Raw delivery to SQS drops a message with more than ten."""

_MAX_SUBJECT = 99
_SECONDS_BETWEEN_MAILS = 0.15
_SECONDS_TO_WAIT_FOR_A_TURN = 40
_TURN_LEASE_SECONDS = 10
_HEADINGS = {
    StateChange.NEW_FAILURE: "new failure",
    StateChange.STILL_FAILING: "continuing failure",
    StateChange.RESOLVED: "resolved incident",
    CHANGED: "changed key",
}


@dataclass(frozen=True)
class SnsTopic:
    """There are two topics because SNS sends attributes only with a message that has one form."""

    arn: str
    mail_arn: str
    queue_url: str
    """The notifier's queue."""
    store: Store

    def publish(self, entry: Entry) -> None:
        events = list(events_of(entry))
        with explained("publish to the events topic"):
            for event in events:
                text = json.encode(event).decode()
                client("sns").publish(TopicArn=self.arn, Message=text, **_headers(event))
        if self._may_have_mail_subscribers():
            with explained("publish to the mail topic"):
                for event in events:
                    text = readable(event)
                    publish_paced(self.store, self.mail_arn, Message=text, **_headers(event))

    def wake(self, unit: UnitId) -> None:
        tell_notifier(self.queue_url, WAKE, unit)

    def refresh(self, unit: UnitId) -> None:
        tell_notifier(self.queue_url, REFRESH, unit)

    def _may_have_mail_subscribers(self) -> bool:
        """Most stacks have none, and their runs need not take turns to publish."""
        with suppress(AwsFailure), explained("list the mail topic's subscriptions"):
            listing = client("sns").list_subscriptions_by_topic(TopicArn=self.mail_arn)
            return bool(listing["Subscriptions"] or listing.get("NextToken"))
        return True


def tell_notifier(queue_url: str, kind: str, unit: UnitId) -> None:
    body = {"version": VERSION, "kind": kind, "monitor": unit.monitor, "unit": unit.name}
    with explained("wake the notifier"):
        client("sqs").send_message(QueueUrl=queue_url, MessageBody=json.encode(body).decode())


def publish_paced(store: Store, topic: str, **message: Any) -> None:
    """Publish to a topic that people get by email, taking turns with every other function.

    SNS suspends an email subscription that is sent over ten messages a second, and later deletes
    it. Raises `TransientError` if no turn comes.
    """
    give_up_at = monotonic() + _SECONDS_TO_WAIT_FOR_A_TURN
    while monotonic() < give_up_at:
        # One lease serves all topics, since one address can be subscribed to several.
        with suppress(Conflict), store.lease("sns-mail", _TURN_LEASE_SECONDS):
            client("sns").publish(TopicArn=topic, **message)
            sleep(_SECONDS_BETWEEN_MAILS)
            return
        sleep(_SECONDS_BETWEEN_MAILS)
    raise TransientError("too many runs are mailing through SNS at once")


def _headers(event: Event) -> dict[str, Any]:
    values = {name: one_line(getattr(event, name) or "") for name in ATTRIBUTES}
    attributes = {
        name: {"DataType": "String", "StringValue": value}
        for name, value in values.items()
        if value.strip()
    }
    return {"Subject": subject(title(event)), "MessageAttributes": attributes}


def subject(text: str) -> str:
    """As SNS takes one: a single short line. Cutting by bytes is safe however it counts."""
    return one_line(text).encode()[:_MAX_SUBJECT].decode(errors="ignore")


def title(event: Event) -> str:
    news = count(event.count, _HEADINGS[event.state_change])
    grade = f" ({event.severity})" if event.kind == "failure" else ""
    return f"[{event.environment}] {news}{grade} in {event.monitor}/{event.unit}"


def readable(event: Event) -> str:
    """The text for the mail topic."""
    lines = [title(event), ""]
    for incident in event.incidents:
        check = " ".join(filter(None, (incident.check, incident.name)))
        lines.append(f"- {incident.table}, {check}: {incident.summary}")
    if event.left_out:
        lines.append(f"- and {event.left_out:,} more")
    if changes := event.changes:
        lines.append(f"{changes.title} ({changes.table})")
        lines += [f"- {kind.replace('_', ' ')}: {n:,}" for kind, n in changes.counts.items()]
    facts = [("Time", moment(event.time)), ("Catalog", event.catalog), ("Team", event.team)]
    facts += [("Runbook", link) for link in dict.fromkeys(i.runbook for i in event.incidents)]
    lines += ["", *(f"{label}: {value}" for label, value in facts if value)]
    return "\n".join(map(one_line, lines))
