"""What the three cloud services share: records of statements and changes, and faults to set."""

import json
import re
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from urllib.parse import parse_qsl, urlencode, urlsplit

import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt

from tests.engines.standins.changes import Changes
from tests.engines.standins.meter import Meter
from tests.standins.server import Reply, StandIn


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def bearer(self):
        return self.headers.get("Authorization", "").removeprefix("Bearer ")

    def forward(self, address):
        headers = {name: self.headers[name] for name in ("Authorization", "Content-Type")}
        url = address + self.target
        reply = requests.request(self.method, url, headers=headers, data=self.body, timeout=300)
        return reply.status_code, reply.json()


class Service:
    """Subclasses map `"METHOD path-pattern"` to a method that returns a status and a JSON body."""

    routes: dict[str, str]
    secret: dict
    url: str
    least_seconds = 0  # that a start of its warehouse is billed

    def __init__(self):
        self.changes = Changes()
        self.rotate()
        self.reset()

    def reset(self):
        self.statements = []
        self.tags = []  # one per statement
        self.refusals = []  # HTTP statuses for the next statements, which then do not run
        self.lose_reply_to = None  # the next statement with this text runs, but gets a 503
        self.hang_on = None  # statements with this text run until they are cancelled
        self.cancelled = []
        self.logins = 0
        self.meter = Meter(self.least_seconds)

    def rotate(self):
        """Issue a new `secret` and revoke the old one."""
        raise NotImplementedError

    def submit(self, sql, tag, run):
        if self.refusals:
            return self.refusal(self.refusals.pop(0))
        self.statements.append(sql)
        self.tags.append(tag)
        reply = run()
        if self.lose_reply_to and self.lose_reply_to in sql:
            self.lose_reply_to = None
            return self.refusal(503)
        return reply

    def refusal(self, status):
        return status, {"message": "The service is busy."}

    def hangs(self, sql):
        """A table that is slow to scan is not slow to describe."""
        return bool(self.hang_on) and self.hang_on in sql and "DESCRIBE HISTORY" not in sql

    def answer(self, request):
        for pattern, method in self.routes.items():
            if match := re.fullmatch(pattern, f"{request.method} {urlsplit(request.target).path}"):
                return getattr(self, method)(request, *match.groups())
        return 404, {"message": f"No such endpoint: {request.target}"}

    @contextmanager
    def listening(self):
        with Server(self) as server:
            self.url = server.url
            yield self


class Server(StandIn):
    def __init__(self, service):
        super().__init__()
        self.service = service

    def answer(self, request):
        target = f"{request.path}?{urlencode(request.query)}"
        plain = Request(request.method, target, request.headers, request.content)
        return Reply(*self.service.answer(plain))


def new_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def signed(public_key, token):
    """The token's claims if this key signed it, or none."""
    public = public_key.public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    try:
        return jwt.decode(token, public, clock_skew_in_seconds=5)
    except ValueError:
        return {}


def pem(key, passphrase=None):
    encryption = (
        serialization.BestAvailableEncryption(passphrase.encode())
        if passphrase
        else serialization.NoEncryption()
    )
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption
    ).decode()
