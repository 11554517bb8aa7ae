"""A message as plain text."""

from tablewatch.model.words import one_line
from tablewatch.notify.message import Message

MAX_LINES = 50
SQL_LEFT_OUT = "The query for its rows cannot be shown here; tablewatch status --json has it."


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def more(left_out: int) -> str:
    return f"... and {left_out:,} more"


def is_sql(note: str) -> bool:
    """Whether a note is a query, which must reach people exactly as it is."""
    return note.startswith(("SELECT ", "WITH "))


def plain_text(message: Message) -> str:
    message = message.cut(MAX_LINES)
    rows = message.intro.splitlines()
    for line in message.lines:
        rows.append(f"- {line.subject}: {line.text}")
        rows.extend(f"    {row}" for note in line.notes for row in note.split("\n"))
    if message.left_out:
        rows.append(more(message.left_out))
    rows.append(" | ".join(f"{label}: {value}" for label, value in message.facts))
    rows.extend(f"{link.label}: {link.url}" for link in message.links)
    return "\n".join(one_line(row) for row in rows if row)
