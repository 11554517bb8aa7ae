"""A stack's resources in moto."""

import json
from contextlib import contextmanager
from functools import cache

import botocore.session
from moto import mock_aws
from moto.s3 import models, urls

from tablewatch import aws
from tablewatch.pipeline.sns import SnsTopic
from tablewatch.store.aws import AwsStore

# Each test has its own session, which would read every service's description from disk again.
botocore.session.create_loader = cache(botocore.session.create_loader)
models.S3Backend._url_module = urls  # moto would import it again for every request


def new_queue(name):
    sqs = aws.client("sqs")
    url = sqs.create_queue(QueueName=name)["QueueUrl"]
    attributes = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])
    return url, attributes["Attributes"]["QueueArn"]


def subscribed_queue(topic, name, **attributes):
    url, arn = new_queue(name)
    attributes = {key: json.dumps(value) for key, value in attributes.items()}
    aws.client("sns").subscribe(TopicArn=topic, Protocol="sqs", Endpoint=arn, Attributes=attributes)
    return url


def drain(url):
    sqs, found = aws.client("sqs"), []
    while batch := sqs.receive_message(
        QueueUrl=url, MaxNumberOfMessages=10, MessageAttributeNames=["All"]
    ).get("Messages"):
        for message in batch:
            sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
        found += batch
    return found


class Account:
    def __init__(self):
        aws.client("dynamodb").create_table(
            TableName="records",
            BillingMode="PAY_PER_REQUEST",
            AttributeDefinitions=[{"AttributeName": k, "AttributeType": "S"} for k in ("pk", "sk")],
            KeySchema=[
                {"AttributeName": "pk", "KeyType": "HASH"},
                {"AttributeName": "sk", "KeyType": "RANGE"},
            ],
        )
        aws.client("s3").create_bucket(Bucket="blobs")
        self.store = AwsStore("records", "blobs")
        events = aws.client("sns").create_topic(Name="events")["TopicArn"]
        mail = aws.client("sns").create_topic(Name="mail")["TopicArn"]
        queue = subscribed_queue(events, "notifier", RawMessageDelivery=True)
        self.topic = SnsTopic(events, mail, queue, self.store)
        self.alarms_arn = aws.client("sns").create_topic(Name="alarms")["TopicArn"]
        self._alarms = subscribed_queue(self.alarms_arn, "alarms", RawMessageDelivery=True)

    def alarms(self):
        """Those raised since the last look."""
        return [message["Body"] for message in drain(self._alarms)]


@contextmanager
def mocked_account():
    with mock_aws():
        aws.forget_clients()
        try:
            yield Account()
        finally:
            aws.forget_clients()
