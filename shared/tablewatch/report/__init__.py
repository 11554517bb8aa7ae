"""One self-contained HTML page on the state of everything."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from time import monotonic

from tablewatch.incidents.causes import Causes
from tablewatch.model.findings import Key, Owner, Severity, unknown
from tablewatch.model.incidents import Incident
from tablewatch.model.log import NOUNS, Commit, Entry
from tablewatch.model.units import WHOLE_UNIT, Progress, no_progress
from tablewatch.report.digest import SPAN, Digest, Reader
from tablewatch.report.page import UnitView, render
from tablewatch.store.base import Conflict
from tablewatch.store.documents import Documents
from tablewatch.store.formats import DamagedState
from tablewatch.store.history import day_of
from tablewatch.store.journal import Journal, slug


def refresh(
    journal: Journal,
    environment: str,
    now: datetime,
    upload: Callable[[str], None],
    deadline: float | None = None,
) -> bool:
    """Build and upload the page, unless nothing has been committed since the last one."""
    marks = Documents(journal.store, "report", dict[str, int], disposable=True)
    numbers = {slug(commit.unit): commit.number for commit in journal.heads()}
    if (shown := marks.get("shown")) and shown.value == numbers:
        return False
    page, complete = build(journal, environment, now, deadline=deadline)
    upload(page)
    if complete:
        marks.put("shown", numbers, shown)
    return True


def build(
    journal: Journal,
    environment: str,
    now: datetime,
    *,
    remember: bool = True,
    deadline: float | None = None,
    progress: Progress = no_progress,
) -> tuple[str, bool]:
    """The page, and whether it has every run: time may run out, or an export be behind.

    With `remember`, the next build starts where this one ends.
    """
    digests, reader = Documents(journal.store, "digest", Digest, disposable=True), Reader(journal)
    heads, views, complete = journal.heads(), [], True
    for commit in heads:
        stored = digests.get(slug(commit.unit))
        # A digest that reaches past the commit was fed a run with a mistaken time.
        digest = stored.value if stored and stored.value.day <= day_of(commit.time) else Digest()
        unread = reader.unread(commit, digest)
        for done in reader.feed(digest, unread):
            progress(done, len(unread))
            if done < len(unread) and deadline and monotonic() > deadline:
                complete = False
                break
        complete &= reader.filed_through(commit) == commit.number
        digest.forget(commit.time - SPAN)
        if unread and remember:
            with suppress(Conflict):  # another build has read them too
                digests.put(slug(commit.unit), digest, stored)
        if not commit.retired or commit.time > now - SPAN:
            entry = journal.latest_if_readable(commit) or _unknown(commit, environment)
            views.append(UnitView(commit, entry, digest))
    causes = Causes([view.entry for view in views], journal.lineages(heads))
    return render(views, causes, environment, now), complete


def _unknown(commit: Commit, environment: str) -> Entry:
    """Shows a unit whose entry is damaged as an error, rather than as healthy."""
    key, number = Key(commit.unit.name, WHOLE_UNIT), commit.number
    finding = unknown(key, DamagedState(commit.entry), Severity.CRITICAL, Owner())
    finding.noun = NOUNS[commit.unit.monitor]
    incident = Incident(
        id=slug(commit.unit),
        opened_at=commit.time,
        opened_in=number,
        seen_in=number,
        finding=finding,
    )
    return Entry(
        unit=commit.unit,
        number=number,
        time=commit.time,
        run_id="",
        environment=environment,
        open=[incident],
    )
