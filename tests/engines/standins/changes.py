"""What a cloud service knows of its tables' past, and the programs behind a stand-in do not."""

import copy
import re
from contextlib import contextmanager
from dataclasses import dataclass, field

_PART = r'(?:"(?:[^"]|"")+"|`(?:[^`]|``)+`|[\w-]+)'
_WRITE = re.compile(
    r"\s*(?P<verb>INSERT|UPDATE|DELETE|TRUNCATE|MERGE|CREATE|ALTER|OPTIMIZE|VACUUM)"
    r"(?: OR REPLACE)?(?: (?P<kind>INTO|FROM|TABLE|VIEW))?(?P<unless> IF NOT EXISTS)?"
    rf"\s+(?P<path>{_PART}(?:\.{_PART})+)",
    re.I,
)


@dataclass
class History:
    created: int = 0
    """Like `changed`, a number that is higher for anything that happened later."""
    changed: int = 0
    verbs: list[str] = field(default_factory=lambda: ["CREATE"])
    is_view: bool = False


class Changes:
    def __init__(self):
        self.writes = 0
        """Goes up with any statement that may have changed a table or the catalog."""
        self._tables = {}
        self._shown = None

    def note(self, sql):
        """Call it after each statement that succeeded."""
        if sql.lstrip("( \n").upper().startswith(("SELECT", "WITH", "SHOW", "COMMIT", "ROLLBACK")):
            return
        self.writes += 1
        if not (write := _WRITE.match(sql)):
            return
        name, verb = key(write["path"]), write["verb"].upper()
        if verb != "CREATE":
            history = self._tables.setdefault(name, History())
            history.verbs.append(verb)
            history.changed = self.writes
        elif not (write["unless"] and name in self._tables):
            is_view = (write["kind"] or "").upper() == "VIEW"
            self._tables[name] = History(self.writes, self.writes, is_view=is_view)

    def of(self, name):
        """`name` is `schema.table` in lower case."""
        return (self._tables if self._shown is None else self._shown).get(name, History())

    @property
    def is_lagging(self):
        return self._shown is not None

    @contextmanager
    def lagging(self):
        """Meanwhile the service describes its tables as they were, though queries see new rows."""
        self._shown = copy.deepcopy(self._tables)
        try:
            yield
        finally:
            self._shown = None


def key(path):
    """The `schema.table` of a path in SQL, in lower case."""
    parts = [
        p[1:-1].replace(p[0] * 2, p[0]) if p[0] in '"`' else p for p in re.findall(_PART, path)
    ]
    return ".".join(parts[-2:]).lower()
