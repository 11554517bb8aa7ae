"""The command line against a stack's resources in moto."""

import json

import pytest

from tablewatch import aws
from tablewatch.stack import Stack
from tablewatch.stack.subscriptions import subscribers
from tests.lambdas.account import drain, mocked_account, new_queue
from tests.support import tablewatch


@pytest.fixture
def account(laptop, monkeypatch):
    with mocked_account() as account:
        account.dead_letters, _ = new_queue("dead")
        outputs = {
            "Environment": "prod",
            "Table": account.store.table,
            "Bucket": account.store.bucket,
            "EventsTopic": account.topic.arn,
            "MailTopic": account.topic.mail_arn,
            "Queue": account.topic.queue_url,
            "DeadLetterQueue": account.dead_letters,
        }
        monkeypatch.setattr(Stack, "_outputs", outputs)
        yield account


def stack(*arguments):
    return tablewatch(*arguments, "--stack", "tablewatch-prod", "--json")


def test_check_commits_nothing_to_a_stack(laptop, account):
    laptop.sql("CREATE TABLE silver.t (id INT)")
    laptop.write("suite.yml", "silver_tables: [t]\ntime_column: null")
    ran = stack("check", "suite.yml", "--duckdb", laptop.lake)
    assert (ran.status, ran.results[0]["environment"], ran.messages) == (1, "PROD", [])
    assert (account.store.scan("commit"), account.store.list_blobs("state/")) == ({}, [])
    assert stack("check", "suite.yml", "--env", "dev").status == 2


def test_a_run_that_the_stack_could_not_publish_is_not_healthy(account, monkeypatch):
    troubles = ["publishing: cannot publish to the events topic: Throttled"]
    answer = {"busy": False, "statuses": {"PASSED": 1}, "changes": 0, "troubles": troubles}
    monkeypatch.setattr(Stack, "invoke", lambda *_: answer)
    ran = stack("run", "checks/lake")
    assert (ran.status, "Throttled" in ran.stderr) == (3, True)


def test_a_subscription_leaves_out_unchanged_failures_unless_asked(account):
    url, arn = new_queue("mine")

    def received():
        for state in ("NEW_FAILURE", "STILL_FAILING", "RESOLVED", "CHANGED"):
            attributes = {"state_change": {"DataType": "String", "StringValue": state}}
            sns = aws.client("sns")
            sns.publish(TopicArn=account.topic.arn, Message=state, MessageAttributes=attributes)
        return {message["Body"] for message in drain(url)}

    assert [s["endpoint"] for s in stack("subscribe", arn).json["subscriptions"]] == [arn]
    assert received() == {"NEW_FAILURE", "RESOLVED", "CHANGED"}
    stack("subscribe", arn, "--all")
    assert "STILL_FAILING" in received()
    assert stack("subscribe", arn, "--remove").json == {"subscriptions": []}
    assert received() == set()
    assert stack("subscribe", "http://example.com").status == 2
    own = f"{arn.rpartition(':')[0]}:{account.topic.queue_url.rpartition('/')[2]}"
    assert "the notifier's own queue" in stack("subscribe", own, "--remove").stderr


def test_an_address_moves_to_the_mail_topic_and_is_never_on_neither(account):
    address = "oncall@example.com"

    def formats(*options):
        return [s["format"] for s in stack("subscribe", address, *options).json["subscriptions"]]

    aws.client("sns").subscribe(TopicArn=account.topic.arn, Protocol="email", Endpoint=address)
    assert formats() == ["json", "text"]
    assert formats() == ["text"]  # moto confirms a subscription at once
    assert len(subscribers(account.topic.mail_arn)) == 1
    aws.client("sns").subscribe(TopicArn=account.topic.arn, Protocol="email", Endpoint=address)
    assert formats("--remove") == []


def test_a_stack_that_lacks_an_output_is_named_as_the_cause(account):
    del Stack._outputs["MailTopic"]
    ran = stack("subscribe")
    assert (ran.status, "has no MailTopic; deploy this version" in ran.stderr) == (2, True)


def test_dead_letters_stay_when_listed_and_move_when_redriven(account):
    for body in [json.dumps({"monitor": "checks", "unit": "lake"})] * 12 + ["noise"]:
        aws.client("sqs").send_message(QueueUrl=account.dead_letters, MessageBody=body)
    expected = {"checks/lake": 12, "(not an event)": 1}
    assert stack("dead-letters").json["dead_letters"] == expected
    assert stack("dead-letters", "--redrive").json["dead_letters"] == expected
    assert (len(drain(account.topic.queue_url)), drain(account.dead_letters)) == (13, [])
