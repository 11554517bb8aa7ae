"""Gives each of a table's checks the key that its incidents and its state go by.

A key is the table, the kind and the check's label. Two checks of a table can share all three. Such
twins are matched with what was stored, so that adding, editing or removing one does not hand its
incident to another.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from tablewatch.checks.engine.check import Check
from tablewatch.checks.engine.state import StoredCheck
from tablewatch.model.findings import Key


def match_stored(
    table: str, checks: Sequence[Check], stored: Sequence[StoredCheck]
) -> Iterator[tuple[Check, Key, StoredCheck | None]]:
    """`stored` holds what the table's checks stored in the last run."""
    matched: dict[int, StoredCheck] = {}
    left = list(stored)
    for sameness in (_same_options, _same_rule, _same_label, _renamed):
        for place, check in enumerate(checks) if left else ():
            if place not in matched and (found := _first(check, left, sameness)):
                matched[place] = found
                left.remove(found)
    twins = defaultdict[tuple[str, str], int](int)
    for check in checks:
        twins[check.check_type, check.label] += 1
    for place, check in enumerate(checks):
        found = matched.get(place)
        if found and found.label == check.label:
            yield check, found.key, found
            continue
        key = Key(table, check.check_type, check.label)
        if twins[check.check_type, check.label] > 1:
            key = _unused(key, check, (each.key for each in stored))
        yield check, key, found and replace(found, key=key, label=check.label)


def _first(check: Check, stored: list[StoredCheck], sameness: "_Sameness") -> StoredCheck | None:
    kind = check.check_type
    return next((each for each in stored if each.key.check == kind and sameness(check, each)), None)


def _same_options(check: Check, stored: StoredCheck) -> bool:
    return check.label == stored.label and check.options_digest == stored.options


def _same_rule(check: Check, stored: StoredCheck) -> bool:
    return check.label == stored.label and check.rule_digest == stored.rule


def _same_label(check: Check, stored: StoredCheck) -> bool:
    return check.label == stored.label


def _renamed(check: Check, stored: StoredCheck) -> bool:
    """It gets a new key, but goes on from the same rows and baseline."""
    return check.rule_digest == stored.rule


_Sameness = Callable[[Check, StoredCheck], bool]


def _unused(key: Key, check: Check, taken: Iterable[Key]) -> Key:
    """An edited twin keeps its mark, so a new one with its old options needs another."""
    name, names = f"{key.name} #{check.options_digest}".strip(), {each.name for each in taken}
    while name in names:
        name += "'"
    return key._replace(name=name)
