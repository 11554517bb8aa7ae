"""Works out which dbt environment a dbt Core command ran in."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from tablewatch.dbt.commands import FRESHNESS
from tablewatch.dbt.core.target_files import Execution, TargetFiles
from tablewatch.dbt.judging.failures import key_name
from tablewatch.dbt.state import DEFAULT, EnvironmentState, UnitState
from tablewatch.model.findings import Key


class EnvironmentName(NamedTuple):
    name: str
    certain: bool


@dataclass
class EnvironmentNames:
    files: TargetFiles
    state: UnitState
    given: str | None
    """`--dbt-env`."""

    def assign(self, execution: Execution, incidents: Collection[Key]) -> EnvironmentName:
        """Also records what the command shows of the environment, for later ones that show less."""
        found, schemas = self._find(execution), self._schemas(execution)
        if not execution.artifact:
            return found
        environment = self.state.environments.setdefault(found.name, EnvironmentState())
        if not self.given and not _is_provisional(found.name):
            for name in [name for name in self.state.environments if _is_provisional(name)]:
                self._take_over(name, found.name, execution, incidents)
        environment.schemas = schemas or environment.schemas
        return found

    def _find(self, execution: Execution) -> EnvironmentName:
        if name := self.given or (execution.log.target if execution.log else None):
            return EnvironmentName(name, True)
        if execution.artifact and execution.command.target:
            return EnvironmentName(execution.command.target, True)
        profile = self.files.checkout.profile(execution.command)
        name = execution.command.target or (
            profile.default_target if execution.flags_known else None
        )
        if not name:
            return EnvironmentName(self._inferred(execution, profile.default_target), False)
        # A misspelt target may be why dbt broke, and no good build would ever come there.
        known = self.state.environments.get(name, EnvironmentState()).listed_at
        return EnvironmentName(name, bool(execution.artifact or known or name in profile.targets))

    def _inferred(self, execution: Execution, default_target: str | None) -> str:
        """For a command that shows no target, from its schemas and from what else is known."""
        environments, beside = self.state.environments, self.files.run_results
        guesses = [self._find(beside).name] if beside and beside is not execution else []
        if not execution.artifact:
            return next(iter(guesses or (environments if len(environments) == 1 else ())), DEFAULT)
        guesses += [default_target] if default_target else []
        if not (schemas := self._schemas(execution)):
            return next(iter(guesses), DEFAULT)
        alike = [name for name, known in environments.items() if _alike(known.schemas, schemas)]
        unlocated = [name for name, known in environments.items() if not known.schemas]
        candidates = [
            *(name for name in guesses if name in alike),
            *(alike if len(alike) == 1 else filter(_is_provisional, alike)),
            *(name for name in (*guesses, DEFAULT) if name in unlocated),
            f"{DEFAULT} ({schemas[0]})" if DEFAULT in environments else DEFAULT,
        ]
        return candidates[0]

    def _schemas(self, execution: Execution) -> list[str]:
        return self.files.project.schemas if self.files.manifest_id == execution.id else []

    def _take_over(
        self, provisional: str, name: str, execution: Execution, incidents: Collection[Key]
    ) -> None:
        """Merges runs that showed no target into a named environment, if they were its runs."""
        environments, schemas = self.state.environments, self._schemas(execution)
        old, new = environments[provisional], environments[name]
        keys = [key for key in incidents if key.name.startswith(key_name(provisional, ""))]
        if old.schemas and schemas:
            same = _alike(old.schemas, schemas)
        else:
            default_target = self.files.checkout.profile(execution.command).default_target
            same = provisional == DEFAULT and (
                name == default_target or (execution.flags_known and not execution.command.target)
            )
        if same:
            del environments[provisional]
            new.listed_at = max(new.listed_at, old.listed_at)
            new.times |= {id: t for id, t in old.times.items() if t >= new.times.get(id, 0)}
            new.unresolved = old.unresolved | new.unresolved
            new.incomplete = old.incomplete | new.incomplete
            new.inherited += [key.name for key in keys]
        elif not old.schemas and execution.command.which == FRESHNESS:
            # Version 0.1.0 could not tell the target of `source freshness`, even if it was named.
            new.inherited += [key.name for key in keys if key.check == "source"]


def _is_provisional(name: str) -> bool:
    return name.partition(" (")[0] == DEFAULT


def _alike(some: Collection[str], others: Collection[str]) -> bool:
    """A project gains and loses schemas, so one set need only contain the other."""
    return bool(some and others) and ({*some} <= {*others} or {*others} <= {*some})
