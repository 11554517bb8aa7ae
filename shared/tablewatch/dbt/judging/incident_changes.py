"""Decides how one run changes a unit's incidents.

Runs may arrive in any order, and the one that finished last decides.
"""

from collections import defaultdict
from collections.abc import Collection

from msgspec.structs import replace

from tablewatch.dbt.commands import EMPTY, SAMPLE
from tablewatch.dbt.judging.conditions import LAPSE_SECONDS, Conditions, Unresolved, covers
from tablewatch.dbt.judging.failures import key_name, split_key_name
from tablewatch.dbt.judging.jobs import (
    BUILDS,
    JOB,
    UNNAMED,
    Breakage,
    JobVerdict,
    Outcome,
    is_job,
    job_id,
)
from tablewatch.dbt.judging.verdicts import NodeVerdict, Verdicts
from tablewatch.dbt.state import DEFAULT, EnvironmentState, Present, UnitState
from tablewatch.model.findings import Finding, Key, Severity, recovery


class IncidentChanges:
    """Updates `state`, which the caller must store in the same commit as the changes."""

    def __init__(
        self, state: UnitState, run: Verdicts, incidents: Collection[Key], present: Present
    ) -> None:
        state.forget_future_times(present)
        self._state, self._run, self._now = state, run, present.clock()
        self._environment = environment = state.environments.setdefault(
            run.scope, EnvironmentState()
        )
        times = {run.started, run.finished, *(verdict.time for verdict in run.nodes)}
        self._future = {time for time in times if present.is_future(time)}
        self._latest = environment.latest if self._future else 0
        self._findings: dict[Key, Finding | None] = {}
        """The last word on each key, where None removes its incident."""
        self._job_keys = [key for key in incidents if key.check == JOB]
        self._node_keys = defaultdict[str, list[Key]](list)
        still_open = {key.name for key in incidents}
        state.breakages = {name: v for name, v in state.breakages.items() if name in still_open}
        inherited = still_open.intersection(environment.inherited)
        environment.inherited = sorted(inherited)
        for key in incidents:
            scope, id = split_key_name(key.name, run.scope)
            if (scope == run.scope or key.name in inherited) and not is_job(id):
                self._node_keys[id].append(key)

        for verdict in run.nodes:
            self._apply_node(verdict)
        for job in run.jobs:
            self._apply_job(job)
        self.has_latest_manifest = self._apply_manifest()

    @property
    def findings(self) -> list[Finding]:
        return [finding for finding in self._findings.values() if finding]

    @property
    def removed(self) -> list[Key]:
        return [key for key, finding in self._findings.items() if finding is None]

    def _order(self, time: float) -> float:
        """A run dated in the future has just happened, on a wrong clock.

        It counts as no earlier than any run so far, and must not make later ones look late.
        """
        return self._latest if time in self._future else time

    def _real(self, time: float) -> float:
        return self._now if time in self._future else time

    def _apply_node(self, verdict: NodeVerdict) -> None:
        environment, id, time = self._environment, verdict.id, self._order(verdict.time)
        # A node that is not known has left the manifest since, if this run is older than that.
        if time < environment.times.get(id, environment.listed_at):
            return
        conditions = self._with_inputs(verdict)
        unresolved = None
        if id in self._node_keys:
            unresolved = environment.unresolved.get(id) or Unresolved()
        if verdict.failed:
            counts = self._fail_node(verdict, conditions, unresolved)
        elif unresolved:
            counts = self._pass_failing_node(verdict, conditions, unresolved)
        else:
            counts = not conditions.restriction
        if counts:
            environment.times[id] = time

    def _with_inputs(self, verdict: NodeVerdict) -> Conditions:
        """A node that reads a table left empty by an earlier command proves just as little."""
        conditions, incomplete = verdict.conditions, self._environment.incomplete
        time = self._real(verdict.time)
        if incomplete and not conditions.restriction:
            marks = (incomplete[id] for id in verdict.reads if id in incomplete)
            inputs = {restriction for restriction, since in marks if time - since < LAPSE_SECONDS}
            if inputs:
                conditions = conditions._replace(restriction=EMPTY if EMPTY in inputs else SAMPLE)
        if not verdict.failed:
            if not conditions.restriction:
                incomplete.pop(verdict.id, None)
            elif conditions.restriction in (EMPTY, SAMPLE) and verdict.replaces_rows:
                incomplete[verdict.id] = (conditions.restriction, time)
        return conditions

    def _fail_node(
        self, verdict: NodeVerdict, conditions: Conditions, earlier: Unresolved | None
    ) -> bool:
        failure = self._run.failures[verdict.id]
        on_less_data = earlier and not covers(conditions.restriction, earlier.restriction)
        if on_less_data and failure.severity is Severity.WARNING:
            return False  # it would pass for an improvement
        unresolved = Unresolved.after_failure(earlier, conditions, self._real(verdict.time))
        self._environment.unresolved[verdict.id] = unresolved
        for key in self._node_keys.setdefault(verdict.id, [failure.key]):
            self._fail(key, failure)
        return True

    def _pass_failing_node(
        self, verdict: NodeVerdict, conditions: Conditions, unresolved: Unresolved
    ) -> bool:
        if verdict.executed_at(self._run.started) < unresolved.last_failed < verdict.time:
            return False  # it has failed since, in a run that overlapped this one
        left = unresolved.after_pass(conditions, verdict.replaces_rows)
        lapsed = self._real(verdict.time) - unresolved.last_failed >= LAPSE_SECONDS
        if left and (conditions.restriction or not lapsed):
            self._environment.unresolved[verdict.id] = left
            return False
        self._environment.unresolved.pop(verdict.id, None)
        for key in self._node_keys.pop(verdict.id):
            self._findings[key] = None if left else self._recovery(key)
        return True

    def _apply_job(self, verdict: JobVerdict) -> None:
        if verdict.breakage:
            self._break_job(verdict, verdict.breakage)
            return
        time, still_open = self._order(self._run.finished), False
        for key in self._job_keys:
            scope, id = split_key_name(key.name, self._run.scope)
            last = self._state.environments.get(scope, EnvironmentState()).times.get(id, 0)
            if time >= last or self._run.finished in self._future:
                still_open |= self._pass_broken_job(verdict, key) and id == verdict.id
        if not still_open:
            times = self._environment.times
            times[verdict.id] = max(time, times.get(verdict.id, 0))

    def _pass_broken_job(self, verdict: JobVerdict, key: Key) -> bool:
        """Gives whether the incident is about this job and environment, and stays as it is."""
        breakages, time = self._breakages(key), self._real(self._run.finished)
        here = [pair for pair in breakages if self._concerns(pair[0], key, verdict)]
        tried = [pair for pair in here if verdict.tries(pair[0])]
        if verdict.outcome is Outcome.NODES_FAILED:
            if tried:
                self._fail(key, self._run.job_failure)
            return bool(here) and not tried
        lapsed = [pair for pair in here if time - pair[1] >= LAPSE_SECONDS]
        if left := [pair for pair in breakages if pair not in tried and pair not in lapsed]:
            if here:
                self._state.breakages[key.name] = left
            return bool(here)
        self._state.breakages.pop(key.name, None)
        self._findings[key] = self._recovery(key) if tried else None
        return False

    def _break_job(self, verdict: JobVerdict, breakage: Breakage) -> None:
        time, times = self._order(self._run.finished), self._environment.times
        if time < times.get(verdict.id, 0):
            return
        times[verdict.id] = time
        failure, breakages = self._run.job_failure, self._state.breakages
        key = next((key for key in self._job_keys if self._continues(key, verdict)), None)
        earlier = breakages.get(key.name, []) if key else []
        key = key or failure.key
        others = [pair for pair in earlier if pair[0] != breakage]
        breakages[key.name] = [*others, (breakage, self._real(self._run.finished))]
        self._fail(key, failure)

    def _continues(self, key: Key, verdict: JobVerdict) -> bool:
        """Whether a job that broke belongs to this open incident."""
        _, id = split_key_name(key.name, self._run.scope)
        # An incident stored by version 0.1.0 stands for all of the job's commands.
        same_command = id == verdict.id or key.name not in self._state.breakages
        breakages = self._breakages(key)
        return same_command and any(self._concerns(each, key, verdict) for each, _ in breakages)

    def _concerns(self, breakage: Breakage, key: Key, verdict: JobVerdict) -> bool:
        scope, _ = split_key_name(key.name, self._run.scope)
        here = scope == self._run.scope or breakage.any_environment
        return here and breakage.job == verdict.job

    def _breakages(self, key: Key) -> list[tuple[Breakage, float]]:
        if known := self._state.breakages.get(key.name):
            return known
        # Version 0.1.0 did not record what broke.
        scope, id = split_key_name(key.name, self._run.scope)
        commands = BUILDS if id == job_id(UNNAMED) else ()
        breakage = Breakage(id, commands, any_environment=scope == DEFAULT)
        return [(breakage, self._real(self._run.finished))]

    def _apply_manifest(self) -> bool:
        """Removes the incidents of nodes that have left it, unless a later one is known."""
        environment, listed_at = self._environment, self._order(self._run.started)
        if not self._run.listed or listed_at < environment.listed_at:
            return False
        ran = {verdict.id for verdict in self._run.nodes}
        times = dict.fromkeys(self._run.listed, 0.0)
        for id, time in environment.times.items():
            if id in times or id in ran or time > listed_at or is_job(id):
                times[id] = time
        environment.listed_at, environment.times = listed_at, times
        environment.unresolved = {id: v for id, v in environment.unresolved.items() if id in times}
        environment.incomplete = {id: v for id, v in environment.incomplete.items() if id in times}
        for id, keys in self._node_keys.items():
            if id not in times:
                self._findings |= dict.fromkeys(keys)
        return True

    def _fail(self, key: Key, failure: Finding) -> None:
        """An open incident keeps its key and its group, or it would be announced again."""
        scope, _ = split_key_name(key.name, self._run.scope)
        group = key_name(scope, failure.owner.team or "")
        self._findings[key] = replace(failure, key=key, group=group)

    def _recovery(self, key: Key) -> Finding:
        return recovery(key, f"passed in run {self._run.run}")
