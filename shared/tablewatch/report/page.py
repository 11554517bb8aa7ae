"""Lays the report out. It shows no row values, segment values or warehouse error text."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from statistics import median

import jinja2
import msgspec
from markupsafe import Markup

from tablewatch.incidents.causes import Cause, Causes
from tablewatch.model import words
from tablewatch.model.findings import Ending, Key, Severity, Status
from tablewatch.model.incidents import Closure, Incident
from tablewatch.model.log import Commit, Entry
from tablewatch.report.digest import MAX_LISTED, Day, Digest

_ASSETS = Path(__file__).with_name("assets")
_MAX_OPEN = 1000
_MAX_RUNS = 100


@dataclass(frozen=True)
class UnitView:
    commit: Commit
    entry: Entry
    digest: Digest

    @cached_property
    def slots(self) -> dict[Key, int]:
        return {series.key: slot for slot, series in enumerate(self.digest.trends.series)}

    @cached_property
    def usage(self) -> Day:
        total = Day()
        for day in self.digest.usage.values():
            total.add(day)
        return total


@dataclass(frozen=True)
class IncidentView:
    unit: UnitView
    incident: Incident
    ends: datetime
    closure: Closure | None = None
    causes: tuple[Cause, ...] = ()
    affects: str = ""

    @property
    def lasted(self) -> timedelta:
        return max(self.ends - self.incident.opened_at, timedelta())

    @property
    def tone(self) -> str:
        finding = self.incident.finding
        return "error" if finding.status is Status.ERROR else finding.severity.lower()


def render(units: list[UnitView], causes: Causes, environment: str, now: datetime) -> str:
    everything = sorted(((u, i) for u in units for i in u.entry.open), key=_urgency)
    opened = [
        IncidentView(
            unit,
            incident,
            now,
            causes=tuple(causes.of(unit.commit.unit, incident)[:3]),
            affects=words.some(causes.affected(unit.commit.unit, incident), 12),
        )
        for unit, incident in everything[:_MAX_OPEN]
    ]
    opened.sort(key=lambda view: (view.tone != "critical", bool(view.causes)))
    closed = [IncidentView(u, c.incident, c.closed_at, c) for u in units for c in u.digest.closed]
    closed.sort(key=lambda view: view.ends, reverse=True)
    recoveries = [v.lasted for v in closed if v.closure and v.closure.ending is Ending.RECOVERED]
    runs = sorted((r for u in units for r in u.digest.dbt_runs), key=lambda r: r[0], reverse=True)
    changes = sorted(
        (c for u in units for c in u.digest.changes), key=lambda c: c.time, reverse=True
    )
    suites = [unit for unit in units if unit.digest.trends.frames]
    grids = [_grid(unit) for unit in suites]
    return _template().render(
        environment=environment,
        now=now,
        units=[unit for unit in units if not unit.commit.retired],
        opened=opened,
        open_count=len(everything),
        critical_count=sum(i.finding.severity is Severity.CRITICAL for _, i in everything),
        closed=closed[:MAX_LISTED],
        recovery=timedelta(seconds=median(r.total_seconds() for r in recoveries))
        if recoveries
        else None,
        runs=runs[:_MAX_RUNS],
        changes=changes[:_MAX_RUNS],
        suites=suites,
        grids=grids,
        statuses=Counter(status for unit in suites for status in _current(unit)),
    )


def _urgency(pair: tuple[UnitView, Incident]) -> tuple[bool, float]:
    incident = pair[1]
    return incident.finding.severity is not Severity.CRITICAL, -incident.opened_at.timestamp()


def _current(unit: UnitView) -> Iterator[str]:
    trends = unit.digest.trends
    live = () if unit.commit.retired else trends.series
    return (series.status for series in live if series.seen == trends.frames[-1].time)


def _grid(unit: UnitView) -> dict[str, object]:
    """What the page's script draws a suite's grid and charts from."""
    trends = unit.digest.trends
    checked = trends.frames[-1].time
    return {
        "name": unit.commit.unit.name,
        "catalog": unit.entry.catalog,
        "checked": words.moment(checked),
        "series": [
            [
                *s.key[:3],
                s.status if s.seen == checked and not unit.commit.retired else "",
                s.summary,
                s.metric,
            ]
            for s in trends.series
        ],
        "times": [frame.time.timestamp() for frame in trends.frames],
        "frames": [b64encode(frame.data).decode() for frame in trends.frames],
    }


def _size(number: float) -> str:
    power = min((len(str(int(number))) - 1) // 3, 5)
    return f"{number / 1000**power:.3g} {('bytes', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


def _template() -> jinja2.Template:
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    jinja.policies["json.dumps_function"] = lambda value, **_: msgspec.json.encode(value).decode()
    jinja.globals["asset"] = lambda name: Markup((_ASSETS / name).read_text(encoding="utf-8"))
    jinja.tests["web"] = lambda url: str(url).lower().startswith(("https://", "http://"))
    jinja.filters.update(
        count=words.count,
        duration=words.duration,
        moment=words.moment,
        seconds=lambda s: f"{s:.1f}s" if s < 60 else words.duration(timedelta(seconds=s)),
        size=_size,
        thousands="{:,}".format,
    )
    return jinja.get_template("page.html")
