"""Breaks how messages are sent and recorded."""

from contextlib import suppress
from copy import deepcopy
from datetime import timedelta

from tablewatch.model.errors import Failure
from tablewatch.notify.channel import PartlyRefused
from tablewatch.notify.channels.email import Email
from tablewatch.notify.channels.pagerduty import PagerDuty
from tablewatch.notify.channels.slack import Slack
from tablewatch.notify.delivering import sending
from tablewatch.notify.delivering.backlog import Backlog
from tablewatch.notify.delivering.delivery import Delivery
from tablewatch.notify.delivering.state import DeliveryState
from tablewatch.notify.message import Audience
from tablewatch.notify.recipients import Mailing
from tests.faults import scenarios
from tests.faults.sabotages import breaks


@breaks("lost alert for everyone")
def record_before_send(patch):
    send, compose = Delivery._send, Delivery._compose

    def noting(delivery, entry, due):
        delivery.sending = entry, due
        return compose(delivery, entry, due)

    def recording_first(delivery, message):
        if not message.changes:
            ahead = deepcopy(delivery._state)
            ahead.record_sent(*delivery.sending, message, None)
            delivery._stored = delivery._states.put(delivery._name, ahead, delivery._stored)
        return send(delivery, message)

    patch.setattr(Delivery, "_compose", noting)
    patch.setattr(Delivery, "_send", recording_first)


@breaks("sent twice")
def record_only_at_the_end(patch):
    send, save = Delivery._send, Delivery._save

    def skipping(delivery, message):
        thread, delivery.skips = send(delivery, message), not message.changes
        return thread

    patch.setattr(Delivery, "_send", skipping)
    patch.setattr(Delivery, "_save", lambda c: vars(c).pop("skips", False) or save(c))


@breaks("reminded too soon")
def every_run_reminds(patch):
    due = sending.due_messages
    patch.setattr(sending, "due_messages", lambda *arguments: due(*arguments[:-1], timedelta(0)))


@breaks("the last word is wrong")
def backlog_is_read_backwards(patch):
    after = Backlog.after
    patch.setattr(Backlog, "after", lambda *arguments: reversed([*after(*arguments)]))


@breaks("sent twice")
def steps_of_a_send_are_forgotten(patch):
    patch.setattr(DeliveryState, "record_steps", lambda *_: None)


@breaks("the pager is wrong")
def alerts_are_never_resolved(patch):
    patch.setattr(PagerDuty, "resolve", lambda *_: None)


@breaks("lost message for slack")
def a_refused_post_counts_as_sent(patch):
    post = Slack._post_as_bot

    def hoping(*arguments):
        with suppress(Failure):
            return post(*arguments)

    patch.setattr(Slack, "_post_as_bot", hoping)


@breaks("lost message for mail")
def a_mail_that_failed_counts_as_sent(patch):
    send = Email.send

    def hoping(*arguments, **named):
        with suppress(Failure):
            send(*arguments, **named)

    patch.setattr(Email, "send", hoping)


@breaks("lost change for a monitor")
def only_two_monitors_are_mailed(patch):
    recipients = Mailing.recipients
    patch.setattr(Mailing, "recipients", lambda *arguments: recipients(*arguments)[:2])


@breaks("rows were mailed to a route")
def every_mail_has_rows(patch):
    patch.setattr(Email, "audience", Audience.ROWS)


@breaks("a refused address raised no alarm", scenarios.a_destination_hangs)
def a_refused_address_is_ignored(patch):
    send = Email.send

    def ignoring(*arguments, **named):
        with suppress(PartlyRefused):
            send(*arguments, **named)

    patch.setattr(Email, "send", ignoring)
