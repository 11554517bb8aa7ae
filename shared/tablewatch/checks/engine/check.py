"""What a kind of check is: options from the config, and the steps from a table to verdicts."""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self
from zlib import crc32

from msgspec import Struct
from pydantic import Field, model_validator

from tablewatch.checks.engine.scans import Steps
from tablewatch.checks.engine.state import StoredCheck
from tablewatch.checks.engine.target import Target, looks_like_sql
from tablewatch.checks.time.timing import Timing
from tablewatch.config.decoding import decode, unknown_word
from tablewatch.config.fields import Name, Sql
from tablewatch.config.nodes import Node
from tablewatch.model.findings import Ending, Key, Severity, Status
from tablewatch.warehouses.dialect import Dialect
from tablewatch.warehouses.sql import readonly

if TYPE_CHECKING:
    from tablewatch.checks.engine.check_run import CheckRun

_ONLY_ABOUT_ALERTING = {
    *("name", "severity", "patience", "active_days", "active_hours", "holidays"),
    *("samples", "tolerance", "max_segments", "critical"),
}


class Verdict(Struct, gc=False):
    status: Status
    summary: str
    value: float | None = None
    limit: float | None = None
    details: dict[str, Any] = {}
    parts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    private: tuple[str, ...] = ()
    lingering: bool = False
    is_critical: bool = False
    """Whether it fails at the check's `critical` level, or as badly as an emptied table does."""
    ending: Ending | None = None
    """How the open incident ends, if not by recovering. With a failure, a new one then opens."""
    waiting: bool = False
    """Whether it is SKIPPED without having been tried, so that an open error stands."""


Verdicts = dict[str | None, Verdict]
"""By segment. The verdict on a table as a whole is under None."""


