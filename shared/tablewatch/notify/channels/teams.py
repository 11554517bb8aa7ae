from typing import ClassVar

from tablewatch.clients.http import Service
from tablewatch.credentials import Credential, Secret
from tablewatch.credentials.values import SecretValue, Token
from tablewatch.model.errors import Failure, Unauthorized
from tablewatch.notify.channel import Channel, ContentRefused
from tablewatch.notify.channels.teams_card import body
from tablewatch.notify.delivering.pauses import PostLimit
from tablewatch.notify.message import Message

_RETIRED_HOSTS = (".webhook.office.com/", "//outlook.office.com/")


class TeamsWorkflow(SecretValue):
    plain_field = "webhook_url"

    webhook_url: Token


class Teams(Channel):
    """Microsoft Teams, through Workflows. Its secret is the workflow's address."""

    post_limit: ClassVar[PostLimit | None] = PostLimit("Teams", 25, 300)

    def send(self, message: Message, secret: Secret) -> None:
        def attempt(credential: Credential) -> None:
            status = (
                Service("Teams")
                .call(
                    "POST",
                    _address(credential),
                    data=body(message),
                    headers={"Content-Type": "application/json"},
                    tolerate=(400, 401, 403, 404, 413),
                    status_only=True,
                )
                .status_code
            )
            if status in (401, 403, 404):
                cure = f"see that the workflow is on, and that `{credential.name}` has its address"
                raise Unauthorized(f"Teams answered HTTP {status}; {cure}")
            if status in (400, 413):
                cure = "if that lasts, see that the workflow is on"
                raise ContentRefused(f"Teams answered HTTP {status}; {cure}")

        secret.use(attempt)

    def probe(self, secret: Secret) -> str:
        """Any request would run the workflow, and its answer would not show that it posted."""
        secret.use(_address)
        return "it has a workflow's address; only a test message that you see shows that it posts"


def _address(credential: Credential) -> str:
    url, secret = credential.read(TeamsWorkflow).webhook_url, f"secret `{credential.name}`"
    if not url.startswith(("https://", "http://")):
        raise Failure(f"{secret} is not a workflow's address")
    if any(host in url.lower() for host in _RETIRED_HOSTS):
        raise Failure(f"{secret} is for a retired Office 365 connector; make a workflow instead")
    if "sig=" not in url:
        cure = "copy all of it, from a workflow that anyone can trigger"
        raise Failure(f"the address in {secret} has no `sig`; {cure}")
    return url
