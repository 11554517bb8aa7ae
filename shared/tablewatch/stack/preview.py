"""What a push would do, as a monitor's function reports it to the command line."""

from typing import Literal

from msgspec import Struct

Change = Literal["added", "changed", "removed"]

IN_FOLDER = "<config>/"
"""Stands for the config folder in a problem, since the function has its own copy."""


class CheckChange(Struct):
    change: Change
    check: str
    tables: list[str]
    """A glob stands for the tables that no run has seen yet."""


class ClosedIncident(Struct):
    id: str
    table: str
    check: str


class UnitChange(Struct, kw_only=True):
    unit: str
    change: Change
    renamed_from: str | None = None
    keys: list[str] = []
    """The keys at the top of its file that differ."""
    checks: list[CheckChange] = []
    closes: list[ClosedIncident] = []
    rerouted: bool = False
    """Whether a route matches only one of its old and new names."""


class Preview(Struct, kw_only=True):
    live: int
    """The version that it is compared with."""
    settings: str | None
    """A digest of the deployed settings."""
    problems: list[str] = []
    units: list[UnitChange] = []
