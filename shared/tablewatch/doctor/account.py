"""Checks what a stack needs of its AWS account: subscribers to its topics, and concurrency."""

import os
from functools import partial

from tablewatch.aws import lambda_concurrency
from tablewatch.doctor.diagnosis import Health
from tablewatch.doctor.prober import Prober
from tablewatch.model.units import Unit
from tablewatch.model.words import count
from tablewatch.stack.subscriptions import subscribers

_LOW_CONCURRENCY = 100
_FIX_RIGHTS = "Let the checks function make this call; a permissions boundary may deny it."


def diagnose(prober: Prober, _: list[Unit]) -> None:
    prober.probe("topic", "alarms", partial(_check_alarms, prober), _FIX_RIGHTS)
    prober.probe("topic", "subscriptions", partial(_check_subscriptions, prober), _FIX_RIGHTS)
    prober.probe("quota", "concurrency", partial(_check_concurrency, prober), _FIX_RIGHTS)


def _check_alarms(prober: Prober) -> str | None:
    """CloudFormation does not notice when SNS deletes the subscription that it made."""
    topic, address = os.environ["TABLEWATCH_ALARMS_TOPIC"], os.environ["TABLEWATCH_ALARM_EMAIL"]
    listed = subscribers(topic)
    confirmed = [subscriber.endpoint.lower() for subscriber in listed if subscriber.confirmed]
    if confirmed and (not address or address.lower() in confirmed):
        return f"has {count(len(confirmed), 'confirmed subscriber')}"
    if address or listed:
        status = Health.WARNING if confirmed else Health.FAILED
        fix = (
            "Follow the link in AWS's email. For a new one, run `aws sns subscribe --topic-arn"
            f" {topic} --protocol email --notification-endpoint {address or 'ADDRESS'}`."
        )
    else:  # nobody has asked for alarms, which the template allows outside prod
        status, fix = Health.WARNING, "Set `AlarmEmail` in samconfig.toml, and deploy."
    summary = (
        f"{address} has no confirmed subscription"
        if confirmed
        else "has no confirmed subscriber, so nobody hears when tablewatch is in trouble"
    )
    prober.record(status, "topic", "alarms", summary, fix=fix)
    return None


def _check_subscriptions(prober: Prober) -> None:
    events = subscribers(os.environ["TABLEWATCH_EVENTS_TOPIC"])
    for subscriber in events + subscribers(os.environ["TABLEWATCH_MAIL_TOPIC"]):
        is_mail = subscriber.protocol == "email"
        if not subscriber.confirmed:
            summary = "is unconfirmed or suspended, and gets nothing"
            fix = "Follow the link that AWS sent to it; `tablewatch subscribe` sends a new one."
        elif is_mail and subscriber in events:
            summary = "is on the events topic, so its mail is JSON"
            fix = "To get text, run `tablewatch subscribe`, confirm, and run it again."
        else:
            continue
        name = subscriber.endpoint if is_mail else subscriber.protocol  # a URL can hold a secret
        prober.record(Health.WARNING, "subscription", name, summary, fix=fix)


def _check_concurrency(prober: Prober) -> str | None:
    summary = f"Lambda allows {(quota := lambda_concurrency()):,} invocations at once"
    if quota >= _LOW_CONCURRENCY:
        return summary
    fix = "Ask AWS to raise Lambda's `Concurrent executions` quota; the usual one is 1,000."
    prober.record(Health.WARNING, "quota", "concurrency", f"{summary}, so runs may wait", fix=fix)
    return None
