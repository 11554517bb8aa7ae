"""Any mail server."""

from collections.abc import Callable
from contextlib import closing, suppress
from io import BufferedReader
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import Field

from tablewatch.clients.deadline import DeadlineReader, timed_out
from tablewatch.config.decoding import Section
from tablewatch.config.fields import Name
from tablewatch.credentials import Credential, Secret
from tablewatch.credentials.values import SecretValue
from tablewatch.model.errors import Failure, NoAnswer, TransientError, Unauthorized
from tablewatch.notify.channel import ContentRefused
from tablewatch.notify.mail.transport import MAX_BYTES, Write

if TYPE_CHECKING:
    from smtplib import SMTP

T = TypeVar("T")

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")
_TIMEOUT_SECONDS = 10
_SESSION_SECONDS = 15
_ACCEPTANCE_SECONDS = 30
"""A server scans a mail before it answers, and giving up by then would send the mail twice."""


class SmtpLogin(SecretValue):
    username: str
    password: str


class Smtp(Section):
    """The destination's secret is JSON with `username` and `password`."""

    host: Name
    """The server's host name."""
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """The server's port. By default, the usual one for its `security`."""
    security: Literal["starttls", "tls", "none"] | None = None
    """How the connection is encrypted. By default, `tls` on port 465 and otherwise `starttls`."""
    login: bool = True
    """Whether to log in with the destination's secret. Never done without encryption."""

    def send(self, sender: str, to: list[str], write: Write, secret: Secret) -> dict[str, str]:
        def deliver(server: "SMTP") -> dict[str, str]:
            size = server.esmtp_features.get("size", "")
            mail = write(min(int(size) if size.isdigit() and int(size) else MAX_BYTES, MAX_BYTES))
            refused = _address(server, sender, to)
            if len(refused) < len(to):
                _limit_time(server, _ACCEPTANCE_SECONDS)
                _require(*server.data(mail), "the message", ContentRefused)
            return refused

        return self._session(deliver, secret)

    def probe(self, sender: str, to: list[str], secret: Secret) -> str:
        if refused := self._session(lambda server: _address(server, sender, to), secret):
            raise Failure(f"{self.host} refuses {', '.join(refused)}", "; ".join(refused.values()))
        return f"{self.host} accepts the sender and the recipients; nothing was sent"

    @property
    def _security(self) -> str:
        return self.security or ("tls" if self.port == _PORTS["tls"] else "starttls")

    def _session(self, work: Callable[["SMTP"], T], secret: Secret) -> T:
        if self.login and self._security != "none":
            return secret.use(lambda credential: self._connected(work, credential))
        return self._connected(work, None)

    def _connected(self, work: Callable[["SMTP"], T], credential: Credential | None) -> T:
        import smtplib
        import ssl

        try:
            with closing(self._connect()) as server:
                if self._security == "starttls":
                    server.starttls(context=ssl.create_default_context())
                server.ehlo_or_helo_if_needed()
                if credential:
                    _log_in(server, credential)
                result = work(server)
                with suppress(OSError):  # the mail is sent, however the goodbye goes
                    server.quit()
                return result
        except smtplib.SMTPAuthenticationError as error:
            raise _failure(error.smtp_code, error.smtp_error, "the login", Unauthorized) from None
        except smtplib.SMTPResponseException as error:
            raise _failure(error.smtp_code, error.smtp_error, "the session", Failure) from None
        except (smtplib.SMTPNotSupportedError, ssl.SSLCertVerificationError) as error:
            raise Failure(f"no secure session could be had with {self.host}: {error}") from None
        except OSError as error:
            if isinstance(error, ssl.SSLError) and error.reason in _NOT_TLS:
                cause = f"{self.host} does not begin with TLS on that port"
                raise Failure(f"{cause}; check `port` and `security`") from None
            kind = NoAnswer if timed_out(error) else TransientError
            raise kind(f"{self.host} did not answer ({type(error).__name__})") from None

    def _connect(self) -> "SMTP":
        import smtplib
        import ssl

        tls = self._security == "tls"

        class Timed(smtplib.SMTP_SSL if tls else smtplib.SMTP):  # type: ignore[misc]
            def getreply(self) -> Any:
                if self.file is None:  # at the greeting, and again once STARTTLS is done
                    _limit_time(self, _SESSION_SECONDS)
                return super().getreply()

        # Without a name to greet with, smtplib looks one up, which can take many seconds.
        where = self.host, self.port or _PORTS[self._security], "tablewatch.invalid"
        context = {"context": ssl.create_default_context()} if tls else {}
        return Timed(*where, timeout=_TIMEOUT_SECONDS, **context)


def _limit_time(server: "SMTP", seconds: float) -> None:
    """Give the server this long for all its further answers together."""
    assert server.sock
    earlier, server.file = server.file, BufferedReader(DeadlineReader(server.sock, seconds))
    if earlier:
        earlier.close()


def _log_in(server: "SMTP", credential: Credential) -> None:
    login = credential.read(SmtpLogin)
    pair = login.username, login.password
    if not "".join(pair).isascii():  # smtplib's limit
        raise Failure(f"`username` and `password` in secret `{credential.name}` must be ASCII")
    server.login(*pair)


def _address(server: "SMTP", sender: str, to: list[str]) -> dict[str, str]:
    """One recipient who is put off stops the mail before anyone has it, so all can be retried."""
    _require(*server.mail(sender), "the sender", Failure)
    refused = {}
    for address in to:
        code, words = server.rcpt(address)
        if code >= 500:
            refused[address] = f"{code} {words.decode(errors='replace')}"
        else:
            _require(code, words, "a recipient", Failure)
    return refused


def _require(code: int, words: bytes, what: str, kind: type[Failure]) -> None:
    if not 200 <= code < 300:
        raise _failure(code, words, what, kind)


def _failure(code: int, words: bytes | str, what: str, kind: type[Failure]) -> Failure:
    detail = words.decode(errors="replace") if isinstance(words, bytes) else words
    return (kind if code >= 500 else TransientError)(
        f"the mail server refused {what} ({code})", detail
    )
