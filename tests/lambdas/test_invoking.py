"""Calling a stack's function from outside, through botocore, against Lambda's documented errors."""

import socket

import pytest

from tablewatch import aws
from tablewatch.aws import AwsFailure
from tablewatch.stack import Stack
from tests.standins.server import Reply, StandIn

RESTORING = Reply(502, {"message": "idle"}, {"x-amzn-ErrorType": "ResourceNotReadyException"})
PENDING = Reply(409, {"message": "Pending"}, {"x-amzn-ErrorType": "ResourceConflictException"})
THROTTLED = Reply(429, {"message": "Rate"}, {"x-amzn-ErrorType": "TooManyRequestsException"})
BROKEN = Reply(500, {"Message": "Internal"}, {"x-amzn-ErrorType": "ServiceException"})
ANSWER = Reply(200, {"commits": 1})


@pytest.fixture
def service(monkeypatch):
    with StandIn() as service:
        monkeypatch.setenv("AWS_ENDPOINT_URL", service.url)
        monkeypatch.setattr(Stack, "_outputs", {"ChecksFunction": "checks"})
        monkeypatch.setattr("tablewatch.stack._SECONDS_BETWEEN_TRIES", 0, raising=False)
        aws.forget_clients()
        yield service
    aws.forget_clients()


def invoke():
    return Stack("tablewatch-prod").invoke("checks", {"unit": "lake"})


def test_a_function_that_lambda_cannot_start_yet_is_waited_for(service):
    service.next(RESTORING, PENDING, THROTTLED, ANSWER)
    assert invoke() == {"commits": 1}


def test_the_wait_has_an_end(service, monkeypatch):
    monkeypatch.setattr("tablewatch.stack._SECONDS_TO_WAIT_FOR_LAMBDA", 0.1)
    service.down = RESTORING
    with pytest.raises(AwsFailure, match="ResourceNotReadyException"):
        invoke()


def test_a_call_that_may_have_run_is_not_repeated(service):
    service.next(BROKEN, ANSWER)
    with pytest.raises(AwsFailure, match="ServiceException"):
        invoke()


@pytest.mark.skipif(not hasattr(socket, "TCP_KEEPIDLE"), reason="the option is Linux's")
def test_a_waiting_connection_is_probed_before_a_nat_gateway_drops_it(service, monkeypatch):
    connect, seen = socket.socket.connect, []

    def noting(connection, address):
        on = connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        seen.append((on, connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE)))
        return connect(connection, address)

    monkeypatch.setattr(socket.socket, "connect", noting)
    service.next(ANSWER)
    invoke()
    ((on, idle_seconds),) = seen
    assert on
    assert idle_seconds < 350
