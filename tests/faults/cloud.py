"""Lambda, SNS, SQS and Secrets Manager, around the real handlers."""

# ruff: noqa: N803

import json
from dataclasses import dataclass
from functools import partial
from itertools import count

from tablewatch.lambdas import monitor, notifier
from tablewatch.model.errors import BadInput, Failure
from tests.faults.faults import faults
from tests.faults.scheduler import Process, clock
from tests.faults.store import aws_failure
from tests.standins import dbt_cloud

MONITOR_TIMEOUT, NOTIFIER_TIMEOUT, VISIBILITY_TIMEOUT = 900, 120, 720
VARIABLES = {
    "TABLEWATCH_EVENTS_TOPIC": "events",
    "TABLEWATCH_MAIL_TOPIC": "mail",
    "TABLEWATCH_ALARMS_TOPIC": "alarms",
    "TABLEWATCH_QUEUE": "queue",
}


@dataclass
class Queued:
    body: str
    visible: float
    receives: int = 0


class Cloud:
    """One object stands for every boto client."""

    def __init__(self, host, witness):
        self.queue = {}
        self.starting = 0
        self._host, self._witness = host, witness
        self._numbers, self._newest = count(1), 0
        self._most_receives = faults.random.choice([1, 2, 2, 3, 3, 4, 4, 12])

    def tick(self, function):
        self._invoke("tick", function, {})

    def run(self, function, unit, time):
        self._invoke("run", function, {"unit": unit, "time": time.isoformat()})

    def invoke(self, *, FunctionName, InvocationType, Payload):
        start = partial(self._invoke, "run", FunctionName, json.loads(Payload))
        faults.call("lambda", "invoke", Payload, start, aws_failure)

    def publish(self, *, TopicArn, Message, Subject, **_):
        def publish():
            if TopicArn == "events":
                self._witness.published(json.loads(Message))
                self._enqueue(Message)

        faults.call("sns", f"publish {TopicArn}", Subject, publish, aws_failure)

    def list_subscriptions_by_topic(self, *, TopicArn):
        return {"Subscriptions": []}

    def get_account_settings(self):
        return {"AccountLimit": {"UnreservedConcurrentExecutions": 1000}}

    def send_message(self, *, QueueUrl, MessageBody):
        faults.call("sqs", "wake", "", partial(self._enqueue, MessageBody), aws_failure)

    def change_message_visibility(self, *, QueueUrl, ReceiptHandle, VisibilityTimeout):
        hide = partial(self._hide, int(ReceiptHandle), VisibilityTimeout)
        faults.call("sqs", "put off", VisibilityTimeout, hide, aws_failure)

    def get_secret_value(self, *, SecretId):
        reply = {"SecretString": dbt_cloud.TOKEN}
        return faults.call("secrets", "get secret", SecretId, lambda: reply, aws_failure)

    def _invoke(self, what, function, event):
        def work(process):
            monitor.Monitor(function, self._host, process).answer(event)

        def start():
            self.starting -= 1
            self._start(function, what, event, MONITOR_TIMEOUT, work)

        for delay in faults.of_event(what):
            self.starting += 1
            clock.after(delay, start)

    def _start(self, function, what, event, timeout, work):
        def run():
            faults.note("starts", "" if function == "notifier" else event)
            try:
                work(process)
            except (Failure, BadInput) as failure:
                faults.note("fails:", failure)
            except Exception as error:
                self._witness.object("an unexpected exception", repr(error))
            self._witness.ended(process)

        if what != "tick" and any(p.name.startswith(what) for p in clock.processes):
            faults.reach(function, "overlapped")
        process = Process(function, f"{what} {next(self._numbers)}", event, timeout)
        clock.start(process, run)

    def _enqueue(self, body):
        for delay in faults.of_event("event"):
            self.queue[id := next(self._numbers)] = Queued(body, 0)
            self._hide(id, delay)

    def _hide(self, id, seconds):
        if id in self.queue:
            self.queue[id].visible = clock.now + seconds
            clock.after(seconds + faults.random.uniform(0.01, 1), self._poll)

    def _poll(self):
        visible = [id for id, message in self.queue.items() if message.visible <= clock.now]
        records = []
        for id in faults.random.sample(visible, min(len(visible), 10)):
            message = self.queue[id]
            if message.receives == self._most_receives:
                faults.note("an event goes to the dead-letter queue")
                faults.reach("event", "dead-lettered")
                del self.queue[id]
                continue
            if id < self._newest and not message.receives:
                faults.reach("event", "reordered")
            self._newest = max(self._newest, id)
            message.receives += 1
            self._hide(id, VISIBILITY_TIMEOUT)
            attributes = {"ApproximateReceiveCount": str(message.receives)}
            ids = {"messageId": str(id), "receiptHandle": str(id)}
            records.append(ids | {"body": message.body, "attributes": attributes})
        if records:
            self._start("notifier", "notifier", {"Records": records}, NOTIFIER_TIMEOUT, self._serve)

    def _serve(self, process):
        answer = notifier._work(self._host, process.event, process)
        again = {int(failure["itemIdentifier"]) for failure in answer["batchItemFailures"]}
        for id in {int(record["messageId"]) for record in process.event["Records"]} - again:
            self.queue.pop(id, None)
