import re
from functools import partial
from typing import ClassVar, Self

from pydantic import Field, model_validator

from tablewatch.config.fields import Link, Name, is_address, listed
from tablewatch.credentials import Secret
from tablewatch.model.errors import Failure
from tablewatch.model.words import one_line, some
from tablewatch.notify.channel import Channel, PartlyRefused
from tablewatch.notify.mail.ses import Ses
from tablewatch.notify.mail.smtp import Smtp
from tablewatch.notify.mail.transport import Transport
from tablewatch.notify.message import Message

_MAX_RECIPIENTS = 50


class Email(Channel):
    """Through SES, unless `smtp` names a server."""

    sender: Name = Field(validation_alias="from")
    """The sender: an address, or `Name <address>`."""
    to: str | list[str] | None = None
    """The recipients. Optional if it only carries mail to watches' monitors."""
    smtp: Smtp | None = None
    """An SMTP server to use in place of SES."""
    region: Name | None = None
    """The AWS region of SES. By default, the stack's."""
    url: Link | None = None
    """An address to use in place of SES's own."""

    takes_recipients: ClassVar[bool] = True

    @model_validator(mode="after")
    def _check_addresses_and_transport(self) -> Self:
        for address in [self._from[1], *listed(self.to)]:
            if not is_address(address):
                raise ValueError(f"`{address}` is not one email address")
        if self.smtp and (self.region or self.url):
            raise ValueError("`region` and `url` are for SES, and cannot go with `smtp`")
        return self

    @property
    def routable(self) -> bool:
        return bool(self.to)

    def send(self, message: Message, secret: Secret) -> None:
        from tablewatch.notify.mail.letter import letter

        everyone = message.recipients or listed(self.to)
        valid = list(filter(is_address, everyone))
        refused = {address: "not an address" for address in everyone if address not in valid}
        waiting = [address for address in valid if f"{message.id}/{address}" not in message.done]
        for start in range(0, len(waiting), _MAX_RECIPIENTS):
            to = waiting[start : start + _MAX_RECIPIENTS]
            write = partial(letter, message, self._from, to)
            refused |= self._transport.send(self._from[1], to, write, secret)
            message.done.update(f"{message.id}/{a}" for a in to if a not in refused)
        if refused:
            kind = PartlyRefused if len(refused) < len(everyone) else Failure
            cause = f"mail was refused for {some(list(refused))}"
            raise kind(cause, "; ".join(f"{address}: {why}" for address, why in refused.items()))

    def probe(self, secret: Secret) -> str:
        return self._transport.probe(self._from[1], listed(self.to), secret)

    @property
    def _from(self) -> tuple[str, str]:
        """The name and the address in `Data alerts <alerts@example.com>`, or in a bare address."""
        named = re.fullmatch(r"(.*)<(.*)>", one_line(self.sender))
        return (named[1].strip(' "'), named[2]) if named else ("tablewatch", self.sender)

    @property
    def _transport(self) -> Transport:
        return self.smtp or Ses(self.region, self.url)
