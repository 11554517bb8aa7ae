"""The messages that the notifier's queue has moved to its dead-letter queue."""

import json
from collections.abc import Iterator
from typing import Any

from tablewatch.aws import client, explained
from tablewatch.stack import Stack

_MOST_AT_ONCE = 5000


def dead_letters(stack: Stack, redrive: bool) -> Iterator[str]:
    """Yields each message's unit. All are received before any is put back, to count each once."""
    sqs, seen = client("sqs", wait=30), list[dict[str, Any]]()
    queue = {"QueueUrl": stack.dead_letters_url}
    with explained("read the dead-letter queue"):
        while len(seen) < _MOST_AT_ONCE:
            reply = sqs.receive_message(
                **queue, MaxNumberOfMessages=10, WaitTimeSeconds=1, VisibilityTimeout=300
            )
            if not reply.get("Messages"):
                break
            seen += reply["Messages"]
        for letter in seen:
            handle = {"ReceiptHandle": letter["ReceiptHandle"]}
            if redrive:
                sqs.send_message(QueueUrl=stack.queue_url, MessageBody=letter["Body"])
                sqs.delete_message(**queue, **handle)
            else:
                sqs.change_message_visibility(**queue, **handle, VisibilityTimeout=0)
            yield _unit(letter["Body"])


def _unit(body: str) -> str:
    try:
        event = json.loads(body)
        return f"{event['monitor']}/{event['unit']}"
    except (ValueError, KeyError, TypeError):
        return "(not an event)"
