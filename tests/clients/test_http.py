import socket
import threading
from contextlib import contextmanager, suppress

import pytest

from tablewatch.clients.http import Service
from tablewatch.model.errors import Failure, NoAnswer, TransientError, Unauthorized
from tests.standins.server import HANG_UP, Reply, StandIn


@pytest.fixture
def server():
    with StandIn() as server:
        yield server


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Reply(401), Unauthorized),
        (Reply(403), Unauthorized),
        (Reply(404, "Cannot POST /hook/s3cret"), Failure),
        (Reply(302, headers={"Location": "/login"}), Failure),
        (Reply(429, headers={"Retry-After": "soon"}), TransientError),
        (Reply(503), TransientError),
        (HANG_UP, TransientError),
    ],
)
def test_a_failure_has_its_kind_and_never_quotes_the_address(server, reply, kind):
    server.next(reply)
    with pytest.raises(Failure) as raised:
        Service("Hook").call("POST", f"{server.url}/hook/s3cret")
    assert type(raised.value) is kind
    assert "s3cret" not in raised.value.cause + raised.value.detail
    assert len(server.requests) == 1


def test_a_malformed_credential_is_not_quoted(server):
    with pytest.raises(Failure, match="malformed") as raised:
        Service("Hook").call("GET", server.url, headers={"Authorization": "s3cret\nx"})
    assert "s3cret" not in raised.value.cause + raised.value.detail


def test_transient_trouble_is_retried_when_asked(server):
    server.next(HANG_UP, Reply(429, headers={"Retry-After": "0"}), Reply(200, {"a": 1}))
    assert Service("API", retries=2).json("GET", server.url) == {"a": 1}


def test_a_long_pause_is_left_to_the_caller(server):
    server.next(Reply(429, headers={"Retry-After": "300"}))
    with pytest.raises(TransientError) as raised:
        Service("API", retries=3).call("GET", server.url)
    assert raised.value.retry_after == 300
    assert len(server.requests) == 1


def test_a_tolerated_status_is_an_answer(server):
    server.next(Reply(404))
    assert Service("API").call("GET", server.url, tolerate=[404]).status_code == 404


@contextmanager
def trickling(start):
    """A server that sends the start of an answer, and then a byte now and then for ever."""

    def serve():
        connection, _ = listener.accept()
        with connection, suppress(OSError):
            connection.recv(65536)
            connection.sendall(start)
            while not over.wait(0.05):
                connection.sendall(b"x")

    over = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        over.set()


IN_THE_BODY = b"HTTP/1.1 %d Status\r\nContent-Length: 9999999\r\n\r\n"


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("start", [b"", b"HTTP/1.1 200 OK\r\nX-Slow: ", IN_THE_BODY % 200])
def test_the_time_limit_covers_the_whole_answer(start, method):
    with trickling(start) as url, pytest.raises(NoAnswer):
        Service("it", timeout=0.3).call(method, url)


def test_a_success_needs_no_body_where_the_status_is_the_answer():
    with trickling(IN_THE_BODY % 200) as url:
        assert Service("it", timeout=0.3).call("POST", url, status_only=True).ok
    with trickling(IN_THE_BODY % 500) as url, pytest.raises(NoAnswer):
        Service("it", timeout=0.3).call("POST", url, status_only=True)
