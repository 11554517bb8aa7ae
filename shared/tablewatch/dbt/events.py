"""A run as New Relic events, under the names that its dbt integration uses."""

from collections.abc import Iterator, Mapping
from itertools import islice

from msgspec import Struct

from tablewatch.clients.newrelic import Account, Event, batches, flat, flat_values
from tablewatch.dbt.artifacts import Config, GenericTest, Result, Timing
from tablewatch.dbt.error_classes import UNKNOWN, error_class
from tablewatch.dbt.failed_rows import Sample
from tablewatch.dbt.project import TESTS
from tablewatch.dbt.runs import DbtRun, error_text
from tablewatch.model.errors import Failure
from tablewatch.model.units import ExportBatch
from tablewatch.store.formats import unpack

JOB_RUN, RESOURCE_RUN, FAILED_ROW = "dbt_job_run", "dbt_resource_run", "dbt_failed_test_row"

_MAX_RUN_ATTRIBUTES = 200
"""Leaves room for a resource's and a row's, within New Relic's limit."""
_ALWAYS_LISTED = ("model", "seed", "snapshot", "test")
_NO_CONFIG, _NO_TEST, _NO_TIMING = Config(), GenericTest(), Timing()
_NOT_RUN = Result(status="None")


class RunEvents(Struct):
    """Every event has the run's attributes, which are kept once.

    None has a timestamp: New Relic drops one over a day old, and alert conditions skip a late one.
    """

    shared: Event
    finished: float
    own: list[Event]

    def __iter__(self) -> Iterator[Event]:
        return (self.shared | event for event in self.own)

    def for_account(self, account: Account | None) -> "RunEvents":
        """Error text can quote rows, so its class replaces it unless rows may go there."""
        if account and account.rows:
            return self
        own = [_with_error_class(e, "error") if _hides_error(e) else e for e in self.own]
        return RunEvents(_with_error_class(self.shared, "run_status_message"), self.finished, own)


def _hides_error(event: Event) -> bool:
    """A model inherits `alert_failed_test_rows` from a project-wide setting, but is no test."""
    return "error" in event and not (
        event.get("alert_failed_test_rows") == "true" and event["resource_type"] == "test"
    )


def _with_error_class(event: Event, attribute: str) -> Event:
    if attribute not in event:
        return event
    return event | {attribute: error_class(str(event[attribute])) or UNKNOWN}


def events_of(run: DbtRun, samples: Mapping[str, Sample]) -> RunEvents:
    project = run.project
    listed = [id for id, n in project.manifest.nodes.items() if n.resource_type in _ALWAYS_LISTED]
    resources = {id: _resource(run, id) for id in dict.fromkeys([*listed, *run.results])}
    rows = [
        resources[id]
        | flat({"eventType": FAILED_ROW} | {f"field_{n}": c for n, c in enumerate(row, 1)})
        for id, sample in samples.items()
        for row in ([[_error_cell(sample)]] if isinstance(sample, Failure) else sample)
    ]
    shared = {"collector": "tablewatch"} | dict(islice(run.attributes.items(), _MAX_RUN_ATTRIBUTES))
    own: list[Event] = [{"eventType": JOB_RUN}, *resources.values(), *rows]
    return RunEvents(shared, run.finished.timestamp(), own)


def _error_cell(failure: Failure) -> str:
    return ": ".join(filter(None, ("error", failure.cause, failure.detail)))


def _resource(run: DbtRun, id: str) -> Event:
    project, result = run.project, run.results.get(id, _NOT_RUN)
    node, alert_config, kind = project.node(id), project.alert_config(id), project.kind(id)
    config = node.config or _NO_CONFIG
    timing = _NO_TIMING
    for phase in result.timing or ():
        if phase.name == "execute":
            timing = phase
    attributes = {
        "eventType": RESOURCE_RUN,
        "unique_id": id,
        "resource_type": kind,
        "name": project.node_name(id),
        "status": "None" if result.status is None else str(result.status),
        "execution_time": result.execution_time,
        "error": error_text(result),
        "execute_started_at": timing.started_at,
        "execute_completed_at": timing.completed_at,
        "team": alert_config.team or run.attributes["run_team"],
        "alert_failed_test_rows": "true" if alert_config.wants_rows else "false",
        "failed_test_rows_limit": alert_config.row_limit,
        "slack_mentions": alert_config.mentions,
        "message": alert_config.message,
        "database_name": node.database,
        "schema_name": node.schema,
        "alias": node.alias,
        "tags": node.tags or config.tags or None,
        "path": node.path,
        "original_file_path": node.original_file_path,
        "meta": node.meta or None,
        "meta_config": config.meta or None,
    }
    if kind in TESTS:
        test, tested = node.test_metadata or _NO_TEST, project.tested(id)
        attributes |= {
            "test_column_name": node.column_name or (test.kwargs or {}).get("column_name"),
            "test_model_name": tested and project.node_name(tested),
            "test_namespace": test.namespace,
            "test_parameters": test.kwargs or None,
            "test_short_name": test.name,
            "severity": config.severity,
            "warn_if": config.warn_if,
            "error_if": config.error_if,
            "failures": result.failures if isinstance(result.failures, int) else None,
        }
    elif kind == "source":
        attributes["max_loaded_at"] = result.max_loaded_at
        attributes["max_loaded_at_time_ago_in_s"] = result.max_loaded_at_time_ago_in_s
    return flat_values(attributes)


def upload(account: Account, export: ExportBatch) -> None:
    """Progress is counted in events, so an interrupted upload goes on after its last batch."""
    events = unpack(export.data, RunEvents).for_account(account)
    types = dict.fromkeys(str(event["eventType"]) for event in events.own[export.position :])
    known = {kind for kind in types if _sent_by_another_collector(account, kind, events)}
    steps = [
        step
        for step, event in enumerate(events.own)
        if step >= export.position and event["eventType"] not in known
    ]
    sent = 0
    for batch in batches(events.shared | events.own[step] for step in steps):
        account.post(batch)
        sent += batch.events
        export.advance(steps[sent - 1] + 1)


def _sent_by_another_collector(account: Account, kind: str, events: RunEvents) -> bool:
    """Our own events do not count: they may be the first half of this very upload."""
    run_id = str(events.shared["run_id"]).replace("\\", "\\\\").replace("'", "\\'")
    rows = account.query(
        f"SELECT uniques(run_id) FROM {kind} WHERE run_id IN ('{run_id}') AND collector IS NULL"
        f" SINCE {int(events.finished - 3600) * 1000}"
    )
    return any(row.get("uniques.run_id") or row.get("members") for row in rows or ())
