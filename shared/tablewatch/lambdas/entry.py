"""What every function does around its own work."""

from collections.abc import Callable
from time import monotonic
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from tablewatch.lambdas.host import Host, host
from tablewatch.lambdas.telemetry import logger, metrics, silence_libraries, traced
from tablewatch.model.errors import Failure, as_failure
from tablewatch.model.log import MONITORS

Json = dict[str, Any]
Work = Callable[[Host, Json, LambdaContext], Json]
Handler = Callable[[Json, LambdaContext], Json]


def entry_point(function: str, work: Work) -> Handler:
    """Every function also answers `doctor` and `ping` events, and fails only with a safe cause."""
    silence_libraries()

    @logger.inject_lambda_context(log_event=False, clear_state=True)
    def handler(event: Json, context: LambdaContext) -> Json:
        try:
            if "ping" in event:
                return {}
            if "doctor" in event:
                return _doctor(function, event["doctor"], context)
            return work(host(), event, context)
        except Exception as error:
            cause = as_failure(error).cause
        finally:
            if metrics.metric_set:
                metrics.flush_metrics()
        logger.error(cause)
        # Raised out here so that it carries nothing of the original, which the runtime would log.
        raise Failure(cause)

    return traced(handler)


def _doctor(function: str, request: Json, context: LambdaContext) -> Json:
    from tablewatch.doctor import handle_request

    # The account comes first, since slow suites can use up the function's time.
    parts = ["account", function] if function == "checks" and not host().local else [function]
    if function in MONITORS:
        deployment = host().live_deployment()
    else:
        deployment = host().deployment(drivers=function != "notifier")
    return dict(handle_request(deployment, parts, request, deadline(context, 30)))


def deadline(context: LambdaContext, margin: float) -> float:
    """`margin` seconds before the function is stopped, or half-way there if that is later."""
    left = context.get_remaining_time_in_millis() / 1000
    return monotonic() + max(left - margin, left / 2)
