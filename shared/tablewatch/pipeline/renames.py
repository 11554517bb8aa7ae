"""Decides which units are to take over the state of an earlier name."""

from collections.abc import Mapping

from tablewatch.model.log import Commit, UnitId
from tablewatch.model.units import Listing
from tablewatch.store.journal import Cursors, Journal, slug, undelivered


def renames(
    heads: Mapping[UnitId, Commit], cursors: Mapping[str, Cursors], listing: Listing
) -> dict[UnitId, UnitId]:
    """Each old name with its new one. A rename that was begun and cut short is among them."""
    found = {old: head.renamed_to for old, head in heads.items() if head.renamed_to}
    found = {old: new for old, new in found.items() if not heads[old].retired}
    listed = {unit.id for unit in listing.units}
    for unit in listing.units:
        head = heads.get(unit.id)
        if unit.id in found.values() or (head and not _can_be_replaced(head, cursors)):
            continue
        former = [unit.id._replace(name=name) for name in unit.renamed_from]
        sources = [heads[old] for old in former if old in heads and not heads[old].renamed_to]
        # A name that is back in the config, as after an undo, takes its state back.
        if listing.is_complete and head and (successor := _successor(head, heads)):
            sources.append(successor)
        free = [s for s in sources if s.unit not in listed and s.unit not in found]
        if free:
            found[max(free, key=lambda source: (not source.retired, source.time)).unit] = unit.id
    return found


def renames_of(journal: Journal, listing: Listing, unit: UnitId) -> dict[UnitId, UnitId]:
    """Those that must be carried out before the unit is run or retired."""
    head = journal.head(unit)
    if not (head and head.value.renamed_to):
        # Reading every record is too much for each run of thousands of units.
        claims = (each for each in listing.units if each.renamed_from)
        is_old = any(unit.name in each.renamed_from for each in listing.units)
        is_new = any(each.id == unit for each in claims) and (not head or head.value.retired)
        if not (is_old or is_new):
            return {}
    heads = {commit.unit: commit for commit in journal.heads(unit.monitor)}
    found = renames(heads, journal.all_cursors(unit.monitor), listing)
    return {old: new for old, new in found.items() if unit in (old, new)}


def _can_be_replaced(head: Commit, cursors: Mapping[str, Cursors]) -> bool:
    """Whether the name belongs to a retired unit that has nothing left to deliver."""
    done = cursors.get(slug(head.unit), {})
    return head.retired and not any(undelivered(head, done, queue) for queue in head.queues)


def _successor(head: Commit, heads: Mapping[UnitId, Commit]) -> Commit | None:
    """The running unit that has this name's state, however often it has been renamed since."""
    for _ in heads:
        if not head.renamed_to or head.renamed_to not in heads:
            break
        head = heads[head.renamed_to]
    return None if head.retired else head
