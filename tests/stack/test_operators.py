"""Each command with `--stack`, in a role that has only the policies that the guide names."""

import json

import pytest

from tablewatch import aws
from tablewatch.model.log import UnitId
from tablewatch.store.journal import Journal
from tests.lambdas.account import drain, new_queue
from tests.stack.world import let_sns_send_to, tap
from tests.standins import dbt_cloud

BY_SUBSCRIPTION = [
    "sns:GetSubscriptionAttributes",
    "sns:SetSubscriptionAttributes",
    "sns:Unsubscribe",
]
"""AWS authorises these against the subscription's topic, and ministack only against `*`."""


@pytest.fixture
def rates(world):
    """Sets the one rate, and runs its suite. It is healthy before and after."""

    def run(rate):
        world.sql(f"UPDATE gold.rates SET rate = {rate}")
        ran = world.operate("run", "checks/rates")
        world.settle()
        return ran

    assert run(1).status == 0
    yield run
    assert run(1).status == 0


def incidents(world):
    return [i for i in world.view("status").json["incidents"] if i["unit"] == "checks/rates"]


def test_a_failed_run_shows_in_status_history_and_the_report(world, rates, tmp_path):
    assert rates(-1).json["statuses"] == {"PASSED": 1, "FAILED": 1}
    (incident,) = incidents(world)
    assert (incident["table"], incident["check"]) == ("gold.rates", "range")
    history = world.view("history", "--table", "gold.rates", "--check", "range", "--limit", 2)
    assert [result["status"] for result in history.results] == ["FAILED", "PASSED"]
    world.view("report", "--out", tmp_path / "report.html")
    assert incident["id"] in (tmp_path / "report.html").read_text()
    assert len(world.slack.messages) == 1


def test_check_judges_against_the_stacks_state_and_changes_nothing(world, rates):
    rates(-1)
    world.sql("UPDATE gold.rates SET rate = 1")
    ran = world.view("check", world.config / "suites/rates.yml")
    assert ran.result("range")["state_change"] == "RESOLVED"
    assert len(incidents(world)) == len(world.slack.messages) == 1


def test_a_silence_holds_an_alert_back_until_it_is_ended(world, rates):
    world.operate("silence", "add", "--team", "Finance", "--for", "1h", "--reason", "Backfill")
    rates(-1)
    assert world.slack.messages == []
    assert [incident["silenced"] for incident in incidents(world)] == [True]
    (silence,) = world.view("silence", "list").json["silences"]
    assert world.operate("silence", "end", silence["id"]).json["silences"] == []
    rates(-1)
    (title,) = world.slack.titles
    assert "gold.rates" in title


def test_an_accepted_schema_closes_its_incident_at_the_next_run(world, rates):
    world.sql("ALTER TABLE gold.rates ADD COLUMN source TEXT")
    assert rates(1).status == 1
    (accepted,) = world.operate("accept", world.config / "suites/rates.yml").json["accepted"]
    assert accepted["change"] == "added source"
    assert rates(1).status == 0
    assert incidents(world) == []


def test_a_subscriber_gets_changes_of_state_until_it_is_removed(world, rates):
    url, arn = new_queue("subscriber")
    let_sns_send_to(url)

    def filters(*options):
        ran = world.command(
            ["Viewer", "Operator"], "subscribe", arn, *options, also=BY_SUBSCRIPTION
        )
        assert ran.status == 0, ran.stderr
        listed = ran.json["subscriptions"]
        return {subscription["endpoint"]: subscription["filter"] for subscription in listed}

    assert arn in filters("--team", "Platform")
    assert json.loads(filters("--team", "Finance")[arn])["team"] == ["Finance"]
    for rate in (-1, -1, 1):
        rates(rate)
    changes = [json.loads(message["Body"])["state_change"] for message in drain(url)]
    assert sorted(changes) == ["NEW_FAILURE", "RESOLVED"]
    assert arn not in filters("--remove")


