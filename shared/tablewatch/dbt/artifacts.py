"""dbt's JSON files, of any version. Only the fields named here are decoded; the rest is skipped."""

import json
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from tablewatch.dbt.commands import Command
from tablewatch.model.errors import Failure

T = TypeVar("T")

MAX_BYTES = 400_000_000
"""What fits a function with 1 GB of memory."""


class BadArtifact(Failure):
    """The file itself is at fault, so fetching it again is no use."""


class Metadata(Struct):
    dbt_version: str | None = None
    generated_at: str | None = None
    invocation_id: str | None = None
    project_id: str | None = None
    project_name: str | None = None


class Config(Struct, gc=False):
    materialized: str | None = None
    full_refresh: Any = None
    meta: Any = None
    tags: Any = None
    severity: Any = None
    warn_if: Any = None
    error_if: Any = None


class DependsOn(Struct, gc=False):
    nodes: list[str] | None = None


class GenericTest(Struct, gc=False):
    name: str | None = None
    namespace: str | None = None
    kwargs: dict[str, Any] | None = None


class Node(Struct, gc=False):
    """A model, seed, snapshot, test, source, unit test, function or exposure."""

    resource_type: str | None = None
    name: str | None = None
    version: Any = None
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    identifier: str | None = None
    relation_name: str | None = None
    deferred: Any = None
    freshness: Any = None
    source_name: str | None = None
    path: str | None = None
    original_file_path: str | None = None
    tags: Any = None
    meta: Any = None
    source_meta: Any = None
    config: Config | None = None
    depends_on: DependsOn | None = None
    test_metadata: GenericTest | None = None
    column_name: str | None = None
    attached_node: str | None = None
    raw_code: str | None = None
    compiled_code: str | None = None
    compiled_sql: str | None = None

    def __post_init__(self) -> None:
        # Compiled SQL is the bulk of a manifest, and only a test's is ever run again.
        if self.resource_type != "test":
            self.compiled_code = self.compiled_sql = None

    @property
    def parents(self) -> list[str]:
        return (self.depends_on and self.depends_on.nodes) or []

    @property
    def ephemeral(self) -> bool:
        return self.config is not None and self.config.materialized == "ephemeral"

    @property
    def has_freshness_limit(self) -> bool:
        limits = self.freshness.values() if isinstance(self.freshness, dict) else ()
        return any(isinstance(limit, dict) and limit.get("count") is not None for limit in limits)


class OnlyAnId(Struct, gc=False):
    """A macro or a saved query. A run can give a result for it, so its id matters."""


class Manifest(Struct):
    nodes: dict[str, Node]
    metadata: Metadata | None = None
    sources: dict[str, Node] | None = None
    unit_tests: dict[str, Node] | None = None
    exposures: dict[str, Node] | None = None
    functions: dict[str, Node] | None = None
    macros: dict[str, OnlyAnId] | None = None
    saved_queries: dict[str, OnlyAnId] | None = None
    selectors: Any = None


class Timing(Struct, gc=False):
    name: str | None = None
    started_at: str | None = None
    completed_at: str | None = None


class Result(Struct, gc=False):
    """What came of one node, in `run_results.json` or `sources.json`."""

    unique_id: str | None = None
    status: Any = None
    """In lower case."""
    execution_time: float | None = None
    message: Any = None
    error: Any = None
    failures: Any = None
    timing: list[Timing] | None = None
    compiled_code: str | None = None
    batch_results: Any = None
    max_loaded_at: str | None = None
    max_loaded_at_time_ago_in_s: float | None = None

    def __post_init__(self) -> None:
        self.status = None if self.status is None else str(self.status).lower()
        if self.status in ("pass", "success"):
            self.compiled_code = None
        if isinstance(self.failures, str | float):
            whole = str(self.failures).removesuffix(".0")
            self.failures = int(whole) if whole.isdecimal() and len(whole) < 19 else self.failures


class Invocation(Struct):
    """One dbt command's `run_results.json` or `sources.json`."""

    results: list[Result]
    metadata: Metadata | None = None
    args: Command | None = None
    elapsed_time: float | None = None

    @property
    def command(self) -> Command:
        return self.args or Command()


def require_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise BadArtifact(f"{name} is larger than the limit of {MAX_BYTES:,} bytes")


def decode(name: str, data: bytes | bytearray | memoryview, kind: type[T]) -> T:
    try:
        try:
            return msgspec.json.decode(data, type=kind, strict=False)
        except msgspec.ValidationError:
            raise
        except ValueError as error:
            if "truncated" in str(error):
                raise
        # dbt writes with Python's json, which allows NaN and half a surrogate pair.
        plain = json.dumps(json.loads(bytes(data), parse_constant=str), ensure_ascii=False)
        return msgspec.json.decode(plain.encode(errors="replace"), type=kind, strict=False)
    except msgspec.ValidationError as error:
        raise BadArtifact(f"{name} is not as dbt writes it: {error}") from None
    except ValueError as error:
        raise BadArtifact(f"{name} is not valid JSON: {error}") from None
    except RecursionError:
        raise BadArtifact(f"{name} is nested too deeply; 500 levels are always read") from None


def instant(text: str) -> datetime:
    """dbt's times are in UTC, whether or not they say so. Raises `ValueError`."""
    time = datetime.fromisoformat(text)
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
