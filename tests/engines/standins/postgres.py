"""A real PostgreSQL server that lets tablewatch in only over TLS, with a password."""

import json
import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from time import sleep

import psycopg

from tests.engines.standins.engine import Engine
from tests.engines.standins.process import free_port


class Postgres(Engine):
    name = "postgres"
    types = {
        "int": "BIGINT",
        "float": "DOUBLE PRECISION",
        "decimal": "NUMERIC(18, 2)",
        "bytes": "BYTEA",
        "json": "JSONB",
    }

    def __init__(self, admin, home, port, run):
        super().__init__()
        self.run = run
        self.admin = admin
        self.port = port
        self.log = home / "server.log"
        self.connection = {
            "type": "postgres",
            "host": "127.0.0.1",
            "port": port,
            "database": self.catalog,
            "sslmode": "verify-full",
            "sslrootcert": str(home / "server.crt"),
        }
        # The role may write, so that only tablewatch's own care keeps a transaction read-only.
        self.sql("CREATE ROLE tablewatch LOGIN IN ROLE pg_read_all_data, pg_write_all_data")
        self.sql("GRANT CREATE ON DATABASE lake TO tablewatch")
        self.sql("ALTER DEFAULT PRIVILEGES GRANT CREATE ON SCHEMAS TO tablewatch")
        self.sql("ALTER ROLE tablewatch SET log_statement = 'all'")
        self.rotate()

    def rotate(self):
        self.secret = {"user": "tablewatch", "password": secrets.token_hex()}
        self.sql(f"ALTER ROLE tablewatch PASSWORD '{self.secret['password']}'")

    @property
    def statements(self):
        entries = [entry.partition(": ") for entry in self.log.read_text().split("@@ LOG:  ")]
        return [
            sql.strip()
            for kind, _, sql in entries
            if kind.startswith(("statement", "execute"))
            and not sql.startswith(("BEGIN", "COMMIT", "ROLLBACK"))
        ]

    def sql(self, statement):
        cursor = self.admin.execute(statement)
        return cursor.fetchall() if cursor.description else []

    def session(self):
        """Another connection of the administrator's, such as a loader would have."""
        address = f"host=127.0.0.1 port={self.port} user=admin dbname=lake"
        return psycopg.connect(address, autocommit=True)

    def load(self, statement):
        """Run it in a session that then ends, which is when its counts are sure to be published."""
        with self.session() as loader:
            loader.execute(statement)
        self.wait_for_counts()

    def wait_for_counts(self):
        others = "usename = 'admin' AND datname = 'lake' AND pid <> pg_backend_pid()"
        while self.sql(f"SELECT 1 FROM pg_stat_activity WHERE {others}"):
            sleep(0.005)
        sleep(0.02)  # a session leaves that list just before it publishes them

    @contextmanager
    def replica(self):
        """A streaming replica of the server as it is now. Gives its port."""
        port = free_port()
        self.run("pg_basebackup", f"-D replica -R -N -c fast -h 127.0.0.1 -p {self.port} -U admin")
        self.run("pg_ctl", f"start -D replica -l replica.log -o --port={port}")
        try:
            yield port
        finally:
            self.run("pg_ctl", "stop -D replica -m immediate")
            shutil.rmtree(self.log.with_name("replica"))

    def restart(self):
        self.admin.close()
        self.run("pg_ctl", "restart -D data -l server.log -m fast")
        self.admin = self.session()

    def is_running(self, text):
        """Whether tablewatch has a statement in progress with this text in it."""
        active = (
            "SELECT query FROM pg_stat_activity WHERE usename = 'tablewatch' AND state = 'active'"
        )
        return any(text in query for (query,) in self.sql(active))

    def replace(self, table, definition):
        self.drop(table)
        self.sql(f"CREATE TABLE {self.path(table)} {definition}")

    def reset(self):
        # A statement that a failed test left running would hold up the next test.
        ours = "FROM pg_stat_activity WHERE usename = 'tablewatch'"
        self.sql(f"SELECT pg_terminate_backend(pid) {ours}")
        super().reset()
        self.sql("ALTER ROLE tablewatch CONNECTION LIMIT -1")
        self.sql("ALTER ROLE tablewatch RESET default_transaction_isolation")
        self.log.write_text("")

    def path(self, name):
        return ".".join(map(self.quote, name.split(".", 1)))

    def type(self, kind):
        match kind:
            case [str(element)]:
                return f"{self.type(element)}[]"
            case list() | dict():
                return "JSONB"
        return super().type(kind)

    def binary(self, digits):
        return f"DECODE('{digits}', 'hex')"

    def nested(self, value, kind):
        if self.type(kind) == "JSONB":
            return f"{self.text(json.dumps(value))}::JSONB"
        return f"ARRAY[{', '.join(self.literal(v, kind[0]) for v in value)}]::{self.type(kind)}"


@contextmanager
def start(folder):
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    # PostgreSQL refuses to run as root, and its own user cannot enter pytest's folders.
    user = "postgres" if os.geteuid() == 0 else None
    port = free_port()
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)

        def run(program, arguments):
            path = program if program == "openssl" else Path(initdb).resolve().with_name(program)
            command = [path, *arguments.split()]
            subprocess.run(command, user=user, cwd=home, check=True, capture_output=True)

        if user:
            shutil.chown(home, user)
        run("initdb", "-D data -U admin -E UTF8 --locale C --no-sync")
        run(
            "openssl",
            "req -x509 -newkey rsa:2048 -nodes -keyout server.key -out server.crt "
            "-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1",
        )
        (home / "data/pg_hba.conf").write_text(
            "host all,replication admin 127.0.0.1/32 trust\n"
            "host all by_iam 127.0.0.1/32 trust\n"  # the RDS stand-in checks its token
            "hostssl all all 127.0.0.1/32 scram-sha-256\n"
        )
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": port,
            "unix_socket_directories": "",
            "ssl": "on",
            "ssl_cert_file": home / "server.crt",
            "ssl_key_file": home / "server.key",
            "fsync": "off",
            "track_activity_query_size": 65536,
            "log_line_prefix": "@@ ",
            "timezone": "Asia/Tokyo",  # a verdict must not depend on the server's zone
        }
        (home / "data/postgresql.auto.conf").write_text(
            "".join(f"{key} = '{value}'\n" for key, value in settings.items())
        )
        run("pg_ctl", "start -D data -l server.log")
        try:
            address = f"host=127.0.0.1 port={port} user=admin"
            with psycopg.connect(address, dbname="postgres", autocommit=True) as admin:
                admin.execute("CREATE DATABASE lake")
            with psycopg.connect(address, dbname="lake", autocommit=True) as admin:
                yield Postgres(admin, home, port, run)
        finally:
            run("pg_ctl", "stop -D data -m immediate")
