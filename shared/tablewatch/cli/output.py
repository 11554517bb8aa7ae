"""Tables, JSON and progress on a terminal, and the files that commands write."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from time import monotonic

import click
import msgspec

from tablewatch.api.outcome import HEADER, table_rows, verdict_counts
from tablewatch.cli import complain, tolerating_closed_output
from tablewatch.model.errors import BadInput, Failure
from tablewatch.model.findings import Finding, Status
from tablewatch.model.results import Result
from tablewatch.model.words import aligned, count, one_line, tally
from tablewatch.notify.message import Kind, Message
from tablewatch.notify.writing.text import plain_text

_COLOURS = {
    Status.ERROR: "magenta",
    Status.FAILED: "red",
    Status.SKIPPED: "yellow",
    Status.PASSED: "green",
}
_KIND_COLOURS = {Kind.FAILURE: "red", Kind.ERROR: "magenta", Kind.RESOLVED: "green"}


def print_json(document: Mapping[str, object]) -> None:
    """A value that is an iterator is written as a list, without holding all of it at once."""
    write = partial(click.echo, nl=False)
    write(b"{")
    for place, (key, value) in enumerate(document.items()):
        write(b"," * bool(place) + msgspec.json.encode(key) + b":")
        if isinstance(value, Iterator):
            before = b""
            write(b"[")
            while items := list(islice(value, 100)):
                write(before + msgspec.json.encode(items)[1:-1])
                before = b","
            write(b"]")
        else:
            write(msgspec.json.encode(value))
    click.echo(b"}")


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
    lines = []
    for padded in aligned([header, *rows]):
        if (status := padded[0].rstrip()) in _COLOURS:
            padded[0] = click.style(padded[0], fg=_COLOURS[Status(status)])
        lines.append("  ".join(padded).rstrip())
    click.echo("\n".join([click.style(lines[0], bold=True), *lines[1:]]))


def print_results(title: str, results: Sequence[Result], everything: bool) -> None:
    if rows := table_rows(results, everything):
        print_table(HEADER, rows)
    click.secho(f"{one_line(title)}: {verdict_counts(results)}\n", bold=True)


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


def news(statuses: Mapping[str, int], changes: int) -> str:
    """A run in a few words."""
    said = tally(statuses), count(changes, "change") if changes else ""
    return ", ".join(filter(None, said)) or "nothing new"


def detail(finding: Finding) -> str:
    cause = finding.private if finding.status is Status.ERROR else ()
    return ": ".join((finding.summary, *cause))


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
