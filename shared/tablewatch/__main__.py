"""Starts the command line in a process of its own."""

import atexit
import gc
import os


def run() -> None:
    # Imports and runs make many objects and few cycles, so searching for cycles seldom pays.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)  # Python would search every loaded module for cycles as it exits
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # finding them slows each start
    from tablewatch.cli import main

    main()


if __name__ == "__main__":
    run()