def test_the_mail_topic_gets_text_from_the_functions_and_from_ingest(world, rates):
    mails = tap(world.output("MailTopic"), "mails")
    rates(-1)
    (mail,) = drain(mails)
    assert mail["Body"].startswith("[nonprod] 1 new failure")
    verdicts = aws.client("iam").simulate_principal_policy(
        PolicySourceArn=world.role(["IngestPolicy"]),
        ActionNames=["sns:Publish", "sns:ListSubscriptionsByTopic"],
        ResourceArns=[world.output("MailTopic")],
    )["EvaluationResults"]
    assert [verdict["EvalDecision"] for verdict in verdicts] == ["allowed"] * 2


@pytest.mark.parametrize(
    ("topic", "expected"),
    [("EventsTopic", "allowed"), ("MailTopic", "allowed"), ("AlarmsTopic", "implicitDeny")],
)
def test_an_operator_manages_subscriptions_except_to_alarms(world, topic, expected):
    role = world.role(["OperatorPolicy"])
    verdicts = aws.client("iam").simulate_principal_policy(
        PolicySourceArn=role, ActionNames=BY_SUBSCRIPTION, ResourceArns=[world.output(topic)]
    )["EvaluationResults"]
    assert [verdict["EvalDecision"] for verdict in verdicts] == [expected] * 3


def test_a_dead_letter_is_listed_and_redriven(world):
    letter = json.dumps({"kind": "failure", "monitor": "checks", "unit": "rates"})
    aws.client("sqs").send_message(QueueUrl=world.stack.dead_letters_url, MessageBody=letter)
    for options in ([], ["--redrive"]):
        assert world.operate("dead-letters", *options).json["dead_letters"] == {"checks/rates": 1}
    world.settle()


def test_doctor_answers_from_inside_the_functions(world):
    ran = world.operate("doctor", "--send")
    assert ran.status == 0
    functions = {diagnosis["function"] for diagnosis in ran.json["diagnoses"]}
    tried = {(diagnosis["kind"], diagnosis["name"]) for diagnosis in ran.json["diagnoses"]}
    assert tried >= {("topic", "alarms"), ("quota", "concurrency")}
    assert functions >= {"checks", "watches", "dbt", "notifier"}
    assert len(world.slack.messages) == 1
    assert [mail.recipients for mail in world.ses.mails].count(["platform@example.com"]) == 1


@pytest.mark.parametrize(
    ("policies", "command"),
    [
        ([], "status"),
        (["Viewer"], "run checks/rates"),
        (["Viewer"], "silence add --unit * --for 1h --reason None"),
        (["Viewer"], "monitors add allocations someone@example.com"),
        (["Viewer"], "subscribe someone@example.com"),
        (["Viewer"], "dead-letters"),
        (["Viewer", "Ingest"], "run checks/rates"),
    ],
)
def test_a_role_without_the_policy_is_told_what_it_cannot_do(world, policies, command):
    ran = world.command(policies, *command.split())
    assert ran.status == 3
    assert "cannot " in ran.stderr
    assert "AccessDenied" in ran.stderr or "AuthorizationError" in ran.stderr


def test_a_viewer_cannot_ingest_a_dbt_run(world, tmp_path):
    for name, content in dbt_cloud.build({"model.shop.forged": "error"}).items():
        (tmp_path / name).write_text(json.dumps(content))
    ran = world.command(["Viewer"], "dbt", "ingest", tmp_path)
    assert (ran.status, "AccessDenied" in ran.stderr) == (3, True)
    assert "forged" not in world.view("status").stdout


def test_repair_restores_a_damaged_run_from_the_history(world, rates):
    rates(-1)
    store = world.stack.store
    store.write_blob(Journal(store).head(UnitId("checks", "rates")).value.entry, b"")
    assert world.command(["Viewer"], "status").status == 3
    (step,) = world.operate("repair").json["repaired"]["checks/rates"]
    assert step.endswith("from the history")
    assert len(incidents(world)) == 1
