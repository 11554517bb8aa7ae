"""Words the verdict of a rule that follows its bad rows, and decides when its incident ends."""

from typing import NamedTuple

from tablewatch.checks.engine.check import Verdict
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.rows.arrivals import Arrivals
from tablewatch.checks.windows.window_check import rows_covered
from tablewatch.model.findings import Ending, Status
from tablewatch.model.incidents import LAPSES_AFTER
from tablewatch.model.words import count, moment


class Counts(NamedTuple):
    """Of one segment's bad rows, or a table's."""

    open: int
    """Those that count against the check, this run's included."""
    added: int
    """Those that this run found."""
    accepted: int
    """Those that `tablewatch accept` has just taken out of the count."""


def verdict_on(
    run: CheckRun,
    arrivals: Arrivals,
    segment: str | None,
    counts: Counts,
    complaint: str,
    tolerated: int,
) -> Verdict:
    """`complaint` says what is wrong with such rows, after "3 of 100 rows"."""
    still_open, added, accepted = counts
    late = arrivals.late_rows if segment is None else 0
    rows = arrivals.new_rows[segment] + late
    limit, since = f"(limit {tolerated:,})", moment(arrivals.since)
    found = f"{added:,} of {count(rows, 'row')}" if rows >= added else count(added, "row")
    how = "added" if rows >= added else "added or changed"
    latest = f"{found} {complaint} {limit}, {how} since {since}"
    progress = "" if run.unchanged else arrivals.catch_up.progress
    latest += f", {late:,} of them late" * bool(late) + progress
    details = {"row_count": rows, "new_bad_rows": added, "late_rows": late}
    covered = rows_covered(arrivals.since, run.now if run.unchanged else arrivals.catch_up.through)
    verdict = Verdict(Status.PASSED, latest, added, tolerated, details | covered)
    remain = f"{count(still_open, 'row')} {complaint}"
    if still_open > tolerated:
        verdict.status, verdict.value = Status.FAILED, still_open
        if added > tolerated:
            verdict.summary += f"; {still_open:,} in all" * (still_open > added)
        else:
            verdict.lingering = _lingers(run, segment, rows)
            newer = "newer rows are clean" if verdict.lingering else f"no new rows since {since}"
            verdict.summary = f"still {remain} {limit}; {newer}"
        if verdict.lingering and _has_lapsed(run, segment):
            verdict.status, verdict.ending, verdict.lingering = Status.PASSED, Ending.LAPSED, False
            verdict.summary = f"still {remain} after {LAPSES_AFTER.days} days; they no longer count"
    elif run.failure(segment):
        left = remain if still_open else f"no rows {complaint}"
        why = "few enough bad rows are left" if still_open else "its bad rows are fixed or gone"
        why = "the rule has been edited, and passes" if run.is_edited else why
        verdict.summary = f"{why}: {left} {limit}"
    elif not (rows or added):
        verdict.summary = f"no new rows since {since}{progress}"
        # The verdict on the latest rows stands for as long as they are in the window.
        if segment is not None or arrivals.after <= (run.target.window(arrivals.time).after or 0):
            verdict.status, verdict.value = Status.SKIPPED, None
    if run.is_accepted(segment):
        verdict.ending = Ending.ACCEPTED
        if verdict.status is not Status.FAILED:
            verdict.summary = f"{count(accepted, 'row')} {complaint} no longer count"
    return verdict


def close_if_no_longer_checked(
    run: CheckRun, segment: str | None, verdict: Verdict, is_restarted: bool
) -> None:
    """After an edit to which rows a check sees, a pass does not show that any row was fixed."""
    if not (failure := run.failure(segment)):
        return
    was_of_all_rows = ("rows_from", None) in failure.details.items()
    if is_restarted or was_of_all_rows:
        verdict.ending = Ending.REMOVED
        verdict.summary = "its bad rows are no longer among those that it checks"


def _lingers(run: CheckRun, segment: str | None, clean_rows: int) -> bool:
    """Bad rows linger once clean rows have followed them. Until then, more may be coming."""
    if not run.failure(segment) or run.is_accepted(segment):
        return False
    return bool(clean_rows or run.incidents[segment].lingering_since)


def _has_lapsed(run: CheckRun, segment: str | None) -> bool:
    since = run.incidents[segment].lingering_since
    return since is not None and run.now - since >= LAPSES_AFTER
