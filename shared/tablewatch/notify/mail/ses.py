"""Amazon SES, under the caller's own AWS credentials."""

import re
from dataclasses import dataclass

from tablewatch.aws import AwsFailure, client, explained
from tablewatch.credentials import Secret
from tablewatch.model.errors import Failure, NoAnswer, TransientError
from tablewatch.notify.channel import ContentRefused
from tablewatch.notify.mail.transport import MAX_BYTES, Write

_SIMULATOR = "success@simulator.amazonses.com"
_PASSING = re.compile(r"Throttl|TooMany|LimitExceeded|Timeout|Connection|Internal|Unavailable|^5")
_TIMEOUTS = ("ConnectTimeoutError", "ReadTimeoutError")
_BAD_CONTENT = ("MessageRejected", "BadRequestException")


@dataclass(frozen=True)
class Ses:
    region: str | None
    url: str | None

    def send(self, sender: str, to: list[str], write: Write, secret: Secret) -> dict[str, str]:
        """One address that the sandbox does not allow fails a whole call, so it is left out."""
        try:
            self._send(sender, to, write(MAX_BYTES))
        except _Unverified as refusal:
            named = set(refusal.detail.lower().replace(",", " ").split())
            refused = {a: "not verified in the SES sandbox" for a in to if a.lower() in named}
            if not refused or sender.lower() in named:
                raise
            if rest := [address for address in to if address not in refused]:
                self._send(sender, rest, write(MAX_BYTES))
            return refused
        return {}

    def probe(self, sender: str, to: list[str], secret: Secret) -> str:
        mail = (
            f"From: {sender}\r\nTo: {_SIMULATOR}\r\nSubject: tablewatch doctor\r\n\r\nA test.\r\n"
        )
        self._send(sender, [_SIMULATOR], mail.encode())
        return f"SES took a mail from {sender} to its own mailbox simulator"

    def _send(self, sender: str, to: list[str], mail: bytes) -> None:
        try:
            # SES has no idempotency token, so the client must not retry unseen.
            ses = client("sesv2", region=self.region, url=self.url, attempts=1)
            with explained("send mail through SES"):
                ses.send_email(Destination={"ToAddresses": to}, Content={"Raw": {"Data": mail}})
        except AwsFailure as error:
            if error.code in _TIMEOUTS:
                raise NoAnswer(error.cause, error.detail) from None
            if _PASSING.search(error.code):
                raise TransientError(error.cause, error.detail) from None
            if "not verified" in error.detail:
                cause = f"{error.cause}; verify {sender}, and in the sandbox each recipient"
                raise _Unverified(cause, error.detail) from None
            kind = ContentRefused if error.code in _BAD_CONTENT else Failure
            raise kind(error.cause, error.detail) from None


class _Unverified(Failure):
    pass
