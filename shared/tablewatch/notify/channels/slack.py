import re
from functools import cached_property, partial
from typing import Any, NamedTuple

from tablewatch.clients.http import Service
from tablewatch.config.fields import Link, Name
from tablewatch.credentials import Credential, Secret
from tablewatch.credentials.values import SecretValue, Token
from tablewatch.model.errors import Failure, TransientError, Unauthorized
from tablewatch.notify.channel import Chat, ContentRefused, MessageGone, Posted
from tablewatch.notify.channels.slack_blocks import payload
from tablewatch.notify.message import Message

_ERRORS: dict[type[Failure], str] = {
    TransientError: "ratelimited rate_limited internal_error service_unavailable fatal_error "
    "request_timeout",
    Unauthorized: "invalid_auth not_authed token_revoked token_expired account_inactive",
    ContentRefused: "invalid_blocks invalid_blocks_format msg_blocks_too_long msg_too_long "
    "cannot_reply_to_message thread_not_found restricted_action_thread_locked "
    "restricted_action_non_threadable_channel",
    MessageGone: "message_not_found bad_timestamp",
}
_INVITE = "; check `channel`, and invite the app to it"
_HINTS = {
    "channel_not_found": _INVITE,
    "not_in_channel": _INVITE,
    "missing_scope": "; give the app the chat:write scope",
}
_READS = ("reactions.get", "users.info")
_LOOKING = "eyes"


class _Handle(NamedTuple):
    """Written as `#alerts/C0123:1700000000.000100`. Version 0.1.0 stored no channel id."""

    channel: str
    channel_id: str
    ts: str

    @classmethod
    def parse(cls, text: str) -> "_Handle":
        channel, _, rest = text.rpartition("/")
        channel_id, _, ts = rest.rpartition(":")
        return cls(channel, channel_id, ts)


class SlackWebhook(SecretValue):
    plain_field = "webhook_url"

    webhook_url: Token = ""


class SlackBot(SecretValue):
    plain_field = "token"

    token: Token


class Slack(Chat):
    """Its secret is an incoming webhook's address, or a bot token, for threads and edits."""

    channel: Name | None = None
    """The channel that a bot token posts to. A webhook has its own."""
    url: Link = "https://slack.com"
    """The address of Slack's API, for a bot token."""

    @property
    def gives_handles(self) -> bool:
        return bool(self.channel)

    def send(self, message: Message, secret: Secret) -> Posted | None:
        def attempt(credential: Credential) -> Posted | None:
            if webhook := _webhook(credential):
                if refusal := _post(webhook, payload(message)):
                    raise ContentRefused("Slack refused the message", refusal)
                return None
            return self._post_as_bot(message, credential)

        return secret.use(attempt)

    def edit(self, handle: str, message: Message, secret: Secret) -> None:
        where = _Handle.parse(handle)
        body = payload(message) | {"channel": where.channel_id, "ts": where.ts}
        secret.use(partial(self._call, "chat.update", body))

    def reactions(self, handle: str, secret: Secret) -> list[str]:
        where = _Handle.parse(handle)
        query = {"channel": where.channel_id, "timestamp": where.ts, "full": "true"}
        answer = secret.use(partial(self._call, "reactions.get", query))
        found = answer.get("message", {}).get("reactions", ())
        return [user for each in found if each["name"] == _LOOKING for user in each["users"]]

    def name_of(self, user: str, secret: Secret) -> str:
        try:
            found = secret.use(partial(self._call, "users.info", {"user": user}))["user"]
        except Failure:  # the app need not have the users:read scope
            found = {}
        return str(found.get("real_name") or found.get("name") or f"Slack user {user}")

    def probe(self, secret: Secret) -> str:
        def attempt(credential: Credential) -> str:
            if webhook := _webhook(credential):
                _post(webhook, {})  # a live webhook refuses this for having no text
                return "the webhook exists"
            team = self._call("auth.test", {}, credential).get("team")
            works = f"the token works in workspace {team}; only a post can try {self.channel}"
            try:
                self._call("reactions.get", {}, credential)
            except Failure as failure:  # with the scope, Slack only complains of the empty query
                if "missing_scope" in failure.cause:
                    return f"{works}; without the reactions:read scope, :eyes: acknowledges nothing"
            return works

        return secret.use(attempt)

    def _post_as_bot(self, message: Message, credential: Credential) -> Posted | None:
        def post(**reply: object) -> str:
            answer = self._call("chat.postMessage", body | reply, credential)
            return f"{self.channel}/{answer['channel']}:{answer['ts']}"

        body = payload(message) | {"channel": self.channel}
        threads = [h.ts for h in map(_Handle.parse, message.threads) if h.channel == self.channel]
        if not threads:
            return Posted(post())
        posted = None
        for ts in threads:
            if (step := f"{message.id}/{ts}") not in message.done:
                shown_in_channel = ts == threads[0] and not message.quiet
                posted = Posted(post(thread_ts=ts, reply_broadcast=shown_in_channel), False)
                message.done.add(step)
        return posted

    @cached_property
    def _service(self) -> Service:
        """A poll makes many calls, which share its connection."""
        return Service("Slack")

    def _call(self, method: str, body: dict[str, Any], credential: Credential) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {credential.read(SlackBot).token}"}
        if not self.channel:
            raise Failure(f"secret `{credential.name}` is no webhook, so `channel` is needed")
        url = f"{self.url.rstrip('/')}/api/{method}"
        # Slack's methods for reading take no JSON.
        verb, content = ("GET", "params") if method in _READS else ("POST", "json")
        answer: dict[str, Any] = self._service.json(verb, url, headers=headers, **{content: body})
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
