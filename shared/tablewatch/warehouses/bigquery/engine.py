"""BigQuery, with a limit on what each statement may be billed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from time import monotonic
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, cast
from uuid import uuid4

from pydantic import Field, model_validator

from tablewatch.config.fields import Name
from tablewatch.credentials import Credential
from tablewatch.model.errors import Failure
from tablewatch.warehouses import logins
from tablewatch.warehouses.base import Estimate, Row
from tablewatch.warehouses.bigquery import login as google_login
from tablewatch.warehouses.bigquery.catalog import Resource, table_of
from tablewatch.warehouses.catalog import EVERYTHING, Table, Wanted
from tablewatch.warehouses.dialects.bigquery import BigQueryDialect
from tablewatch.warehouses.errors import QueryFailed, TooCostly, Unavailable
from tablewatch.warehouses.parallel import all_of
from tablewatch.warehouses.remote import REPLY_SECONDS, Remote, RemoteOptions, base_url

if TYPE_CHECKING:
    from google.cloud.bigquery import Client, QueryJob

MINIMUM_BILLED = 10 * 2**20
"""The least that is billed for each table that a query reads."""
DOLLARS_PER_TIB = 6.25
"""The on-demand list price in the US multi-region."""

_LOOK_UPS_A_SECOND = 90
"""BigQuery allows a user 100 calls a second of each method."""
_TRANSIENT_REASONS = re.compile("(job)?(backendError|rateLimitExceeded)", re.I)
# Hidden datasets that BigQuery makes for itself, for cached results and scripts' temporary tables.
_ANONYMOUS = re.compile("_(script)?[0-9a-f]{40}")
# The driver's own retries would go on for ten minutes, and cannot be cancelled.
_NO_RETRY: Any = None


class BigQueryOptions(RemoteOptions):
    """A connection to Google BigQuery."""

    bills_bytes = True
    secretless_logins = {"application_default": logins.GOOGLE_APPLICATION_DEFAULT}

    login: Literal["secret", "application_default"] = "secret"
    """How to log in: with the secret or, on a laptop, with application default credentials."""
    impersonate: Name | None = None
    """The email address of a service account to act as, after logging in."""
    project: Name | None = None
    """Runs and pays for the queries, and is the default catalog. By default, the login's."""
    location: Name | None = None
    """Where jobs run, such as EU. By default, each dataset's location."""
    max_bytes_billed: Annotated[int, Field(ge=MINIMUM_BILLED)] | None = 10 * 2**30
    """The most that one statement may be billed. Null lifts the limit."""
    endpoint: Name | None = None
    """An address to use in place of Google's, for Private Service Connect."""

    @model_validator(mode="after")
    def _normalise_endpoint(self) -> Self:
        self.endpoint = self.endpoint and base_url(self.endpoint)
        return self


