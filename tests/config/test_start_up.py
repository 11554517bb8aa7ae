"""Loading pydantic and building its models is a large part of a short command."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize("command", ["status", "history", "silence list", "report"])
def test_a_command_that_needs_no_config_loads_no_validator(laptop, command):
    laptop.check("silver_tables: [t]")
    arguments = [sys.executable, "-X", "importtime", "-m", "tablewatch", *command.split()]
    done = subprocess.run(arguments, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "tablewatch.store.journal" in imported
    assert "Traceback" not in done.stderr
    assert not imported & {"pydantic", "yaml"}
