"""A message as an email: HTML, the same as text, with a watch's changes or the report attached."""

from datetime import UTC, datetime
from email import policy
from email.headerregistry import Address
from email.message import EmailMessage
from functools import cache, partial
from hashlib import sha1
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

from jinja2 import Environment, StrictUndefined, Template

from tablewatch.model.changes import Change
from tablewatch.model.words import count, one_line
from tablewatch.notify.mail.spreadsheet import Attachment, attachment
from tablewatch.notify.message import Message
from tablewatch.notify.writing.text import MAX_LINES, clip, plain_text
from tablewatch.notify.writing.wording import excerpts, key_of, kind_of_change

_MAX_HTML_BYTES = 90_000
"""Gmail hides what follows the first 102 KB."""
_BODY_RESERVE = 600_000
_MAX_SUBJECT = 200
_MAX_CELL = 300
_MAX_COLUMNS = 12
_POLICY = policy.SMTP.clone(cte_type="7bit")


class Cell(NamedTuple):
    column: str
    before: str | None
    after: str | None
    known: bool
    """False for a column that the watch did not have before."""
    changed: bool


class Comparison(NamedTuple):
    """One change, as the table shows it."""

    change: Change
    key: str
    kind: str
    cells: list[Cell]
    columns_left_out: int


def letter(message: Message, sender: tuple[str, str], to: list[str], limit: int) -> bytes:
    room = max(int((limit - _BODY_RESERVE) / 1.37), limit // 10)  # base64, in lines
    file, note = (
        _attached_report(message, room) if message.report else _attached_rows(message, room)
    )
    name, address = sender
    unique = sha1(repr((message.id, to, bool(file))).encode()).hexdigest()
    mail = EmailMessage(_POLICY)
    # A mail program would decode "=?...?=" in a user's text, and that can hold a line break.
    mail["Subject"] = clip(message.title, _MAX_SUBJECT).replace("=?", "= ?")
    mail["From"] = Address(name, *address.rsplit("@", 1))
    mail["To"] = ", ".join(to)
    mail["Date"] = datetime.now(UTC)
    mail["Message-ID"] = f"<{unique}@{address.rpartition('@')[2]}>"
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(f"{message.title}\n\n{plain_text(message)}\n\n{note}".strip())
    mail.add_alternative(html(message, note), subtype="html")
    if file:
        maintype, subtype = file.media_type.split("/")
        mail.add_attachment(file.data, maintype=maintype, subtype=subtype, filename=file.name)
    return mail.as_bytes()


def html(message: Message, note: str) -> str:
    rows = islice(message.rows(), MAX_LINES) if message.rows else ()
    render = partial(_render, list(map(_compare, rows)), note)
    return message.cut(MAX_LINES).fitted(render, lambda page: len(page.encode()), _MAX_HTML_BYTES)


def _render(comparisons: list[Comparison], note: str, message: Message) -> str:
    shown = comparisons[: len(message.lines)]
    return _template().render(message=message, comparisons=shown, note=note)


def _attached_report(message: Message, room: int) -> tuple[Attachment | None, str]:
    """Like `_attached_rows`, it gives the file and the sentence that tells of it."""
    if not (message.report and (page := message.report())):
        return None, ""
    file = Attachment("report.html", "text/html", page, 0)
    if len(page) > room:
        with ZipFile(packed := BytesIO(), "w", ZIP_DEFLATED) as archive:
            archive.writestr(file.name, page)
        file = Attachment("report.zip", "application/zip", packed.getvalue(), 0)
    if len(file.data) > room:
        return None, "The report is too large to attach."
    return file, f"The report is attached as {file.name}. Save it, and open it in a browser."


def _attached_rows(message: Message, room: int) -> tuple[Attachment | None, str]:
    if not (message.changes and message.rows):
        return None, ""
    file = attachment(message.changes, message.rows, room)
    total = sum(message.changes.counts.values())
    if file.changes >= total:
        return file, f"The whole list is attached as {file.name}."
    fitting = f"The first {count(file.changes, 'change')} are attached as {file.name}. "
    rest = f"{total - file.changes:,} did not fit in a mail."
    return (file, fitting + rest) if file.changes else (None, rest)


def _compare(change: Change) -> Comparison:
    before, after = change.before or {}, change.after or {}
    changed = set(change.changed if before and after else before or after)
    cells = [
        Cell(c, *excerpts(change, c, _MAX_CELL), c in before or not before, c in changed)
        for c in after or before
    ]
    if len(cells) > _MAX_COLUMNS:
        cells.sort(key=lambda cell: not cell.changed)
    key, kind = one_line(clip(key_of(change), _MAX_CELL)), kind_of_change(change.kind)
    return Comparison(change, key, kind, cells[:_MAX_COLUMNS], len(cells[_MAX_COLUMNS:]))


@cache
def _template() -> Template:
    jinja = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return jinja.from_string(Path(__file__).with_name("letter.html").read_text("utf-8"))
