"""The command line. Each module in `commands` holds one `command`, imported only when used."""

import os
import signal
import sys
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path
from typing import Any, cast

import click

from tablewatch.model.errors import BadInput, Failure
from tablewatch.model.findings import Status
from tablewatch.model.words import one_line

HEALTHY, FAILING, BAD_INPUT, NOT_EVALUATED = range(4)


@contextmanager
def _ending_tidily() -> Iterator[None]:
    """Makes SIGTERM and SIGHUP unwind as Ctrl-C does, which cancels the statements in flight."""
    received, handled = list[int](), list[int]()

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    with suppress(ValueError):  # only the main thread may handle signals
        for number in (s for s in signal.Signals if s.name in ("SIGTERM", "SIGHUP")):
            if signal.getsignal(number) is signal.SIG_DFL:  # nohup has SIGHUP ignored
                signal.signal(number, interrupt)
                handled.append(number)
    try:
        yield
    finally:
        for handled_number in handled:
            signal.signal(handled_number, signal.SIG_DFL)
        if received:
            sys.exit(128 + received[0])


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = Path(__file__).parent.glob("commands/[!_]*.py")
        return sorted(path.stem.replace("_", "-") for path in modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = import_module(f"{__name__}.commands.{cmd_name.replace('-', '_')}")
        return cast(click.Command, module.command)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _ending_tidily():
                return super().invoke(ctx)
        except BadInput as error:
            for line in str(error).splitlines():
                click.echo(one_line(f"error: {line}"), err=True)
            sys.exit(BAD_INPUT)
        except Failure as failure:
            complain(failure)
            sys.exit(NOT_EVALUATED)
        except KeyboardInterrupt:
            click.echo("interrupted", err=True)
            sys.exit(130)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except Exception as error:  # Python's own status for a crash would read as "failures"
            sys.excepthook(type(error), error, error.__traceback__)
            sys.exit(NOT_EVALUATED)


def exit_status(statuses: Container[str], *, changes: bool = False) -> int:
    if Status.ERROR in statuses:
        return NOT_EVALUATED
    return FAILING if Status.FAILED in statuses or changes else HEALTHY


@contextmanager
def tolerating_closed_output() -> Iterator[None]:
    """A run goes on, and delivers, when nobody reads what it prints, as after `| head`."""
    try:
        yield
    except BrokenPipeError:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except BrokenPipeError:  # Python would meet it again when it flushes at exit
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@tolerating_closed_output()
def note(text: str) -> None:
    click.echo(one_line(f"note: {text}"), err=True)


@tolerating_closed_output()
def complain(failure: Failure, about: str = "") -> None:
    text = ": ".join(filter(None, ("error", about, failure.cause, failure.detail)))
    click.echo(one_line(text), err=True)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tablewatch", prog_name="tablewatch")
def main() -> None:
    """Check data quality, watch tables and collect dbt runs.

    Exit status: 0 healthy, 1 failures or changes, 2 bad usage or config, 3 something could not
    be evaluated.
    """
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # no code page has every name
