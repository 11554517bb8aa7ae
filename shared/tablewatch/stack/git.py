"""Which commit a config comes from, where it is in a git repository."""

import subprocess
from pathlib import Path

_DIRTY = "-dirty"


def commit_of(folder: Path) -> str | None:
    if not (commit := _git(folder, "rev-parse", "HEAD")):
        return None
    return commit + (_DIRTY if _git(folder, "status", "--porcelain") else "")


def lacks(folder: Path, commit: str) -> bool:
    """Whether the folder is a checkout, and that commit is not among its ancestors."""
    asked = ("merge-base", "--is-ancestor", "--end-of-options", commit.removesuffix(_DIRTY), "HEAD")
    is_whole = _git(folder, "rev-parse", "--is-shallow-repository") == "false"
    return is_whole and _git(folder, *asked) is None


def _git(folder: Path, *arguments: str) -> str | None:
    """None if it fails, as it does without git or outside a repository."""
    try:
        done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return done.stdout.decode(errors="replace").strip()
