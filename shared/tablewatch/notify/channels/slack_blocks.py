"""A message in Slack's Block Kit, within its limits, and with users' text kept as text."""

import json
import re
from html import escape
from typing import Any

from tablewatch.model.findings import Severity
from tablewatch.model.words import one_line
from tablewatch.notify.message import Kind, Link, Mention, Message
from tablewatch.notify.writing.text import SQL_LEFT_OUT, clip, is_sql, more

_MAX_LINES = 30
_MAX_BYTES = 12_000
_MAX_SECTION = 2900
_MAX_HEADER = 145
_SIGNS = {
    Kind.FAILURE: "\N{LARGE RED CIRCLE}",
    Kind.ERROR: "\N{BLACK QUESTION MARK ORNAMENT}",
    Kind.RESOLVED: "\N{WHITE HEAVY CHECK MARK}",
    Kind.CHANGE: "\N{LARGE BLUE DIAMOND}",
    Kind.SUMMARY: "\N{BAR CHART}",
}
_WARNING_SIGN = "\N{LARGE ORANGE CIRCLE}"
_ACKNOWLEDGED_SIGN = "\N{EYES}"
_MARKUP = re.compile(r"(?<![^\W_])[*_~]|:[a-z+][\w+-]*:")


def payload(message: Message) -> dict[str, Any]:
    def size(body: dict[str, Any]) -> int:
        return len(json.dumps(body, ensure_ascii=False).encode(errors="replace"))

    return message.cut(_MAX_LINES).fitted(_payload, size, _MAX_BYTES)


def _payload(message: Message) -> dict[str, Any]:
    header = f"{_sign(message)} {_escaped(message.title)}"
    mentions = " ".join(map(_mention, message.mentions))
    label = _literal(message.label.text) if message.label else ""
    rows = [label, mentions, *map(_literal, message.intro.splitlines())]
    for line in message.lines:
        rows.append(f"• `{_escaped(line.subject)}` {_literal(line.text)}")
        rows.extend(map(_note, line.notes))
    rows.append(more(message.left_out) if message.left_out else "")
    rows.append("  ·  ".join(map(_link, message.links)))
    blocks: list[dict[str, Any]] = [
        {"type": "header", "text": _text("plain_text", clip(header, _MAX_HEADER))},
        *({"type": "section", "text": _text("mrkdwn", text)} for text in _sections(rows)),
    ]
    if facts := "  ·  ".join(f"{label}: {_literal(value)}" for label, value in message.facts):
        blocks.append({"type": "context", "elements": [_text("mrkdwn", clip(facts, _MAX_SECTION))]})
    return {
        "text": f"{_escaped(message.title)} {mentions}".strip(),
        "blocks": blocks,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _sign(message: Message) -> str:
    if label := message.label:
        return _SIGNS[Kind.RESOLVED] if label.has_ended else _ACKNOWLEDGED_SIGN
    is_mild = message.kind is Kind.FAILURE and message.severity is Severity.WARNING
    return _WARNING_SIGN if is_mild else _SIGNS[message.kind]


def _text(kind: str, text: str) -> dict[str, Any]:
    """Unless it is verbatim, Slack acts on a bare @here."""
    literal = {"verbatim": True} if kind == "mrkdwn" else {"emoji": False}
    return {"type": kind, "text": text} | literal


def _sections(rows: list[str]) -> list[str]:
    sections: list[str] = []
    for row in filter(None, rows):
        if sections and len(sections[-1]) + len(row) < _MAX_SECTION:
            sections[-1] += f"\n{row}"
        else:
            sections.append(clip(row, _MAX_SECTION))
    return sections


def _escaped(text: str) -> str:
    return escape(one_line(text), quote=False).replace("`", "\N{MODIFIER LETTER GRAVE ACCENT}")


def _literal(text: str) -> str:
    """Slack has no escape for *, _ or ~, but leaves them alone within code."""
    return " ".join(f"`{w}`" if _MARKUP.search(w) else w for w in _escaped(text).split(" "))


def _note(note: str) -> str:
    if not is_sql(note):
        return f"> {_literal(note)}"
    # The closing fence has a line of its own, since a quoted name can end the query.
    block = f"```\n{escape(note, quote=False)}\n```"
    return block if len(block) <= _MAX_SECTION and "```" not in note else f"> {SQL_LEFT_OUT}"


def _mention(mention: Mention) -> str:
    if mention.id in ("channel", "here"):
        return f"<!{mention.id}>"
    if mention.id and re.fullmatch(r"[SUW][A-Z0-9]+", mention.id):
        return f"<!subteam^{mention.id}>" if mention.id.startswith("S") else f"<@{mention.id}>"
    return _literal(f"@{mention.handle}")


def _link(link: Link) -> str:
    if link.href:
        return f"<{_escaped(link.href)}|{link.label}>"
    return f"{link.label}: {_literal(link.url)}"
