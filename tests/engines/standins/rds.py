"""Amazon RDS's IAM authentication, in front of the real PostgreSQL server.

The client sends a presigned request as its password, over TLS. If it is valid, the session is
passed on to the server, which trusts this user.
"""

import socket
import ssl
import struct
from contextlib import contextmanager, suppress
from select import select
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread
from urllib.parse import parse_qsl

from tests.standins.aws_signature import signature

SSL_REQUEST = struct.pack("!i", 80877103)
ASK_FOR_PASSWORD = b"R" + struct.pack("!ii", 8, 3)


class Session(BaseRequestHandler):
    def handle(self):
        while message(self.request) != SSL_REQUEST:
            self.request.sendall(b"N")
        self.request.sendall(b"S")
        with suppress(OSError), self.server.tls.wrap_socket(self.request, server_side=True) as tls:
            startup = message(tls)
            words = startup[4:].decode().split("\0")
            user = words[words.index("user") + 1]
            tls.sendall(ASK_FOR_PASSWORD)
            tls.recv(1)
            if self.accepts(user, message(tls)[:-1].decode()):
                self.pass_on(tls, startup)
            else:
                said = f'SFATAL\0C28000\0MPAM authentication failed for user "{user}"\0\0'
                tls.sendall(b"E" + framed(said.encode()))

    def accepts(self, user, token):
        self.server.tokens.append(token)
        address, _, text = token.partition("/?")
        query = dict(parse_qsl(text))
        given, scope = query.pop("X-Amz-Signature"), query["X-Amz-Credential"].partition("/")[2]
        return (
            given == signature("GET", query, {"host": address}, query["X-Amz-Date"], scope)
            and scope.endswith("/us-east-1/rds-db/aws4_request")
            and address == f"127.0.0.1:{self.server.port}"
            and (query["Action"], query["DBUser"]) == ("connect", user)
            and user in self.server.allowed
        )

    def pass_on(self, client, startup):
        with socket.create_connection(("127.0.0.1", self.server.behind)) as server:
            server.sendall(framed(startup))
            while True:
                source = select([client, server], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                (server if source is client else client).sendall(data)


def message(connection):
    (size,) = struct.unpack("!i", connection.recv(4))
    return connection.recv(size - 4)


def framed(body):
    return struct.pack("!i", len(body) + 4) + body


@contextmanager
def rds(postgres):
    with ThreadingTCPServer(("127.0.0.1", 0), Session) as server:
        server.daemon_threads = True
        server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.tls.load_cert_chain(*(postgres.log.with_suffix(end) for end in (".crt", ".key")))
        server.port, server.behind = server.server_address[1], postgres.port
        server.allowed = {"by_iam"}  # the users for which the caller has rds-db:connect
        server.tokens = []
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
