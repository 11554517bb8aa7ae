"""A table as its checks see it during one run."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from time import monotonic
from typing import Any, Protocol
from zlib import crc32

from tablewatch.checks.engine.scans import (
    ROWS,
    GroupKey,
    Question,
    Scan,
    Source,
    Steps,
    ask,
    oldest,
)
from tablewatch.checks.engine.state import TableFacts
from tablewatch.checks.engine.statements import from_clause
from tablewatch.checks.engine.unions import MOST_COLUMNS, MOST_ROWS
from tablewatch.checks.time.column import Interval, Period, TimeColumn
from tablewatch.checks.time.formats import EXPRESSION, formatted, infer_format
from tablewatch.checks.time.timing import Timing
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Owner
from tablewatch.model.schedule import Schedule, daily_read_due
from tablewatch.model.words import duration
from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.catalog import NUMBERS, TIMES, Column, Kind, Table, Version
from tablewatch.warehouses.sql import readonly

SMALL_TABLE = 1_000_000
"""Up to this many rows, a rule is tried on the whole table each time that the table changes."""
LARGE_TABLE = 10_000_000
"""Above this many rows, the whole table is looked at only once a day."""

HISTORIES_IN_A_RUN = 500
NO_SEGMENT = "(null)"

_DAY = timedelta(days=1)
_SHORTEST_WINDOW = timedelta(minutes=30)
_LONGEST_SEGMENT = 200
_SAMPLED_ROWS = 200


@dataclass(frozen=True)
class TableSettings:
    """What a suite says about one table, after every entry that selects it has been applied."""

    time_column: str | None
    owner: Owner
    time_column_may_be_absent: bool = False
    """True for the default name on a table that no layer lists."""
    time_format: str | None = None
    zone: tzinfo = UTC
    where: str | None = None
    corrupt_when: str | None = None
    null_columns: tuple[str, ...] = ()
    null_pct: float = 1.0
    corrupt_pct: float = 5.0
    window_minutes: float | None = None
    volume_anomalies: bool = False
    skip_empty: bool = True
    timing: Timing | None = None

    def window(self, schedule: Schedule) -> timedelta:
        if self.window_minutes:
            return timedelta(minutes=self.window_minutes)
        return max(_SHORTEST_WINDOW, schedule.every)

    def local_zone(self, schedule: Schedule) -> tzinfo:
        """Of days and working hours: the suite's, or failing that the table's."""
        return self.zone if schedule.zone is UTC else schedule.zone

    def window_start(self, schedule: Schedule, end: datetime) -> datetime:
        """A window of whole days follows the local clock, so it may have 23 or 25 hours."""
        window = self.window(schedule)
        if window % _DAY:
            return end - window
        return (end.astimezone(self.local_zone(schedule)) - window).astimezone(UTC)


class TableFinder(Protocol):
    def find(self, name: str, connection: str | None, catalog: str | None) -> "Target":
        """Another table, with whatever settings the suite has for it."""


@dataclass
class RunContext:
    """What all the checks of one run share."""

    now: datetime
    schedule: Schedule
    environment: str
    facts: TableFacts
    deadline: float | None = None
    if_changed: bool = False
    """Whether a table that has not changed may be left unread."""
    has_state: bool = True
    """False if no earlier run is remembered, and this one will not be. See `Check.needs_state`."""
    replay: bool = False
    """True in a backtest, where rows are only ever added, and in the order of their times."""
    histories_left: float = field(default_factory=lambda: HISTORIES_IN_A_RUN)
    """How many more tables may have their past read, which bounds a large suite's first runs."""
    _pasts_read: set[str] = field(default_factory=set)
    tables: TableFinder = field(init=False)

    def may_read_past(self, target: "Target") -> bool:
        if target.table.sql not in self._pasts_read and self.histories_left > 0:
            self._pasts_read.add(target.table.sql)
            self.histories_left -= 1
        return target.table.sql in self._pasts_read

    @property
    def has_time_left(self) -> bool:
        """Whether to start work that could also wait for the next run."""
        return self.deadline is None or self.deadline - monotonic() > 120