class BigQuery(Remote[BigQueryOptions, "Client"]):
    options_type = BigQueryOptions
    dialect: ClassVar[BigQueryDialect] = BigQueryDialect()
    extra = "bigquery"

    def describe(
        self, catalog: str | None, schema: str | None, wanted: Wanted = EVERYTHING
    ) -> list[Table]:
        project = catalog or self.log_in().project
        datasets = [
            dataset
            for dataset, location in self._cached(project, partial(self._datasets, project))
            if self._is_asked_for(dataset, location, schema) and wanted.schema(dataset)
        ]
        listings = all_of(self, partial(self._table_names, project), datasets)
        paths = sorted(
            (project, dataset, name)
            for dataset, names in zip(datasets, listings, strict=True)
            for name in names
            if wanted.table(dataset, name)
        )
        started = monotonic()

        def paced(place: int) -> Table | None:
            self._pause(max(started + place / _LOOK_UPS_A_SECOND - monotonic(), 0))
            return self._table(paths[place])

        return [table for table in all_of(self, paced, range(len(paths))) if table]

    def path(self, catalog: str | None, *names: str) -> str:
        return self.dialect.path(catalog or self.log_in().project, *names)

    def estimate(self, sql: str) -> Estimate:
        job = self._call(lambda client: self._submit(client, sql, None))
        least = MINIMUM_BILLED * max(len(job.referenced_tables), 1)
        billed = max(job.total_bytes_processed or 0, least)
        limit = self.options.max_bytes_billed
        refusal = self._over_limit_message() if limit and billed > limit else None
        return Estimate(billed, billed / 2**40 * DOLLARS_PER_TIB, refusal)

    def _over_limit_message(self) -> str:
        most = self.options.max_bytes_billed
        limit = f"`max_bytes_billed` of {most:,}" if most else "project's limit on bytes billed"
        cure = "filter its partitions with `where`, or raise the limit (null lifts it)"
        return f"a query could exceed the {limit} on `{self.name}`; {cure}"

    def _is_asked_for(self, dataset: str, location: str, schema: str | None) -> bool:
        if schema:
            return dataset.lower() == schema.lower()
        return location.lower() == (self.options.location or location).lower()

    def _table_names(self, project: str, dataset: str) -> list[str]:
        def listed(client: Client) -> list[str]:
            found = client.list_tables(
                f"{project}.{dataset}", page_size=1000, retry=_NO_RETRY, timeout=REPLY_SECONDS
            )
            return [table.table_id for table in found]

        return self._cached(f"{project} {dataset}", partial(self._call, listed))

    def _table(self, path: tuple[str, str, str]) -> Table | None:
        """None if it has no columns, has been dropped since it was listed, or may not be seen."""
        from google.api_core.exceptions import Forbidden, NotFound
        from google.cloud.bigquery import DatasetReference

        def get(client: Client) -> Resource:
            reference = DatasetReference(*path[:2]).table(path[2])
            try:
                table = client.get_table(reference, retry=_NO_RETRY, timeout=REPLY_SECONDS)
            except (Forbidden, NotFound) as error:
                if isinstance(failure := self._translate_error(error), QueryFailed):
                    return {}
                raise failure or error from None  # throttling is a 403 too
            return table._properties

        resource = self._call(get)
        has_columns = resource.get("schema", {}).get("fields")
        return table_of(resource, path, self.dialect) if has_columns else None

    def _datasets(self, project: str) -> list[tuple[str, str]]:
        """Names and locations. Unlike SQL, the API is free and needs no project-wide rights."""

        def listed(client: Client) -> list[tuple[str, str]]:
            found = client.list_datasets(
                project, include_all=True, retry=_NO_RETRY, timeout=REPLY_SECONDS
            )
            return [
                (d.dataset_id, d._properties.get("location", ""))
                for d in found
                if not _ANONYMOUS.fullmatch(d.dataset_id)
            ]

        return self._call(listed)

    def _connect(self, credential: Credential) -> Client:
        from google.cloud.bigquery import Client

        identity, own_project = self._identity(credential)
        if not (project := self._in_environment(self.options.project) or own_project):
            raise Failure(f"connection `{self.name}` needs `project`")
        client = Client(
            project,
            identity,
            location=self.options.location,
            client_options={"api_endpoint": self.options.endpoint}
            if self.options.endpoint
            else None,
        )
        self._resources.callback(client.close)
        return client

    def _identity(self, credential: Credential) -> tuple[Any, str | None]:
        """Credentials that hold a token, and the project that they name."""
        from google.auth.exceptions import RefreshError
        from google.auth.transport.requests import Request

        request = partial(Request(), timeout=REPLY_SECONDS)
        if self.options.login == "application_default":
            identity, project = google_login.default_identity(self.name)
        else:
            identity = google_login.google_identity(credential, drive=True)
            project = credential.read(google_login.GoogleFile).project_id
        identity.refresh(request)
        if account := self._in_environment(self.options.impersonate):
            identity = google_login.impersonated(identity, account)
            try:
                identity.refresh(request)
            except RefreshError as error:
                if _is_outage(error):
                    raise
                cure = (
                    "give its login roles/iam.serviceAccountTokenCreator on that account, and"
                    " enable the IAM Service Account Credentials API"
                )
                cause = f"connection `{self.name}` may not impersonate {account}; {cure}"
                raise Failure(cause, str(error)) from None
        return identity, project

    def _submit(self, client: Client, sql: str, job_id: str | None) -> QueryJob:
        """Starts a job, or a dry run if there is no id. Repeating an id finds the same job."""
        from google.api_core.exceptions import Conflict
        from google.cloud.bigquery import QueryJobConfig

        config = QueryJobConfig(
            dry_run=job_id is None,
            use_query_cache=job_id is not None,
            labels={k: re.sub("[^a-z0-9_-]", "_", v.lower())[:63] for k, v in self.tags.items()},
            job_timeout_ms=round(self.timeout * 1000),
        )
        if self.options.max_bytes_billed:
            config.maximum_bytes_billed = self.options.max_bytes_billed
        try:
            return client.query(
                sql, config, job_id, retry=_NO_RETRY, job_retry=None, timeout=REPLY_SECONDS
            )
        except Conflict as conflict:
            # A job in a single region is found only by its location, which the message names.
            named = re.search(rf":([\w-]+)\.{job_id}", conflict.message)
            job: Any = client.get_job(
                job_id or "",
                location=named[1] if named else None,
                retry=_NO_RETRY,
                timeout=REPLY_SECONDS,
            )
            return cast("QueryJob", job)

    def _run(self, client: Client, sql: str, seconds: float) -> Iterator[Row]:
        from google.cloud.bigquery import DEFAULT_RETRY

        submit = partial(self._submit, client, sql, f"tablewatch_{uuid4().hex}")
        try:
            job = self._while_unavailable(submit)
        except KeyboardInterrupt:
            with suppress(Exception):  # the job may have been accepted, and this finds it
                submit().cancel(retry=_NO_RETRY, timeout=REPLY_SECONDS)
            raise
        with self._stoppable(partial(job.cancel, retry=_NO_RETRY, timeout=REPLY_SECONDS)):
            self._wait_for_end(job, seconds)
        with self._lock:
            scanned = job.total_bytes_processed or 0
            self.usage.bytes_scanned = (self.usage.bytes_scanned or 0) + scanned
            self.usage.bytes_billed = (self.usage.bytes_billed or 0) + (job.total_bytes_billed or 0)
        try:
            with self._translating_errors():
                retry = DEFAULT_RETRY.with_timeout(REPLY_SECONDS)
                rows = job.result(retry=retry, job_retry=None, timeout=self.timeout)
        except Unavailable as failure:
            if not job.error_result:
                raise
            # BigQuery ran the job, so what is busy or down is something that it reads.
            raise self._failed_for_now(job.error_result.get("reason"), failure.detail) from None
        return chain([[field.name for field in rows.schema]], map(tuple, rows))

    def _wait_for_end(self, job: QueryJob, seconds: float) -> None:
        submitted = started = monotonic()
        while job.state != "DONE":
            now = monotonic()
            if job.state == "PENDING":  # time in the queue does not show that a statement is slow
                started = now
            if now - started > seconds or now - submitted > self.timeout:
                raise self._timed_out()
            self._pause(min(0.05 + (now - submitted) / 5, 2))
            self._while_unavailable(partial(job.reload, retry=_NO_RETRY, timeout=REPLY_SECONDS))

    def _translate_error(self, error: Exception) -> Failure | None:
        import requests
        from google.api_core.exceptions import GoogleAPICallError, RetryError
        from google.auth.exceptions import GoogleAuthError, TransportError

        if isinstance(error, requests.RequestException | TransportError | RetryError):
            return self._unavailable(type(error).__name__, error)
        if isinstance(error, GoogleAuthError):
            is_outage = _is_outage(error)
            return self._unavailable("no token", error) if is_outage else self._refused(error)
        if not isinstance(error, GoogleAPICallError):
            return None
        first: dict[str, str] = next(iter(error.errors), {})
        status = error.code or 0
        reason, detail = first.get("reason", f"HTTP {status}"), first.get("message", error.message)
        if status == 401:
            return self._refused(detail)
        if reason == "bytesBilledLimitExceeded":
            return TooCostly(self._over_limit_message(), detail)
        if reason == "timeout" or ("timed out" in detail and reason == "stopped"):
            return self._timed_out()
        if reason in ("internalError", "jobInternalError"):
            return self._failed_for_now(reason, detail)
        if _TRANSIENT_REASONS.match(reason) or (not first and (status == 429 or status >= 500)):
            return self._unavailable(reason, detail)
        if reason in ("quotaExceeded", "billingNotEnabled") or "bigquery.jobs.create" in detail:
            return Failure(f"connection `{self.name}` may not run queries ({reason})", detail)
        return self._failed(reason, detail)


def _is_outage(error: Any) -> bool:
    """Google's library marks no failure to impersonate as retryable, but quotes the reply."""
    return bool(error.retryable or re.search(r'"code": (429|5\d\d)', str(error)))
