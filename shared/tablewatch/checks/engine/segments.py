"""Which segments a check with `by` judges."""

from collections.abc import Collection
from datetime import datetime, timedelta

from tablewatch.checks.engine.check import Verdict, Verdicts
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.scans import Scan
from tablewatch.checks.engine.target import Target
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Status

_REMEMBERED = timedelta(days=35)


def by_segment(run: CheckRun, target: Target, scan: Scan) -> Scan:
    """One group more than the limit is read, to find out whether the limit is passed."""
    check = run.check
    if not check.by:
        return scan
    return scan.grouped(target.segment_key(check.by), limit=check.max_segments + 1)


def require_few(run: CheckRun, segments: Collection[object]) -> None:
    check = run.check
    if len(segments) > check.max_segments:
        cause = f"`{check.by}` has more than {check.max_segments:,} values"
        raise Failure(f"{cause}; raise `max_segments`")


def update_seen(run: CheckRun, seen: dict[str, datetime], present: set[str]) -> dict[str, datetime]:
    """When each segment last had rows. One that goes quiet is still judged, as an empty one.

    It is forgotten after five weeks, or if it is failing, once it has been accepted as gone.
    """
    require_few(run, present)
    failing = {segment for segment in run.incidents if segment is not None}
    quiet = {
        segment: time
        for segment, time in (dict.fromkeys(failing, run.now) | seen).items()
        if segment not in present and not run.is_accepted(segment)
        if segment in failing or run.now - time <= _REMEMBERED
    }
    kept = sorted(quiet, key=lambda s: (s in failing, quiet[s]))[-run.check.max_segments :]
    run.absent_segments = set(kept)
    return {segment: quiet[segment] for segment in kept} | dict.fromkeys(present, run.now)


def with_whole(run: CheckRun, verdicts: Verdicts) -> Verdicts:
    """A check that has segments again recovers from whatever it failed as a whole."""
    if None in run.incidents and None not in verdicts:
        verdicts[None] = Verdict(Status.PASSED, "is checked by segment")
    return verdicts
