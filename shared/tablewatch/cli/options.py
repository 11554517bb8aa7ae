"""The options that commands share."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from datetime import timedelta
from functools import wraps
from glob import iglob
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


def named_file(text: str) -> tuple[str | None, str]:
    """A click type. A path may hold `=` too, as in day=2026-01-15/orders.csv."""
    name, is_named, path = text.partition("=")
    if is_named and name and Path(name).name == name and not next(iglob(text), None):  # noqa: PTH207
        return (None, text) if Path(text).exists() else (name, path)
    return None, text


def csv_option(text: str) -> tuple[str, object]:
    """A click type. DuckDB converts a single value itself."""
    name, has_value, value = text.partition("=")
    if not has_value:
        raise ValueError(f"`{text}` must be NAME=VALUE, such as decimal_separator=,")
    if len(value) < 2 or value[0] not in "[{":
        return name, value
    import yaml

    try:
        return name, yaml.load(value, yaml.BaseLoader)
    except yaml.YAMLError:
        raise ValueError(f"`{value}` is neither a list such as [a, b] nor a mapping") from None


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
    click.option(
        "--file",
        "named_files",
        multiple=True,
        type=named_file,
        metavar="[TABLE=]PATH",
        help="A Parquet, CSV or JSON Lines file, or a glob, as the table main.<stem>.",
    ),
    click.option(
        "--csv-option",
        "csv_options",
        multiple=True,
        type=csv_option,
        metavar="NAME=VALUE",
        help="An option of DuckDB's read_csv, such as dateformat=%d/%m/%Y.",
    ),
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
        options = Options(**given)
        with options.reading(arguments.pop("named_files"), dict(arguments.pop("csv_options"))):
            return command(options, **arguments)

    for option in reversed(_OPTIONS):
        option(wrapper)
    return wrapper
