"""A dbt command and the flags that decide what its results prove."""

from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

FRESHNESS = "freshness"
EMPTY, SAMPLE = "empty", "sample"

_EXECUTING = ("build", "run", "test", "seed", "snapshot", "retry", "run-operation", FRESHNESS)
_ONLY_COMPILING = ("compile", "docs", "generate", "list", "ls", "parse", "show")
_NAMES = {name: name for name in (*_EXECUTING, *_ONLY_COMPILING, "clone", "deps", "debug")} | {
    "docs": "generate",
    "snapshot-freshness": FRESHNESS,
}
_SPELLED_OUT = {"generate": "docs generate", FRESHNESS: "source freshness"}
_SWITCHES = {
    "--empty": "empty",
    "--full-refresh": "full_refresh",
    "-f": "full_refresh",
    "--defer": "defer",
}
_OPTIONS = {
    "--target": "target",
    "-t": "target",
    "--profile": "profile",
    "--profiles-dir": "profiles_dir",
    "--sample": "sample",
    "--selector": "selector",
}
_LOG_OPTIONS = ("--log-level", "--log-level-file", "--log-format", "--log-format-file")
"""These may come before the command, and their value `debug` is also a command's name."""
_LIST_OPTIONS = {
    **dict.fromkeys(("--select", "-s", "--models", "--model", "-m"), "select"),
    "--exclude": "exclude",
    **dict.fromkeys(("--resource-type", "--resource-types"), "resource_types"),
    **dict.fromkeys(
        ("--exclude-resource-type", "--exclude-resource-types"), "exclude_resource_types"
    ),
}


class Command(Struct):
    """The `args` of `run_results.json`, whose types differ between dbt's versions."""

    which: str | None = None
    target: str | None = None
    profile: str | None = None
    profiles_dir: str | None = None
    log_path: str | None = None
    macro: Any = None
    select: Any = None
    models: Any = None
    selector: Any = None
    exclude: Any = None
    resource_types: Any = None
    exclude_resource_types: Any = None
    empty: Any = None
    sample: Any = None
    full_refresh: Any = None
    defer: Any = None

    @property
    def title(self) -> str:
        """Such as `dbt docs generate`."""
        return f"dbt {_SPELLED_OUT.get(self.which, self.which)}" if self.which else "dbt"

    @property
    def only_compiles(self) -> bool:
        """Such a command reports every node as a success, though it runs none."""
        return self.which in _ONLY_COMPILING

    @property
    def executes(self) -> bool:
        return self.which in _EXECUTING

    @property
    def restriction(self) -> str:
        """What keeps the command from running its nodes on all of their data, if anything.

        A command that is not known to run nodes, such as `clone`, is itself the restriction.
        """
        if self.which and not self.executes:
            return self.which
        return EMPTY if self.empty else SAMPLE if self.sample else ""

    @property
    def selection(self) -> str:
        """Equal for commands that select alike, and empty for one that takes every node."""
        parts = {
            "": self.select or self.models or self.macro,
            "selector=": self.selector,
            "exclude=": self.exclude,
            "type=": self.resource_types,
            "exclude-type=": self.exclude_resource_types,
        }
        terms = {prefix + term for prefix, value in parts.items() for term in _terms(value)}
        return " ".join(sorted(terms - {"type=all", "type=default"}))

    def completed_by(self, other: "Command") -> "Command":
        """Fusion's artifacts record few flags, and `sources.json` none."""
        missing = {name: value for name, value in asdict(other).items() if not getattr(self, name)}
        return replace(self, **missing)


def parse_command(line: str) -> Command:
    """From a command line, as dbt's log or the name of a dbt Cloud step gives it."""
    found: dict[str, Any] = {}
    option = ""
    for word in (word.strip("`'\"") for word in line.replace("=", " ").split()):
        if word.startswith("-"):
            option = word
            if word in _SWITCHES:
                found[_SWITCHES[word]] = True
        elif option in _LIST_OPTIONS:
            found.setdefault(_LIST_OPTIONS[option], []).append(word)
        elif option in _OPTIONS:
            found[_OPTIONS[option]], option = word, ""
        elif option in _LOG_OPTIONS:
            option = ""
        elif word in _NAMES and "which" not in found:
            found["which"], option = _NAMES[word], ""
        elif found.get("which") == "run-operation" and not option:
            found.setdefault("macro", word)
    return Command(**found)


def _terms(value: object) -> list[str]:
    values = value if isinstance(value, list) else [value] if value else []
    return " ".join(map(str, values)).split()
