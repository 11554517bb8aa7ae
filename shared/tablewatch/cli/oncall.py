"""The options that `ack` and `silence` share."""

import getpass
from collections.abc import Callable, Mapping
from typing import Any

import click

from tablewatch.cli.options import Options
from tablewatch.config.matching import Match
from tablewatch.config.table_globs import in_any_schema
from tablewatch.model.errors import BadInput

_MAX_NAME = 100

by_option = click.option("--by", metavar="NAME", help="[default: your login]")


def matcher_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for field in reversed([f for f in Match.__struct_fields__ if f != "environment"]):
        click.option(f"--{field}", multiple=True, metavar="GLOB")(function)
    return function


def match_of(matchers: Mapping[str, tuple[str, ...]]) -> Match:
    given = {**matchers, "table": in_any_schema(matchers["table"])}
    try:
        return Match(**{field: list(globs) for field, globs in given.items() if globs})
    except ValueError as error:
        raise BadInput(str(error)) from None


def who(options: Options, by: str | None) -> str:
    """With a stack it is the AWS user or session, since a cloud shell has one login for all."""
    if by and len(by) > _MAX_NAME:
        raise BadInput(f"--by takes at most {_MAX_NAME} characters")
    if by and by.strip():
        return by.strip()
    if options.stack:
        from tablewatch.aws import client, explained

        with explained("find out who you are; give --by"):
            return str(client("sts").get_caller_identity()["Arn"].rpartition("/")[2])
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under a number that has no name
        return "someone"
