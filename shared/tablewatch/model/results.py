"""A row of `dq_results`."""

from datetime import datetime
from typing import Any

from msgspec import Struct, json

from tablewatch.model.findings import Status
from tablewatch.model.incidents import StateChange


class Result(Struct, kw_only=True, gc=False):
    """One check's verdict on one table."""

    check_id: str
    check_type: str
    table_name: str
    status: Status
    severity: str
    state_change: StateChange
    metric_value: float | None
    threshold_value: float | None
    metric_name: str | None
    details: str
    """A JSON object. The properties below read from it."""
    check_timestamp: datetime
    catalog_name: str | None
    environment: str
    bundle_name: str
    run_id: str

    @property
    def parsed_details(self) -> dict[str, Any]:
        return json.decode(self.details, type=dict[str, Any])

    @property
    def summary(self) -> str:
        """What was found, in words. It holds no values from rows."""
        return str(self.parsed_details["summary"])

    @property
    def name(self) -> str:
        """Tells it from the table's other checks of its type: its `name`, or else its columns."""
        return str(self.parsed_details.get("name", ""))

    @property
    def failing_rows_sql(self) -> str | None:
        """For a failed row rule, a query that lists the bad rows."""
        return self.parsed_details.get("failing_rows_sql")
