"""A message as an Adaptive Card, within Teams's size limit, and with users' text kept as text."""

import json
from dataclasses import replace
from typing import Any

from tablewatch.model.findings import Severity
from tablewatch.model.words import one_line
from tablewatch.notify.message import Kind, Line, Message
from tablewatch.notify.writing.text import clip, is_sql, more

_MAX_LINES = 30
_MAX_BYTES = 20_000
"""Teams allows about 28 KB, with what it adds itself, and drops a larger card without a word."""
_MAX_TITLE = 300
_COLOURS = {
    Kind.FAILURE: "attention",
    Kind.ERROR: "attention",
    Kind.RESOLVED: "good",
    Kind.CHANGE: "accent",
    Kind.SUMMARY: "default",
}

Element = dict[str, Any]


def body(message: Message) -> bytes:
    fitted = message.cut(_MAX_LINES).fitted(_body, len, _MAX_BYTES)
    if len(fitted) > _MAX_BYTES:  # even with no lines, as with many very long links
        return _body(replace(message.brief(), links=[], mentions=[]))
    return fitted


def _body(message: Message) -> bytes:
    is_mild = message.kind is Kind.FAILURE and message.severity is Severity.WARNING
    colour, title = (
        "warning" if is_mild else _COLOURS[message.kind],
        clip(message.title, _MAX_TITLE),
    )
    elements = [_block(_run(title, weight="bolder", size="medium", color=colour))]
    if message.mentions:  # a workflow can notify people only by their Microsoft ids
        elements.append(_block(_run(" ".join(f"@{each.handle}" for each in message.mentions))))
    elements += [_block(_run(one_line(row))) for row in message.intro.splitlines() if row]
    elements += [element for line in message.lines for element in _line(line)]
    if message.left_out:
        elements.append(_block(_run(more(message.left_out))))
    facts = [*message.facts, *((link.label, link.url) for link in message.links if not link.href)]
    if text := one_line("  ·  ".join(f"{label}: {value}" for label, value in facts)):
        elements.append(_block(_run(text, isSubtle=True, size="small"), separator=True))
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.4",
        "msteams": {"width": "Full"},
        "body": elements,
        "actions": [
            {"type": "Action.OpenUrl", "title": link.label, "url": link.href}
            for link in message.links
            if link.href
        ],
    }
    kind = "application/vnd.microsoft.card.adaptive"
    attachment = {"contentType": kind, "contentUrl": None, "content": card}
    request = {"type": "message", "attachments": [attachment]}
    return json.dumps(request, separators=(",", ":")).encode()


def _line(line: Line) -> list[Element]:
    notes = (
        _run(note, fontType="monospace", size="small")
        if is_sql(note)
        else _run(note, isSubtle=True)
        for note in line.notes
    )
    first = _block(_run(f"{line.subject} ", weight="bolder"), _run(line.text))
    return [first, *(_block(note, spacing="none") for note in notes)]


def _block(*runs: Element, **layout: object) -> Element:
    """Unlike a TextBlock or a FactSet, a RichTextBlock does not read its text as Markdown."""
    return {"type": "RichTextBlock", "inlines": list(runs), **layout}


def _run(text: str, **style: object) -> Element:
    return {"type": "TextRun", "text": text, **style}
