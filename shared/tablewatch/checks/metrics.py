"""What checks ask a warehouse for."""

from typing import Any, NamedTuple

from tablewatch.model.errors import Failure
from tablewatch.warehouses.base import Warehouse


class Grouping(NamedTuple):
    """Turns one number into many, by SQL expressions. At most `limit` rows are read.

    With `keys`, a value becomes a dict by the tuple of their values. With `segment`, that value or
    dict is given for each segment, in a dict by its text.
    """

    segment: str | None = None
    keys: tuple[str, ...] = ()
    limit: int | None = None

    @property
    def expressions(self) -> tuple[str, ...]:
        return (self.segment, *self.keys) if self.segment else self.keys


class Metric(NamedTuple):
    """A number to ask for. Metrics with one source share one scan, and equal ones are one."""

    source: str
    aggregate: str
    grouping: Grouping = Grouping()
    warehouse: Warehouse[Any] | None = None
    """Where that is not the suite's own."""
    foreign: bool = False
    """Whether its source is a `Table.foreign`, which must not share a statement."""

    @property
    def of_no_rows(self) -> Any:
        """Its value for a group that the answer leaves out."""
        return {} if self.grouping.keys else 0 if self.aggregate.startswith("COUNT") else None


Measurements = dict[Metric, Any | Failure]