@dataclass(frozen=True, eq=False)
class Target:
    table: Table
    settings: TableSettings
    warehouse: Warehouse[Any]
    context: RunContext
    version: Version = field(default_factory=Version)
    has_sql: bool = True
    """Whether any of its checks may hold a user's SQL."""
    _times: dict[str, TimeColumn] = field(default_factory=dict, init=False)
    _windows: dict[TimeColumn, Interval] = field(default_factory=dict, init=False)
    _future_rows: dict[TimeColumn, Question] = field(default_factory=dict, init=False)

    @property
    def name(self) -> str:
        return f"{self.table.schema}.{self.table.name}"

    @cached_property
    def all_rows(self) -> Scan:
        """Those that meet the table's `where`."""
        if where := self.settings.where:
            self.require_no_text_order(where)
        return self.unfiltered.where(where) if where else self.unfiltered

    @cached_property
    def unfiltered(self) -> Scan:
        table, rows = self.table, self.version.rows
        small = rows is not None and rows <= SMALL_TABLE
        columns = table.columns if self._can_be_in_union else ()
        source = Source(table.sql, self.warehouse, table.foreign, small, table.shortcuts, columns)
        return Scan(source, (table.required,) if table.required else ())

    def where(self, condition: str) -> "Target":
        """The same table, with only the rows that also meet the condition."""
        both = " AND ".join(filter(None, (self.settings.where, condition)))
        return replace(self, settings=replace(self.settings, where=both))

    def rows(self, period: Period | None) -> Scan:
        return Scan(self.all_rows.source, self.all_rows.filters, period)

    def subquery(self, columns: str, scan: Scan) -> Scan:
        """The rows of `SELECT columns FROM scan`."""
        sql = f"(SELECT {columns} FROM {from_clause(scan)}) AS tablewatch_rows"
        return Scan(scan.source.derived(sql))

    def require_no_text_order(self, condition: str) -> None:
        """In a CSV, one odd value makes a column text, and as text 10 comes before 9."""
        if self.table.types_are_inferred:
            for name in readonly.ordered_columns(condition, self.warehouse.dialect.name):
                if (column := self.table.find(name)) and column.kind is Kind.TEXT:
                    kind = f"{column.native}, and would be compared as text"
                    raise Failure(f"column `{column.name}` is {kind}")

    def segment_key(self, name: str) -> GroupKey:
        """A long value is cut, and ends with its hash so that it stays distinct."""
        column, dialect = self.table.column(name), self.warehouse.dialect
        text = dialect.text(column)
        if column.kind in (Kind.TEXT, Kind.NESTED, Kind.BINARY, Kind.OTHER):
            cut = f"SUBSTR({text}, 1, {_LONGEST_SEGMENT}) || '... ' || {dialect.digest(text)}"
            text = f"CASE WHEN LENGTH({text}) > {_LONGEST_SEGMENT} THEN {cut} ELSE {text} END"
        return GroupKey(f"COALESCE({text}, '{NO_SEGMENT}')", is_text=True)

    @cached_property
    def time_column(self) -> str | None:
        """None where the table has none, so that its checks judge all rows."""
        name = self.settings.time_column
        absent = name and self.settings.time_column_may_be_absent and not self.table.find(name)
        return None if absent else name

    def time(self) -> Steps[TimeColumn | None]:
        if not self.time_column:
            return None
        try:
            return (yield from self.time_of(self.time_column))
        except _NotATime as failure:
            cure = "set `time_column` to a timestamp or date, or to null for the whole table"
            raise Failure(f"{failure.cause} ({cure})") from None

    def time_of(self, name: str) -> Steps[TimeColumn]:
        """Any column that holds times. The first run reads some values to see their format."""
        if name not in self._times:
            column, dialect = self._time_source(name), self.warehouse.dialect
            if column.kind in TIMES:
                self._times[name] = TimeColumn(dialect, column, self.settings.zone)
            else:
                time_format = self.settings.time_format if name == self.time_column else None
                if time_format in (None, "iso"):
                    time_format = yield from self._format_of(column)
                self._times[name] = formatted(column, time_format, self.settings.zone, dialect)
        return self._times[name]

    def size(self) -> Steps[int]:
        """About how many rows the table has. Anything above `LARGE_TABLE` may be given as that."""
        if self.version.rows is not None:
            return self.version.rows
        facts, now = self.context.facts, self.context.now
        if (rows := facts.size(self.table.sql, now)) is None:
            some = self.first_rows("1 AS one", self.unfiltered, LARGE_TABLE + 1)
            (answer,) = yield [Question(some, {"rows": ROWS}, is_preliminary=True)]
            if isinstance(answer, Failure):
                return LARGE_TABLE + 1  # the check's own query will show what is wrong
            facts.record_size(self.table.sql, rows := answer[()]["rows"], now)
        return rows

    @cached_property
    def window_start(self) -> datetime:
        return self.settings.window_start(self.context.schedule, self.context.now)

    def window(self, time: TimeColumn) -> Interval:
        if time not in self._windows:
            self._windows[time] = time.interval(self.window_start, self.context.now)
        return self._windows[time]

    def first_future_row(self, time: TimeColumn) -> Question:
        """Its checks share this question, so that it is answered once."""
        if time not in self._future_rows:
            future = time.period(Interval(time.position(self.context.now), None))
            self._future_rows[time] = Question(self.rows(future), {"first": oldest(time)})
        return self._future_rows[time]

    @cached_property
    def window_length(self) -> timedelta:
        return self.settings.window(self.context.schedule)

    @cached_property
    def in_the_window(self) -> str:
        return f"in the last {duration(self.window_length)}"

    @property
    def local_zone(self) -> tzinfo:
        return self.settings.local_zone(self.context.schedule)

    def daily_read_due(self, read_at: datetime) -> datetime:
        return daily_read_due(read_at, self.context.schedule, self.warehouse.sleeps)

    @cached_property
    def fingerprint(self) -> str | None:
        """Differs whenever the table's rows, columns or settings may. None if that is unknown."""
        if self.why_always_read:
            return None
        settings = self.settings
        columns = " ".join(f"{column.name} {column.native}" for column in self.table.columns)
        described = (
            self.timeline,
            str(self.local_zone),
            self.window_length,
            settings.corrupt_when,
            settings.null_columns,
        )
        return f"{self.version.token} {crc32(f'{columns} {described}'.encode()):x}"

    @cached_property
    def why_always_read(self) -> str | None:
        settings, dialect = self.settings, self.warehouse.dialect.name
        if not self.context.has_state:
            return "nothing is stored"
        if not self.version.token:
            return self.version.why_unknown
        time = self.time_column if self._is_expression else None
        texts = filter(None, (settings.where, settings.corrupt_when, time))
        return next(filter(None, (readonly.outside_input(sql, dialect) for sql in texts)), None)

    @cached_property
    def timeline(self) -> str:
        """Differs when positions that were stored earlier no longer mean the same rows."""
        settings = self.settings
        described = self.time_column, settings.time_format, str(settings.zone), settings.where
        return f"{crc32(repr(described).encode()):x}"

    @property
    def _can_be_in_union(self) -> bool:
        """A user's SQL may name the table or all of its columns, which differ in a union."""
        table, rows = self.table, self.version.rows
        if (
            not table.can_be_in_union
            or self.has_sql
            or self.settings.corrupt_when
            or self._is_expression
        ):
            return False
        return rows is not None and rows <= MOST_ROWS and len(table.columns) <= MOST_COLUMNS

    @property
    def _is_expression(self) -> bool:
        return looks_like_sql(self.time_column or "") and not self.table.find(
            self.time_column or ""
        )

    def _time_source(self, name: str) -> Column:
        try:
            column = self.table.column(name)
        except Failure as missing:
            if not looks_like_sql(name):
                raise _NotATime(missing.cause) from None
            sql = readonly.enclosed(name, self.warehouse.dialect.name, False)
            return Column(name, Kind.OTHER, EXPRESSION, sql)
        if column.kind not in (*TIMES, *NUMBERS, Kind.TEXT):
            raise _NotATime(f"column `{column.name}` is {column.native}, not a timestamp or a date")
        return column

    def _format_of(self, column: Column) -> Steps[str]:
        facts, name = self.context.facts, f"{self.table.sql} {column.sql} {column.native}"
        if known := facts.time_format(name):
            return known
        present = self.unfiltered.where(f"{column.sql} IS NOT NULL")
        text = self.warehouse.dialect.text(column)
        some = self.first_rows(f"SUBSTR({text}, 1, 40) AS sampled", present, _SAMPLED_ROWS)
        values = some.grouped(GroupKey("sampled", is_text=True))
        (groups,) = yield from ask(Question(values, {"rows": ROWS}, is_preliminary=True))
        if not groups:  # any format finds no rows in an empty column
            return "iso_local" if column.kind is Kind.TEXT else "epoch_seconds"
        if not (found := infer_format(sample for (sample,) in groups)):
            forms = "ISO text, yyyymmdd or an epoch"
            cause = f"`{column.name}` is {column.native}, not a timestamp or a date"
            raise _NotATime(f"{cause}, and its values are not {forms}")
        facts.record_time_format(name, found)
        return found

    def first_rows(self, columns: str, scan: Scan, limit: int) -> Scan:
        sql = f"(SELECT {columns} FROM {from_clause(scan)} LIMIT {limit}) AS tablewatch_rows"
        return Scan(scan.source.derived(sql))


class _NotATime(Failure):
    pass


def looks_like_sql(name: str) -> bool:
    """Whether a `time_column` that names no column is meant as an expression."""
    return any(sign in name for sign in "(+|:/*")
