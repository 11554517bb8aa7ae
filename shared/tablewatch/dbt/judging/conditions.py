"""How a node was run. A pass ends a failure only if it tried what failed."""

from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tablewatch.dbt.artifacts import Node, Result, instant
from tablewatch.dbt.commands import EMPTY, SAMPLE, Command
from tablewatch.dbt.project import Project

LAPSE_SECONDS = timedelta(days=14).total_seconds()
"""A failure that nobody has tried again for this long, while dbt runs on, is closed as removed."""

_DEFERRED = "defer"

Batch = tuple[float, float]
"""The start and end of one batch of a microbatch model, in seconds since 1970."""


class Conditions(NamedTuple):
    """Of one result."""

    restriction: str = ""
    """As `Command.restriction`; or that it read or built another schema's tables."""
    full_refresh: bool = False
    """Whether it rebuilt an incremental model."""
    built: tuple[Batch, ...] = ()
    failed: tuple[Batch, ...] = ()


ORDINARY = Conditions()


class Unresolved(Struct, omit_defaults=True):
    """What a pass has to try in order to end a node's incident."""

    last_failed: float = 0
    restriction: str = ""
    full_refresh: bool = False
    batches: list[Batch] = []

    @classmethod
    def after_failure(
        cls, earlier: "Unresolved | None", conditions: Conditions, time: float
    ) -> "Unresolved":
        restriction = conditions.restriction
        # Failed batches say exactly what is missing, so a backfill of them is enough.
        full_refresh = conditions.full_refresh and not conditions.failed
        batches = [] if restriction else list(conditions.failed)
        if earlier:
            batches += earlier.batches if restriction else earlier._not_built(conditions)
            if not covers(restriction, earlier.restriction):
                keep = covers(earlier.restriction, restriction)
                restriction = earlier.restriction if keep else ""
            # A model that fails without a full refresh too is just broken.
            full_refresh = full_refresh and earlier.full_refresh
        return cls(time, restriction, full_refresh, sorted(set(batches)))

    def after_pass(self, conditions: Conditions, replaces_rows: bool) -> "Unresolved | None":
        """None if nothing is left to try."""
        if not covers(conditions.restriction, self.restriction):
            return self
        if conditions.full_refresh or replaces_rows:
            return None
        # A model that passes without batches is no longer built in batches.
        batches = self._not_built(conditions) if conditions.built else []
        return replace(self, batches=batches) if batches or self.full_refresh else None

    def _not_built(self, conditions: Conditions) -> list[Batch]:
        spans = _joined(conditions.built)
        return [b for b in self.batches if not any(s[0] <= b[0] and b[1] <= s[1] for s in spans)]


def covers(passed: str, failed: str) -> bool:
    """Whether a run with the first restriction tries all that one with the second does."""
    return passed in ("", failed) or (passed, failed) == (SAMPLE, EMPTY)


def conditions_of(node: Node, result: Result, command: Command, project: Project) -> Conditions:
    restriction = command.restriction
    if node.resource_type == "unit_test" and restriction in (EMPTY, SAMPLE):
        return ORDINARY  # it reads only its fixtures
    if command.defer and not restriction and _tested_elsewhere(node, project):
        restriction = _DEFERRED
    rebuilt = False
    if (config := node.config) and config.materialized == "incremental":
        rebuilt = bool(command.full_refresh if config.full_refresh is None else config.full_refresh)
    if not (restriction or rebuilt or result.batch_results):
        return ORDINARY
    return Conditions(
        restriction, rebuilt, batches(result, "successful"), batches(result, "failed")
    )


def replaces_rows(node: Node, result: Result, conditions: Conditions) -> bool:
    """Whether the node's whole table was made anew, from as much input as the run gave it."""
    if node.resource_type == "seed":  # only recent versions of dbt apply `--empty` to seeds
        return str(result.message).endswith(" 0")
    appends = node.config and node.config.materialized == "incremental"
    is_model = node.resource_type == "model"
    return is_model and bool(node.parents) and (conditions.full_refresh or not appends)


def batches(result: Result, outcome: str) -> tuple[Batch, ...]:
    """A microbatch model's `successful` or `failed` batches. Other nodes have none."""
    try:
        return tuple(
            (instant(start).timestamp(), instant(end).timestamp())
            for start, end in result.batch_results[outcome]
        )
    except (KeyError, TypeError, ValueError):
        return ()


def _tested_elsewhere(node: Node, project: Project) -> bool:
    """Whether `--defer` made a test read another environment's table in place of this one's."""
    sql = node.compiled_code or node.compiled_sql
    return sql is not None and any(
        parent.deferred or (parent.relation_name or "") not in sql
        for parent in map(project.node, node.parents)
    )


def _joined(batches: Iterable[Batch]) -> list[Batch]:
    """Adjacent batches as one, since `batch_size` may have changed since the failure."""
    spans: list[Batch] = []
    for start, end in sorted(batches):
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans
