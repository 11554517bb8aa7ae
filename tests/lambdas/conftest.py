import json
from dataclasses import dataclass
from datetime import timedelta
from types import SimpleNamespace

import pytest

from tablewatch.credentials.aws import SecretsManager
from tablewatch.lambdas import concurrency, entry, monitor, notifier, report
from tablewatch.lambdas.host import Host
from tests.lambdas.account import drain, mocked_account
from tests.lambdas.rights import writing_as
from tests.support import NOW

HANDLERS = {
    "checks": monitor.handler_for("checks"),
    "watches": monitor.handler_for("watches"),
    "notifier": notifier.handler,
    "report": report.handler,
}


@pytest.fixture
def account():
    with mocked_account() as account:
        yield account


@dataclass
class Functions:
    """The handlers in this process. `started` holds the invocations that ticks asked for."""

    started: list
    queue: str
    seconds: float = 900

    def context(self):
        return SimpleNamespace(
            function_name="function",
            memory_limit_in_mb=1024,
            invoked_function_arn="arn",
            aws_request_id="request",
            get_remaining_time_in_millis=lambda: self.seconds * 1000,
        )

    def invoke(self, function, event):
        with writing_as(f"{function.title()}Role"):
            return HANDLERS[function](event, self.context())

    def checks(self, **event):
        return self.invoke("checks", event)

    def tick(self, minutes=0):
        """Gives the answer of each run that it starts."""
        self.checks(time=(NOW + timedelta(minutes=minutes)).isoformat())
        started, self.started[:] = sorted(self.started, key=lambda event: event["unit"]), []
        return [self.checks(**event) for event in started]

    def queued(self):
        return [
            {
                "messageId": message["MessageId"],
                "receiptHandle": message["ReceiptHandle"],
                "body": message["Body"],
                "attributes": {"ApproximateReceiveCount": "1"},
            }
            for message in drain(self.queue)
        ]

    def notify(self, records):
        """Gives the records that are to be tried again."""
        failures = self.invoke("notifier", {"Records": records})["batchItemFailures"]
        return [r for r in records if {"itemIdentifier": r["messageId"]} in failures]


@pytest.fixture
def functions(account, laptop, monkeypatch):
    """Each invocation reads `config/` in the laptop's folder afresh."""
    monkeypatch.setenv("TABLEWATCH_EVENTS_TOPIC", account.topic.arn)
    monkeypatch.setenv("TABLEWATCH_MAIL_TOPIC", account.topic.mail_arn)
    monkeypatch.setenv("TABLEWATCH_ALARMS_TOPIC", account.alarms_arn)
    monkeypatch.setenv("TABLEWATCH_BUCKET", account.store.bucket)
    monkeypatch.setenv("TABLEWATCH_QUEUE", account.topic.queue_url)
    config, started = laptop.folder / "config", []
    monkeypatch.setattr(entry, "host", lambda: Host("dev", config, account.store, SecretsManager()))
    lambdas = SimpleNamespace(invoke=lambda **call: started.append(json.loads(call["Payload"])))
    monkeypatch.setattr(monitor, "client", lambda service: lambdas)
    monkeypatch.setattr(concurrency, "_quota", lambda hour: 1000)  # moto has no account settings
    laptop.write("config/settings.yml", "connections: {lake: {type: duckdb, path: lake.duckdb}}")
    laptop.sql("CREATE TABLE bronze.orders (bronze_processed_timestamp TIMESTAMP)")
    laptop.write("config/suites/lake.yml", "{catalog: lake, bronze_tables: [orders]}")
    return Functions(started, account.topic.queue_url)
