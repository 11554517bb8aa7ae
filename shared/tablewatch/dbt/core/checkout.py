"""The files of the dbt project around a target folder: `dbt_project.yml` and `profiles.yml`."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from tablewatch.dbt.commands import Command

_ENV_VAR = re.compile(r"""\{\{\s*env_var\(\s*['"](\w+)['"]\s*(?:,\s*['"](.*?)['"]\s*)?\)\s*\}\}""")


class Profile(NamedTuple):
    """Only the names of its targets are kept, never their credentials."""

    default_target: str | None = None
    targets: tuple[str, ...] = ()


class Checkout:
    def __init__(self, target: Path, project: str | None) -> None:
        """Looks for the project above `target`, then where dbt would. It need not be there."""
        self.root, self._settings = target.resolve().parent, ""
        for folder in (*target.resolve().parents, Path(_variable("PROJECT_DIR") or ".")):
            text = _read(folder / "dbt_project.yml")
            if text and (not project or _setting(text, "name") == project):
                self.root, self._settings = folder, text
                break
        self.name = project or _setting(self._settings, "name")

    def log(self, command: Command) -> Path:
        named = filter(None, (_variable("LOG_PATH"), command.log_path))
        paths = (Path(folder, "dbt.log") for folder in named)
        return next(filter(os.path.isfile, paths), self.root / "logs/dbt.log")

    def profile(self, command: Command) -> Profile:
        """The one that `command` used, as far as it can be found on this machine."""
        import yaml

        named = command.profiles_dir or _variable("PROFILES_DIR")
        folders: list[str | Path] = [named, self.root] if named else [self.root, ".", "~/.dbt"]
        text = next(filter(None, (_read(Path(folder, "profiles.yml")) for folder in folders)), "")
        name = command.profile or _setting(self._settings, "profile") or self.name
        try:
            profile = yaml.load(text, yaml.BaseLoader)[name]
            target = _variable("TARGET") or _rendered(profile.get("target", "default"))
            return Profile(target, tuple(profile["outputs"]))
        except (yaml.YAMLError, AttributeError, KeyError, TypeError):
            return Profile()


def _setting(text: str, key: str) -> str | None:
    """Found without parsing the file, since a syntax error in it may be why dbt broke."""
    value = re.search(rf"""^['"]?{key}['"]?\s*:\s*['"]?([\w-]+)""", text, re.MULTILINE)
    return value[1] if value else None


def _rendered(target: str) -> str | None:
    """None for Jinja other than a plain `env_var`."""
    if call := _ENV_VAR.fullmatch(target.strip()):
        return os.environ.get(call[1], call[2])
    return None if "{" in target else target


def _variable(name: str) -> str | None:
    return os.environ.get(f"DBT_ENGINE_{name}") or os.environ.get(f"DBT_{name}")


def _read(path: Path) -> str:
    try:
        return path.expanduser().read_text("utf-8-sig", "replace")
    except (OSError, RuntimeError):  # the latter for a user with no home folder
        return ""
