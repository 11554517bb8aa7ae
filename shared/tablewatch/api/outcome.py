"""What `tablewatch.check` returns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from tablewatch.model.findings import Severity, Status
from tablewatch.model.results import Result
from tablewatch.model.units import UNCHECKED
from tablewatch.model.words import aligned, one_line, tally

HEADER = "STATUS", "TABLE", "CHECK", "DETAIL"

_WORST_FIRST = [Status.ERROR, Status.FAILED, Status.SKIPPED, Status.PASSED]
_SHORT_LIST = 40
_MOST_IN_AN_ERROR = 100
_HTML_COLOURS = {"ERROR": "#b5399b", "FAILED": "#d1242f", "SKIPPED": "#9a6700", "PASSED": "#1a7f37"}


@dataclass(frozen=True, repr=False)
class Outcome:
    """The verdicts of one call. It shows as a table when printed, and in a notebook."""

    results: list[Result]
    """One for each check, or each segment of it, in the suite's order."""
    troubles: list[str] = field(default_factory=list)
    """What could not be stored or delivered, and why."""
    notes: list[str] = field(default_factory=list)
    """What is worth knowing but is not wrong, such as that a repeated run was not stored."""
    fail_on: Severity = Severity.WARNING

    @property
    def failures(self) -> list[Result]:
        """The FAILED results that are at least as severe as `fail_on`."""
        return [result for result in self.results if self.counts_as_failure(result)]

    @property
    def errors(self) -> list[Result]:
        """The checks that could not be evaluated, whatever their severity."""
        return [result for result in self.results if result.status is Status.ERROR]

    @property
    def ok(self) -> bool:
        """True if there are no failures, errors or troubles. A SKIPPED check is none of those."""
        return not (self.failures or self.errors or self.troubles)

    def raise_for_failures(self) -> None:
        """Raises `ChecksFailed` unless the outcome is `ok`."""
        __tracebackhide__ = True  # pytest then points at the caller's line
        if not self.ok:
            raise ChecksFailed(self)

    def junit(self) -> str:
        """The outcome as JUnit XML, which CI servers show as test results."""
        from tablewatch.api.junit import junit

        return junit(self)

    def counts_as_failure(self, result: Result) -> bool:
        is_severe = self.fail_on is Severity.WARNING or result.severity == Severity.CRITICAL
        return result.status is Status.FAILED and is_severe

    def __bool__(self) -> bool:
        """Otherwise `assert tablewatch.check(...)` would pass on any data."""
        return self.ok

    def __repr__(self) -> str:
        rows = table_rows(self.results)
        table = ["  ".join(row).rstrip() for row in aligned([HEADER, *rows])] if rows else []
        return "\n".join([*table, *map(one_line, self._last_lines())])

    def _repr_html_(self) -> str:
        from html import escape

        def cells(tag: str, row: Sequence[str]) -> str:
            colour = f";color:{_HTML_COLOURS[row[0]]}" if tag == "td" else ""
            return "".join(
                f'<{tag} style="text-align:left{"" if place else colour}">{escape(text)}</{tag}>'
                for place, text in enumerate(map(one_line, row))
            )

        body = "".join(f"<tr>{cells('td', row)}</tr>" for row in table_rows(self.results))
        table = f"<table><thead><tr>{cells('th', HEADER)}</tr></thead><tbody>{body}</tbody></table>"
        ending = "".join(f"<p>{escape(one_line(line))}</p>" for line in self._last_lines())
        # Without these classes, Jupyter would typeset the text between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{table * bool(body)}{ending}</div>'

    def _last_lines(self) -> list[str]:
        return [
            verdict_counts(self.results),
            *(f"error: {trouble}" for trouble in self.troubles),
            *(f"note: {note}" for note in self.notes),
        ]


class ChecksFailed(Exception):
    """Some checks failed or could not be evaluated.

    Its message goes to logs, so it holds no values from rows. `outcome` has everything.
    """

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome)
        self.outcome = outcome

    def __str__(self) -> str:
        outcome = self.outcome
        results = [*outcome.errors, *outcome.failures]
        lines = [f"{r.status} {r.table_name} {r.check_type}: {r.summary}" for r in results]
        if (more := len(lines) - _MOST_IN_AN_ERROR) > 0:
            lines[_MOST_IN_AN_ERROR:] = [f"and {more:,} more"]
        return "\n".join(
            map(one_line, [verdict_counts(outcome.results), *lines, *outcome.troubles])
        )

    def __repr__(self) -> str:
        return f"ChecksFailed({str(self)!r})"


def table_rows(results: Sequence[Result], everything: bool = False) -> list[tuple[str, ...]]:
    """Worst first. A long list leaves out what is well, unless `everything` is asked for."""
    if not everything and len(results) > _SHORT_LIST:
        results = [
            result
            for result in results
            if result.status in _WORST_FIRST[:2] or result.check_type == UNCHECKED
        ]
    return [_row(r) for r in sorted(results, key=lambda r: _WORST_FIRST.index(r.status))]


def verdict_counts(results: Sequence[Result]) -> str:
    counts = Counter(result.status for result in results)
    return tally({s: counts[s] for s in reversed(_WORST_FIRST)}) or "nothing to check"


def _row(result: Result) -> tuple[str, ...]:
    details = result.parsed_details
    segment = f" [{details['segment']}]" if "segment" in details else ""
    cause = details.get("private", ()) if result.status is Status.ERROR else ()
    summary = ": ".join((details["summary"], *cause))
    return result.status.value, result.table_name + segment, result.check_type, summary
