"""Tries everything that the config names, and says how to fix what fails. It commits nothing.

Each deployed function has a module here, called a part, which tries what that function uses. The
checks function also runs the `account` part.
"""

from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from importlib import import_module
from typing import Any

import msgspec

from tablewatch import wiring
from tablewatch.config.events import IncomingEvent
from tablewatch.deployment import Deployment
from tablewatch.doctor.diagnosis import VERSION, Diagnosis, Health, Reply
from tablewatch.doctor.prober import Prober
from tablewatch.model.errors import BadInput, Failure
from tablewatch.model.units import Listing
from tablewatch.notify.destinations import channels

LOCAL_PARTS = (*wiring.MONITORS, "notifier")
FUNCTIONS = (*LOCAL_PARTS, "rotation")


class DoctorRequest(IncomingEvent):
    expected = "a request from `tablewatch doctor`"

    send: bool = False


def diagnose(
    deployment: Deployment,
    parts: Iterable[str],
    now: datetime,
    *,
    send: bool = False,
    deadline: float | None = None,
) -> list[Diagnosis]:
    """Raises `BadInput`, before it tries anything, if the config has mistakes."""
    prober = Prober(deployment, now, deadline, send)
    listings = {
        part: wiring.units(prober.deployment, part) if part in wiring.MONITORS else Listing()
        for part in parts
    }
    channels(deployment.settings)
    if problems := [problem for listing in listings.values() for problem in listing.problems]:
        raise BadInput("\n".join(map(str, problems)))
    for part, listing in listings.items():
        import_module(f"{__name__}.{part}").diagnose(prober, listing.units)
    return prober.diagnoses


def handle_request(
    deployment: Deployment,
    parts: Iterable[str],
    request: Mapping[str, Any],
    deadline: float | None = None,
) -> Any:
    """A deployed function's reply to `tablewatch doctor --stack`."""
    send = DoctorRequest.parse(request).send
    try:
        found = diagnose(deployment, parts, datetime.now(UTC), send=send, deadline=deadline)
    except BadInput as problems:
        return msgspec.to_builtins(Reply(VERSION, problems=str(problems)))
    return msgspec.to_builtins(Reply(VERSION, found))


def diagnose_function(
    function: str, invoke: Callable[[str, Any], Any], send: bool
) -> list[Diagnosis]:
    """Invokes a deployed function, which replies through `handle_request`."""
    try:
        reply = msgspec.convert(invoke(function, {"doctor": {"send": send}}), Reply)
        if reply.version != VERSION:
            raise msgspec.ValidationError
    except Failure as failure:
        fix = "Read the function's log, and check that you may invoke it."
        reply = _failed_reply(function, failure, fix)
    except msgspec.ValidationError:
        unknown = Failure("its answer is not one that this version of tablewatch knows")
        reply = _failed_reply(function, unknown, "Deploy the version that you run here.")
    if reply.problems:
        raise BadInput(f"{reply.problems} (in the deployed config)")
    return [msgspec.structs.replace(found, function=function) for found in reply.diagnoses]


def _failed_reply(function: str, failure: Failure, fix: str) -> Reply:
    found = Diagnosis(Health.FAILED, "function", function, failure.cause, failure.detail, fix)
    return Reply(VERSION, [found])
