"""Lets Ctrl-C and SIGTERM stop a DuckDB statement."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread, current_thread, main_thread
from typing import TypeVar

from duckdb import DuckDBPyConnection as Connection

T = TypeVar("T")


def heeding_signals(driver: Connection, action: Callable[[], T]) -> T:
    """Only the main thread acts on Ctrl-C and SIGTERM, and not while it runs DuckDB's code."""
    if current_thread() is not main_thread():
        return action()
    outcome = Future[T]()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(action())
            except BaseException as error:
                outcome.set_exception(error)

    try:
        Thread(target=run).start()
        return outcome.result()
    finally:
        outcome.cancel()
        while not outcome.done():  # an interruption is lost if it comes before the statement
            driver.interrupt()
            wait([outcome], timeout=0.05)
