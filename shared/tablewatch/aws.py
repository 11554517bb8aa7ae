"""Clients for AWS, made once each, and their errors as failures."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

from tablewatch.model.errors import BadInput, Failure, TransientError

_making = Lock()


class AwsFailure(Failure):
    def __init__(self, what: str, code: str, detail: str) -> None:
        super().__init__(f"cannot {what}: {code}", detail)
        self.code = code


def may_pass(failure: Failure) -> bool:
    """Whether another try may cure it. Any other failure needs a person."""
    return isinstance(failure, TransientError | AwsFailure)


def client(
    service: str,
    *,
    region: str | None = None,
    url: str | None = None,
    wait: int = 20,
    attempts: int = 4,
) -> Any:
    """A boto client that waits `wait` seconds for a reply. Threads may share it."""
    with _making, explained(f"use AWS {service}"):
        return _client(service, region, url, wait, attempts)


@contextmanager
def explained(what: str) -> Iterator[None]:
    """`what` completes "cannot ...". AWS's own words are only the failure's detail."""
    try:
        from botocore.exceptions import BotoCoreError, ClientError
    except ImportError:
        raise BadInput("AWS needs its extra: install tablewatch[aws]") from None
    try:
        yield
    except ClientError as error:
        reply = error.response.get("Error", {})
        raise AwsFailure(what, reply.get("Code", "refused"), reply.get("Message", "")) from None
    except BotoCoreError as error:
        raise AwsFailure(what, type(error).__name__, str(error)) from None


def lambda_concurrency() -> int:
    """How many invocations may run at once in this account and region, outside reservations."""
    with explained("read the account's Lambda quotas"):
        quotas = client("lambda").get_account_settings()["AccountLimit"]
    return int(quotas["UnreservedConcurrentExecutions"])


def forget_clients() -> None:
    """Make later clients read the endpoint, region and credentials afresh."""
    _client.cache_clear()
    _session.cache_clear()


@cache
def _client(service: str, region: str | None, url: str | None, wait: int, attempts: int) -> Any:
    from botocore.config import Config

    config = Config(  # type: ignore[call-arg]  # the stubs lack the keep-alive timings
        connect_timeout=5,
        read_timeout=wait,
        retries={"mode": "standard", "total_max_attempts": attempts},
        max_pool_connections=32,
        # A NAT gateway drops a connection that is idle for 350 seconds, as one is while it waits
        # for a long run. Left to itself, the system sends its first probe after two hours.
        tcp_keepalive=True,
        tcp_keepalive_idle=60,
        tcp_keepalive_interval=30,
    )
    return _session().create_client(service, region_name=region, endpoint_url=url, config=config)


@cache
def _session() -> Any:
    # botocore alone: boto3 adds only its resources and transfers, and their import time.
    from botocore.session import get_session

    return get_session()
