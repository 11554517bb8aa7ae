"""Measures layers against the most that Lambda allows a function."""

from collections.abc import Iterable, Mapping
from importlib.metadata import distributions
from pathlib import Path

from tablewatch.model.errors import BadInput

LAMBDA_LIMIT = 250 * 2**20 - 2**16
"""For a function and its layers, unzipped, less some room for the function's own few lines."""


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def size_of_packages(site: Path, pins: Iterable[str]) -> int:
    """That of their installed files, and of the bytecode compiled from those."""
    names = (pin.partition("==")[0] for pin in pins)
    packages = (each for name in names for each in distributions(name=name, path=[str(site)]))
    files = {site / file for package in packages for file in package.files or ()}
    compiled = site.rglob("__pycache__/*.pyc")
    files |= {path for path in compiled if _source_of(path) in files}
    return sum(path.stat().st_size for path in files if path.is_file())


def too_large(environment: str, size: int, savings: Mapping[str, int]) -> BadInput:
    """`savings` has what leaving out each engine would save."""
    largest_first = sorted(savings, key=lambda engine: -savings[engine])
    choices = ", ".join(f"{engine} ({_mebibytes(savings[engine])})" for engine in largest_first)
    return BadInput(
        f"a function of {environment} would take {_mebibytes(size)} with its layers, and Lambda"
        f" allows 250 MiB. To save {_mebibytes(size - LAMBDA_LIMIT)}, take all the connections of"
        f" an engine out of {environment}, or move them to an environment of their own: {choices}"
    )


def _source_of(bytecode: Path) -> Path:
    return bytecode.parents[1] / f"{bytecode.name.partition('.')[0]}.py"


def _mebibytes(size: int) -> str:
    return f"{-(-size // 2**20)} MiB"
