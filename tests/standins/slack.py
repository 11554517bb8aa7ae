"""Slack's incoming webhook and Web API, with their limits on a message."""

import json
import re
from html import unescape
from itertools import count

from tests.standins.server import Reply, StandIn

TOKEN = "xoxb-stand-in"
_HOOK = "/services/T000/B000/hook-secret"
_CHANNEL_ID = "C0STANDIN"
_SCOPES = {
    "auth.test": None,
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "reactions.get": "reactions:read",
    "users.info": "users:read",
}


class Slack(StandIn):
    """A destination's secret is `webhook`; or it is `token`, and its `url` is this one's."""

    def __init__(self, channels=None):
        super().__init__()
        self.token = TOKEN
        self.channels = channels
        """The ones that exist. None stands for all."""
        self.messages = []
        """Those accepted, as posted, each with its `ts`."""
        self.edits = []
        self.scopes = {"chat:write", "reactions:read"}
        self.users = {}
        """Names by id."""
        self._reactions, self._numbers = {}, count(1)

    @property
    def webhook(self):
        return self.url + _HOOK

    @property
    def titles(self):
        return [message["blocks"][0]["text"]["text"] for message in self.messages]

    def answer(self, request):
        if request.path == _HOOK:
            error = _fault(request.json)
            return Reply(400, error) if error else Reply(200, self._post(request.json) and "ok")
        if not request.path.startswith("/api/"):
            return Reply(404, "no_service")
        if request.headers["Authorization"] != f"Bearer {self.token}":
            return Reply(200, {"ok": False, "error": "invalid_auth"})
        method = request.path.removeprefix("/api/")
        if method not in _SCOPES:
            return _error("unknown_method")
        if (scope := _SCOPES[method]) and scope not in self.scopes:
            return _error("missing_scope", needed=scope, provided=",".join(sorted(self.scopes)))
        return getattr(self, "_" + method.replace(".", "_").lower())(request)

    def add_earlier(self, message):
        """One that another instance had accepted. Added in order, each gets the `ts` it had."""
        assert self._post(message) == message["ts"]

    def react(self, message, user, name="eyes"):
        self._reactions.setdefault(message["ts"], {}).setdefault(name, []).append(user)

    def now_showing(self, message):
        """A posted message, after any edits."""
        return next((e for e in reversed(self.edits) if e["ts"] == message["ts"]), message)

    def calls(self, method):
        return [request for request in self.requests if request.path == f"/api/{method}"]

    def _auth_test(self, request):
        headers = {"X-OAuth-Scopes": ",".join(sorted(self.scopes))}
        return Reply(200, {"ok": True, "team": "Example"}, headers)

    def _chat_postmessage(self, request):
        message = request.json
        channel = message.get("channel")
        known = channel and (self.channels is None or channel in self.channels)
        if error := _fault(message) if known else "channel_not_found":
            return _error(error)
        return Reply(200, {"ok": True, "channel": _CHANNEL_ID, "ts": self._post(message)})

    def _chat_update(self, request):
        edit = request.json
        too_long = len(edit.get("text", "")) > 4000 and "msg_too_long"
        if (
            error := self._not_found(edit.get("channel"), edit.get("ts"))
            or too_long
            or _fault(edit)
        ):
            return _error(error)
        self.edits.append(edit)
        return Reply(200, {"ok": True, "channel": _CHANNEL_ID, "ts": edit["ts"]})

    def _reactions_get(self, request):
        """Like Slack's other methods for reading, it ignores a JSON body."""
        if "timestamp" not in (query := request.query):
            return _error("no_item_specified")
        if error := self._not_found(query.get("channel"), query["timestamp"]):
            return _error(error)
        message = {"type": "message", "ts": query["timestamp"]}
        if found := self._reactions.get(query["timestamp"]):
            message["reactions"] = [
                {"name": n, "users": u, "count": len(u)} for n, u in found.items()
            ]
        return Reply(
            200, {"ok": True, "type": "message", "channel": _CHANNEL_ID, "message": message}
        )

    def _users_info(self, request):
        if (user := request.query.get("user")) not in self.users:
            return _error("user_not_found")
        return Reply(200, {"ok": True, "user": {"id": user, "real_name": self.users[user]}})

    def _not_found(self, channel, ts):
        """Unlike a post, these calls take only a channel's id."""
        if channel != _CHANNEL_ID:
            return "channel_not_found"
        return None if any(m["ts"] == ts for m in self.messages) else "message_not_found"

    def _post(self, message):
        ts = f"1700000000.{next(self._numbers) * 100:06}"
        self.messages.append(message | {"ts": ts})
        return ts


def _error(word, **more):
    return Reply(200, {"ok": False, "error": word, **more})


def code_blocks(message):
    """What a reader gets by copying each of them."""
    return [unescape(code) for code in re.findall(r"(?s)```\n?(.*?)\n?```", shown(message))]


def texts(message):
    """Every text object in a message's blocks."""
    for block in message.get("blocks", []):
        for part in [block.get("text"), *block.get("fields", []), *block.get("elements", [])]:
            if part:
                yield part


def shown(message):
    return "\n".join(text["text"] for text in texts(message))


def pinged(message):
    """Whom Slack would notify."""
    marked = [t for t in texts(message) if t["type"] == "mrkdwn"]
    found = re.findall(r"<([!@][^>|]+)", " ".join([message["text"], *(t["text"] for t in marked)]))
    parsed = " ".join(t["text"] for t in marked if not t.get("verbatim"))
    return {*found, *(f"!{word}" for word in re.findall(r"@(here|channel|everyone)\b", parsed))}


def _fault(message):
    blocks = message.get("blocks", [])
    if not blocks and not message.get("text"):
        return "no_text"
    if not isinstance(message.get("thread_ts", ""), str):
        return "invalid_thread_ts"
    if len(blocks) > 50 or not all(map(_valid, blocks)):
        return "invalid_blocks"
    return "msg_blocks_too_long" if len(json.dumps(blocks, ensure_ascii=False)) > 13_000 else None


def _valid(block):
    def fit(parts, most, length):
        return 0 < len(parts) <= most and all(0 < len(p["text"]) <= length for p in parts)

    match block:
        case {"type": "header", "text": {"type": "plain_text"} as text}:
            return fit([text], 1, 150)
        case {"type": "section", "text": text}:
            return fit([text], 1, 3000)
        case {"type": "section", "fields": fields}:
            return fit(fields, 10, 2000)
        case {"type": "context", "elements": elements}:
            return fit(elements, 10, 3000)
    return block == {"type": "divider"}
