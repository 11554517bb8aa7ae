"""Writes the message that is due, or one about a watch's changes, for one audience."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import partial
from hashlib import sha1
from itertools import islice
from typing import Any

from msgspec import Struct

from tablewatch.incidents.sharing import LEADING_CHECKS
from tablewatch.model.changes import Change, ChangeSet
from tablewatch.model.findings import Ending, Finding, Owner, Severity, Status
from tablewatch.model.incidents import Incident
from tablewatch.model.log import NOUNS, Entry, monitor_named
from tablewatch.model.words import count, moment, one_line, some, tally
from tablewatch.notify.delivering.reasons import DueMessage, Reason
from tablewatch.notify.message import Audience, Kind, Line, Link, Mention, Message
from tablewatch.notify.writing.text import clip
from tablewatch.notify.writing.wording import (
    CLOSED,
    REMOVED,
    Wording,
    change_line,
    kind_of_change,
    outcome,
)

MAX_LINES = 200
_MAX_HINTED = 50
_MAX_LISTED = 5
_MAX_IDS = 3
_MAX_MENTIONS = 20
_MAX_NAME = 100
_MAX_INTRO = 2000
_BUILT_IN_MENTIONS = {"channel": "channel", "here": "here"}


class Composer(Struct, frozen=True):
    entry: Entry
    audience: Audience
    report_url: str | None
    handles: Mapping[str, str]
    hints: Callable[[Incident], tuple[str, ...]]

    def incidents(
        self, due: DueMessage, told: Container[str], threads: list[str], mentions: list[str]
    ) -> Message:
        if due.group is None:
            return self._closures(due, threads)
        wording, news = Wording(self.audience), {incident.id for incident in due.news}
        members = due.news + [incident for incident in due.members if incident.id not in news]
        if members[0].finding.shared_group:  # a table's likely cause comes before its effects
            members.sort(key=lambda i: (i.id not in news, i.finding.key.table, _rank(i.finding)))
        findings = [incident.finding for incident in members]
        failed = [incident for incident in members if incident.finding.status is Status.FAILED]
        errors = [incident for incident in members if incident.finding.status is not Status.FAILED]
        still = "" if news else "still "
        hints = {incident.id: self.hints(incident) for incident in members[:_MAX_HINTED]}
        if failed:
            failures = [incident.finding for incident in failed]
            kind = Kind.FAILURE
            title = f"{_headline(failures)}: {_subjects(failures)} {still}failing"
            title += f", and {count(len(errors), 'check')} could not be run" * bool(errors)
        else:
            kind, title = Kind.ERROR, f"{_subjects(findings)} {still}could not be checked"
        number, about_errors = self.entry.number, wording.errors(errors, hints)
        lines = [wording.failure(i, i.opened_in < number, hints) for i in failed[:MAX_LINES]]
        lines, total = lines + about_errors, len(failed) + len(about_errors)
        if due.reason is Reason.REMINDER:
            title += ", a reminder"
        elif due.reason is Reason.RESUMED:
            title += ", after an error"
        elif due.reason is Reason.LINGERING:
            lingering = [finding for finding in findings if finding.lingering]
            title += (
                ", and lingering" if lingering == findings else f", {len(lingering):,} lingering"
            )
        elif news:
            title += _how_many_new(due.news, members)
        critical = any(finding.severity is Severity.CRITICAL for finding in findings)
        opened = [incident for incident in due.news if incident.id not in told]
        return self._message(
            (due.group, members[0].id, len(news)),
            kind,
            title,
            members,
            lines,
            total,
            facts={"Incident": some([incident.id for incident in members], _MAX_IDS)},
            severity=Severity.CRITICAL if critical else Severity.WARNING,
            mentions=self._mentions(mentions),
            group=due.group,
            quiet=not news,
            threads=threads,
            transitions=partial(wording.transitions, opened, ()),
        )

    def changes(
        self,
        changes: ChangeSet,
        rows: Callable[[], Iterator[Change]],
        mentions: list[str],
        unmailed: str | None,
    ) -> Message:
        total, shown = sum(changes.counts.values()), self.audience is Audience.ROWS
        counts = {kind_of_change(kind): n for kind, n in changes.counts.items() if n}
        if shown:
            lines = [change_line(change) for change in islice(rows(), MAX_LINES)]
        else:
            lines = [Line(kind, f"{number:,}") for kind, number in counts.items()]
        place = "" if changes.title.endswith(changes.table) else f" in {changes.table}"
        return self._message(
            "changes",
            Kind.CHANGE,
            f"{clip(changes.title, 2 * _MAX_NAME)}: {count(total, 'change')}{place}",
            [],
            lines,
            total if shown else len(lines),
            owners=[changes.owner],
            facts={
                "Changes": tally(counts) if shown else None,
                "Monitors": unmailed and f"not mailed, since {unmailed}",
            },
            intro=clip(changes.description, _MAX_INTRO),
            mentions=self._mentions(mentions),
            changes=changes,
            rows=rows if shown else None,
        )

    def _closures(self, due: DueMessage, threads: list[str]) -> Message:
        wording, closed = Wording(self.audience), due.closed
        incidents = [closure.incident for closure in closed]
        ended = defaultdict(list)
        for closure in closed:
            ended[outcome(closure)].append(closure.incident.finding)
        if flapped := due.reason is Reason.FLAPPED:
            subjects = _subjects([incident.finding for incident in incidents])
            title = f"{subjects} failed, then {' or '.join(ended)}, while alerts were held up"
            lines = wording.came_and_went(closed)
        else:
            title = "; ".join(self._endings(ended))
            lines = [wording.closure(closure) for closure in closed[:MAX_LINES]]
        return self._message(
            due.reason.name,
            Kind.RESOLVED,
            title,
            incidents,
            lines,
            len(lines if flapped else closed),
            threads=threads,
            transitions=(
                partial(wording.pairs, closed)
                if flapped
                else partial(wording.transitions, (), closed)
            ),
        )

    def _endings(self, ended: Mapping[str, list[Finding]]) -> Iterator[str]:
        """A table or a unit is said to have recovered only if nothing else about it is open."""
        several = monitor_named(self.entry.unit.monitor).several_checks
        still_open = {incident.finding.key.table for incident in self.entry.open}
        if still_open:
            still_open.add(self.entry.unit.name)
        for verb, findings in ended.items():
            if verb == Ending.RECOVERED:
                if well := [f for f in findings if f.key.table not in still_open]:
                    yield f"{_subjects(well)} {verb}"
                if partly := [f for f in findings if f.key.table in still_open]:
                    fixed = count(len(partly), "incident")
                    yield f"{fixed} over in {_subjects(partly)}, with others still open"
            elif verb in (Ending.ACCEPTED, Ending.LAPSED) or (several and verb == CLOSED):
                yield f"{_checks(findings)} {verb} for {_subjects(findings)}"
            else:
                kinds = f" for {_checks(findings)}" * (several and verb == REMOVED)
                yield f"{_subjects(findings)} {verb}{kinds}"

    def _message(
        self,
        topic: object,
        kind: Kind,
        title: str,
        incidents: Sequence[Incident],
        lines: list[Line],
        total: int,
        owners: Iterable[Owner] = (),
        facts: dict[str, str | None] | None = None,
        **content: Any,
    ) -> Message:
        entry, monitor = self.entry, self.entry.unit.monitor
        owners = dict.fromkeys([*owners, *(incident.finding.owner for incident in incidents)])
        checks = _distinct(incident.finding.key.check for incident in incidents)
        facts = (facts or {}) | {
            "Severity": content.get("severity"),
            "Environment": entry.environment.upper(),
            "Catalog": entry.catalog,
            monitor_named(monitor).label: entry.unit.name,
            "Check": ", ".join(checks) if kind is Kind.FAILURE else None,
            "Team": ", ".join(_distinct(owner.team for owner in owners)),
            "Time": moment(entry.time),
        }
        # A watch's title already says which it is.
        unit = "" if kind is Kind.CHANGE else f" ({clip(entry.unit.name, _MAX_NAME)})"
        return Message(
            id=sha1(repr((entry.run_id, entry.number, kind, topic)).encode()).hexdigest()[:32],
            kind=kind,
            title=one_line(f"[{entry.environment.upper()}] {title}{unit}"),
            unit=entry.unit,
            environment=entry.environment,
            catalog=entry.catalog,
            time=entry.time,
            lines=lines[:MAX_LINES],
            left_out=total - len(lines[:MAX_LINES]),
            facts=[(k, one_line(clip(str(v), 2 * _MAX_NAME))) for k, v in facts.items() if v],
            links=self._links(() if kind is Kind.RESOLVED else owners, incidents),
            **content,
        )

    def _links(self, owners: Iterable[Owner], incidents: Sequence[Incident]) -> list[Link]:
        links = [
            *(Link("Runbook", url) for url in _distinct(owner.runbook for owner in owners)),
            *(
                Link("Run", url)
                for url in _distinct(incident.finding.link for incident in incidents)
            ),
        ]
        if self.report_url:
            anchor = f"#incident-{incidents[0].id}" if incidents else ""
            links.append(Link("Report", self.report_url + anchor))
        return links

    def _mentions(self, handles: list[str]) -> list[Mention]:
        ids = _BUILT_IN_MENTIONS | {_bare(k).lower(): v for k, v in self.handles.items()}
        each = (_bare(h) for some in dict.fromkeys(handles) for h in re.split(r",|\s(?=@)", some))
        named = {handle.lower(): handle for handle in each}
        return [Mention(name, ids.get(key)) for key, name in named.items() if key][:_MAX_MENTIONS]


def _rank(finding: Finding) -> int:
    check = finding.key.check
    return LEADING_CHECKS.index(check) if check in LEADING_CHECKS else len(LEADING_CHECKS)


def _headline(failures: Sequence[Finding]) -> str:
    """Such as "Unusual volume and drift in the data", where checks share a message."""
    named = sorted(failures, key=_rank) if failures[0].shared_group else failures[:1]
    first, *others = dict.fromkeys(finding.headline or finding.key.check for finding in named)
    if len(others) > 1:
        return f"{first} and {len(others)} other kinds of check"
    return " and ".join([first, *(other[:1].lower() + other[1:] for other in others)])


def _how_many_new(news: Sequence[Incident], members: Sequence[Incident]) -> str:
    """A title that counts tables counts the new ones in tables too, and not in incidents."""
    new, total = (len({i.finding.key.table for i in each}) for each in (news, members))
    if total == 1:
        new, total = len(news), len(members)
    return f", {new:,} new" if new < total else ""


def _bare(handle: str) -> str:
    return one_line(clip(handle.strip().removeprefix("@"), _MAX_NAME))


def _distinct(texts: Iterable[str | None]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if text][:_MAX_LISTED]


def _checks(findings: Iterable[Finding]) -> str:
    return some([*dict.fromkeys(finding.key.check for finding in findings)])


def _subjects(findings: Sequence[Finding]) -> str:
    """One table is named, so that a phone's notification is enough. Several are counted."""
    things = list(dict.fromkeys((finding.noun, finding.key.table) for finding in findings))
    if len(things) == 1 and things[0][0] not in NOUNS.values():
        return clip(things[0][1], _MAX_NAME)
    nouns = Counter(noun for noun, _ in things)
    return " and ".join(count(number, noun) for noun, number in nouns.items())
