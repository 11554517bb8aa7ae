"""A table as its checks see it: its columns, and the rows that this run is about."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from tablewatch.checks.memory import Memo
from tablewatch.checks.metrics import Grouping, Metric
from tablewatch.checks.timing import Timing
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Owner
from tablewatch.model.schedule import Schedule
from tablewatch.model.words import duration
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.catalog import Table
from tablewatch.warehouses.dialect import Dialect
from tablewatch.warehouses.timeline import Timeline

NO_SEGMENT = "(null)"


@dataclass(frozen=True)
class TableSettings:
    """What a suite says about one table, once every entry that selects it has had its say."""

    time_column: str | None
    owner: Owner
    zone: tzinfo = UTC
    where: str | None = None
    corrupt_when: str | None = None
    null_columns: tuple[str, ...] = ()
    null_pct: float = 1.0
    corrupt_pct: float = 5.0
    window_minutes: float = 30
    volume_anomalies: bool = False
    timing: Timing | None = None


class Surroundings(Protocol):
    """What a check can know beyond its own table."""

    schedule: Schedule
    environment: str

    def find(self, name: str, connection: str | None, catalog: str | None) -> "Target":
        """Another table, with whatever settings the suite has for it."""


class Segments(NamedTuple):
    column: str
    most: int
    only: str | None = None
    """The one that is being judged."""


class Window(str):
    """The source of a target's recent rows. It knows how it was made, so it can be replayed."""

    target: "Target"
    timeline: Timeline
    span: timedelta | None
    """None for all rows up to now, of which only the newest is asked."""


@dataclass(frozen=True)
class Target:
    table: Table
    settings: TableSettings
    dialect: Dialect
    now: datetime
    surroundings: Surroundings
    warehouse: Warehouse[Any] | None = None
    """Where that is not the suite's own."""
    segments: Segments | None = None
    memo: Memo | None = None
    """For a check that remembers."""

    def metric(self, aggregate: str) -> Metric:
        """Over the rows in the window."""
        return Metric(self._window, aggregate, self._grouping, self.warehouse, self.table.foreign)

    def rows(self, condition: str | None = None) -> Metric:
        """How many rows in the window meet the condition."""
        return self.metric(self.dialect.count_if(condition) if condition else "COUNT(*)")

    def newest_ever(self, timeline: Timeline) -> Metric:
        return self.metric(timeline.newest())._replace(source=self._up_to_now(timeline, None))

    def source(self, *conditions: str) -> str:
        """The rows, in or out of the window, that meet the table's filter and the conditions."""
        where = self.settings.where
        return self.dialect.source(self.table, [*conditions, where] if where else conditions)

    def listing(self, *conditions: str) -> str:
        """The rows being judged that meet the conditions: of the window, and of the segment."""
        scope = [self.clock.within(self.now - self.span, self.now)] if self.clock else []
        if self.segments and self.segments.only is not None:
            scope.append(f"{self._grouping.segment} = {self.dialect.literal(self.segments.only)}")
        return self.source(*scope, *(f"({condition})" for condition in conditions))

    @property
    def whole(self) -> "Target":
        return replace(self, settings=replace(self.settings, time_column=None))

    def joined(self, join: str) -> "Target":
        return replace(self, table=replace(self.table, sql=f"{self.table.sql} {join}"))

    def timeline(self, column: str) -> Timeline:
        return Timeline(self.dialect, self.table.column(column), self.settings.zone)

    @cached_property
    def clock(self) -> Timeline | None:
        """The time column, unless the whole table is checked."""
        if self.settings.time_column is None:
            return None
        try:
            return self.timeline(self.settings.time_column)
        except Failure as failure:
            cure = "set `time_column` to a timestamp or date, or to null for the whole table"
            raise Failure(f"{failure.cause} ({cure})") from None

    @property
    def local_zone(self) -> tzinfo:
        """Of working days and hours: the suite's, or failing that the table's."""
        zone = self.surroundings.schedule.zone
        return self.settings.zone if zone is UTC else zone

    @cached_property
    def span(self) -> timedelta:
        return timedelta(minutes=self.settings.window_minutes)

    @cached_property
    def scope(self) -> str:
        """Where rows were looked for, to follow "no rows" in a summary."""
        return f"in the last {duration(self.span)}" if self.clock else "in the table"

    @cached_property
    def _window(self) -> str:
        return self._up_to_now(self.clock, self.span) if self.clock else self.source()

    def _up_to_now(self, timeline: Timeline, span: timedelta | None) -> Window:
        window = Window(self.source(timeline.within(self.now - span if span else None, self.now)))
        window.target, window.timeline, window.span = self, timeline, span
        return window

    @cached_property
    def _grouping(self) -> Grouping:
        if self.segments is None:
            return Grouping()
        text = self.dialect.text(self.table.column(self.segments.column))
        return Grouping(f"COALESCE({text}, '{NO_SEGMENT}')", limit=self.segments.most + 1)
