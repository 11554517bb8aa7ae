"""What doctor says of the account, from inside the checks function."""

import pytest

from tablewatch import aws

ADDRESS = "oncall@example.com"
CONFIRMED, PENDING, DELETED = "arn:aws:sns:us-east-1:1:topic:1", "PendingConfirmation", "Deleted"


@pytest.fixture
def diagnose(functions, account, monkeypatch):
    """moto confirms every subscription at once and has no quotas, so the replies are given here."""
    topics = {account.alarms_arn: "alarms", account.topic.arn: "events"}
    topics[account.topic.mail_arn] = "mail"

    def run(address=ADDRESS, quota=1000, **listed):
        def list_subscriptions(*, TopicArn):  # noqa: N803
            keys = ("Protocol", "Endpoint", "SubscriptionArn")
            rows = listed.get(topics[TopicArn], ())
            return {"Subscriptions": [dict(zip(keys, row, strict=True)) for row in rows]}

        limits = {"AccountLimit": {"UnreservedConcurrentExecutions": quota}}
        monkeypatch.setenv("TABLEWATCH_ALARM_EMAIL", address)
        monkeypatch.setattr(aws.client("sns"), "list_subscriptions_by_topic", list_subscriptions)
        monkeypatch.setattr(aws.client("lambda"), "get_account_settings", lambda: limits)
        return {d["name"]: d for d in functions.checks(doctor={})["diagnoses"]}

    return run


@pytest.mark.parametrize(
    ("address", "subscribers", "status"),
    [
        (ADDRESS, [("email", ADDRESS, CONFIRMED)], "PASSED"),
        (ADDRESS, [("email", ADDRESS, PENDING)], "FAILED"),
        (ADDRESS, [("email", ADDRESS, DELETED)], "FAILED"),
        (ADDRESS, [], "FAILED"),
        (ADDRESS, [("email", "other@example.com", CONFIRMED)], "WARNING"),
        ("", [("https", "https://example.com", CONFIRMED)], "PASSED"),
        ("", [("email", ADDRESS, PENDING)], "FAILED"),
        ("", [], "WARNING"),
    ],
)
def test_alarms_need_a_confirmed_subscriber(diagnose, address, subscribers, status):
    assert diagnose(address, alarms=subscribers)["alarms"]["status"] == status


def test_the_fix_is_the_command_that_subscribes_again(diagnose, account):
    command = f"--topic-arn {account.alarms_arn} --protocol email --notification-endpoint {ADDRESS}"
    assert command in diagnose()["alarms"]["fix"]


def test_a_subscriber_that_gets_nothing_or_mail_as_json_is_pointed_out(diagnose):
    found = diagnose(
        events=[
            ("email", "json@example.com", CONFIRMED),
            ("https", "https://example.com/secret", PENDING),
            ("sqs", "arn:aws:sqs:us-east-1:1:queue", CONFIRMED),
        ],
        mail=[("email", "suspended@example.com", PENDING), ("email", ADDRESS, CONFIRMED)],
    )
    assert {name: d["summary"] for name, d in found.items() if d["kind"] == "subscription"} == {
        "json@example.com": "is on the events topic, so its mail is JSON",
        "https": "is unconfirmed or suspended, and gets nothing",
        "suspended@example.com": "is unconfirmed or suspended, and gets nothing",
    }


@pytest.mark.parametrize(("quota", "status"), [(10, "WARNING"), (1000, "PASSED")])
def test_a_small_concurrency_quota_is_a_warning(diagnose, quota, status):
    assert diagnose(quota=quota)["concurrency"]["status"] == status
