"""Incidents about a job that broke with no failed node to explain it, and what ends them."""

from dataclasses import dataclass
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from tablewatch.dbt.commands import Command
from tablewatch.dbt.judging.conditions import LAPSE_SECONDS, covers

JOB = "job"
UNNAMED = "dbt"
"""The job of `dbt ingest` without `--job`."""
BUILDS = ("build", "run", "retry")

_PARTS_OF_BUILD = ("run", "test", "seed", "snapshot")
_MAX_RECENT = 500


class Breakage(Struct, omit_defaults=True, frozen=True):
    """What has to succeed in order to show that a broken job works again."""

    job: str
    commands: tuple[str, ...] = ()
    """Any one of them. Empty for any command at all."""
    selection: str | None = None
    """None for any. A command that selects nothing in particular will always do."""
    restriction: str = ""
    any_environment: bool = False
    """Set where it is not known which environment broke."""

    @classmethod
    def of(cls, job: str, command: Command) -> "Breakage":
        if not command.which:
            return cls(job)
        commands = (
            (command.which, "build") if command.which in _PARTS_OF_BUILD else (command.which,)
        )
        return cls(job, commands, command.selection, command.restriction)

    def is_ended_by(self, command: Command) -> bool:
        if not self.commands:
            return True
        return (
            (command.which or "build") in self.commands
            and (self.selection is None or command.selection in ("", self.selection))
            and covers(command.restriction, self.restriction)
        )


class Outcome(Enum):
    PASSED = auto()
    NODES_FAILED = auto()
    """The nodes have incidents of their own, so this opens none for the job."""
    BROKE = auto()


@dataclass(frozen=True)
class JobVerdict:
    job: str
    id: str
    """Of its incident within an environment. One job can have one for each of dbt's commands."""
    outcome: Outcome
    command: Command | None = None
    """None where the whole job ran as it is defined, which tries whatever broke."""
    breakage: Breakage | None = None

    def tries(self, breakage: Breakage) -> bool:
        return self.command is None or breakage.is_ended_by(self.command)


class RecentCommand(Struct, array_like=True):
    scope: str
    job: str
    which: str | None
    selection: str
    time: float


def job_id(job: object) -> str:
    return f"{JOB}.{job}"


def is_job(id: str) -> bool:
    return id.startswith(f"{JOB}.")


def with_latest(recent: list[RecentCommand], latest: RecentCommand) -> list[RecentCommand]:
    def identity(each: RecentCommand) -> object:
        return each.scope, each.job, each.which, each.selection

    others = (each for each in recent if identity(each) != identity(latest))
    kept = [each for each in others if latest.time - each.time < LAPSE_SECONDS]
    return [*kept, latest][-_MAX_RECENT:]


def presumed_breakage(
    job: str, command: Command, flags_known: bool, recent: list[RecentCommand], anywhere: bool
) -> Breakage:
    """For dbt Core, where a job is known only by the commands that it has been seen to run."""
    recent = [each for each in recent if each.job == job]
    breakage = Breakage.of(job, command)
    if not command.which and (job == job_id(UNNAMED) or any(e.which in BUILDS for e in recent)):
        breakage = Breakage(job, BUILDS)
    selections = {each.selection for each in recent if each.which in breakage.commands}
    if command.which and flags_known:
        # A selection that has never worked may be a typing mistake, and never be run again.
        selection = command.selection if command.selection in ("", *selections) else None
    else:
        selection = "" if "" in selections else None
    return replace(breakage, selection=selection, any_environment=anywhere)
