"""One self-contained HTML page on the state of everything."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from hashlib import sha1
from time import monotonic
from typing import NamedTuple

from msgspec import Struct

from tablewatch.incidents.unit_state import GRACE, next_run
from tablewatch.model.units import Progress, no_progress
from tablewatch.oncall.acknowledgements import all_acknowledgements
from tablewatch.oncall.responses import Responses
from tablewatch.oncall.silences import unexpired_silences
from tablewatch.report.contents import gather
from tablewatch.report.digest import SPAN, Digest
from tablewatch.report.page import render
from tablewatch.report.reader import Reader
from tablewatch.report.unit_record import UnitRecord
from tablewatch.store.base import Conflict
from tablewatch.store.documents import Documents
from tablewatch.store.history import day_of
from tablewatch.store.journal import Journal, slug


class Page(NamedTuple):
    html: str
    is_complete: bool
    """Whether it has every run. Time may run out, or an export be behind."""
    valid_until: datetime | None
    """When the next unit will be overdue, unless it runs."""


class _Shown(Struct):
    """What the last page that was uploaded was built from."""

    fingerprint: str
    valid_until: datetime | None


def refresh(
    journal: Journal,
    environment: str,
    now: datetime,
    upload: Callable[[str], None],
    deadline: float | None = None,
    stack: str | None = None,
) -> bool:
    """Build and upload the page, unless it would say what the last one does."""
    marks = Documents(journal.store, "report", _Shown, disposable=True)
    fingerprint, shown = _fingerprint(journal), marks.get("shown")
    if shown and shown.value.fingerprint == fingerprint and now <= (shown.value.valid_until or now):
        return False
    page = build(journal, environment, now, stack=stack, deadline=deadline)
    upload(page.html)
    if page.is_complete:
        marks.put("shown", _Shown(fingerprint, page.valid_until), shown)
    return True


def build(
    journal: Journal,
    environment: str,
    now: datetime,
    *,
    stack: str | None = None,
    remember: bool = True,
    deadline: float | None = None,
    progress: Progress = no_progress,
) -> Page:
    """With `remember`, the next build starts where this one ends."""
    digests, reader = Documents(journal.store, "digest", Digest, disposable=True), Reader(journal)

    def catch_up(unit: UnitRecord) -> bool:
        commit, is_done = unit.commit, True
        stored = digests.get(slug(commit.unit))
        # A digest that reaches past the commit was fed a run with a mistaken time.
        if stored and stored.value.day <= day_of(commit.time):
            unit.digest = stored.value
        unread = reader.unread(commit, unit.digest)
        for done in reader.feed(unit.digest, unread, unit.tables_by_team):
            progress(done, len(unread))
            if done < len(unread) and deadline and monotonic() > deadline:
                is_done = False
                break
        unit.digest.forget(commit.time)
        if unread and remember:
            with suppress(Conflict):  # another build has read them too
                digests.put(slug(commit.unit), unit.digest, stored)
        return is_done and reader.filed_through(commit) == commit.number

    units = [
        UnitRecord.read(journal, commit, environment)
        for commit in journal.heads()
        if not commit.retired or commit.time > now - SPAN
    ]
    is_complete = sum(map(catch_up, units)) == len(units)
    # The page is read later, so it also gets the silences that have yet to start.
    store = journal.store
    responses = Responses(all_acknowledgements(store), unexpired_silences(store, now))
    contents = gather(units, responses, environment, now)
    contents.stack, contents.is_complete = stack, is_complete
    contents.damage = [failure.cause for failure in journal.damaged_commits()]
    limits = (due + GRACE for unit in units if (due := next_run(unit.commit, unit.entry)))
    valid_until = min((limit for limit in limits if limit >= now), default=None)
    return Page(render(contents), is_complete, valid_until)


def _fingerprint(journal: Journal) -> str:
    """It changes with every run, acknowledgement and silence."""
    numbers = sorted((commit.unit, commit.number) for commit in journal.heads())
    answers = (journal.store.scan(kind).values() for kind in ("ack", "silence"))
    versions = sorted(record.version for records in answers for record in records)
    return sha1(repr((numbers, versions)).encode()).hexdigest()
