"""A Teams workflow whose trigger is "When a Teams webhook request is received".

The trigger answers 202 before the flow runs. What the flow cannot post is lost, unknown to the
caller, and is listed in `dropped`.
"""

import re
import time

from tests.standins.server import Reply, StandIn

_PATH = "/powerautomate/automations/direct/workflows/0123abcd/triggers/manual/paths/invoke"
_SIGNATURE = "stand-in-signature"
_MAX_BYTES = 28_000
_POSTS, _SECONDS = 25, 300
_MARKDOWN = re.compile(r"\*\*.+?\*\*|_.+?_|\[.+?\]\(.+?\)|^(?:- |\d+\. )|\{\{(?:DATE|TIME)\(", re.M)


class Teams(StandIn):
    """A destination's secret is `webhook`."""

    def __init__(self):
        super().__init__()
        self.clock = time.time
        self.is_on = True
        self.cards, self.dropped = [], []
        self._times = []

    @property
    def webhook(self):
        return f"{self.url}{_PATH}?api-version=1&sv=1.0&sig={_SIGNATURE}"

    def answer(self, request):
        if request.path != _PATH:
            return _error(404, "WorkflowNotFound")
        if request.query.get("sig") != _SIGNATURE:
            return _error(401, "AuthorizationFailed")
        if not self.is_on:
            return _error(400, "WorkflowTriggerIsNotEnabled")
        if request.method != "POST" or "json" not in request.headers.get("Content-Type", ""):
            return _error(400, "TriggerInputSchemaMismatch")
        for attachment in request.json.get("attachments") or [{}]:
            if fault := self._fault(request, attachment):
                self.dropped.append(fault)
            else:
                self._times.append(self.clock())
                self.cards.append(attachment["content"])
        return Reply(202)

    def _fault(self, request, attachment):
        card = attachment.get("content") or {}
        is_card = attachment.get("contentType") == "application/vnd.microsoft.card.adaptive"
        if request.json.get("type") != "message" or not is_card or not _is_valid(card):
            return "not an Adaptive Card"
        if len(request.body) > _MAX_BYTES:
            return "too large"
        recent = sum(self.clock() - posted < _SECONDS for posted in self._times)
        return "throttled" if recent >= _POSTS else None


def shown(card):
    return "\n".join("".join(_texts(element)) for element in card["body"])


def formatted(card):
    """The text that Teams would turn into markup. It does that everywhere but in a TextRun."""
    others = (element for element in card["body"] if element["type"] != "RichTextBlock")
    return [text for element in others for text in _texts(element) if _MARKDOWN.search(text)]


def _texts(element):
    match element:
        case {"type": "RichTextBlock", "inlines": inlines}:
            return [run if isinstance(run, str) else run["text"] for run in inlines]
        case {"type": "TextBlock", "text": str(text)}:
            return [text]
        case {"type": "FactSet", "facts": facts}:
            return [text for fact in facts for text in (fact["title"], fact["value"])]
    return None


def _is_valid(card):
    links = (action.get("url", "") for action in card.get("actions", ()))
    return (
        card.get("type") == "AdaptiveCard"
        and "1.2" <= card.get("version", "") <= "1.5"
        and all(map(_texts, card.get("body", ())))
        and all(re.match("https?://", url) for url in links)
    )


def _error(status, code):
    return Reply(status, {"error": {"code": code}})
