"""Tables, JSON and progress on a terminal, and the files that commands write."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from time import monotonic

import click
import msgspec

from tablewatch.cli import complain, tolerating_closed_output
from tablewatch.model.errors import BadInput, Failure
from tablewatch.model.findings import Finding, Status
from tablewatch.model.words import one_line, tally
from tablewatch.notify.message import Kind, Message
from tablewatch.notify.text import plain_text

_COLOURS = {
    Status.ERROR: "magenta",
    Status.FAILED: "red",
    Status.SKIPPED: "yellow",
    Status.PASSED: "green",
}
_KIND_COLOURS = {Kind.FAILURE: "red", Kind.ERROR: "magenta", Kind.RESOLVED: "green"}
_SHORT_LIST = 40


def print_json(document: Mapping[str, object]) -> None:
    click.echo(msgspec.json.encode(document))


def print_exactly(text: str) -> None:
    """SQL or CSV, unchanged for a file or a pipe. A terminal gets nothing that could steer it."""
    if sys.stdout.isatty():
        text = "\n".join(map(one_line, text.split("\n")))
    sys.stdout.write(text)


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise BadInput(f"cannot write `{path}`: {error.strerror}") from None


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Aligned, and one line to a row so that it can be searched. Statuses are coloured."""
    cells = [[one_line(cell) for cell in row] for row in (header, *rows)]
    widths = [min(max(map(len, column)), 48) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        if row[0] in _COLOURS:
            padded[0] = click.style(padded[0], fg=_COLOURS[Status(row[0])])
        lines.append("  ".join(padded).rstrip())
    click.echo("\n".join([click.style(lines[0], bold=True), *lines[1:]]))


def print_findings(title: str, findings: Sequence[Finding], everything: bool) -> None:
    """Worst first. A long list leaves out what is well, unless `everything` is asked for."""
    shown = [f for f in findings if f.failing or everything or len(findings) <= _SHORT_LIST]
    shown.sort(key=lambda finding: list(_COLOURS).index(finding.status))
    if shown:
        print_table(("STATUS", "TABLE", "CHECK", "DETAIL"), [_row(finding) for finding in shown])
    counts = Counter(finding.status for finding in findings)
    verdicts = tally({status: counts[status] for status in reversed(_COLOURS)})
    click.secho(f"{one_line(title)}: {verdicts or 'nothing to check'}\n", bold=True)


def print_errors(findings: Sequence[Finding]) -> None:
    """On every run, whereas an error's message is printed only while it is news."""
    for finding in findings:
        if finding.status is Status.ERROR:
            detail = " ".join((*finding.notes, *finding.private))
            complain(Failure(finding.summary, detail), finding.key.table)


def print_message(message: Message) -> None:
    click.secho(message.title, fg=_KIND_COLOURS.get(message.kind, "cyan"), bold=True)
    click.echo(plain_text(message) + "\n")


def message_as_json(message: Message) -> dict[str, object]:
    return {
        "kind": message.kind,
        "title": message.title,
        "text": plain_text(message),
        "severity": message.severity,
        "unit": str(message.unit),
        "time": message.time,
    }


def detail(finding: Finding) -> str:
    cause = finding.private if finding.status is Status.ERROR else ()
    return ": ".join((finding.summary, *cause))


def _row(finding: Finding) -> tuple[str, ...]:
    return finding.status, finding.key.place, finding.key.check, detail(finding)


class ProgressLine:
    """Silent for a quick run. Rewrites one line on a terminal, and adds a few to a log."""

    def __init__(self) -> None:
        self._terminal = sys.stderr.isatty()
        self._next = monotonic() + (1 if self._terminal else 5)
        self._showing = False

    @tolerating_closed_output()
    def __call__(self, done: int, total: int) -> None:
        if done < total and monotonic() >= self._next:
            self._next = monotonic() + (0.1 if self._terminal else 5)
            self._showing = self._terminal
            start = "\r" if self._terminal else ""
            click.echo(f"{start}{done:,} of {total:,} steps done", err=True, nl=not self._terminal)
        elif done == total and self._showing:
            self._showing = False
            click.echo("\r\033[K", err=True, nl=False)
