"""Compares a config that is about to be pushed with the live one. It queries no warehouse."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from tablewatch import wiring
from tablewatch.config import nodes
from tablewatch.config.fields import fits, listed
from tablewatch.config.units import require_known_environments
from tablewatch.deployment import Deployment
from tablewatch.lambdas.host import Host
from tablewatch.model.errors import BadInput, Failure
from tablewatch.model.findings import Key
from tablewatch.model.incidents import Incident
from tablewatch.model.log import Commit, UnitId
from tablewatch.model.units import Listing, Outline, Unit
from tablewatch.pipeline.attempt import Attempt
from tablewatch.pipeline.renames import renames
from tablewatch.stack.config_files import DamagedConfig, settings_digest, stored_files, write_files
from tablewatch.stack.preview import (
    IN_FOLDER,
    Change,
    CheckChange,
    ClosedIncident,
    Preview,
    UnitChange,
)


def preview(host: Host, monitor: str, files: str, now: datetime) -> Preview:
    """`files` is the digest of the stored files. Without one, nothing is compared."""
    assert host.live_config
    deployment, live = host.deployment(), host.live_config.version(host.alarms)
    answer = Preview(live=live.number, settings=settings_digest(host.config))
    if not files:
        return answer
    try:
        before = wiring.units(replace(deployment, config=host.live_config.folder(live)), monitor)
    except DamagedConfig as damage:  # a push is the cure
        before = Listing(problems=[BadInput(damage.cause)])
    with TemporaryDirectory() as name:
        write_files(stored_files(host.store, files), folder := Path(name))
        after = wiring.units(replace(deployment, config=folder), monitor)
        # Trouble that is there without these files, as with a settings table, stops no push.
        problems = [p for p in after.problems if str(p) not in map(str, before.problems)]
        try:
            known = host.settings.known_environments | {host.environment}
            require_known_environments(folder, known)
        except BadInput as problem:
            problems.append(problem)
        answer.problems = [str(problem).replace(f"{name}/", IN_FOLDER) for problem in problems]
        if not problems:
            answer.units = list(_Comparison(deployment, monitor, now).changes(before, after))
    return answer


@dataclass(frozen=True)
class _Comparison:
    deployment: Deployment
    monitor: str
    now: datetime

    def changes(self, before: Listing, after: Listing) -> Iterator[UnitChange]:
        journal = self.deployment.journal
        heads = {commit.unit: commit for commit in journal.heads(self.monitor)}
        moves = renames(heads, journal.all_cursors(self.monitor), after)
        old_names = {new: old for old, new in moves.items()}
        old_units, new_units = ({u.id: u for u in each.units} for each in (before, after))
        for unit in (unit for unit in after.units if unit.path):
            # Where a name has yet to run, the store knows nothing of its rename.
            for other in before.units if unit.id not in old_units else ():
                is_related = (
                    other.id.name in unit.renamed_from or unit.id.name in other.renamed_from
                )
                if is_related and other.id not in new_units:
                    old_names.setdefault(unit.id, other.id)
            old_id = old_names.get(unit.id, unit.id)
            old = old_units.get(unit.id) or old_units.get(old_id)
            if not old or (old.id, old.definition) != (unit.id, unit.definition):
                yield self._edit(old, unit, old_id)
        running = {u for u, head in heads.items() if head.scheduled and not head.retired}
        leaving = {u for u, unit in old_units.items() if unit.path}
        if after.is_complete and not before.is_complete:
            leaving |= running
        for unit_id in sorted(leaving - new_units.keys() - {*old_names.values()}):
            closes = _closed(self._open_incidents(heads.get(unit_id)))
            yield UnitChange(unit=str(unit_id), change="removed", closes=closes)

    def _edit(self, old: Unit | None, new: Unit, old_id: UnitId) -> UnitChange:
        was, now_is, incidents = self._outlines(old, new, old_id)
        dropped = was.checks.keys() - now_is.checks.keys()
        gone = {key for check in dropped for key in (check, *was.side_keys.get(check, ()))}
        gone |= was.selections - now_is.selections
        is_renamed = old_id != new.id
        return UnitChange(
            unit=str(new.id),
            change="changed" if old or is_renamed else "added",
            renamed_from=old_id.name if is_renamed else None,
            keys=_changed_keys(old, new) if old else [],
            checks=_check_changes(was.checks, now_is.checks),
            closes=_closed([i for i in incidents if i.finding.key._replace(segment=None) in gone]),
            rerouted=is_renamed and self._is_rerouted(old_id, new.id),
        )

    def _outlines(
        self, old: Unit | None, new: Unit, stored_as: UnitId
    ) -> tuple[Outline, Outline, list[Incident]]:
        """Both are drawn from the tables that the unit's last run saw."""
        holder = copy(new)
        holder.id = stored_as
        journal, environment = self.deployment.journal, self.deployment.environment
        try:
            run = Attempt(holder, journal, environment=environment, time=self.now, dry_run=True)
            was = old.outline(run) if old else Outline()
            return was, new.outline(run), [*run.incidents.values()]
        except Failure:  # damaged state must not stop a push
            return old.outline(None) if old else Outline(), new.outline(None), []

    def _open_incidents(self, head: Commit | None) -> list[Incident]:
        entry = self.deployment.journal.latest_if_readable(head) if head else None
        return entry.open if entry else []

    def _is_rerouted(self, old: UnitId, new: UnitId) -> bool:
        matches = (route.match for route in self.deployment.settings.routes if route.match)
        globs = (listed(m.unit) for m in matches if fits(self.monitor, listed(m.monitor)))
        return any(fits(old.name, units) != fits(new.name, units) for units in globs)


def _changed_keys(old: Unit, new: Unit) -> list[str]:
    assert old.path
    assert new.path
    before, after = (
        nodes.read(path, is_foreign=True).mapping("the file") for path in (old.path, new.path)
    )
    was, now_is = ({str(k): v.content() for k, v in keys.items()} for keys in (before, after))
    return [
        key for key in was | now_is if was.get(key) != now_is.get(key) and key != "renamed_from"
    ]


def _check_changes(before: Mapping[Key, object], after: Mapping[Key, object]) -> list[CheckChange]:
    tables = defaultdict[tuple[Change, str], list[str]](list)
    for key in {**before, **after}:
        if key not in before:
            tables["added", _label(key)].append(key.table)
        elif key not in after:
            tables["removed", _label(key)].append(key.table)
        elif before[key] != after[key]:
            tables["changed", _label(key)].append(key.table)
    return [CheckChange(*about, sorted(names)) for about, names in sorted(tables.items())]


def _closed(incidents: list[Incident]) -> list[ClosedIncident]:
    return [ClosedIncident(i.id, i.finding.key.table, _label(i.finding.key)) for i in incidents]


def _label(key: Key) -> str:
    return f"{key.check} {key.name}".strip()