class Check(Timing):
    """The options of a check. One instance may serve many tables, so it holds no state."""

    key: ClassVar[str]
    headline: ClassVar[str]
    metric_name: ClassVar[str]
    usual_severity: ClassVar[Severity] = Severity.WARNING
    shorthand: ClassVar[str | None] = None
    """The option that `kind: value` sets."""
    has_segments: ClassVar[bool] = True
    follows_holidays: ClassVar[bool] = False
    """Whether it takes `holidays` from its table or suite. A bad row is bad on any day."""
    observes_when_inactive: ClassVar[bool] = False
    """Whether it must see the table on every run, although it then gives no verdict."""
    limits: ClassVar[tuple[str, ...]] = ()
    """The options that `critical` can set. They change the verdict, but not what is measured."""

    name: Name | None = None
    """Shown in messages. An incident follows the name, whatever else is edited."""
    severity: Severity | None = None
    """WARNING or CRITICAL. Each kind has a default."""
    critical: Node | None = None
    """The limits beyond which it is CRITICAL. Its own limits are then those of a WARNING."""
    where: Sql | None = None
    """A SQL condition. This check sees only the rows that meet it."""
    whole_table: bool = False
    """Judge all rows on every run, rather than the new ones."""
    by: Name | None = None
    """A column whose every value gets a verdict and an incident of its own."""
    max_segments: Annotated[int, Field(ge=1, le=1000)] = 50
    """The most values that `by` may have."""

    @classmethod
    def refused_options(cls) -> dict[str, str]:
        """The common options that this kind does not take, each with the end of its error."""
        refused = {} if cls.has_segments else {"by": ""}
        return refused | ({} if cls.limits else {"critical": "; set its `severity`"})

    @classmethod
    def offered_keys(cls) -> list[str]:
        useless = {*cls.refused_options(), *([] if cls.has_segments else ["max_segments"])}
        return [key for key in cls.config_keys() if key not in useless]

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        for option, advice in self.refused_options().items():
            if getattr(self, option):
                raise ValueError(f"this kind of check takes no `{option}`{advice}")
        if self.critical_level and self.severity is Severity.CRITICAL:
            raise ValueError("with `critical`, its own limits give a WARNING; take out `severity`")
        self.require_valid()
        return self

    @cached_property
    def critical_level(self) -> Self | None:
        """The same check with the limits under `critical` in place of all its own."""
        if not self.critical:
            return None
        is_bare = len(self.limits) == 1 and isinstance(self.critical.value, str)
        limits = {self.limits[0]: self.critical} if is_bare else self.critical.mapping("`critical`")
        if unknown := next((key for key in limits if key not in self.limits), None):
            raise unknown_word(limits[unknown], "limit", unknown, self.limits)
        keys = dict(zip(type(self).model_fields, self.config_keys(), strict=True))
        kept = self.model_fields_set - {"critical", *self.limits}
        options = {keys[name]: getattr(self, name) for name in kept} | limits
        return decode(self.critical.holding(options), type(self), "`critical`")

    def graded(self, judge: Callable[[Self], Verdict]) -> Verdict:
        """The verdict at the critical level if that fails, and otherwise at the check's own."""
        if self.critical_level and (verdict := judge(self.critical_level)).status is Status.FAILED:
            verdict.is_critical = True
            return verdict
        return judge(self)

    def severity_of(self, verdict: Verdict | None) -> Severity:
        """None is for an error, which may hide a critical failure."""
        if not self.critical:
            is_critical = verdict and verdict.is_critical
            return self.severity or (Severity.CRITICAL if is_critical else self.usual_severity)
        return Severity.CRITICAL if not verdict or verdict.is_critical else Severity.WARNING

    def narrowed(self, target: Target) -> Target:
        """The table as this check sees it."""
        if not self.where:
            return target
        return target.where(readonly.expression(self.where, target.warehouse.dialect))

    def timing(self, inherited: Timing | None) -> Timing | None:
        if inherited and inherited.holidays and not self.follows_holidays:
            inherited = inherited.model_copy(update={"holidays": None})
        return self.over(inherited)

    def require_valid(self) -> None:
        """Raises ValueError for options that do not go together."""

    def vet(self, dialect: Dialect) -> None:
        """Raises `BadInput` for SQL among its options that must not be run."""
        if self.where:
            readonly.expression(self.where, dialect)

    def evaluate(self, run: "CheckRun") -> Steps[Verdicts]:
        """Raising `Failure` makes this check, and only it, an ERROR.

        When `run.unchanged` is set, it should answer from its state if it can.
        """
        raise NotImplementedError

    def other_tables(self, target: Target) -> list[Target]:
        """The tables that it reads besides its own."""
        return []

    def why_always_read(self, dialect: Dialect) -> str | None:
        """Why its verdict can change while its tables do not."""
        return None

    def has_a_past(self, target: Target) -> bool:
        """Whether a backtest can tell what it would have said."""
        return bool(target.time_column) and not self.whole_table

    @property
    def needs_state(self) -> bool:
        """Whether it compares the table with its past. A run with no state then skips it."""
        return False

    def without_state(self) -> Self:
        """The check to evaluate in its place, in a run with no state."""
        return self

    def why_not_acceptable(self) -> str | None:
        """Why `tablewatch accept` cannot end its incidents."""
        return "it fails against a fixed limit; edit the suite, or add a silence"

    def stored_as(self, key: Key, start: datetime) -> StoredCheck:
        return StoredCheck(key, self.label, self.options_digest, self.rule_digest, start, self.by)

    @property
    def check_type(self) -> str:
        return self.key

    @property
    def title(self) -> str:
        return self.headline

    @property
    def measured(self) -> str:
        return self.metric_name

    @property
    def subject(self) -> str:
        """Tells it from other checks of its kind on the table, unless it is given a name."""
        return ""

    @property
    def other_connection(self) -> str | None:
        return None

    @cached_property
    def has_sql(self) -> bool:
        """Whether an option may be SQL. A time column's name can be an expression too."""
        values = (getattr(self, name) for name in self.model_fields_set)
        return any(isinstance(v, Sql) or (isinstance(v, str) and looks_like_sql(v)) for v in values)

    @cached_property
    def label(self) -> str:
        return self.name or (f"{self.subject} by {self.by}" if self.by else self.subject).strip()

    @cached_property
    def options_digest(self) -> str:
        return self._digest(set())

    @cached_property
    def rule_digest(self) -> str:
        return self._digest(_ONLY_ABOUT_ALERTING)

    def _digest(self, ignored: set[str]) -> str:
        """Options at their defaults are left out, so that adding an option changes no digest."""
        fields, names = type(self).model_fields, sorted(self.model_fields_set - ignored)
        given = [(n, _plain(v)) for n in names if (v := getattr(self, n)) != fields[n].default]
        return f"{crc32(repr(given).encode()):08x}"


def _plain(value: object) -> object:
    """A node's line must not count, since it changes when the file is edited above it."""
    if isinstance(value, list):
        return list(map(_plain, value))
    return value.content() if isinstance(value, Node) else value


def passed(holds: bool) -> Status:
    return Status.PASSED if holds else Status.FAILED


def no_rows(scope: str, limit: float | None) -> Verdict:
    """An empty window proves nothing, so it must not pass and end an incident."""
    return Verdict(Status.SKIPPED, f"no rows {scope}", None, limit, {"row_count": 0})
