"""The stack as it is shipped, and what its parameters and roles allow."""

import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tablewatch import aws
from tablewatch.model.errors import BadInput
from tablewatch.model.results import Result
from tablewatch.stack import Stack
from tablewatch.store.base import Conflict
from tablewatch.store.documents import Documents
from tablewatch.store.journal import Journal
from tests.stack.tools import (
    FUNCTIONS,
    ROOT,
    Build,
    allow_plain_http,
    delete_stack,
    eventually,
    sam,
)
from tests.store.test_contract import *  # noqa: F403


@pytest.fixture
def store(deployed):
    return deployed.stack.store


def test_racing_writers_lose_no_update(store):
    counter = Documents(store, "counter", int)

    def add(_):
        while True:
            with suppress(Conflict):
                return counter.update("n", lambda n: (n or 0) + 1)

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(add, range(40))) == list(range(1, 41))


def test_dev_deploys_as_shipped_runs_on_its_schedule_and_leaves_its_data(cloud, shipped):
    sam("deploy", "--config-env", "dev")
    allow_plain_http(stack := Stack("tablewatch-dev"))
    assert (stack.environment, {*stack.functions}) == ("dev", {*FUNCTIONS})

    def monitors():
        return {commit.unit.monitor for commit in Journal(stack.store).heads()}

    eventually(lambda: monitors() >= {"checks", "watches"}, seconds=200)
    delete_stack(stack.name)
    assert monitors() >= {"checks", "watches"}
    assert stack.store.list_blobs("state/")
    with pytest.raises(BadInput, match="no stack `tablewatch-dev` in us-east-1"):
        Stack(stack.name).invoke("checks", {})


def test_prod_needs_an_alarm_address_and_takes_a_network_a_key_and_a_boundary(cloud, shipped):
    prod = Build("prod", shipped.folder)
    assert "Set AlarmEmail" in prod.deploy(fails=True)
    retried = prod.deploy_with("AlarmEmail=oncall@example.com", fails=True)
    assert "Environment" in retried.partition("ValidationError")[2]

    key = aws.client("kms").create_key()["KeyMetadata"]["Arn"]
    document = {"Statement": [{"Effect": "Allow", "Action": "s3:*", "Resource": "*"}]}
    policy = aws.client("iam").create_policy(PolicyName="most", PolicyDocument=json.dumps(document))
    prod.deploy(
        "Schedules=DISABLED",
        "AlarmEmail=oncall@example.com",
        "SubnetIds=subnet-0123abcd,subnet-4567abcd",
        "SecurityGroupIds=sg-0123abcd",
        f"KmsKeyArn={key}",
        f"PermissionsBoundary={policy['Policy']['Arn']}",
        "HttpsProxy=http://127.0.0.1:3128",
        "CaBundle=ca.pem",
        f"RdsIamUsers={RDS_USER}",
        f"OtherSecrets={RDS_SECRET}",
    )
    stack = Stack("tablewatch-prod")
    assert holders(stack, "rds-db:connect", RDS_USER) == MONITORS
    assert holders(stack, "rds-db:connect", RDS_USER.replace("/reader", "/postgres")) == set()
    assert holders(stack, "secretsmanager:GetSecretValue", RDS_SECRET) == MONITORS
    assert holders(stack, "secretsmanager:PutSecretValue", RDS_SECRET) == set()
    for name in stack.functions.values():
        function = aws.client("lambda").get_function_configuration(FunctionName=name)
        variables = function["Environment"]["Variables"]
        assert variables["HTTPS_PROXY"] == "http://127.0.0.1:3128"
        assert variables["TABLEWATCH_CA_BUNDLE"] == "ca.pem"
    queue = aws.client("sqs").get_queue_attributes(QueueUrl=stack.queue_url, AttributeNames=["All"])
    assert queue["Attributes"]["KmsMasterKeyId"] == key
    subscriptions = aws.client("sns").list_subscriptions()["Subscriptions"]
    assert [s["Endpoint"] for s in subscriptions if "prod-Alarms" in s["TopicArn"]] == [
        "oncall@example.com"
    ]
    # ministack keeps neither a function's network nor a role's boundary.
    processed = aws.client("cloudformation").get_template(StackName=stack.name)["TemplateBody"]
    for kind, setting, number in (
        ("AWS::Lambda::Function", "VpcConfig", len(FUNCTIONS)),
        ("AWS::IAM::Role", "PermissionsBoundary", len(FUNCTIONS) + 1),
    ):
        resources = [r for r in processed["Resources"].values() if r["Type"] == kind]
        assert [setting in resource["Properties"] for resource in resources] == [True] * number
    pinged = {target for _, target, event in schedules(stack) if "ping" in json.loads(event)}
    assert pinged == {"notifier", "rotation"}

    assert ticks(stack) == {"cron(0/1 * * * ? *)"}
    guide = (ROOT / "docs/deploy.md").read_text().replace("\\\n", "")
    (example,) = re.findall(r"sam deploy --config-env prod +--parameter-overrides (.*)", guide)
    prod.deploy_with(*shlex.split(example))
    assert ticks(stack) == {"cron(0/5 * * * ? *)"}
    (described,) = aws.client("cloudformation").describe_stacks(StackName=stack.name)["Stacks"]
    values = {p["ParameterKey"]: p["ParameterValue"] for p in described["Parameters"]}
    assert (values["KmsKeyArn"], values["HttpsProxy"], values["CaBundle"]) == (key, "", "ca.pem")

    prod.deploy('Tick="cron(0/15 * * * ? *)"')
    assert ticks(stack) == {"cron(0/15 * * * ? *)"}


