"""The `dbt_resource_run` event: what one run did with one model, test or source."""

from msgspec import Struct

from tablewatch.clients.newrelic import Value, flat_value
from tablewatch.dbt.artifacts import Config, GenericTest, Result
from tablewatch.dbt.project import TESTS
from tablewatch.dbt.runs import DbtRun, error_text

_NO_CONFIG, _NO_TEST, _NOT_RUN = Config(), GenericTest(), Result()


class ResourceEvent(Struct, tag_field="eventType", tag="dbt_resource_run", omit_defaults=True):
    """An attribute with no value is left out. A large run makes tens of thousands of these."""

    unique_id: str
    resource_type: str
    name: str
    status: str
    team: Value
    alert_failed_test_rows: str
    failed_test_rows_limit: int
    slack_mentions: str | None = None
    message: str | None = None
    execution_time: Value | None = None
    error: str | None = None
    database_name: str | None = None
    schema_name: str | None = None
    alias: str | None = None
    tags: Value | None = None
    path: str | None = None
    original_file_path: str | None = None
    meta: Value | None = None
    meta_config: Value | None = None
    execute_started_at: str | None = None
    execute_completed_at: str | None = None

    test_column_name: Value | None = None
    test_model_name: str | None = None
    test_namespace: str | None = None
    test_parameters: Value | None = None
    test_short_name: str | None = None
    severity: Value | None = None
    warn_if: Value | None = None
    error_if: Value | None = None
    failures: Value | None = None

    max_loaded_at: str | None = None
    max_loaded_at_time_ago_in_s: Value | None = None


def resource_event(run: DbtRun, id: str) -> ResourceEvent:
    project, result = run.project, run.results.get(id, _NOT_RUN)
    node, alert_config, kind = project.node(id), project.alert_config(id), project.kind(id)
    config = node.config or _NO_CONFIG
    event = ResourceEvent(
        unique_id=id,
        resource_type=kind,
        name=project.node_name(id),
        status=str(result.status),
        team=alert_config.team or run.attributes["run_team"],
        alert_failed_test_rows="true" if alert_config.wants_rows else "false",
        failed_test_rows_limit=alert_config.row_limit,
        slack_mentions=alert_config.mentions,
        message=alert_config.message,
        execution_time=flat_value(result.execution_time),
        error=error_text(result),
        database_name=node.database or None,
        schema_name=node.schema,
        alias=node.alias,
        path=node.path,
        original_file_path=node.original_file_path,
    )
    if tags := node.tags or config.tags:
        event.tags = flat_value(tags)
    if node.meta:
        event.meta = flat_value(node.meta)
    if config.meta:
        event.meta_config = flat_value(config.meta)
    for phase in result.timing or ():
        if phase.name == "execute":
            event.execute_started_at = phase.started_at
            event.execute_completed_at = phase.completed_at
    if kind in TESTS:
        test, tested = node.test_metadata or _NO_TEST, project.tested(id)
        column = node.column_name or flat_value((test.kwargs or {}).get("column_name"))
        event.test_column_name = column
        event.test_model_name = tested and project.node_name(tested)
        event.test_namespace = test.namespace
        event.test_parameters = flat_value(test.kwargs or None)
        event.test_short_name = test.name
        event.severity = flat_value(config.severity)
        event.warn_if = flat_value(config.warn_if)
        event.error_if = flat_value(config.error_if)
        event.failures = flat_value(result.failures) if isinstance(result.failures, int) else None
    elif kind == "source":
        event.max_loaded_at = result.max_loaded_at
        event.max_loaded_at_time_ago_in_s = flat_value(result.max_loaded_at_time_ago_in_s)
    return event
