"""The results that doctor reports."""

from enum import StrEnum

from msgspec import Struct

VERSION = 1


class Health(StrEnum):
    FAILED = "FAILED"
    WARNING = "WARNING"
    SKIPPED = "SKIPPED"
    PASSED = "PASSED"


class Diagnosis(Struct, frozen=True):
    status: Health
    kind: str
    name: str
    summary: str
    detail: str = ""
    """A service's error text. It can quote rows, so it is shown to the user and never logged."""
    fix: str = ""
    function: str | None = None
    """The deployed function that tried it."""


class Reply(Struct):
    """A deployed function's answer."""

    version: int
    diagnoses: list[Diagnosis] = []
    problems: str = ""
    """Mistakes in the deployed config, which keep it from trying anything."""
