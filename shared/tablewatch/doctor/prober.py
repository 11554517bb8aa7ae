"""Runs each probe once, and records its result and that of every secret that it reads."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from uuid import uuid4

from tablewatch.credentials import Secrets
from tablewatch.deployment import Deployment
from tablewatch.doctor.diagnosis import Diagnosis, Health
from tablewatch.model.errors import Failure, Unauthorized, as_failure
from tablewatch.model.log import UnitId
from tablewatch.notify.channel import Channel
from tablewatch.notify.message import Kind, Message
from tablewatch.warehouses.connections import Connection
from tablewatch.warehouses.parallel import within

DOCTOR = UnitId("doctor", "doctor")


class Prober:
    def __init__(
        self, deployment: Deployment, now: datetime, deadline: float | None, send: bool
    ) -> None:
        self._fetch = deployment.secrets.fetch
        self.deployment = replace(
            deployment, secrets=Secrets(deployment.environment, self._read_secret)
        )
        self.now = now
        self.deadline = deadline
        self._send = send
        self.diagnoses: list[Diagnosis] = []
        self._secrets: dict[str, str | Failure] = {}
        self._last_read: str | None = None
        self._works: dict[tuple[str, str], bool] = {}

    def record(self, status: Health, kind: str, name: str, summary: str, **more: str) -> None:
        self.diagnoses.append(Diagnosis(status, kind, name, summary, **more))

    def probe(self, kind: str, name: str, action: Callable[[], str | None], fix: str) -> bool:
        """Returns whether `action` ran without an error. If not, `fix` is the advice shown.

        `action` returns the summary of a pass, or None if it has recorded its own results.
        """
        if (kind, name) not in self._works:
            self._last_read = None
            try:
                if summary := action():
                    self.record(Health.PASSED, kind, name, summary)
                self._works[kind, name] = True
            except Exception as error:
                self._record_failure(kind, name, as_failure(error), fix)
                self._works[kind, name] = False
        return self._works[kind, name]

    def connection(self, connection: Connection) -> bool:
        def log_in() -> str:
            recording = replace(connection, secrets=self.deployment.secrets)
            with recording.open(DOCTOR, "doctor") as warehouse:
                within(self.deadline, warehouse, lambda: warehouse.query("SELECT 1"))
            return "logs in and runs a query"

        fix = (
            f"Check `connections.{connection.name}` in the settings, that the warehouse can be"
            " reached from here, and that this identity may use it."
        )
        if login := connection.options.secretless_login:
            fix = f"{login.advice} {fix}"
        return self.probe("connection", connection.name, log_in, fix)

    def can_connect(self, connection: Connection, kind: str, name: str) -> bool:
        """Whether the connection works. If not, the suite or watch that needs it is skipped."""
        if not (works := self.connection(connection)):
            self.record(Health.SKIPPED, kind, name, f"needs connection `{connection.name}`")
        return works

    def destination(self, name: str, channel: Channel) -> None:
        def probe() -> str:
            secret = self.deployment.secrets.of(name, channel.secret)
            summary = channel.probe(secret)
            if not (self._send and channel.takes_test_message):
                return summary
            channel.send(self._test_message(name), secret)
            return "took a test message"

        fix = f"Check `destinations.{name}` in the settings, and its secret."
        self.probe("destination", name, probe, fix)

    def _test_message(self, destination: str) -> Message:
        return Message(
            id=uuid4().hex,
            kind=Kind.RESOLVED,
            title="A test from tablewatch doctor",
            unit=DOCTOR,
            environment=self.deployment.environment,
            catalog=None,
            time=self.now,
            intro=f"Destination {destination} works. Nothing needs doing.",
        )

    def _record_failure(self, kind: str, name: str, failure: Failure, fix: str) -> None:
        secret = self._last_read
        if secret and isinstance(self._secrets[secret], Failure):
            self.record(Health.SKIPPED, kind, name, f"needs secret `{secret}`")
            return
        if secret and isinstance(failure, Unauthorized):
            fix = f"Put a valid credential with enough rights in secret `{secret}`."
        elif secret and f"`{secret}`" in failure.cause:
            fix = f"Correct secret `{secret}`; docs/secrets.md gives each kind's fields."
        self.record(Health.FAILED, kind, name, failure.cause, detail=failure.detail, fix=fix)

    def _read_secret(self, name: str, fresh: bool) -> str:
        """Bypasses the cache, because the user may have just changed the secret."""
        self._last_read = name
        if name not in self._secrets:
            try:
                self._secrets[name] = self._fetch(name, True)
                self.record(Health.PASSED, "secret", name, "can be read")
            except Failure as failure:
                self._secrets[name] = failure
                fix = "Set it, and allow it to be read; docs/secrets.md gives each kind's fields."
                self.record(
                    Health.FAILED, "secret", name, failure.cause, detail=failure.detail, fix=fix
                )
        if isinstance(found := self._secrets[name], Failure):
            raise found
        return found
