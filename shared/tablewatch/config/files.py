"""Finds the files of a config folder, with the same result on every kind of file system."""

from collections.abc import Iterator
from pathlib import Path

from tablewatch.model.errors import BadInput

SUFFIXES = (".yml", ".yaml", ".json")


def named(folder: Path, *names: str) -> list[Path]:
    """The folder's entries with any of these names, in any letter case."""
    return [path for path in _visible(folder) if path.name.lower() in names]


def files_under(folder: Path) -> list[Path]:
    return [path for top in named(folder.parent, folder.name) for path in _walk(top, ())]


def _walk(folder: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    if (real := folder.resolve()) not in ancestors:
        for path in _visible(folder):
            if path.is_dir():
                yield from _walk(path, (*ancestors, real))
            elif path.suffix.lower() in SUFFIXES or not path.exists():
                # A broken link may stand for a folder of units, so it must fail when it is read.
                yield path


def _visible(folder: Path) -> list[Path]:
    """Hidden entries are skipped, because editors and notebooks keep copies there."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not folder.is_symlink():
            return []
        # Treating the folder as empty would retire its units and close their incidents.
        raise BadInput(f"{folder}: cannot be read: {error.strerror}") from None
