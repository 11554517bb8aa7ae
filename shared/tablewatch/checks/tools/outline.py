"""Lists a suite's checks without a connection, from the tables that its last run saw."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from tablewatch.checks.engine.check import Check
from tablewatch.checks.engine.check_run import SIDE_ERRORS, side_key
from tablewatch.checks.engine.state import StoredCheck
from tablewatch.checks.engine.target import TableSettings
from tablewatch.checks.kinds.standard import CorruptRecords, NullValues
from tablewatch.checks.suites.keys import match_stored
from tablewatch.checks.suites.selection import Selection, Sightings
from tablewatch.checks.suites.suite_run import SELECTION
from tablewatch.model.findings import Key
from tablewatch.model.units import Outline
from tablewatch.warehouses.catalog import is_glob, matcher

if TYPE_CHECKING:
    from tablewatch.checks.suites.suite import Suite

_READ_ONLY_BY = {
    NullValues: ("null_columns", "null_pct"),
    CorruptRecords: ("corrupt_when", "corrupt_pct"),
    None: ("volume_anomalies",),  # it adds a check, and changes no other
}


def outline(suite: "Suite", sightings: Sightings, stored: Iterable[StoredCheck]) -> Outline:
    by_table = defaultdict[str, list[StoredCheck]](list)
    for each in stored:
        by_table[each.key.table].append(each)
    seen = sorted({*by_table, *(name for names in sightings.values() for name in names)})
    patterns = {rule.pattern for rule in suite.rules.rules}
    # A glob that is new may match more than has been seen, so it also stands for itself.
    matches = {
        pattern: [*filter(matcher(pattern), seen), *([] if sightings.get(pattern) else [pattern])]
        for pattern in filter(is_glob, patterns)
    }
    found = Outline(selections={Key(pattern, SELECTION) for pattern in patterns})
    for selected in Selection(suite.rules, {}, matches, is_internal=lambda name: False):
        settings = selected.settings(suite.rules.defaults, suite.owner)
        earlier = by_table.get(selected.name, [])
        for check, key, _ in match_stored(selected.name, selected.checks(settings), earlier):
            found.checks[key] = check.options_digest, _settings_of(check, settings)
            found.side_keys[key] = [side_key(key, about) for about in SIDE_ERRORS]
    return found


def _settings_of(check: Check, settings: TableSettings) -> dict[str, object]:
    """Without those that only a standard check of another kind reads."""
    unread = [n for kind, names in _READ_ONLY_BY.items() if kind is not type(check) for n in names]
    return {name: value for name, value in vars(settings).items() if name not in unread}
