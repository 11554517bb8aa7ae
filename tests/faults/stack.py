"""A deployed stack: Lambda, SNS and SQS, around the real handlers."""

# ruff: noqa: N803

import json
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import count

from tablewatch.lambdas import monitor, notifier
from tablewatch.model.errors import BadInput, Failure
from tests.faults.aws import Aws, aws_failure
from tests.faults.faults import faults
from tests.faults.scheduler import Process, clock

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


class Stack(Aws):
    def __init__(self, recorder, host_for):
        super().__init__(recorder)
        self._host_for = host_for
        self._queue, self._starting = {}, 0
        self._numbers, self._newest = count(1), 0
        self._most_receives = faults.random.choice([1, 2, 2, 3, 3, 4, 4, 12])

    @property
    def busy(self):
        return bool(self._queue or self._starting)

    def tick(self, function):
        self._invoke("tick", function, {})

    def run(self, world, time):
        self._invoke("run", world.monitor, {"unit": world.unit, "time": time.isoformat()})

    def repair(self, function):
        self._invoke("repair", function, {"repair": True})

    def refresh(self, world):
        """As `tablewatch ack --stack` does."""
        self._enqueue(json.dumps({"kind": "refresh", "monitor": world.monitor, "unit": world.unit}))

    def read_reactions(self):
        def work(process):
            notifier._work(self._host_for(process), {"tick": True}, process)

        self._start("notifier", "poll", NOTIFIER_TIMEOUT, work)

    def invoke(self, *, FunctionName, InvocationType, Payload):
        start = partial(self._invoke, "run", FunctionName, json.loads(Payload))
        faults.call("lambda", "invoke", Payload, start, aws_failure)

    def publish(self, *, TopicArn, Message, Subject, **_):
        def publish():
            if TopicArn == "events":
                self._recorder.published(json.loads(Message))
                self._enqueue(Message)
            else:
                self._recorder.warned(Message)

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

    def _invoke(self, what, function, event):
        def work(process):
            faults.note("starts", event)
            process.time = datetime.fromisoformat(event["time"]) if "time" in event else None
            answer = monitor.Monitor(function, self._host_for(process), process).answer(event)
            if what == "repair":
                self._recorder.repaired(answer["repaired"])

        def start():
            self._starting -= 1
            self._start(function, what, MONITOR_TIMEOUT, work)

        for delay in [0] if what == "repair" else faults.of_event(what):
            self._starting += 1
            clock.after(delay, start)

    def _start(self, function, what, timeout, work):
        def run():
            try:
                work(process)
            except (Failure, BadInput) as failure:
                faults.note("fails:", failure)
            except Exception as error:
                self._recorder.violation("an unexpected exception", repr(error))
            finally:
                self._recorder.ended(process)

        if any(p.function_name == function and p.name.startswith(what) for p in clock.processes):
            faults.reach(function, what, "overlapped")
        name = f"{what} {next(self._numbers)}"
        clock.start(process := Process(function, name, timeout, self._recorder.settings), run)

    def _enqueue(self, body):
        for delay in faults.of_event("event"):
            self._queue[id := next(self._numbers)] = Queued(body, 0)
            self._hide(id, delay)

    def _hide(self, id, seconds):
        if id in self._queue:
            self._queue[id].visible = clock.now + seconds
            clock.after(seconds + faults.random.uniform(0.01, 0.5), self._poll)

    def _poll(self):
        visible = [id for id, message in self._queue.items() if message.visible <= clock.now]
        records = []
        for id in faults.random.sample(visible, min(len(visible), 10)):
            message = self._queue[id]
            if message.receives == self._most_receives:
                faults.note("an event goes to the dead-letter queue")
                faults.reach("event", "dead-lettered")
                del self._queue[id]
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
            self._start("notifier", "notifier", NOTIFIER_TIMEOUT, partial(self._notify, records))

    def _notify(self, records, process):
        faults.note("starts")
        answer = notifier._work(self._host_for(process), {"Records": records}, process)
        again = {failure["itemIdentifier"] for failure in answer["batchItemFailures"]}
        for id in {record["messageId"] for record in records} - again:
            self._queue.pop(int(id), None)
