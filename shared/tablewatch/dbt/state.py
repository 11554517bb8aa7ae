"""What a dbt unit stores between runs. Times are seconds since 1970."""

from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import Struct

from tablewatch.dbt.judging.conditions import Unresolved
from tablewatch.dbt.judging.jobs import Breakage
from tablewatch.model.clock import Clock, is_mistaken

DEFAULT = "default"
"""The environment of dbt Core runs whose target is not known."""


class Present(NamedTuple):
    """The time that a collection is for, which `--now` can set, and the real clock."""

    run_time: datetime
    clock: Clock

    @property
    def real_time(self) -> datetime:
        return datetime.fromtimestamp(self.clock(), UTC)

    def is_future(self, time: float) -> bool:
        return is_mistaken(datetime.fromtimestamp(time, UTC), self.run_time, self.clock)


class EnvironmentState(Struct, omit_defaults=True):
    listed_at: float = 0
    """When the latest manifest was parsed."""
    times: dict[str, float] = {}
    """Of the latest verdict on each job and node; 0 for a node that has had none."""
    unresolved: dict[str, Unresolved] = {}
    """For failing nodes. One that is missing here failed in an ordinary run."""
    incomplete: dict[str, tuple[str, float]] = {}
    """Nodes whose tables were last built with `--empty` or `--sample`: which of them, and when."""
    schemas: list[str] = []
    """Where its models are built, which identifies it when dbt names no target."""
    inherited: list[str] = []
    """The key names of incidents that were opened before the environment's name was known."""

    @property
    def latest(self) -> float:
        return max([self.listed_at, *self.times.values()])


class UnitState(Struct, kw_only=True):
    environments: dict[str, EnvironmentState] = {}
    breakages: dict[str, list[tuple[Breakage, float]]] = {}
    """By the key name of a job's incident, each with when it last broke."""

    def forget_future_times(self, present: Present) -> None:
        """One time in the future would make every later run look late."""
        for environment in self.environments.values():
            if present.is_future(environment.latest):
                times = environment.times.items()
                environment.times = {id: 0 if present.is_future(t) else t for id, t in times}
                environment.listed_at = 0
