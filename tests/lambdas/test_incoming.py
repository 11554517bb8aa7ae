"""Events that a person types into the console, or that another service sends."""

from datetime import UTC, datetime

import pytest

from tablewatch.doctor import DoctorRequest
from tablewatch.lambdas.monitor import Request
from tablewatch.lambdas.notifier import QueueBatch
from tablewatch.model.errors import BadInput
from tablewatch.rotation.steps import RotationStep


@pytest.mark.parametrize(
    ("kind", "event", "cause"),
    [
        (Request, {"units": "a"}, "not a tick or a run: unknown field `units`"),
        (Request, {"unit": "a", "retire": "no"}, "`retire`"),
        (Request, {"time": "2026"}, "`time`"),
        (Request, {"time": 1768478400}, "`time`"),
        (Request, {"then": [{"time": "2026-01-15T12:00:00"}]}, "`then.0.time`.*timezone"),
        (QueueBatch, {}, "not a batch of SQS messages: `Records`"),
        (QueueBatch, {"Records": [{"body": "{}"}]}, "`Records.0.messageId`"),
        (RotationStep, {"Step": "createSecret", "SecretId": "s"}, "`ClientRequestToken`"),
        (RotationStep, {"Step": "create"}, "rotation steps: `Step`"),
        (DoctorRequest, {"send": "false"}, "`send`"),
        (DoctorRequest, True, "not a request from `tablewatch doctor`"),
    ],
)
def test_a_wrong_event_is_refused_with_the_field_at_fault(kind, event, cause):
    with pytest.raises(BadInput, match=cause):
        kind.parse(event)


def test_a_time_may_be_in_any_zone():
    request = Request.parse({"time": "2026-01-15T13:00:00+01:00"})
    assert request.time == datetime(2026, 1, 15, 12, tzinfo=UTC)
