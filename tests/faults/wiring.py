"""Gives the product simulated time, threads, randomness and services. Its logic stays its own."""

import json
import logging
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from uuid import UUID, uuid4

import msgspec
import pytest
from greenlet import getcurrent

from tablewatch import aws, wiring
from tablewatch.cli import session
from tablewatch.clients.http import Service
from tablewatch.config.settings import load_settings
from tablewatch.credentials.aws import SecretsManager
from tablewatch.lambdas import monitor, notifier, telemetry
from tablewatch.lambdas.host import Host
from tablewatch.model.errors import Failure, as_failure
from tablewatch.model.units import Listing, no_progress
from tablewatch.notify import destinations, direct
from tablewatch.notify.channels import email, slack
from tablewatch.notify.delivering import backlog
from tablewatch.notify.mail import letter
from tablewatch.notify.writing import hints
from tablewatch.store import documents
from tablewatch.warehouses.duckdb import engine as duckdb
from tablewatch.watches.spill import PARTS
from tests.faults.faults import faults
from tests.faults.lake import Lake
from tests.faults.scheduler import START, Background, Lock, Pool, clock
from tests.faults.stack import VARIABLES
from tests.faults.store import FaultyStore
from tests.standins import dbt_cloud

_CONFIG = Path(__file__).parent / "config"
_LOADED_ON_USE = ("tablewatch.notify.delivering.outages", "tablewatch.notify.delivering.reactions")
_real_units, _real_channels = wiring.units, destinations.channels


@dataclass(frozen=True, eq=False)
class _Host(Host):
    """Reads its settings once for all schedules."""

    __hash__, __eq__ = object.__hash__, object.__eq__
    deployment = cache(Host.deployment)


class Outside:
    """Connects the product's long-lived objects to the services of the schedule that is running."""

    store = FaultyStore()

    def reset(self, recorder, place, web, caches_secrets):
        self.recorder, self.place, self.web = recorder, place, web
        self._secrets, self._caches_secrets = SecretsManager(), caches_secrets
        self.store.reset(recorder.memory, recorder, recorder.on_laptop)

    def host_for(self, process):
        return _host(process.settings._replace(units=()))

    def secret(self, name, fresh):
        return self._secrets(name, fresh or not self._caches_secrets)


outside = Outside()


@cache
def _host(settings):
    host = _Host("prod", _CONFIG, outside.store, outside.secret)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "settings.yml").write_text(json.dumps(settings.as_file()))
        vars(host)["settings"] = load_settings(Path(folder), "prod")
    return host


@cache
def _all_units(monitor):
    host = _Host("prod", _CONFIG, outside.store, outside.secret)
    listing = _real_units(host.deployment(), monitor)
    assert not listing.problems, listing.problems
    return listing.units


def _units(deployment, monitor, files=()):
    listed = getcurrent().process.settings.units
    return Listing([unit for unit in _all_units(monitor) if unit.id.name in listed])


def _channels(settings, known={}):  # noqa: B006
    if id(settings) not in known:
        known[id(settings)] = settings, _real_channels(settings)
    return known[id(settings)][1]


def _as_failure(error):
    """The product survives its own bugs as failures, which must not hide them here."""
    if not isinstance(error, Failure):
        outside.recorder.violation("an unexpected exception", as_failure(error).cause)
    return as_failure(error)


def _slack_payload(message, real=slack.payload):
    fields = {name: getattr(message, name) for name in ("id", "group", "label")}
    return real(message) | fields | {"unit": message.unit.name}


def _letter(message, sender, to, limit):
    """Writing a real mail takes longer than all the rest of a schedule."""
    fields = {name: getattr(message, name) for name in ("id", "title", "time")}
    rows = list(message.rows()) if message.rows else []
    return msgspec.json.encode(fields | {"unit": message.unit.name, "changes": rows})


def _printed(output):
    for message in output["messages"]:
        if message["kind"] == "error":
            outside.recorder.warned(message["text"])


class _Datetime(datetime):
    @classmethod
    def now(cls, zone):
        return clock.datetime()


@contextmanager
def wired():
    for module in (*wiring.MONITORS.values(), *_LOADED_ON_USE):
        __import__(module)
    stand_ins = {
        "monotonic": (time.monotonic, lambda: clock.now - START + 1),
        "sleep": (time.sleep, clock.sleep),
        "uuid4": (uuid4, lambda: UUID(int=faults.random.getrandbits(128))),
        "ThreadPoolExecutor": (ThreadPoolExecutor, Pool),
        "PARTS": (PARTS, 8),  # a watch of three rows would spend its time on empty parts
        "as_failure": (as_failure, _as_failure),
    }
    with pytest.MonkeyPatch.context() as patch:
        for module in [m for name, m in sys.modules.items() if name.startswith("tablewatch.")]:
            for name, (real, stand_in) in stand_ins.items():
                if getattr(module, name, None) is real:
                    patch.setattr(module, name, stand_in)
        patch.setattr(direct, "ThreadPoolExecutor", Background)
        for module in (backlog, hints):  # these hold a lock across a call
            patch.setattr(module, "Lock", Lock)
        for module in (monitor, notifier):
            patch.setattr(module, "datetime", _Datetime)
        for name, value in VARIABLES.items():
            patch.setenv(name, value)
        patch.setattr(aws, "_client", lambda *_: outside.place)
        patch.setattr(Service, "_session", property(lambda _: outside.web))
        patch.setattr(duckdb, "DuckDB", Lake)
        patch.setattr(wiring, "units", _units)
        patch.setattr(destinations, "channels", _channels)
        patch.setattr(slack, "payload", _slack_payload)
        patch.setattr(letter, "letter", _letter)
        patch.setattr(email, "_MAX_RECIPIENTS", 2)  # so that three monitors take two mails
        patch.setattr(session, "note", lambda text: outside.recorder.warned(text))
        patch.setattr(session, "complain", lambda f, about: outside.recorder.warned(f.cause))
        patch.setattr(session, "print_json", _printed)
        patch.setattr(session, "ProgressLine", lambda: no_progress)
        patch.setattr(documents, "_MAX_INLINE_BYTES", documents._MAX_INLINE_BYTES)
        patch.setattr(telemetry.metrics, "add_metric", lambda *_: None)
        patch.setattr(dbt_cloud, "time", SimpleNamespace(sleep=lambda _: None))
        logging.disable()
        try:
            yield
        finally:
            logging.disable(logging.NOTSET)
