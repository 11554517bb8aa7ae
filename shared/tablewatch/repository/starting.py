"""Writes a new repository from the files in `starter`."""

import re
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from tablewatch.model.errors import BadInput
from tablewatch.model.words import some
from tablewatch.repository import copy_stack_files
from tablewatch.stack.config_files import PUSHABLE

_FILES = {
    ".github/workflows/tablewatch.yml": "workflow.yml.j2",
    ".gitignore": "gitignore.j2",
    "Makefile": "Makefile.j2",
    "README.md": "README.md.j2",
    "config/settings.yml": "settings.yml.j2",
    "config/suites/demo.yml": "suite.yml.j2",
    "config/watches/allocations.yml": "watch.yml.j2",
    "requirements.txt": "requirements.txt.j2",
    "samconfig.toml": "samconfig.toml.j2",
}
_LONGEST_STACK_NAME = 64 - len("-notifier")
"""Lambda's limit on a function's name."""


def write_repository(
    folder: Path, requirement: str, name: str, environments: Sequence[str]
) -> list[str]:
    """Gives the files that it wrote. A config, or a README, that is there already is kept."""
    stacks = _stack_names(name, environments)
    kept = [f for f in _FILES if f.startswith("config/") and (folder / "config").exists()]
    kept += [f for f in ("README.md",) if (folder / f).exists()]
    wanted = [file for file in _FILES if file not in kept]
    if taken := [f for f in wanted if f != ".gitignore" and (folder / f).exists()]:
        raise BadInput(f"`{folder}` already has {some(taken)}; nothing was written")
    # GitHub's expressions have the braces that Jinja's would.
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("starter")),
        variable_start_string="<<",
        variable_end_string=">>",
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=StrictUndefined,
    )
    values = {"requirement": requirement, "name": name, "stacks": stacks, "pushable": PUSHABLE}
    try:
        for file in wanted:
            text = templates.get_template(_FILES[file]).render(values, first=environments[0])
            (path := folder / file).parent.mkdir(parents=True, exist_ok=True)
            with path.open("a", encoding="utf-8", newline="\n") as output:
                output.write("\n" + text if output.tell() else text)
        copy_stack_files(folder)
    except OSError as error:
        raise BadInput(f"cannot write `{error.filename}`: {error.strerror}") from None
    return wanted


def _stack_names(name: str, environments: Sequence[str]) -> dict[str, str]:
    """By environment."""
    if not re.fullmatch("[a-z][a-z0-9-]*", name):
        raise BadInput("--name takes lower-case letters, digits and -, and starts with a letter")
    stacks = {each: f"{name}-{each.replace('_', '-')}" for each in environments}
    if len({*stacks.values()}) < len(stacks):
        raise BadInput("environments must differ in more than - and _, as their stacks' names do")
    if "default" in stacks or "version" in stacks:
        raise BadInput(
            "samconfig.toml has its own use for `default` and `version`; use another name"
        )
    if len(longest := max(stacks.values(), key=len)) > _LONGEST_STACK_NAME:
        raise BadInput(f"`{longest}` is over a stack name's {_LONGEST_STACK_NAME} characters")
    return stacks
