"""A working directory whose one connection, `lake`, reaches the engine under test."""

import json
import subprocess
import sys
from datetime import timedelta
from time import monotonic, sleep

from tablewatch.config import nodes
from tablewatch.credentials import Secrets, from_variables
from tablewatch.model.log import UnitId
from tablewatch.warehouses.connections import Connections
from tests.support import NOW, Laptop, Ran, tablewatch


class Site(Laptop):
    """As `Laptop`, but through a real connection. Configs give `catalog: lake`."""

    def __init__(self, folder, engine, monkeypatch):
        super().__init__(folder)
        self.engine = engine
        self.monkeypatch = monkeypatch
        self.connect()
        self.set_secret(engine.secret)

    def connect(self, **options):
        """Rewrite the settings, with these options over the engine's own."""
        connections = {"lake": self.engine.connection | options}
        self.write("config/settings.yml", json.dumps({"connections": connections}))

    def set_secret(self, value):
        text = value if isinstance(value, str) else json.dumps(value)
        self.monkeypatch.setenv("TABLEWATCH_SECRET_LAKE", text)

    def open(self, fetch=from_variables):
        """The connection's `Warehouse`."""
        section = nodes.read(self.folder / "config/settings.yml").value["connections"]
        connections = Connections(section.value, Secrets("dev", fetch), None)
        return connections.declared["lake"].open(UnitId("checks", "Daily orders"), "run-1")

    def run(self, *arguments, minutes=0, now=NOW):
        self.engine.set_clock(time := now + timedelta(minutes=minutes))
        return tablewatch(*arguments, "--now", time.isoformat(), "--json")

    def start(self, *arguments):
        """Runs a command in a process of its own, which prints JSON."""
        command = [sys.executable, "-m", "tablewatch", *arguments, "--json"]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finished(process):
    stdout, stderr = process.communicate(timeout=60)
    return Ran(process.returncode, stdout, stderr)


def wait_until(condition, seconds=30):
    give_up = monotonic() + seconds
    while not condition():
        assert monotonic() < give_up, "it did not happen in time"
        sleep(0.02)


def watch_on(table):
    """A watch's file, for a table whose key is `id`."""
    keys = {"controls_option": "keys", "controls": [{"control_name": "id"}]}
    changes = {"monitoring_title": "Changes", "monitored_changes": ["new_keys"]}
    return json.dumps({"full_table_name": table, **keys, **changes})
