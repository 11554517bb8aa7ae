"""The options that commands share."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from datetime import timedelta
from functools import wraps
from pathlib import Path
from typing import Any

import click

from tablewatch.api import options as api
from tablewatch.api.options import environment_name, instant
from tablewatch.config.fields import parse_duration


def duration(text: str) -> timedelta:
    """A click type."""
    try:
        return parse_duration(text)
    except ValueError as expected:
        raise ValueError(f"`{text}` is not {expected}") from None


@dataclass
class Options(api.Options):
    as_json: bool = False


_FOLDER = click.Path(file_okay=False, path_type=Path)
_FILE = click.Path(dir_okay=False, path_type=Path)
_OPTIONS = [
    click.option(
        "--config",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="The config folder.  [default: config]",
    ),
    click.option("--env", type=environment_name, metavar="NAME", help="[default: dev]"),
    click.option("--now", type=instant, metavar="ISO_TIME", help="Run as if it were this time."),
    click.option("--state", type=_FOLDER, default=".tablewatch", show_default=True),
    click.option("--stack", metavar="NAME", help="Use a deployed stack's store."),
    click.option("--duckdb", type=_FILE, help="A DuckDB file that stands in for every connection."),
    click.option("--json", "as_json", is_flag=True, help="Print one JSON object."),
]

files_argument = click.argument("files", nargs=-1, type=_FILE)
send_option = click.option("--send", is_flag=True, help="Deliver messages, besides printing them.")

if_changed_option = click.option(
    "--if-changed", is_flag=True, help="Leave unread the tables that have not changed."
)


def shared_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds them to a command, which gets them as its first argument."""

    @wraps(command)
    def wrapper(**arguments: Any) -> Any:
        given = {f.name: arguments.pop(f.name) for f in fields(Options) if f.name in arguments}
        return command(Options(**given), **arguments)

    for option in reversed(_OPTIONS):
        option(wrapper)
    return wrapper