def schedules(stack):
    """Each as its expression, the function that it invokes, and its event."""
    scheduler = aws.client("scheduler")
    for listed in scheduler.list_schedules()["Schedules"]:
        schedule = scheduler.get_schedule(Name=listed["Name"])
        target = schedule["Target"]
        if function := target["Arn"].partition(f":function:{stack.name}-")[2]:
            yield schedule["ScheduleExpression"], function, target["Input"]


def ticks(stack):
    return {expression for expression, _, event in schedules(stack) if "ping" not in event}


@pytest.mark.parametrize("function", ["notifier", "rotation"])
def test_a_ping_does_nothing(deployed, function):
    assert deployed.stack.invoke(function, {"ping": True}) == {}


MONITORS = {"checks", "watches", "dbt"}
SECRET = "arn:aws:secretsmanager:us-east-1:000000000000:secret:"
RDS_SECRET = SECRET + "rds!db-0a1b-AbCdEf"
RDS_USER = "arn:aws:rds-db:us-east-1:000000000000:dbuser:db-ABCD/reader"


@pytest.mark.parametrize(
    ("action", "resource", "allowed"),
    [
        ("secretsmanager:GetSecretValue", SECRET + "tablewatch-admin/nonprod/lake", {"rotation"}),
        ("secretsmanager:PutSecretValue", SECRET + "tablewatch/nonprod/lake", {"rotation"}),
        (
            "secretsmanager:GetSecretValue",
            SECRET + "tablewatch/nonprod/lake",
            {*FUNCTIONS} - {"report"},
        ),
        ("secretsmanager:GetSecretValue", SECRET + "tablewatch/prod/lake", set()),
        ("s3:PutObject", "{bucket}/state/watches-people/1", {"watches"}),
        ("s3:GetObject", "{bucket}/state/watches-people/1", {"watches", "notifier", "report"}),
        ("s3:PutObject", "{bucket}/results/day=2026-01-15/checks-lake-1", {"checks"}),
        ("s3:DeleteObject", "{bucket}/results/day=2026-01-15/checks-lake-1", set()),
        ("sns:Publish", "{topic}", MONITORS),
        ("lambda:GetAccountSettings", "*", MONITORS),
        ("ses:SendEmail", "arn:aws:ses:us-east-1:000000000000:identity/example.com", {"notifier"}),
    ],
)
def test_a_right_is_held_only_by_the_functions_that_need_it(deployed, action, resource, allowed):
    stack = deployed.stack
    arn = resource.format(bucket=f"arn:aws:s3:::{stack.store.bucket}", topic=stack.topic_arn)
    assert holders(stack, action, arn) == allowed


def holders(stack, action, arn):
    def may(name):
        role = aws.client("lambda").get_function_configuration(FunctionName=name)["Role"]
        (verdict,) = aws.client("iam").simulate_principal_policy(
            PolicySourceArn=role, ActionNames=[action], ResourceArns=[arn]
        )["EvaluationResults"]
        return verdict["EvalDecision"] == "allowed"

    return {job for job, name in stack.functions.items() if may(name)}


def test_retention_expires_history_and_never_state(shipped):
    bucket = shipped.template["Resources"]["Bucket"]["Properties"]
    expiring = [r for r in bucket["LifecycleConfiguration"]["Rules"] if "ExpirationInDays" in r]
    assert [rule["Prefix"] for rule in expiring] == ["results/", "runs/"]


def test_athena_declares_the_columns_that_results_have(deployed):
    table = aws.client("glue").get_table(DatabaseName="tablewatch_nonprod", Name="dq_results")
    storage = table["Table"]["StorageDescriptor"]
    assert tuple(column["Name"] for column in storage["Columns"]) == Result.__struct_fields__
    assert storage["Location"] == f"s3://{deployed.stack.store.bucket}/results/"
