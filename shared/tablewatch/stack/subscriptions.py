"""Users' own subscriptions to a stack's topics."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tablewatch.aws import client, explained
from tablewatch.config.fields import is_address
from tablewatch.model.errors import BadInput
from tablewatch.model.events import CHANGED
from tablewatch.model.incidents import StateChange
from tablewatch.stack import Stack

_PROTOCOLS: dict[str, Callable[[str], object]] = {
    "sqs": re.compile(r"arn:[\w-]+:sqs:[\w-]+:\d+:[\w-]+").fullmatch,
    "https": re.compile(r"https://\S+").fullmatch,
    "email": is_address,
}
_MANAGING = "manage the topics' subscriptions"


class Subscription(NamedTuple):
    """As the command line shows it."""

    protocol: str
    endpoint: str
    format: str
    """`text` on the mail topic, and `json` on the events topic."""
    filter: str


class Subscriber(NamedTuple):
    """As SNS lists it."""

    protocol: str
    endpoint: str
    arn: str

    @property
    def confirmed(self) -> bool:
        """Otherwise SNS gives a word in place of the ARN, such as `PendingConfirmation`."""
        return self.arn.startswith("arn:")


def subscribers(topic: str) -> list[Subscriber]:
    with explained("list a topic's subscriptions"):
        pages = client("sns").get_paginator("list_subscriptions_by_topic").paginate(TopicArn=topic)
        return [
            Subscriber(listed["Protocol"], listed["Endpoint"], listed["SubscriptionArn"])
            for page in pages
            for listed in page["Subscriptions"]
        ]


def subscription(endpoint: str, only: Mapping[str, Sequence[str]], unchanged: bool) -> Subscription:
    """`only` gives the values wanted of each attribute; `unchanged` adds continuing failures."""
    protocol = next((name for name, takes in _PROTOCOLS.items() if takes(endpoint)), None)
    if not protocol:
        cause = "the endpoint must be an email address, an https:// URL or an SQS queue's ARN"
        raise BadInput(cause)
    policy = {attribute: list(values) for attribute, values in only.items() if values}
    policy["state_change"] = [StateChange.NEW_FAILURE, StateChange.RESOLVED, CHANGED]
    policy["state_change"] += [StateChange.STILL_FAILING] if unchanged else []
    form = "text" if protocol == "email" else "json"
    return Subscription(protocol, endpoint, form, json.dumps(policy))


def subscriptions(stack: Stack) -> list[Subscription]:
    """All but the notifier's own."""
    with explained(_MANAGING):
        return [
            Subscription(subscriber.protocol, subscriber.endpoint, form, _filter(subscriber))
            for form, topic in _topics(stack).items()
            for subscriber in subscribers(topic)
            if not _is_notifier(stack, subscriber.endpoint)
        ]


def subscribe(stack: Stack, wanted: Subscription) -> None:
    """Subscribing again changes the filter, and drops the endpoint from the other topic.

    The other subscription stays until this one is confirmed, so that no event falls between them.
    """
    sns, topic = client("sns"), _topics(stack)[wanted.format]
    existing = _confirmed(stack, wanted.endpoint)
    with explained(_MANAGING):
        if arn := existing.pop(topic, None):
            sns.set_subscription_attributes(
                SubscriptionArn=arn, AttributeName="FilterPolicy", AttributeValue=wanted.filter
            )
            for other in existing.values():
                sns.unsubscribe(SubscriptionArn=other)
            return
        raw = {"RawMessageDelivery": "true"} if wanted.protocol == "sqs" else {}
        sns.subscribe(
            TopicArn=topic,
            Protocol=wanted.protocol,
            Endpoint=wanted.endpoint,
            Attributes={"FilterPolicy": wanted.filter, **raw},
        )


def unsubscribe(stack: Stack, endpoint: str) -> None:
    if not (existing := _confirmed(stack, endpoint)):
        raise BadInput("that endpoint has no confirmed subscription")
    with explained(_MANAGING):
        for arn in existing.values():
            client("sns").unsubscribe(SubscriptionArn=arn)


def _topics(stack: Stack) -> dict[str, str]:
    return {"json": stack.topic_arn, "text": stack.mail_topic_arn}


def _filter(subscriber: Subscriber) -> str:
    if not subscriber.confirmed:
        return "awaiting confirmation"
    reply = client("sns").get_subscription_attributes(SubscriptionArn=subscriber.arn)
    return str(reply["Attributes"].get("FilterPolicy", "none"))


def _confirmed(stack: Stack, endpoint: str) -> dict[str, str]:
    """The ARNs of the endpoint's confirmed subscriptions, by topic."""
    if _is_notifier(stack, endpoint):  # every alert depends on it, so it may not be changed
        raise BadInput("that is the notifier's own queue")
    return {
        topic: subscriber.arn
        for topic in _topics(stack).values()
        for subscriber in subscribers(topic)
        if subscriber.endpoint == endpoint and subscriber.confirmed
    }


def _is_notifier(stack: Stack, endpoint: str) -> bool:
    return endpoint.endswith(":" + stack.queue_url.rpartition("/")[2])
