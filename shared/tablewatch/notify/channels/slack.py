import re
from typing import Any

from tablewatch.clients.http import Service
from tablewatch.config.fields import Link, Name
from tablewatch.credentials import Credential, Secret
from tablewatch.credentials.values import SecretValue, Token
from tablewatch.model.errors import Failure, TransientError, Unauthorized
from tablewatch.notify.channel import Channel, ContentRefused
from tablewatch.notify.channels.slack_blocks import payload
from tablewatch.notify.message import Message

_ERRORS: dict[type[Failure], str] = {
    TransientError: "ratelimited rate_limited internal_error service_unavailable fatal_error "
    "request_timeout",
    Unauthorized: "invalid_auth not_authed token_revoked token_expired account_inactive",
    ContentRefused: "invalid_blocks invalid_blocks_format msg_blocks_too_long msg_too_long "
    "cannot_reply_to_message thread_not_found restricted_action_thread_locked "
    "restricted_action_non_threadable_channel",
}
_INVITE = "; check `channel`, and invite the app to it"
_HINTS = {
    "channel_not_found": _INVITE,
    "not_in_channel": _INVITE,
    "missing_scope": "; give the app the chat:write scope",
}


class SlackWebhook(SecretValue):
    plain_field = "webhook_url"

    webhook_url: Token = ""


class SlackBot(SecretValue):
    plain_field = "token"

    token: Token


class Slack(Channel):
    """Its secret is an incoming webhook's address, or a bot token, which allows threads."""

    channel: Name | None = None
    """The channel that a bot token posts to. A webhook has its own."""
    url: Link = "https://slack.com"
    """The address of Slack's API, for a bot token."""

    def send(self, message: Message, secret: Secret) -> str | None:
        def attempt(credential: Credential) -> str | None:
            if webhook := _webhook(credential):
                if refusal := _post(webhook, payload(message)):
                    raise ContentRefused("Slack refused the message", refusal)
                return None
            return self._post_as_bot(message, credential)

        return secret.use(attempt)

    def probe(self, secret: Secret) -> str:
        def attempt(credential: Credential) -> str:
            if webhook := _webhook(credential):
                _post(webhook, {})  # a live webhook refuses this for having no text
                return "the webhook exists"
            team = self._call("auth.test", {}, credential).get("team")
            return f"the token works in workspace {team}; only a post can try {self.channel}"

        return secret.use(attempt)

    def _post_as_bot(self, message: Message, credential: Credential) -> str | None:
        body = payload(message) | {"channel": self.channel}
        handles = (handle.rpartition("/") for handle in message.threads)
        threads = [ts for channel, _, ts in handles if channel == self.channel]
        if not threads:
            return f"{self.channel}/{self._call('chat.postMessage', body, credential)['ts']}"
        for ts in threads:
            if (step := f"{message.id}/{ts}") not in message.done:
                reply = {"thread_ts": ts, "reply_broadcast": ts == threads[0] and not message.quiet}
                self._call("chat.postMessage", body | reply, credential)
                message.done.add(step)
        return None

    def _call(self, method: str, body: dict[str, Any], credential: Credential) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {credential.read(SlackBot).token}"}
        if not self.channel:
            raise Failure(f"secret `{credential.name}` is no webhook, so `channel` is needed")
        url = f"{self.url.rstrip('/')}/api/{method}"
        answer: dict[str, Any] = Service("Slack").json("POST", url, json=body, headers=headers)
        if answer.get("ok"):
            return answer
        error = _word(str(answer.get("error"))) or "with an error"
        kind = next((kind for kind, words in _ERRORS.items() if error in words.split()), Failure)
        raise kind(f"Slack answered {error}{_HINTS.get(error, '')}")


def _webhook(credential: Credential) -> str | None:
    text = credential.read(SlackWebhook).webhook_url
    return text if text.startswith(("https://", "http://")) else None


def _post(webhook: str, body: dict[str, Any]) -> str | None:
    """Gives Slack's word for what is wrong with the body, if anything is."""
    response = Service("Slack").call("POST", webhook, json=body, tolerate=(400, 403, 404, 410))
    word = _word(response.text) or f"HTTP {response.status_code}"
    if response.status_code > 400:
        raise Unauthorized(f"Slack's webhook answered {word}")
    return word if response.status_code == 400 else None


def _word(answer: str) -> str | None:
    """Only Slack's own codes are fit for a log: a proxy's answer can repeat the credential."""
    return answer if re.fullmatch(r"[a-z_]{1,60}", answer) else None
