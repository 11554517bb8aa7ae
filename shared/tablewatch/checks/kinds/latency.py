from decimal import Decimal
from typing import Annotated

from pydantic import Field

from tablewatch.checks.engine.check import Verdict, passed
from tablewatch.checks.engine.check_run import CheckRun
from tablewatch.checks.engine.scans import Aggregate, Function, Steps, ValueType, count_if
from tablewatch.checks.options.limits import exceeds
from tablewatch.checks.time.column import TimeColumn
from tablewatch.checks.windows.window_check import Measurement, Window, WindowCheck
from tablewatch.config.fields import Minutes, Name
from tablewatch.model.errors import Failure
from tablewatch.model.findings import Status
from tablewatch.model.words import minutes_in_words

_NOISE_SECONDS = 0.000_005
"""Subtracting two times as floats can be off by this much."""


class Latency(WindowCheck):
    """A percentile of the time from one column to another. Rows that lack either are ignored."""

    key = "latency"
    headline = "Late data"
    metric_name = "latency_minutes"
    is_rate = True
    limits = ("max_minutes",)

    start: Name = Field(validation_alias="from")
    """The column with the earlier time."""
    to: Name | None = None
    """The column with the later time. By default it is the table's time column."""
    percentile: Annotated[float, Field(gt=0, le=100)] = 95
    """Out of 100."""
    max_minutes: Minutes
    """The longest that this percentile may be."""

    def require_valid(self) -> None:
        if self.percentile < 1:
            raise ValueError("`percentile` is out of 100, such as 95")

    @property
    def subject(self) -> str:
        return f"p{self.percentile:g} from {self.start}" + (f" to {self.to}" if self.to else "")

    def measurements(self, run: CheckRun, time: TimeColumn | None) -> Steps[list[Measurement]]:
        target = run.target
        if not (end := (yield from (target.time_of(self.to) if self.to else target.time()))):
            raise Failure("latency needs `to`, since the table has no time column")
        start, years = (yield from target.time_of(self.start)), (run.now.year - 2, run.now.year)
        gap = f"({end.instant_seconds(*years)} - {start.instant_seconds(*years)})"
        fraction = round(self.percentile / 100, 12)
        aggregate = Aggregate(Function.PERCENTILE, ValueType.FLOAT, (gap,), fraction=fraction)
        # Some engines only estimate a percentile, so the verdict comes from counting.
        late = count_if(f"{gap} > {self.max_minutes * 60 + _NOISE_SECONDS}")
        timed = count_if(f"{gap} IS NOT NULL")
        return [Measurement(target, time, {"gap": aggregate, "late": late, "timed": timed})]

    def judge(self, window: Window) -> Verdict:
        limit, values = self.max_minutes, window.values
        if not values["timed"]:
            return Verdict(Status.SKIPPED, f"no rows with both times {window.scope}", None, limit)
        minutes = round(values["gap"], 5) / 60
        is_late = exceeds(values["late"], values["timed"], 100 - Decimal(str(self.percentile)))
        found, allowed = minutes_in_words(minutes, limit), minutes_in_words(limit)
        summary = f"latency {self.subject} is {found} {window.scope} (limit {allowed})"
        return Verdict(passed(not is_late), summary, minutes, limit)
