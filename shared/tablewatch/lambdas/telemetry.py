"""The functions' logs, metrics and traces. None may hold a failure's `detail`."""

import logging
import os
from collections.abc import Callable
from typing import Any

from aws_lambda_powertools import Logger, Metrics

_FUNCTION = os.environ.get("AWS_LAMBDA_FUNCTION_NAME", "tablewatch")

logger = Logger(service=_FUNCTION)
metrics = Metrics(namespace="tablewatch", service=_FUNCTION)


def count(metric: str, value: int = 1) -> None:
    metrics.add_metric(metric, "Count", value)


def chart(metric: str, value: float, unit: str = "Count") -> None:
    """A metric for the dashboard alone. Each is billed, so a stack without one sends none."""
    if os.environ.get("TABLEWATCH_DASHBOARD") != "DISABLED":
        metrics.add_metric(metric, unit, value)


def traced(handler: Callable[..., Any]) -> Callable[..., Any]:
    """X-Ray's library is slow to load, so it is imported only in a stack that traces."""
    if os.environ.get("TABLEWATCH_TRACING") != "ENABLED":
        return handler
    from aws_lambda_powertools import Tracer

    # Only calls to AWS are traced: a webhook's address is a secret, and SQL can quote rows.
    tracer = Tracer(service=_FUNCTION, patch_modules=["botocore"])
    return tracer.capture_lambda_handler(handler, capture_response=False, capture_error=False)


def silence_libraries() -> None:
    """Drivers and HTTP clients log statements, and webhook addresses, which are secrets."""
    logging.getLogger().handlers = [logging.NullHandler()]
