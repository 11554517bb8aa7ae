"""A deployed stack, what it talks to, and the people who operate it."""

import json
import os
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

import duckdb

from tablewatch import aws
from tablewatch.stack import Stack
from tablewatch.store.journal import Journal, pending
from tests.lambdas.account import subscribed_queue
from tests.lambdas.rights import writing_as
from tests.rotation.standins.databricks import DatabricksKeys
from tests.stack.tools import eventually
from tests.standins.dbt_cloud import DbtCloud
from tests.standins.mail import Ses
from tests.standins.newrelic import NewRelic
from tests.standins.slack import Slack
from tests.support import tablewatch


@dataclass
class Operated:
    stack: Stack
    config: Path
    lake: Path

    def output(self, name):
        (stack,) = aws.client("cloudformation").describe_stacks(StackName=self.stack.name)["Stacks"]
        return next(o["OutputValue"] for o in stack["Outputs"] if o["OutputKey"] == name)

    def sql(self, statement):
        with duckdb.connect(self.lake) as lake:
            lake.execute(statement)

    def tick(self, unit, time):
        """Waits until the unit's run is committed, published and exported."""
        store, journal = self.stack.store, Journal(self.stack.store)
        before = journal.head(unit)
        assert unit.name in self.stack.invoke(unit.monitor, {"time": time.isoformat()})["started"]

        def finished():
            head, cursors = journal.head(unit), journal.cursors(unit)
            if not head or head == before or store.scan("lease", unit.monitor):
                return False
            consumers = {*head.value.queues} - {"notifier"}
            return not any(pending(head.value, cursors, consumer) for consumer in consumers)

        eventually(finished)

    def settle(self):
        """Wait until the notifier has acknowledged everything."""
        names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]

        def empty(url):
            counts = aws.client("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=names)
            return set(counts["Attributes"].values()) == {"0"}

        eventually(lambda: empty(self.stack.queue_url))
        assert empty(self.stack.dead_letters_url)

    def role(self, policies, also=()):
        """A new one, with these of the stack's policies, and the actions in `also` on anything."""
        iam, name = aws.client("iam"), uuid4().hex
        trust = _allowing(Action="sts:AssumeRole", Principal={"AWS": "*"})
        role = iam.create_role(RoleName=name, AssumeRolePolicyDocument=trust)["Role"]
        for policy in policies:
            iam.attach_role_policy(RoleName=name, PolicyArn=self.output(policy))
        if also:
            more = _allowing(Action=also, Resource="*")
            iam.put_role_policy(RoleName=name, PolicyName="also", PolicyDocument=more)
        return role["Arn"]

    def command(self, policies, *arguments, also=()):
        """Runs the command line in a role that has only these of the stack's policies."""
        names = [f"{policy}Policy" for policy in policies]
        options = ["--config", self.config, "--stack", self.stack.name, "--json"]
        with _assuming(self.role(names, also)), writing_as(*names):
            return tablewatch(*arguments, *options)

    def view(self, *arguments):
        return _evaluated(self.command(["Viewer"], *arguments))

    def operate(self, *arguments):
        return _evaluated(self.command(["Viewer", "Operator"], *arguments))


@dataclass
class World(Operated):
    start: datetime
    """A quarter of an hour before the lake's feeds stall."""
    slack: Slack
    ses: Ses
    newrelic: NewRelic
    dbt: DbtCloud
    databricks: DatabricksKeys


def _evaluated(ran):
    assert ran.status in (0, 1), ran.stdout + ran.stderr
    return ran


@contextmanager
def _assuming(role):
    keys = aws.client("sts").assume_role(RoleArn=role, RoleSessionName="test")
    variables = {
        "AWS_ACCESS_KEY_ID": keys["Credentials"]["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": keys["Credentials"]["SecretAccessKey"],
        "AWS_SESSION_TOKEN": keys["Credentials"]["SessionToken"],
    }
    aws.forget_clients()
    try:
        with patch.dict(os.environ, variables):
            yield
    finally:
        aws.forget_clients()


def _allowing(**statement):
    return json.dumps({"Statement": [{"Effect": "Allow", **statement}]})


def let_sns_send_to(url):
    sns = {"Service": "sns.amazonaws.com"}
    policy = _allowing(Principal=sns, Action="sqs:SendMessage", Resource="*")
    aws.client("sqs").set_queue_attributes(QueueUrl=url, Attributes={"Policy": policy})


def tap(topic, name):
    let_sns_send_to(url := subscribed_queue(topic, name, RawMessageDelivery=True))
    return url
