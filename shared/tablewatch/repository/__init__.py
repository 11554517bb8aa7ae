"""Makes a team's own repository, and builds a stack there from the installed package."""

import shutil
from pathlib import Path

_PACKAGED = Path(__file__).with_name("stack")
STACK_FILES = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3]
"""The folder of the template: inside a wheel, and otherwise the root of the checkout."""

CONSTRAINTS = STACK_FILES / "requirements/dev.txt"
"""The versions of the libraries that the tests ran with."""


def copy_stack_files(repository: Path) -> None:
    """SAM needs them in a folder whose path does not depend on Python's version."""
    stack, unwanted = repository / ".stack", shutil.ignore_patterns("__pycache__")
    for name in ("events", "functions", "layers"):
        shutil.rmtree(stack / name, ignore_errors=True)
        shutil.copytree(STACK_FILES / name, stack / name, ignore=unwanted)
    shutil.copyfile(STACK_FILES / "template.yaml", stack / "template.yaml")
